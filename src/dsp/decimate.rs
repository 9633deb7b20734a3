//! Resampling from a multiple of the model's rate, such as 48 kHz.
//!
//! Every output has the same taps, so a vector computes neighbouring outputs. That is several
//! times as fast as the general resampler, which sums across a vector for each one.

use std::f64::consts::{PI, TAU};

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::{RATE_HZ, pick};

/// The filter reaches this many output samples each way, and so delays the sound by 2 ms.
pub(super) const REACH: usize = 32;
/// The filter has fallen off 1 kHz above this, so nothing folds into the band below 7.6 kHz.
const CUTOFF_HZ: f64 = 7400.0;
const TAPS: usize = 2 * REACH;
const LANES: usize = 16;
/// The vectors of outputs that are summed together. They divide a step.
const TILE: usize = 4;

pub(super) struct Decimator {
    level: Level,
    /// `[phase][tap]`, where a phase is every n-th input sample.
    taps: Vec<[f32; TAPS]>,
    /// `[mic][phase][sample]`: what the filter still reaches of earlier steps, and then a step.
    recent: Vec<Vec<Vec<f32>>>,
}

impl Decimator {
    pub fn new(factor: usize, mics: usize, step: usize) -> Self {
        // A sinc under a Blackman-Harris window, which is 92 dB down beyond its slope.
        let tap = |phase: usize, tap: usize| {
            let time = tap as f64 - REACH as f64 + phase as f64 / factor as f64;
            let (angle, edge) = (TAU * CUTOFF_HZ / f64::from(RATE_HZ) * time, PI * time / REACH as f64);
            let window =
                0.35875 + 0.48829 * edge.cos() + 0.14128 * (2.0 * edge).cos() + 0.01168 * (3.0 * edge).cos();
            if time == 0.0 { 1.0 } else { window * angle.sin() / angle }
        };
        let sum: f64 = (0..factor * TAPS).map(|index| tap(index / TAPS, index % TAPS)).sum();
        Self {
            level: Level::new(),
            taps: (0..factor)
                .map(|phase| std::array::from_fn(|index| (tap(phase, index) / sum) as f32))
                .collect(),
            recent: vec![vec![vec![0.0; TAPS + step]; factor]; mics],
        }
    }

    /// Both are `[mic][sample]`, for one step.
    pub fn run(&mut self, input: &[Vec<f32>], output: &mut [Vec<f32>]) {
        for ((input, output), phases) in input.iter().zip(output).zip(&mut self.recent) {
            phases.iter_mut().for_each(|recent| recent.copy_within(output.len().., 0));
            dispatch!(self.level, simd => deal(simd, input, phases));
            dispatch!(self.level, simd => filter(simd, &self.taps, phases, output));
        }
    }
}

/// Deals a step's samples out to the phases. Those of 48 kHz have a loop of their own, which becomes shuffles.
#[simd]
fn deal<S: Simd>(_: S, input: &[f32], phases: &mut [Vec<f32>]) {
    if let [first, second, third] = phases {
        let slots = first[TAPS..].iter_mut().zip(&mut second[TAPS..]).zip(&mut third[TAPS..]);
        for (((first, second), third), &samples) in slots.zip(input.as_chunks::<3>().0) {
            [*first, *second, *third] = samples;
        }
    } else {
        let factor = phases.len();
        for (phase, recent) in phases.iter_mut().enumerate() {
            pick(input, factor, phase, &mut recent[TAPS..]);
        }
    }
}

/// Taps that are a vector apart meet the same samples in neighbouring vectors of outputs, so they share the loads.
#[simd]
fn filter<S: Simd>(simd: S, taps: &[[f32; TAPS]], phases: &[Vec<f32>], output: &mut [f32]) {
    const APART: usize = TAPS / LANES;
    for (tile, output) in output.as_chunks_mut::<{ TILE * LANES }>().0.iter_mut().enumerate() {
        let mut sums = [f32x16::splat(simd, 0.0); TILE];
        for (taps, samples) in taps.iter().zip(phases) {
            let reached = samples[tile * TILE * LANES..].windows((TILE + APART - 1) * LANES);
            for (first, samples) in reached.take(LANES).enumerate() {
                for (place, samples) in samples.as_chunks().0.iter().enumerate() {
                    let samples = f32x16::load_array_ref(simd, samples);
                    for (vector, sum) in sums.iter_mut().enumerate() {
                        if (vector..vector + APART).contains(&place) {
                            *sum = samples.mul_add(taps[first + (place - vector) * LANES], *sum);
                        }
                    }
                }
            }
        }
        *output = bytemuck::cast(sums.map(|sum| sum.to_array()));
    }
}
