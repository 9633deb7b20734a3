//! Steered maps: for each bank, the pairs' mean correlation at the lag that a direction implies.

use std::ops::Range;

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::correlate::{Correlator, correlate};
use super::vector::{PerBank, VECTORS, Vector, zero};
use crate::engine::Plan;
use crate::model::{DIRECTIONS, FRAMES_PER_HOP};

/// Keeps a bank that hears no direction from being stretched into one that does.
const CONTRAST_FLOOR: f32 = 0.002;
/// The correlations at so many lags stay in the cache, from when they are made until all directions have read them.
const LAGS_AT_ONCE: usize = 200;

/// A place between two lags.
#[derive(Clone, Copy)]
struct Tap {
    /// Among the lags of its round.
    below: u32,
    weights: [f32; 2],
}

/// Baselines that are correlated and steered together.
struct Round {
    baselines: Range<usize>,
    /// `[direction][baseline]`
    taps: Vec<Tap>,
}

pub(super) struct Steering {
    rounds: Vec<Round>,
    /// `[baseline][lag]`, of one round.
    correlations: Vec<[PerBank; FRAMES_PER_HOP]>,
}

impl Steering {
    pub fn new(plan: &Plan) -> Self {
        let (mut rounds, mut first, mut most_lags) = (Vec::new(), 0, 0);
        while first < plan.baselines.len() {
            let (mut centres, mut lags) = (Vec::new(), 0);
            for baseline in &plan.baselines[first..] {
                centres.push((baseline, lags + baseline.reach()));
                lags += 2 * baseline.reach() + 1;
                // Long baselines miss the cache anyway, and several at least share the pass over the maps.
                if lags >= LAGS_AT_ONCE && centres.len() >= 4 {
                    break;
                }
            }
            let taps = plan.directions.iter().flat_map(|&toward| {
                centres.iter().map(move |(baseline, centre)| {
                    let (lag, whole) = (baseline.lag(toward), baseline.lag(toward).floor());
                    Tap {
                        below: (*centre as f32 + whole) as u32,
                        weights: [1.0 - (lag - whole), lag - whole],
                    }
                })
            });
            rounds.push(Round { baselines: first..first + centres.len(), taps: taps.collect() });
            (first, most_lags) = (first + centres.len(), most_lags.max(lags));
        }
        Self { rounds, correlations: vec![Default::default(); most_lags] }
    }
}

/// One frame's maps.
pub(super) struct BankMaps {
    /// For each direction, the sum over the pairs.
    pub sums: Vec<PerBank>,
    /// What turns those sums into means. The fields below describe that scaled map.
    pub scale: PerBank,
    pub peak: PerBank,
    pub mean: PerBank,
    pub contrast: PerBank,
}

impl BankMaps {
    pub fn new() -> Self {
        let zeros = PerBank::default();
        Self { sums: vec![zeros; DIRECTIONS], scale: zeros, peak: zeros, mean: zeros, contrast: zeros }
    }
}

/// The `correlator` has the hop's phases, and `sounding` counts each frame's microphones.
#[simd]
pub(super) fn steer<S: Simd>(
    simd: S,
    own: &mut Steering,
    correlator: &mut Correlator,
    plan: &Plan,
    sounding: &[f32],
    maps: &mut [BankMaps; FRAMES_PER_HOP],
) {
    for round in &own.rounds {
        let mut first = 0;
        for baseline in &plan.baselines[round.baselines.clone()] {
            correlate(simd, correlator, baseline, &mut own.correlations[first..]);
            first += 2 * baseline.reach() + 1;
        }
        add_round(simd, round, &own.correlations, maps);
    }
    for ((maps, scale), &sounding) in maps.iter_mut().zip(&correlator.scales).zip(sounding) {
        sum_up(simd, maps, scale, sounding);
    }
}

#[inline(always)]
fn add_round<S: Simd>(
    simd: S,
    round: &Round,
    correlations: &[[PerBank; FRAMES_PER_HOP]],
    maps: &mut [BankMaps; FRAMES_PER_HOP],
) {
    for (direction, taps) in round.taps.chunks_exact(round.baselines.len()).enumerate() {
        let mut sums = [[f32x16::splat(simd, 0.0); 2]; FRAMES_PER_HOP];
        for tap in taps {
            let lags = &correlations[tap.below as usize..tap.below as usize + 2];
            for (frames, weight) in lags.iter().zip(tap.weights) {
                for (sums, frame) in sums.iter_mut().zip(frames) {
                    *sums = add_scaled(*sums, frame.halves(simd), weight);
                }
            }
        }
        for (maps, sums) in maps.iter_mut().zip(&sums) {
            let sum = &mut maps.sums[direction];
            let [low, high] =
                if round.baselines.start == 0 { *sums } else { add_scaled(*sums, sum.halves(simd), 1.0) };
            *sum = bytemuck::cast([low.to_array(), high.to_array()]);
        }
    }
}

#[inline(always)]
fn sum_up<S: Simd>(simd: S, maps: &mut BankMaps, scale: &PerBank, sounding: f32) {
    let (mut peak, mut mean) = ([Vector::splat(simd, f32::MIN); VECTORS], [zero(simd); VECTORS]);
    // Summing differences from the first direction keeps the nearly flat maps of low banks exact.
    let first = maps.sums[0].load(simd);
    for sum in &maps.sums {
        for (part, value) in sum.load(simd).into_iter().enumerate() {
            peak[part] = peak[part].max(value);
            mean[part] += value - first[part];
        }
    }
    let (mut scale, mut contrast) = (scale.load(simd), peak);
    for part in 0..VECTORS {
        scale[part] *= 2.0 / (sounding * (sounding - 1.0));
        peak[part] *= scale[part];
        mean[part] = (mean[part] / DIRECTIONS as f32 + first[part]) * scale[part];
        contrast[part] = peak[part] - mean[part] + CONTRAST_FLOOR;
    }
    maps.scale.store(scale);
    maps.peak.store(peak);
    maps.mean.store(mean);
    maps.contrast.store(contrast);
}

#[inline(always)]
fn add_scaled<S: Simd>(sums: [f32x16<S>; 2], terms: [f32x16<S>; 2], scale: f32) -> [f32x16<S>; 2] {
    [terms[0].mul_add(scale, sums[0]), terms[1].mul_add(scale, sums[1])]
}
