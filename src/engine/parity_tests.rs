//! Both engines against PyTorch, on the input and output that `recipe.fixture` stored, and against each other.

use safetensors::SafeTensors;

use super::cpu::CpuEngine;
use super::cuda::{CudaEngine, as_it_is_and_as_a_nano};
use super::{Batch, Engine, Plan};
use crate::array::{Array, Mic, Shape};
use crate::dsp::RATE_HZ;
use crate::ingest::{Capacity, Ingest};
use crate::model::{ANSWERS, Model, ZONES};

const FIXTURE: &[u8] = include_bytes!("../../tests/data/parity.safetensors");

fn stored<T: bytemuck::Pod>(shape: Shape, name: &str) -> Vec<T> {
    let tensors = SafeTensors::deserialize(FIXTURE).unwrap();
    bytemuck::pod_collect_to_vec(tensors.tensor(&format!("{}.{name}", shape.name())).unwrap().data())
}

#[derive(Default)]
struct Outputs {
    network: Vec<f32>,
    srp: Vec<f32>,
    /// The correlations of the last hop.
    correlations: Vec<f32>,
}

/// What an engine makes of the stored audio of one shape of array. It hears that twice, with a
/// reset in between.
fn run<E: Engine>(shape: Shape, engine: impl Fn(&Plan) -> E) -> Outputs {
    let positions = stored::<[f32; 3]>(shape, "mics_m");
    let array =
        Array::new(positions.into_iter().enumerate().map(|(channel, at)| Mic::new(channel, at))).unwrap();
    let plan = Plan::new(&array, &Model::default()).unwrap();
    assert_eq!(plan.shape, shape);

    let (mut engine, mut outputs) = (engine(&plan), Outputs::default());
    let capacity = Capacity { batch_hops: engine.max_hops(), ..Capacity::default() };
    let samples: Vec<f32> =
        stored::<i16>(shape, "audio").into_iter().map(|sample| f32::from(sample) / 32768.0).collect();
    for _ in 0..2 {
        let (mut ingest, mut rest) =
            (Ingest::new(&array, RATE_HZ, plan.mics, capacity).unwrap(), &samples[..]);
        engine.reset().unwrap();
        outputs = Outputs::default();
        while !rest.is_empty() {
            let first_hop = ingest.hops();
            ingest.take(&mut rest).unwrap();
            let (spectra, sounding) = ingest.spectra(first_hop..ingest.hops());
            engine.submit(Batch { spectra, sounding }).unwrap();
            let output = engine.collect().unwrap();
            outputs.network.extend(output.network.chunks(ANSWERS).flat_map(|answers| &answers[..3 * ZONES]));
            outputs.srp.extend(output.srp);
        }
    }
    let second_pair = plan.gcc.pairs[1].offset as usize;
    Outputs {
        correlations: engine.correlations(second_pair..plan.gcc.frame_len).unwrap().concat(),
        ..outputs
    }
}

fn assert_close(ours: &[f32], theirs: &[f32], tolerance: f32, what: &str) {
    assert_eq!(ours.len(), theirs.len(), "{what}");
    let errors = || ours.iter().zip(theirs).map(|(a, b)| (a - b).abs());
    let worst = errors().fold(0.0, f32::max);
    assert!(errors().all(|error| error <= tolerance), "{what} is off by {worst}, or not finite");
    println!("{what}: worst difference {worst:.1e}");
}

#[test]
fn the_cpu_matches_pytorch() {
    for shape in Shape::ALL {
        assert_close(
            &run(shape, |plan| CpuEngine::new(plan, 2)).network,
            &stored(shape, "answers"),
            2e-3,
            shape.name(),
        );
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_matches_pytorch_and_gives_the_maps_and_correlations_of_the_cpu() {
    for gpu in as_it_is_and_as_a_nano() {
        for (shape, hops) in Shape::ALL.into_iter().flat_map(|shape| [(shape, 1), (shape, 4)]) {
            let cuda = run(shape, |plan| CudaEngine::new(gpu.clone(), plan, hops).unwrap());
            let cpu = run(shape, |plan| CpuEngine::new(plan, 1));
            assert_close(&cuda.network, &stored(shape, "answers"), 2e-3, shape.name());
            assert_close(&cuda.srp, &cpu.srp, 1e-5, "SRP");
            assert!(cpu.correlations.iter().any(|&value| value > 0.5));
            assert_close(&cuda.correlations, &cpu.correlations, 1e-5, "correlations");
        }
    }
}
