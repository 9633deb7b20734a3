//! `pinna doctor`: what to paste into a bug report.

use std::sync::Arc;
use std::time::Instant;

use super::devices;
use super::job::{DEMO_ARRAY, demo_recording};
use super::terminal::print;
use crate::engine::Plan;
use crate::engine::cuda::{CudaEngine, Gpu, bytes_needed};
use crate::error::{Error, Result};
use crate::{Array, Backend, Model, Pipeline, PipelineOptions};

pub(super) fn run() -> Result<()> {
    let read =
        |path| std::fs::read_to_string(path).unwrap_or_default().trim_end_matches(['\0', '\n']).to_owned();
    let system =
        [read("/proc/sys/kernel/osrelease"), read("/proc/device-tree/model"), read("/etc/nv_tegra_release")];
    let system = system.iter().flat_map(|text| text.lines().next()).collect::<Vec<_>>().join("; ");
    let window = if cfg!(feature = "window") { "with" } else { "without" };
    let (version, arch, model) = (env!("CARGO_PKG_VERSION"), std::env::consts::ARCH, Model::default());
    print(&format!(
        "pinna {version} for {arch}, {window} the window, model {}\nLinux {system}\n\nGPU\n",
        model.name()
    ))?;

    let described = match Gpu::open() {
        Ok(gpu) => describe(&gpu).map(|()| true),
        Err(error) => print(&format!("  none: {error}\n")).map(|()| false),
    };
    print("\nSelf-test: the demo, a hop at a time\n")?;
    let tested = self_test(matches!(described, Ok(true)));
    print("\nSound inputs\n")?;
    described.and(tested).and(devices::run())
}

fn describe(gpu: &Arc<Gpu>) -> Result<()> {
    let (limits, (major, minor), driver) = (gpu.limits, gpu.capability, gpu.driver_version);
    print(&format!(
        "  {}, compute capability {major}.{minor}, driver for CUDA {}.{}\n  \
         {} multiprocessors; per block {} threads, {} registers, {} bytes of shared memory\n  \
         {:.0} MB of memory free\n",
        gpu.name,
        driver / 1000,
        driver % 1000 / 10,
        limits.multiprocessors,
        limits.threads_per_block,
        limits.registers_per_block,
        limits.shared_bytes_per_block,
        gpu.free_bytes()? as f64 / 1e6
    ))?;
    let plan = |preset| Plan::new(&Array::preset(preset)?, &Model::default());
    for preset in [DEMO_ARRAY, "matrix-creator", "minidsp-uma16-v2"] {
        let plan = plan(preset)?;
        let [live_mb, replay_mb] = [1, 32].map(|hops| bytes_needed(&plan, hops) as f64 / 1e6);
        print(&format!(
            "  {preset} needs {live_mb:.1} MB live, and takes up to {replay_mb:.0} MB to replay\n"
        ))?;
    }
    print(&format!("\n  {:16}registers  threads  shared bytes\n", "kernel"))?;
    let mut blocks = CudaEngine::new(Arc::clone(gpu), &plan(DEMO_ARRAY)?, 1)?.blocks();
    blocks.sort();
    blocks.dedup();
    blocks.into_iter().try_for_each(|(kernel, threads, shared_bytes)| {
        let (name, footprint) = (kernel.name(), gpu.footprint(kernel));
        print(&format!(
            "  {name:16}{:9}{threads:9}{:14}\n",
            footprint.registers,
            shared_bytes + footprint.shared_bytes
        ))
    })
}

fn self_test(with_gpu: bool) -> Result<()> {
    let samples = demo_recording()?.read_all()?;
    let cpu = time(Backend::Cpu, &samples)?;
    let at_60_deg = cpu
        .iter()
        .filter(|azimuths_deg| azimuths_deg.iter().any(|azimuth_deg| (azimuth_deg - 60.0).abs() < 5.0));
    if 2 * at_60_deg.count() < cpu.len() {
        return Err(Error::System(
            "the self-test failed: the CPU does not find the demo's talker; please report this".into(),
        ));
    }
    if with_gpu {
        let cuda = time(Backend::Cuda, &samples)?;
        let agree = |(a, b): &(&Vec<f32>, &Vec<f32>)| {
            a.len() == b.len() && a.iter().zip(*b).all(|(a, b)| (a - b).abs() <= 0.1)
        };
        let agreeing = cuda.iter().zip(&cpu).filter(agree).count();
        print(&format!(
            "  the GPU agrees with the CPU within 0.1° in {agreeing} of {} estimates\n",
            cpu.len()
        ))?;
        // A report right at the threshold may differ.
        if 100 * agreeing < 98 * cpu.len() {
            return Err(Error::Gpu("the self-test failed: the GPU disagrees with the CPU; use --backend cpu, and please report this".into()));
        }
    }
    print("  passed\n")
}

/// Prints the time per hop, and returns each estimate's azimuths.
fn time(backend: Backend, samples: &[f32]) -> Result<Vec<Vec<f32>>> {
    let mut options = PipelineOptions::default();
    options.locate.backend = backend;
    let mut pipeline = Pipeline::new(&Array::preset(DEMO_ARRAY)?, 16000, 4, &options)?;
    let (mut found, mut spent_us) = (Vec::new(), Vec::new());
    for mut block in samples.chunks(4 * 768) {
        let began = Instant::now();
        while let Some(hop) = pipeline.next_hop(&mut block)? {
            found.push(hop.sources().iter().map(|source| source.main_angle_deg()).collect());
        }
        spent_us.push(began.elapsed().as_micros());
    }
    spent_us.sort_unstable();
    let [median_us, slow_us] = [50, 99].map(|percent| spent_us[spent_us.len() * percent / 100]);
    print(&format!(
        "  {}: {median_us} µs for a hop of 48 ms; 99% within {slow_us} µs\n",
        pipeline.processor()
    ))?;
    Ok(found)
}
