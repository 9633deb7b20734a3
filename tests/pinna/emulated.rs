//! The kernels' source, run on the CPU by `tests/data/emulator.cpp`. It is no substitute for the tests on a GPU.

use std::process::Command;

use pinna::Array;

use crate::jetson::on_jetson;
use crate::network::{agree_with_onnxruntime, with_networks};
use crate::program::{Sandbox, lines};
use crate::scene::{Scene, from_pcm16, ring, sdr_db, sphere};

/// Makes the stand-in driver of `sandbox` one that runs the kernels.
fn emulating(sandbox: Sandbox) -> Sandbox {
    let data = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data");
    let mut compiler = Command::new("c++");
    compiler
        .args(["-O1", "-shared", "-fPIC", "-fno-strict-aliasing", "-Wl,-Bsymbolic", "-o"])
        .arg(sandbox.path("libcuda.so"));
    compiler.args([&format!("{data}/emulator.cpp"), "-x", "c", &format!("{data}/driver.c")]);
    assert!(compiler.status().unwrap().success());
    sandbox
}

#[test]
fn the_operators_agree_with_onnxruntime_as_planned_for_a_small_gpu_and_a_large_one() {
    let sandbox = emulating(with_networks());
    for multiprocessors in ["1", "132"] {
        agree_with_onnxruntime("cuda", 1, |arguments| {
            on_jetson(&sandbox, arguments, &[("MULTIPROCESSORS", multiprocessors)])
        });
    }
}

/// So many rows at once, with short lags, reach the form of the kernel that condenses the bins.
#[test]
fn the_features_of_many_pairs_are_those_of_the_cpu() {
    let scene = Scene::around(&ring(8, 0.04), 0.3).talker(100.0, 10.0, 0.0..0.3);
    let sandbox = emulating(Sandbox::new().with("in.wav", scene.wav()));
    let [emulated, cpu] = ["cuda", "cpu"].map(|backend| {
        let run = on_jetson(&sandbox, &format!("features in.wav --out - --backend {backend}"), &[]);
        assert_eq!(run.status, 0, "{}", run.stderr);
        Vec::from_iter(run.stdout[128..].as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)))
    });
    assert_eq!([emulated.len(), cpu.len()], [28 * 40 * 121; 2]);
    assert!(emulated.iter().zip(&cpu).all(|(a, b)| (a - b).abs() < 1e-5));
}

/// The angles of all reports, and the beam.
fn heard(sandbox: &Sandbox, flags: &str, backend: &str) -> (Vec<f64>, Vec<f32>) {
    let replay = format!("replay in.wav --array array.toml --headless --log - --backend {backend} {flags}");
    let run = on_jetson(sandbox, &replay, &[]);
    assert_eq!(run.status, 0, "{}", run.stderr);
    let log = lines(&run.text());
    let sources = log.iter().filter_map(|line| line["sources"].as_array()).flatten();
    let angles = sources
        .flat_map(|source| ["azimuth_deg", "elevation_deg"].map(|name| source[name].as_f64().unwrap()));
    let beam = sandbox.path("beam.wav").exists().then(|| from_pcm16(&sandbox.read("beam.wav")[80..]));
    let _ = std::fs::remove_file(sandbox.path("beam.wav"));
    (angles.collect(), beam.unwrap_or_default())
}

/// Returns how many angles were compared.
fn agrees_with_the_cpu(array: &Array, seconds: f32, flags: &str) -> usize {
    let scene = Scene::around(array, seconds).talker(100.0, 10.0, 0.0..seconds);
    let mics = array.mics().iter().map(|mic| format!("[[mic]]\nposition_m = {:?}\n", mic.position_m));
    let sandbox = Sandbox::new().with("in.wav", scene.wav()).with("array.toml", mics.collect::<String>());
    let sandbox = emulating(sandbox.with("yaw.csv", "0,0\n0.5,30\n"));
    let [(emulated, emulated_beam), (cpu, cpu_beam)] =
        ["cuda", "cpu"].map(|backend| heard(&sandbox, flags, backend));
    assert!(cpu.len() > 4 && emulated.len() == cpu.len(), "{emulated:?} {cpu:?}");
    assert!(emulated.iter().zip(&cpu).all(|(a, b)| (a - b).abs() < 0.1), "{emulated:?} {cpu:?}");
    assert!(!flags.contains("--beam") || sdr_db(&cpu_beam, &emulated_beam) > 40.0);
    cpu.len()
}

#[test]
fn the_locator_finds_what_the_cpu_finds_while_the_array_turns() {
    assert!(agrees_with_the_cpu(&ring(4, 0.04), 0.5, "--yaw yaw.csv") > 8);
}

#[test]
fn so_it_does_with_baselines_that_take_several_rounds() {
    agrees_with_the_cpu(&sphere(9, 0.99), 0.3, "");
}

#[test]
fn the_beam_is_that_of_the_cpu() {
    agrees_with_the_cpu(&ring(4, 0.04), 0.4, "--beam beam.wav --steer 100");
}
