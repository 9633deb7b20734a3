//! The CUDA engine against the CPU's. `make test-gpu` runs these.

use pinna::{Backend, Estimator, Options};

use crate::program::{Sandbox, estimates};
use crate::scene::{Moment, Scene, azimuth_gap_deg, error_deg, options, preset, sphere};

fn scenes() -> impl Iterator<Item = Scene> {
    let arrays =
        [preset("respeaker-2mic"), preset("respeaker-usb-v2"), preset("minidsp-uma16-v2"), sphere(5, 0.5)];
    arrays
        .into_iter()
        .map(|array| Scene::around(&array, 2.1).talker(40.0, 20.0, 0.2..2.0).talker(150.0, 5.0, 0.8..2.1))
}

fn on_gpu(batch_hops: usize) -> Options {
    let mut options = options(Backend::Cuda);
    options.batch_hops = batch_hops;
    options
}

fn assert_agree(ours: &[Moment], theirs: &[Moment]) {
    assert!(ours.len() == theirs.len() && ours.iter().any(|moment| !moment.sources.is_empty()));
    for (ours, theirs) in ours.iter().zip(theirs) {
        assert!(ours.t == theirs.t && ours.sources.len() == theirs.sources.len(), "{ours:?} {theirs:?}");
        for (ours, theirs) in ours.sources.iter().zip(&theirs.sources) {
            let apart_deg = error_deg(ours, theirs.azimuth_deg.unwrap(), theirs.elevation_deg.unwrap_or(0.0));
            assert!(ours.id == theirs.id && apart_deg < 0.1, "{ours:?} {theirs:?}");
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_and_cpu_agree_within_a_tenth_of_a_degree() {
    for scene in scenes() {
        for estimator in [Estimator::Cnn, Estimator::Srp] {
            let [cuda, cpu] = [on_gpu(8), options(Backend::Cpu)].map(|mut options| {
                options.estimator = estimator;
                scene.locate_with(&options, scene.len())
            });
            assert_agree(&cuda, &cpu);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_gives_the_same_estimates_in_batches_of_any_size() {
    for scene in scenes() {
        let live = scene.locate_with(&on_gpu(1), 160);
        for batch_hops in [2, 4, 8, 12, 16, 32, 64] {
            assert_eq!(scene.locate_with(&on_gpu(batch_hops), scene.len()), live, "{batch_hops} hops");
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_is_taken_by_default_and_logs_what_the_cpu_logs() {
    let [auto, cpu] = ["auto", "cpu"]
        .map(|backend| Sandbox::new().succeed(&format!("demo --headless --log - --backend {backend}")));
    assert!(auto.stderr.contains("Running on CUDA"), "{}", auto.stderr);
    let [auto, cpu] = [auto, cpu].map(|run| estimates(&run.text()));
    assert_eq!(auto.len(), cpu.len());
    for (auto, cpu) in auto.iter().zip(&cpu) {
        assert_eq!(auto.azimuths_deg.len(), cpu.azimuths_deg.len());
        assert!(auto.azimuths_deg.iter().zip(&cpu.azimuths_deg).all(|(&a, &b)| azimuth_gap_deg(a, b) <= 0.1));
    }
}
