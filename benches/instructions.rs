//! What the GPU executes for a hop and for a frame of a beam: `cargo bench --features bench --bench instructions`.
//!
//! Counts of instructions carry over to a small GPU far better than times do. It needs Nsight Compute's `ncu`.
#![allow(dead_code, clippy::unwrap_used)]

#[path = "../tests/pinna/scene.rs"]
mod scene;

use std::process::Command;

use pinna::__bench::{Processor, Stages, Wait, beam_multiply_adds, run_beam_on_gpu};
use scene::{Scene, ring};

const WARP: f64 = 32.0;

fn main() -> pinna::Result<()> {
    let array = ring(8, 0.05);
    let hop = Stages::new(&array, &Scene::around(&array, 0.064).talker(40.0, 10.0, 0.0..1.0).samples)?;
    match std::env::args().nth(1).as_deref() {
        Some("hop") => hop.engine(Processor::Gpu(Wait::Usual))?(&mut Vec::new())?,
        Some("beam") => run_beam_on_gpu()?,
        _ => [("hop", hop.multiply_adds()), ("beam", beam_multiply_adds())].into_iter().for_each(count),
    }
    Ok(())
}

/// Runs this program again under the profiler.
fn count((job, multiply_adds): (&str, usize)) {
    let mut ncu = Command::new("ncu");
    ncu.args(["--csv", "--clock-control=none", "--cache-control=none"]);
    ncu.arg("--metrics=gpu__time_duration.sum,smsp__inst_executed.sum");
    let report = ncu.arg(std::env::current_exe().unwrap()).arg(job).output().expect("ncu is installed");
    let report = String::from_utf8(report.stdout).unwrap();
    let rows = |metric: &'static str| {
        let rows = report.lines().filter(move |line| line.contains(metric));
        rows.map(|line| Vec::from_iter(line.trim_matches('"').split("\",\"")))
            .map(|cells| (cells[4], cells[cells.len() - 1].replace(',', "").parse::<f64>().unwrap()))
    };
    assert!(rows("smsp__inst_executed").count() > 0, "{report}");

    println!("{job:12} warp instructions      µs");
    for ((kernel, instructions), (_, ns)) in rows("smsp__inst_executed").zip(rows("gpu__time_duration")) {
        println!("  {kernel:12} {instructions:15} {:7.1}", ns / 1e3);
    }
    let (total, least) =
        (rows("smsp__inst_executed").map(|(_, count)| count).sum::<f64>(), multiply_adds as f64 / WARP);
    println!("  {total} for {least:.0} multiply-adds: {:.2} times\n", total / least);
}
