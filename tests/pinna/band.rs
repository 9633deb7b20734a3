//! `--band`, and arrays that are large in metres only.

use std::f32::consts::TAU;

use pinna::{Array, Backend, Locator};

use crate::program::{Sandbox, assert_ends_at, estimates};
use crate::scene::{Scene, array, error_deg, options, preset, sphere};

const HAT: &str = "respeaker-4mic-hat";

/// Adds a hiss between two frequencies from 0.7 s on, which swells five times a second.
fn with_call(scene: Scene, azimuth_deg: f32, [low_hz, high_hz]: [f32; 2]) -> Scene {
    let mut rng = fastrand::Rng::with_seed(3);
    let tones: Vec<_> = (0..150).map(|_| (low_hz + (high_hz - low_hz) * rng.f32(), rng.f32())).collect();
    let sample = |n: usize| {
        let time_s = n as f32 / scene.rate_hz as f32;
        let sum: f32 = tones.iter().map(|(hz, phase)| (TAU * (hz * time_s + phase).fract()).sin()).sum();
        0.01 * sum * (TAU * 2.5 * time_s).sin().abs() * f32::from(time_s > 0.7)
    };
    let dry = (0..scene.len()).map(sample).collect();
    scene.wave(azimuth_deg, 20.0, dry)
}

/// The log, and how many warnings of sound outside the band there were.
fn replay(scene: &Scene, flags: &str) -> (String, usize) {
    let run = Sandbox::new()
        .with("in.wav", scene.wav())
        .succeed(&format!("replay in.wav --array {HAT} --log - {flags}"));
    (run.text(), run.stderr.matches("lies outside the band").count())
}

#[test]
fn a_call_above_8_khz_is_found_in_its_band_and_told_of_once_without() {
    for (rate_hz, call_hz, band) in [(44100, [9e3, 12e3], "8500,12500"), (96000, [25e3, 40e3], "20000,48000")]
    {
        let scene = with_call(Scene::new(&preset(HAT), rate_hz, 4, 2.0), 130.0, call_hz);
        let (log, warnings) = replay(&scene, &format!("--band {band}"));
        assert_ends_at(&log, 130.0);
        assert_eq!((warnings, replay(&scene, "").1), (0, 1));
        assert_eq!(estimates(&log).len(), 41, "the hops are as long as ever");
    }
}

#[test]
fn a_ring_that_is_many_wavelengths_across_hears_a_high_call_once() {
    let mut options = options(Backend::Cpu);
    for (azimuth_deg, call_hz) in [(229.0, [15e3, 20e3]), (77.0, [10e3, 11e3])] {
        options.band_hz = Some([call_hz[0] - 500.0, call_hz[1] + 500.0]);
        let scene = with_call(Scene::new(&preset("respeaker-6mic"), 48000, 8, 1.6), azimuth_deg, call_hz);
        let estimates = scene.locate_with(&options, scene.len());
        let mut sources = estimates.iter().flat_map(|estimate| &estimate.sources);
        assert_eq!(estimates.last().unwrap().sources.len(), 1);
        assert!(sources.all(|source| error_deg(source, azimuth_deg, 20.0) < 15.0), "{estimates:?}");
    }
}

#[test]
fn hiss_and_diffuse_noise_outside_the_band_are_not_told_of() {
    let hiss = Scene::new(&preset(HAT), 192_000, 4, 1.5);
    let room = Scene::around(&preset(HAT), 2.0).diffuse_noise();
    let mut silence = Scene::new(&preset(HAT), 96_000, 4, 1.5);
    silence.samples.fill(0.0);
    assert_eq!(replay(&silence, "").1, 0);
    assert_eq!((replay(&hiss, "").1, replay(&room, "--band 7000,7500").1), (0, 0));
}

#[test]
fn a_band_picks_one_of_two_sounds() {
    let scene = with_call(
        with_call(Scene::around(&preset(HAT), 2.0), 40.0, [300.0, 2500.0]),
        250.0,
        [3500.0, 7000.0],
    );
    assert_ends_at(&replay(&scene, "--band 200,2800").0, 40.0);
    assert_ends_at(&replay(&scene, "--band 3200,8000").0, 250.0);
}

#[test]
fn a_high_band_gives_the_same_however_the_input_is_cut_and_heeds_a_channels_delay() {
    let mut scene = with_call(Scene::new(&preset(HAT), 48000, 4, 1.5), 300.0, [9e3, 14e3]);
    (0..scene.len() - 2).for_each(|instant| scene.samples[4 * instant + 1] = scene.samples[4 * instant + 9]);
    let file = Sandbox::new().succeed(&format!("arrays {HAT}")).text();
    scene.array =
        Array::from_toml(&file.replace("channel = 1\n", "channel = 1\ndelay_s = -4.17e-5\n")).unwrap();
    let mut options = options(Backend::Cpu);
    options.band_hz = Some([8000.0, 15000.0]);
    let whole = scene.locate_with(&options, scene.len());
    assert!(error_deg(&whole.last().unwrap().sources[0], 300.0, 20.0) < 6.0, "{:?}", whole.last());
    assert_eq!(whole, scene.locate_with(&options, 101));
}

#[test]
fn a_band_that_cannot_be_is_refused() {
    let wide = "[[mic]]\nposition_m = [0, 0, 0]\n[[mic]]\nposition_m = [1, 0, 0]\n";
    let sandbox =
        Sandbox::new().with("in.wav", Scene::new(&preset(HAT), 48000, 4, 0.1).wav()).with("wide.toml", wide);
    for (band, cause) in [
        ("9000", "two frequencies"),
        ("3000,1000", "the lower frequency first"),
        ("nan,1000", "the lower frequency first"),
        ("9000,25000", "24000 Hz, which is half"),
        ("8,12", "125 Hz wide"),
        ("9000,20000", "ends at 15200 Hz"),
    ] {
        sandbox.refuses(&format!("replay in.wav --array wide.toml --band {band}"), cause);
    }
}

#[test]
fn hydrophones_five_metres_apart_work_at_their_speed_of_sound() {
    let in_air = sphere(5, 0.6);
    let mut scene = Scene::around(&in_air, 1.5).talker(200.0, -25.0, 0.0..1.5);
    let in_water = array(in_air.mics().iter().map(|mic| mic.position_m.map(|part| part * 1500.0 / 343.0)));
    let refusal = Locator::new(&in_water, 16000, 6, &options(Backend::Cpu)).err().unwrap().to_string();
    assert!(refusal.contains("the limit is 2 m"), "{refusal}");
    scene.array = in_water.with_speed_of_sound_m_s(1500.0).unwrap();
    assert!(error_deg(&scene.locate().pop().unwrap().sources[0], 200.0, -25.0) < 8.0);

    let sandbox = Sandbox::new();
    sandbox.listen(&scene, "--speed-of-sound 1500");
    assert_ends_at(&sandbox.text("log.jsonl"), 200.0);
    sandbox.refuses("replay in.wav --array array.toml", "speed of sound");
}
