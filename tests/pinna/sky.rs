//! The sky map, as `--map` saves it.

use std::f32::consts::TAU;

use pinna::Array;

use crate::program::Sandbox;
use crate::scene::{Scene, array, preset, sphere, unit_vector, voices};

struct Map(Vec<f32>);

impl Map {
    fn of(scene: &Scene, flags: &str) -> Self {
        let mics =
            scene.array.mics().iter().map(|mic| {
                format!("[[mic]]\nchannel = {}\nposition_m = {:?}\n", mic.channel, mic.position_m)
            });
        let sandbox = Sandbox::new().with("in.wav", scene.wav()).with("array.toml", String::from_iter(mics));
        sandbox.succeed(format!("replay in.wav --array array.toml --map map.npy {flags}").trim());
        let file = sandbox.read("map.npy");
        assert!(
            String::from_utf8_lossy(&file[..128])
                .contains("'<f4', 'fortran_order': False, 'shape': (91, 180)")
        );
        Self(file[128..].as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect())
    }

    fn at(&self, azimuth_deg: i32, elevation_deg: i32) -> f32 {
        self.0[((elevation_deg + 90) / 2 * 180 + azimuth_deg / 2) as usize]
    }

    /// How far its highest value is from a direction.
    fn error_deg(&self, azimuth_deg: f32, elevation_deg: f32) -> f32 {
        let known = (0..91 * 180).filter(|&index| !self.0[index].is_nan());
        let peak = known.max_by(|&a, &b| self.0[a].total_cmp(&self.0[b])).unwrap();
        let found = unit_vector((peak % 180 * 2) as f32, (peak / 180 * 2) as f32 - 90.0);
        let cosine: f32 = found.iter().zip(unit_vector(azimuth_deg, elevation_deg)).map(|(a, b)| a * b).sum();
        cosine.min(1.0).acos().to_degrees()
    }
}

fn grid() -> Array {
    preset("minidsp-uma16-v2")
}

fn hiss(seed: u64, len: usize) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| 0.2 * (rng.f32() - 0.5)).collect()
}

#[test]
fn a_uma_16_tells_apart_two_sources_30_degrees_apart() {
    let scene = || Scene::around(&grid(), 4.0);
    for [first, between, second] in
        [[(0, 76), (0, 90), (180, 74)], [(40, 30), (40, 44), (40, 60)], [(200, 10), (214, 10), (230, 10)]]
    {
        for (kind, dry) in [("voices", voices()), ("hiss", [1, 2].map(|seed| hiss(seed, scene().len())))] {
            let both =
                dry.into_iter().zip([first, second]).fold(scene(), |scene, (dry, (azimuth, elevation))| {
                    scene.reverberation(&dry).wave(azimuth as f32, elevation as f32, dry)
                });
            let map = Map::of(&both, "");
            let [first, between, second] =
                [first, between, second].map(|(azimuth, elevation)| map.at(azimuth, elevation));
            assert!(between < 0.8 * first.min(second), "{kind}: {first}, {between}, {second}");
        }
    }
}

#[test]
fn each_shape_has_its_source_in_place_and_nan_where_it_reports_nothing() {
    let map = |array: &Array, flags| Map::of(&Scene::around(array, 2.0).talker(110.0, 24.0, 0.0..2.0), flags);
    let flat = map(&grid(), "");
    assert!(flat.error_deg(110.0, 24.0) < 3.0 && flat.at(110, -2).is_nan() && flat.at(110, 0) >= 0.0);
    let solid = map(&sphere(8, 0.06), "--rotate 30");
    assert!(solid.error_deg(140.0, 24.0) < 3.0 && solid.0.iter().all(|value| (0.0..=1.0).contains(value)));
    let wall = map(&array([[0.05, 0.0, 0.0], [0.0, 0.0, 0.05], [-0.05, 0.0, 0.0], [0.0, 0.0, -0.05]]), "");
    assert!(wall.error_deg(110.0, 24.0) < 3.0 && wall.at(250, 24).is_nan());
    // A line hears the same from all of a cone.
    let line = map(&array([-0.06, -0.02, 0.02, 0.06].map(|x| [x, 0.0, 0.0])), "");
    assert!([line.at(110, 24), line.at(108, 0), line.at(110, -24)].iter().all(|&value| value > 0.8));
    assert!(line.at(70, 24) < 0.05 && line.at(250, 24).is_nan());
}

#[test]
fn it_is_of_the_band_in_use() {
    let scene = Scene::new(&grid(), 48_000, 16, 2.0);
    let tone = |hz: f32| Vec::from_iter((0..scene.len()).map(|n| 0.1 * (TAU * hz * n as f32 / 48e3).sin()));
    let (low, middle) = (tone(900.0), tone(3000.0));
    let high: Vec<f32> = (0..12)
        .map(|step| tone(9000.0 + 250.0 * step as f32))
        .reduce(|a, b| a.iter().zip(b).map(|(a, b)| a + 0.2 * b).collect())
        .unwrap();
    let scene = scene.wave(30.0, 50.0, low).wave(150.0, 50.0, middle).wave(270.0, 50.0, high);
    for (band, azimuth_deg) in [("600,1200", 30.0), ("2000,4000", 150.0), ("8500,12500", 270.0)] {
        let error_deg = Map::of(&scene, &format!("--band {band}")).error_deg(azimuth_deg, 50.0);
        assert!(error_deg < 4.0, "{band}: {error_deg}°");
    }
}

#[test]
fn one_loud_moment_stands_out_of_a_long_quiet() {
    let scene = Scene::around(&preset("respeaker-4mic-hat"), 50.0).talker(300.0, 40.0, 20.0..20.4);
    assert!(Map::of(&scene, "").error_deg(300.0, 40.0) < 4.0);
}

#[test]
fn silence_gives_zeros_and_no_recording_is_overwritten() {
    let mut scene = Scene::around(&grid(), 1.0);
    scene.samples.fill(0.0);
    assert!(Map::of(&scene, "").0[45 * 180..].iter().all(|&value| value == 0.0));
    let sandbox = Sandbox::new().with("a.wav", scene.wav()).with("b.wav", scene.wav());
    sandbox.refuses("replay a.wav --array minidsp-uma16-v2 --map b.wav", "would overwrite a recording");
    sandbox.refuses("replay a.wav --array minidsp-uma16-v2 --map map.npz", "name it map.npy");
}
