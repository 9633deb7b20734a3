//! The filter-bank kernel and the engine's memory, on a real GPU.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use num_complex::Complex32;

use super::filter_bank::FilterBankStage;
use super::memory::{Buffer, Pinned};
use super::planner::Limits;
use super::queue::Queue;
use super::{CudaEngine, Gpu, bytes_needed};
use crate::engine::{Batch, Engine, Plan};
use crate::gcc::reference::{Case, cases};
use crate::ingest::Frames;
use crate::model::BINS;
use crate::workers::Workers;
use crate::{Array, Model, Result};

/// The GPU, and the same with its launches planned within a Jetson Nano's limits.
pub(crate) fn as_it_is_and_as_a_nano() -> [Arc<Gpu>; 2] {
    let mut nano = Gpu::open().unwrap();
    Arc::get_mut(&mut nano).unwrap().limits = Limits::NANO;
    [Gpu::open().unwrap(), nano]
}

/// Runs the GPU test that has this in its `name` on tests/data/driver.c, with the emulator if it `runs_kernels`.
pub(crate) fn passes_with_a_stand_in(name: &str, runs_kernels: bool) {
    let (folder, mut compiler) = (tempfile::tempdir().unwrap(), Command::new("c++"));
    compiler.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data"));
    compiler.args(["-O1", "-shared", "-fPIC", "-fno-strict-aliasing", "-Wl,-Bsymbolic"]);
    compiler.args(runs_kernels.then_some("emulator.cpp")).args(["-x", "c", "driver.c", "-o"]);
    assert!(compiler.arg(folder.path().join("libcuda.so")).status().unwrap().success());

    let mut tests = Command::new(std::env::current_exe().unwrap());
    tests.args(["--ignored", name]).env("LD_LIBRARY_PATH", folder.path());
    // It would otherwise take the second engine's buffers for allocations after start-up.
    let run = tests.env("LENDS", "1").output().unwrap();
    assert!(String::from_utf8_lossy(&run.stdout).contains(" 1 passed"), "{run:?}");
}

/// Runs `case` into an output that lacks its last `short` values.
fn run(gpu: &Arc<Gpu>, case: &Case, max_frames: usize, short: usize) -> Result<Vec<f32>> {
    let len = case.frames * case.plan.frame_len;
    let stage = FilterBankStage::new(gpu, &case.plan, max_frames)?;
    let (cross, mut out) = (Buffer::of(gpu, &case.cross)?, Pinned::new(gpu, len)?);
    // A value that is never written will show.
    out.host()?.fill(f32::NAN);
    stage.launch(&Queue::new(gpu)?, case.frames, cross.span(), out.span().part(0..len - short))?;
    Ok(out.host()?.to_vec())
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_agrees_with_the_formula_in_double_precision() {
    for gpu in as_it_is_and_as_a_nano() {
        for case in cases() {
            // Planning for more frames than there are reaches every form and block size.
            let errors = [1, 4, 20, 100, 10_000]
                .map(|more| case.check(&run(&gpu, &case, more * case.frames, 0).unwrap()));
            println!("{}: worst error {:.1e}", case.name, errors.into_iter().fold(0.0, f64::max));
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_refuses_and_reports_an_index_out_of_range() {
    let message = run(&Gpu::open().unwrap(), &cases()[0], 1, 1).unwrap_err().to_string();
    assert!(message.contains("out of range while computing the filter bank"), "{message}");
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_memory_is_as_budgeted_and_taken_only_at_the_start() {
    for (preset, hops) in [("respeaker-2mic", 32), ("minidsp-uma16-v2", 1), ("minidsp-uma16-v2", 7)] {
        let (gpu, plan) =
            (Gpu::open().unwrap(), Plan::new(&Array::preset(preset).unwrap(), &Model::default()).unwrap());
        let mut engine = CudaEngine::new(gpu.clone(), &plan, hops).unwrap();
        let taken = gpu.allocated_bytes.load(Relaxed);
        assert!((0.85..=1.0).contains(&(taken as f64 / bytes_needed(&plan, hops) as f64)), "{taken} bytes");
        for frames in [0, 3] {
            let (spectra, sounding) = (vec![Complex32::ZERO; frames * plan.mics * BINS], vec![2.0; frames]);
            engine
                .submit(Batch {
                    frames: Frames {
                        spectra: &spectra,
                        powers: &vec![[0.0; BINS - 1]; frames],
                        sounding: &sounding,
                    },
                    rolls: &[0][..frames / 3],
                    faintest_score: 0.0,
                    workers: &Workers::default(),
                })
                .unwrap();
            assert_eq!(engine.collect().unwrap().srp.is_empty(), frames == 0);
            engine.reset().unwrap();
        }
        assert_eq!(gpu.allocated_bytes.load(Relaxed), taken);
    }
}

/// No kernel has a say in the memory, so the stand-in for the driver shows a wrong budget as well as a GPU does.
#[test]
fn the_budget_holds_with_a_stand_in_driver() {
    passes_with_a_stand_in("gpu_memory_is_as_budgeted", false);
}
