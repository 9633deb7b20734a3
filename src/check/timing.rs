//! Measures how late each channel is, and whether two drift apart, from the phase of the reverberation.
//!
//! Real rooms are not quite diffuse, and make intact channels seem up to a few samples late. So a delay
//! counts only if it explains the sound clearly better than none. Delays are in samples at 16 kHz.

use std::f32::consts::TAU;

use glam::Vec3;
use num_complex::Complex32;

use super::arrivals::DelayEstimator;
use super::diffuse_fit::{DiffuseFit, PairDelay};
use super::heard::Heard;
use super::quantile::median;
use super::reverberation::{Reverberation, STRETCH_FRAMES, Sums};
use crate::array::pairs;
use crate::dsp::RATE_HZ;
use crate::model::FRAME_STEP;

/// Channels that seem to differ by less than this are on time.
const LEAST_SPREAD: f32 = 0.6;
/// How many times more is unexplained without the delays. Intact real arrays reach 1.4, and in simulated
/// rooms one sample's delay gives 1.7 or more. The lower limit needs a second witness.
const CLEARLY_BETTER: f32 = 1.5;
const BETTER: f32 = 1.15;
/// Delays that all lie this near to whole samples of the input are taken to be those.
const NEARLY_WHOLE: f32 = 0.25;
/// A drift takes 3 s to show, and has to be a sample, and this many times the median scatter about its line.
const FEWEST_STRETCHES: usize = 6;
const CLEAR_DRIFT: f32 = 12.0;
/// The sweeps of the least squares, which is enough for a chain of 32 microphones.
const SWEEPS: usize = 2000;

pub(super) struct Timing<'a> {
    heard: &'a Heard,
    reverberation: &'a Reverberation,
    positions: &'a [Vec3],
    estimator: DelayEstimator,
}

pub(super) struct Delays {
    /// For each microphone, behind the earliest.
    pub samples: Vec<f32>,
    /// Whether the reverberation alone proves them, and whether it at least favours them.
    pub are_proven: bool,
    pub are_likely: bool,
}

/// The second microphone falls behind the first by so many parts in a million.
pub(super) struct Drift {
    pub mics: (usize, usize),
    pub ppm: f32,
}

impl<'a> Timing<'a> {
    pub fn new(heard: &'a Heard, positions: &'a [Vec3]) -> Self {
        Self { heard, reverberation: &heard.reverberation, positions, estimator: DelayEstimator::new() }
    }

    /// There are none if a channel is inverted, or most pairs hear no reverberation.
    pub fn delays(&self, rate_hz: u32) -> Option<Delays> {
        let pairs = &self.reverberation.pairs;
        let fits: Vec<DiffuseFit> =
            (0..pairs.len()).map(|pair| self.fit(&self.reverberation.whole, pair)).collect();
        let of_pairs = fits.iter().map(|fit| fit.delay(&self.estimator)).collect::<Option<Vec<_>>>()?;
        if 2 * of_pairs.iter().filter(|delay| delay.is_diffuse).count() <= pairs.len() {
            return None;
        }
        let delays = of_each_mic(self.heard.mics, pairs, &of_pairs);

        let with: f32 =
            fits.iter().zip(pairs).map(|(fit, &(i, j))| fit.unexplained(delays[j] - delays[i])).sum();
        let without: f32 = fits.iter().map(|fit| fit.unexplained(0.0)).sum();
        tracing::debug!(?delays, better = without / with, "fitted the channels' delays");
        let is_spread = delays.iter().any(|&delay| delay > LEAST_SPREAD);
        Some(Delays {
            samples: whole_if_nearly(delays, RATE_HZ as f32 / rate_hz as f32),
            are_proven: is_spread && without > CLEARLY_BETTER * with,
            are_likely: is_spread && without > BETTER * with,
        })
    }

    /// The fastest drift, if any pair's delay moves along a straight line.
    pub fn drift(&self) -> Option<Drift> {
        let of_pair = |(pair, &mics): (usize, &(usize, usize))| {
            let stretches = self.reverberation.stretches.iter().enumerate();
            let delay = |(place, sums)| {
                let delay = self.fit(sums, pair).delay(&self.estimator)?;
                delay.is_diffuse.then_some((place as f32, delay.samples))
            };
            let slope = clear_slope(&stretches.filter_map(delay).collect::<Vec<_>>())?;
            Some(Drift { mics, ppm: 1e6 * slope / (STRETCH_FRAMES * FRAME_STEP) as f32 })
        };
        let drifts = self.reverberation.pairs.iter().enumerate().filter_map(of_pair);
        drifts.max_by(|a, b| a.ppm.abs().total_cmp(&b.ppm.abs()))
    }

    fn fit(&self, sums: &Sums, pair: usize) -> DiffuseFit {
        let (first, second) = self.reverberation.pairs[pair];
        let distance = self.positions[first].distance(self.positions[second]);
        DiffuseFit::new(self.reverberation.coherence(sums, pair), distance, self.heard.band.clone())
    }
}

/// The least squares by Gauss-Seidel, counted from the earliest microphone.
fn of_each_mic(mics: usize, pairs: &[(usize, usize)], of_pairs: &[PairDelay]) -> Vec<f32> {
    let mut delays = vec![0.0; mics];
    for mic in (0..mics).cycle().take(SWEEPS * mics) {
        let (mut sum, mut count) = (0.0, 0.0);
        for (&(first, second), &PairDelay { samples: later, .. }) in
            pairs.iter().zip(of_pairs).filter(|((i, j), _)| [*i, *j].contains(&mic))
        {
            sum += if mic == second { delays[first] + later } else { delays[second] - later };
            count += 1.0;
        }
        delays[mic] = sum / count;
    }
    from_the_earliest(delays)
}

/// Converters and buffers delay by whole samples of the input, which are `step` long.
fn whole_if_nearly(delays: Vec<f32>, step: f32) -> Vec<f32> {
    let offset =
        delays.iter().map(|delay| Complex32::cis(TAU * delay / step)).sum::<Complex32>().arg() / TAU * step;
    let whole = |delay: &f32| ((delay - offset) / step).round() * step;
    let is_near = delays.iter().all(|delay| (delay - offset - whole(delay)).abs() <= NEARLY_WHOLE);
    if is_near { from_the_earliest(delays.iter().map(whole).collect()) } else { delays }
}

fn from_the_earliest(delays: Vec<f32>) -> Vec<f32> {
    let earliest = delays.iter().copied().fold(f32::MAX, f32::min);
    delays.into_iter().map(|delay| delay - earliest).collect()
}

/// The Theil-Sen slope of `(time, delay)` points, if they clearly lie on it.
fn clear_slope(points: &[(f32, f32)]) -> Option<f32> {
    let span = points.get(FEWEST_STRETCHES - 1..)?.last()?.0 - points[0].0;
    let slope =
        median(pairs(points.len()).map(|(i, j)| (points[j].1 - points[i].1) / (points[j].0 - points[i].0)))?;
    let starts = || points.iter().map(|(time, delay)| delay - slope * time);
    let start = median(starts())?;
    let scatter = median(starts().map(|own| (own - start).abs()))?;
    ((slope * span).abs() > (CLEAR_DRIFT * scatter).max(1.0)).then_some(slope)
}
