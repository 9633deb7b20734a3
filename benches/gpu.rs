//! The filter-bank kernel beside its peers, and the time of a hop: `cargo bench --features bench --bench gpu`.
//!
//! Every result is checked before it is timed. The peers need `python3` with PyTorch and CuPy.
#![allow(dead_code, clippy::unwrap_used)]

#[path = "../tests/pinna/scene.rs"]
mod scene;

use std::f64::consts::TAU;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use num_complex::{Complex32, Complex64};
use pinna::__bench::{FilterBankKernel, Processor, Stages, Wait};
use scene::{Scene, ring};

const BINS: usize = 2049;
const BANKS: usize = 40;
const LAGS: usize = 121;
const PAIRS: [usize; 5] = [1, 6, 28, 120, 7168];
const HOP: Duration = Duration::from_millis(48);

fn main() -> pinna::Result<()> {
    // Keeps the context alive, which would otherwise be made anew for each case.
    let _first = FilterBankKernel::new(&[Complex32::ZERO; BINS])?;
    let ours_us = PAIRS.map(filter_bank_us).into_iter().collect::<pinna::Result<Vec<_>>>()?;
    let peers_us = peers_us();
    println!("filter bank, µs\n pairs     ours  PyTorch  ratio");
    for (index, (pairs, ours)) in PAIRS.iter().zip(&ours_us).enumerate() {
        let torch = peers_us.get(1 + index).unwrap_or(&f64::NAN);
        println!("{pairs:6} {ours:8.2} {torch:8.1} {:6.1}", torch / ours);
    }
    let usual = peers_us.first().unwrap_or(&f64::NAN);
    println!("a thread for each output, one pair: {usual:.1} µs, ratio {:.0}\n", usual / ours_us[0]);

    println!("a hop from spectra to the network's map, µs\n  mics  wait      pace          median     p99");
    let growth = [2, 4, 16, 32].map(|mics| (mics, Wait::Usual, false));
    let waits =
        [false, true].map(|paced| [Wait::Usual, Wait::Spinning, Wait::Sleeping].map(|wait| (8, wait, paced)));
    for (mics, wait, paced) in growth.into_iter().chain(waits.into_iter().flatten()) {
        let ([median, p99], wait) =
            (percentiles_us(hop_times(mics, Processor::Gpu(wait), paced)?), format!("{wait:?}"));
        println!(
            "{mics:6}  {wait:8}  {:12} {median:7.1} {p99:7.1}",
            if paced { "real" } else { "back to back" }
        );
    }
    Ok(())
}

fn percentiles_us(mut times: Vec<Duration>) -> [f64; 2] {
    times.sort();
    [50, 99].map(|percent| times[times.len() * percent / 100].as_secs_f64() * 1e6)
}

fn filter_bank_us(pairs: usize) -> pinna::Result<f64> {
    let mut rng = fastrand::Rng::with_seed(1);
    let cross: Vec<_> = (0..pairs * BINS).map(|_| Complex32::new(rng.f32() - 0.5, rng.f32() - 0.5)).collect();
    let kernel = FilterBankKernel::new(&cross)?;
    let out = kernel.output()?;
    assert!(out.iter().all(|value| value.abs() <= 1.0), "a value was not written");
    for pair in [0, pairs / 2, pairs - 1] {
        let wanted = formula(&cross[pair * BINS..][..BINS]);
        let mut errors =
            wanted.iter().zip(&out[pair * BANKS * LAGS..]).map(|(a, &b)| (a - f64::from(b)).abs());
        assert!(errors.all(|error| error < 1e-6), "pair {pair} of {pairs} is wrong");
    }
    Ok(percentiles_us(kernel.times(launches(pairs), 21)?)[0])
}

/// In one graph: enough that starting it and waiting for it do not count.
fn launches(pairs: usize) -> u32 {
    if pairs > 1000 { 10 } else { 200 }
}

/// One pair's `[bank][lag]` in double precision.
fn formula(cross: &[Complex32]) -> Vec<f64> {
    let mel = |hz: f64| (hz / 700.0).ln_1p();
    let place =
        |bin: usize| (mel(bin as f64 * 16000.0 / 4096.0) - mel(100.0)) / (mel(8000.0) - mel(100.0)) * 41.0;
    let of_bank = |bank: usize| {
        let heights = (0..BINS).map(|bin| (bin, 1.0 - (place(bin) - (bank + 1) as f64).abs()));
        let heights: Vec<_> = heights.filter(|&(_, height)| height > 0.0).collect();
        let area: f64 = heights.iter().map(|(_, height)| height).sum();
        (-60..=60).map(move |lag| {
            let term = |&(bin, height): &(usize, f64)| {
                let phase = Complex64::new(cross[bin].re.into(), cross[bin].im.into()).arg();
                height / area * (phase - TAU * bin as f64 * f64::from(lag) / 4096.0).cos()
            };
            heights.iter().map(term).sum()
        })
    };
    (0..BANKS).flat_map(of_bank).collect()
}

/// The usual kernel's time, then PyTorch's for each of `PAIRS`; nothing if Python cannot run them.
fn peers_us() -> Vec<f64> {
    let mut python = Command::new("python3");
    python.args(["-c", include_str!("gpu_peers.py")]).stderr(Stdio::inherit());
    let output = python.args(PAIRS.map(|pairs| format!("{pairs},{}", launches(pairs)))).output();
    let text = output.map(|output| String::from_utf8(output.stdout).unwrap()).unwrap_or_default();
    text.lines().map(|line| line.parse().unwrap()).collect()
}

fn hop_times(mics: usize, processor: Processor, paced: bool) -> pinna::Result<Vec<Duration>> {
    let array = ring(mics, 0.05);
    let hop = Stages::new(
        &array,
        &Scene::around(&array, 0.064).talker(40.0, 10.0, 0.0..1.0).diffuse_noise().samples,
    )?;
    let (mut gpu, mut cpu) = (hop.engine(processor)?, hop.engine(Processor::Cpu)?);
    let (mut map, mut wanted) = (Vec::new(), Vec::new());
    for _ in 0..10 {
        gpu(&mut map).and(cpu(&mut wanted))?;
        assert!(
            !map.is_empty() && map.iter().zip(&wanted).all(|(a, b)| (a - b).abs() < 2e-3),
            "the GPU is wrong"
        );
    }
    let run = |_| {
        if paced {
            std::thread::sleep(HOP);
        }
        let began = Instant::now();
        gpu(&mut map).map(|()| began.elapsed())
    };
    (0..if paced { 120 } else { 3000 }).map(run).collect()
}
