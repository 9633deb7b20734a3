//! The host's side of CUDA against a stand-in for a Jetson's driver, which needs no GPU.

use std::process::Command;

use crate::program::{Run, Sandbox, estimates, lines};
use crate::rig::compile_library;
use crate::scene::{Scene, azimuth_gap_deg, from_pcm16, preset, sdr_db, sphere};

/// Runs the program against the stand-in, with these of its settings.
pub fn on_jetson(sandbox: &Sandbox, arguments: &str, settings: &[(&str, &str)]) -> Run {
    if !sandbox.path("libcuda.so").exists() {
        compile_library("driver.c", &sandbox.path("libcuda.so"));
    }
    sandbox
        .command(arguments)
        .env("LD_LIBRARY_PATH", sandbox.path(""))
        .envs(settings.iter().copied())
        .output()
        .unwrap()
        .into()
}

/// The stand-in's runs, launches, copies and most bytes.
pub fn counts(run: &Run) -> [u64; 4] {
    let line = run
        .stderr
        .lines()
        .find(|line| line.starts_with("stand-in"))
        .unwrap_or_else(|| panic!("{}", run.stderr));
    line.split(' ')
        .filter_map(|word| word.parse().ok())
        .collect::<Vec<_>>()
        .try_into()
        .unwrap_or_else(|_| panic!("{line}"))
}

fn sixteen_channels() -> Sandbox {
    Sandbox::new().with("in.wav", Scene::around(&preset("minidsp-uma16-v2"), 1.6).wav())
}

const REPLAY: &str = "replay in.wav --array minidsp-uma16-v2 --headless --backend cuda --log -";

#[test]
fn a_cuda_10_2_driver_is_enough_and_shared_memory_is_not_copied() {
    let run = on_jetson(&sixteen_channels(), REPLAY, &[]);
    assert!(run.status == 0 && run.stderr.contains("Running on CUDA (Stand-in Tegra)"), "{}", run.stderr);
    let [runs, launches, copies, _] = counts(&run);
    assert!(runs > 0 && launches > 7 * runs && copies == 0, "{}", run.stderr);
}

#[test]
fn a_slow_gpu_is_never_awaited_by_spinning() {
    let two_batches = Sandbox::new().with("in.wav", Scene::around(&preset("minidsp-uma16-v2"), 3.2).wav());
    let run = on_jetson(&two_batches, &format!("{REPLAY} --beam out.wav"), &[("IS_SLOW", "1")]);
    assert!(run.status == 0 && counts(&run)[0] > 1, "{}", run.stderr);
}

#[test]
fn a_missing_ptx_compiler_is_named_with_its_package() {
    let run = on_jetson(&sixteen_channels(), REPLAY, &[("NO_COMPILER", "1")]);
    assert!(run.status == 1 && run.stderr.contains("install nvidia-l4t-3d-core"), "{}", run.stderr);
}

#[test]
fn input_too_short_for_a_hop_launches_nothing() {
    let sandbox = Sandbox::new().with("in.wav", Scene::around(&preset("minidsp-uma16-v2"), 0.05).wav());
    assert_eq!(counts(&on_jetson(&sandbox, REPLAY, &[]))[..2], [0, 0]);
}

#[test]
fn the_batch_shrinks_to_the_free_memory_and_too_little_is_said() {
    let sandbox = sixteen_channels();
    let run = on_jetson(&sandbox, REPLAY, &[("FREE_BYTES", "12000000")]);
    assert!(
        run.status == 0 && counts(&run)[3] <= 6_000_000 && estimates(&run.text()).len() == 33,
        "{}",
        run.stderr
    );
    let run = on_jetson(&sandbox, REPLAY, &[("FREE_BYTES", "1000000")]);
    assert!(
        run.status == 1 && run.stderr.contains("has 1.0 MB free, and this array needs"),
        "{}",
        run.stderr
    );
}

#[test]
fn after_a_fault_auto_goes_on_as_if_the_cpu_had_run_all_along() {
    let sandbox = Sandbox::new();
    let run = on_jetson(&sandbox, "demo --headless --log -", &[("FAULT_AT", "2")]);
    assert!(run.status == 0 && run.stderr.matches("ILLEGAL_ADDRESS").count() == 1, "{}", run.stderr);
    // The second batch of 64 hops begins with the hop that ends at 3.136 s.
    let faults = lines(&run.text()).into_iter().filter(|line| line["event"] == "gpu_fault");
    assert!(faults.map(|fault| fault["t"].as_f64()).eq([Some(3.136)]));

    let (rescued, cpu) =
        (estimates(&run.text()), estimates(&sandbox.succeed("demo --headless --backend cpu --log -").text()));
    assert!(rescued.iter().map(|estimate| estimate.t).eq(cpu.iter().map(|estimate| estimate.t)));
    // The stand-in found nothing, so the tracker needs the first hops after the fault to begin.
    for (rescued, cpu) in rescued.iter().zip(&cpu).filter(|(rescued, _)| (3.2..4.4).contains(&rescued.t)) {
        let is_found =
            |&truth: &f32| rescued.azimuths_deg.iter().any(|&found| azimuth_gap_deg(found, truth) < 2.0);
        assert!(cpu.azimuths_deg.len() == 2 && cpu.azimuths_deg.iter().all(is_found), "{rescued:?} {cpu:?}");
    }
}

