//! The kernels' source, run on the CPU by `tests/data/emulator.cpp`. It is no substitute for the tests on a GPU.

use std::process::Command;

use crate::jetson::on_jetson;
use crate::network::{agree_with_onnxruntime, with_networks};
use crate::program::{Sandbox, lines};
use crate::scene::{Scene, preset};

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

#[test]
fn the_locator_finds_what_the_cpu_finds_while_the_array_turns() {
    let scene = Scene::around(&preset("respeaker-4mic-hat"), 0.5).talker(100.0, 10.0, 0.0..0.5);
    let sandbox = emulating(Sandbox::new().with("in.wav", scene.wav()).with("yaw.csv", "0,0\n0.5,30\n"));
    let [emulated, cpu] = ["cuda", "cpu"].map(|backend| {
        let replay = format!(
            "replay in.wav --array respeaker-4mic-hat --yaw yaw.csv --headless --log - --backend {backend}"
        );
        let log = lines(&on_jetson(&sandbox, &replay, &[]).text());
        let sources = log.iter().filter_map(|line| line["sources"].as_array()).flatten();
        Vec::from_iter(
            sources.flat_map(|source| {
                ["azimuth_deg", "elevation_deg"].map(|name| source[name].as_f64().unwrap())
            }),
        )
    });
    assert!(cpu.len() > 8 && emulated.len() == cpu.len(), "{emulated:?} {cpu:?}");
    assert!(emulated.iter().zip(&cpu).all(|(a, b)| (a - b).abs() < 0.1), "{emulated:?} {cpu:?}");
}