#[test]
fn after_a_fault_cuda_finishes_its_files_and_fails() {
    let sandbox = Sandbox::new();
    let run =
        on_jetson(&sandbox, "demo --headless --backend cuda --log - --beam out.wav", &[("FAULT_AT", "2")]);
    assert!(run.status == 1 && run.stderr.matches("ILLEGAL_ADDRESS").count() == 1, "{}", run.stderr);
    assert!(run.stderr.contains("while running the filter bank and the network"), "{}", run.stderr);
    let log = lines(&run.text());
    assert!(log[log.len() - 2]["event"] == "gpu_fault" && log[log.len() - 1]["event"] == "end");
    assert!(log[log.len() - 2..].iter().all(|line| line["t"] == 3.136) && estimates(&run.text()).len() == 64);
    assert_eq!(sandbox.read("out.wav").len(), 80 + 2 * 50_176);
}

#[test]
fn the_beams_network_runs_on_the_gpu_and_after_a_fault_on_the_cpu() {
    let (sandbox, demo) = (Sandbox::new(), "demo --headless --steer 60 --beam -");
    let [without, with] = ["demo --headless", demo].map(|run| counts(&on_jetson(&sandbox, run, &[])));
    assert!(with[0] > without[0] + 400 && with[2] == 0, "{with:?} against {without:?}");

    let rescued = on_jetson(&sandbox, demo, &[("FAULT_AT", "20")]);
    assert!(
        rescued.status == 0 && rescued.stderr.matches("ILLEGAL_ADDRESS").count() == 1,
        "{}",
        rescued.stderr
    );
    let [rescued, cpu] =
        [rescued, sandbox.succeed(&format!("{demo} --backend cpu"))].map(|run| from_pcm16(&run.stdout));
    assert!(rescued.len() == cpu.len() && sdr_db(&cpu[32_000..], &rescued[32_000..]) > 20.0);

    let failed = on_jetson(&sandbox, &format!("{demo} --backend cuda"), &[("FAULT_AT", "20")]);
    assert!(
        failed.status == 1 && failed.stderr.contains("while running the beam's network"),
        "{}",
        failed.stderr
    );
}

#[test]
fn doctor_describes_the_gpu_and_fails_one_that_computes_nothing() {
    let sandbox = Sandbox::new();
    let run = on_jetson(&sandbox, "doctor", &[]);
    let report = run.text();
    assert!(report.contains("driver for CUDA 10.2") && report.contains("32768 registers"), "{report}");
    assert!(
        report.lines().any(|line| line.split_whitespace().take(3).eq(["steer", "96", "256"])),
        "{report}"
    );
    assert!(run.status == 1 && run.stderr.contains("the GPU disagrees"), "{}", run.stderr);

    let run = Run::from(sandbox.command("doctor").env("CUDA_VISIBLE_DEVICES", "").output().unwrap());
    assert!(
        run.status == 0 && run.text().contains("none: ") && run.text().contains("passed"),
        "{}",
        run.stderr
    );
}

#[test]
#[ignore = "needs ptxas: make test-ptx"]
fn ptxas_assembles_every_kernel_for_every_module_and_every_launch_fits() {
    let sandbox = Sandbox::new();
    for (architecture, registers) in
        [("sm_53", "32768"), ("sm_62", "32768"), ("sm_72", "65536"), ("sm_87", "65536")]
    {
        let mut ptxas = Command::new(std::env::var_os("PTXAS").unwrap());
        ptxas.args([
            "-v",
            "-arch",
            architecture,
            concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/pinna.ptx"),
            "-o",
        ]);
        let report = Run::from(ptxas.arg(sandbox.path("cubin")).output().unwrap());
        assert_eq!(report.status, 0, "{}", report.stderr);

        let mut table = String::new();
        for kernel in report.stderr.split("Compiling entry function '").skip(1) {
            let number_before = |unit: &str| {
                kernel.split_once(unit).map_or("0", |(before, _)| before.rsplit(' ').next().unwrap())
            };
            assert!(
                [" bytes stack", " bytes spill stores", " bytes spill loads"].map(number_before) == ["0"; 3],
                "{kernel}"
            );
            table += &format!(
                "{} {} {}\n",
                kernel.split('\'').next().unwrap(),
                number_before(" registers"),
                number_before(" bytes smem")
            );
        }
        std::fs::write(sandbox.path("kernels"), table).unwrap();
        for array in [preset("respeaker-2mic"), preset("matrix-creator"), sphere(32, 0.042), sphere(6, 0.99)]
        {
            let mics = array.mics().iter().map(|mic| format!("[[mic]]\nposition_m = {:?}\n", mic.position_m));
            std::fs::write(sandbox.path("array.toml"), mics.collect::<String>()).unwrap();
            std::fs::write(sandbox.path("in.wav"), Scene::around(&array, 1.7).wav()).unwrap();
            let settings = [("REGISTERS", registers), ("KERNELS", "kernels")];
            let run =
                on_jetson(&sandbox, "replay in.wav --array array.toml --headless --backend cuda", &settings);
            assert!(run.status == 0 && counts(&run)[1] > 0, "{architecture}: {}", run.stderr);
        }
    }
}
