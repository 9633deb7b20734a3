//! How much echo is left after cancelling.
//!
//! A linear filter cannot remove a loudspeaker's distortion, nor a path that it has not learned yet.
//! What is left is faint, but comes from one direction, and the locator ignores levels.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::block::{BLOCK, CHUNKS, Emphasis, Powers, SILENCE, TINY, load, store};
use super::filter::Filter;
use crate::dsp::complex_simd::{ComplexX16, LANES, Real};

/// What the canceller knows of one step, as emphasised powers of two blocks with no window.
#[derive(Clone, Copy)]
pub(crate) struct Removed {
    /// The echo that was taken out, and the echo that the filter's uncertainty lets through.
    pub(super) echo: Powers,
    pub(super) misalignment: Powers,
    /// The part of the error that comes from where the echo does, as far as the array can tell.
    pub(super) alignment: Powers,
}

impl Removed {
    /// `shares` says how much of each microphone's estimate was taken out, and `changes` by what part of
    /// their power the paths have just changed.
    pub(super) fn of(filter: &Filter, shares: &[f32], changes: &[f32; CHUNKS]) -> Self {
        dispatch!(filter.level, simd => describe(simd, filter, shares, changes))
    }
}

#[simd]
fn describe<S: Simd>(simd: S, filter: &Filter, shares: &[f32], changes: &[f32; CHUNKS]) -> Removed {
    let mut removed = Removed { echo: SILENCE, misalignment: SILENCE, alignment: SILENCE };
    for (chunk, &change) in changes.iter().enumerate() {
        let zero = Real::splat(simd, 0.0);
        let (mut product, mut error_power, mut echo_power) = (ComplexX16::zero(simd), zero, zero);
        for ((errors, estimates), &share) in filter.errors.iter().zip(&filter.estimates).zip(shares) {
            let (error, echo) = (errors[chunk].load(simd), estimates[chunk].load(simd).scale(zero + share));
            product = product + error * echo.conj();
            (error_power, echo_power) = (error_power + error.power(), echo_power + echo.power());
        }
        let alignment = product.scale((echo_power + TINY).sqrt().recip()).power() / (error_power + TINY);
        store(alignment, &mut removed.alignment, chunk);
        let echo = echo_power * (1.0 / shares.len() as f32);
        store(echo, &mut removed.echo, chunk);
        store(load(simd, &filter.misalignment, chunk).max(echo * change), &mut removed.misalignment, chunk);
    }
    removed
}

/// The power of a frame under a Hann window, against that under none.
const HANN: f32 = 3.0 / 8.0;
/// Distortion spreads the echo over its chunk of bins and over all, with these weights.
const NEARBY: f32 = 0.15;
const BROADBAND: f32 = 1.5;
/// The part of that which is still heard a step later.
const REVERBERATION: f32 = 0.7;
/// How much of it is left is learned at this rate, from the first of these and between the others.
const LEAK_RATE: f32 = 0.06;
const FIRST_LEAK: f32 = 0.03;
const LEAST_LEAK: f32 = 0.001;
const MOST_LEAK: f32 = 0.3;
/// The filter overrates its own misalignment.
const MISALIGNMENT: f32 = 0.5;
/// An error that comes from just where the echo does is taken to hold this many times more of it.
const ALIGNED: f32 = 3.0;
/// A bin may be echo up to this many times the estimate. A few bins that slip through make a source.
const MARGIN: f32 = 10.0;
/// Other sound is clear from this part of the echo that is left, and is remembered for 0.8 s.
const NEAR_END: f32 = 0.1;
const NEAR_END_FORGETTING: f32 = 0.98;

/// The echo that is left in one of the locator's frames.
#[derive(Clone, Copy)]
pub(crate) struct Left {
    pub powers: Powers,
    /// From 0 to 1, how clearly there has lately been other sound than this.
    pub near_end: f32,
}

pub(crate) struct Residual {
    /// From the canceller's powers to the locator's, for each bin.
    scale: Powers,
    /// The removed echo with its reverberation, and the rest as it was a step before.
    echo: Powers,
    misalignment: Powers,
    alignment: Powers,
    /// For each chunk of bins, the part of the echo that is left.
    leaks: [f32; CHUNKS],
    near_end: f32,
}

impl Residual {
    pub fn new() -> Self {
        let mut residual = Self {
            scale: std::array::from_fn(|bin| HANN / Emphasis::power_gain(bin)),
            echo: SILENCE,
            misalignment: SILENCE,
            alignment: SILENCE,
            leaks: [0.0; CHUNKS],
            near_end: 0.0,
        };
        residual.reset();
        residual
    }

    pub fn reset(&mut self) {
        (self.echo, self.misalignment, self.alignment) = (SILENCE, SILENCE, SILENCE);
        (self.leaks, self.near_end) = ([FIRST_LEAK; CHUNKS], 0.0);
    }

    /// Returns the echo that is left in the frame that ends with the step of `removed`.
    /// `power` is the frame's own, as a mean over the microphones.
    pub fn estimate(&mut self, removed: &Removed, power: &Powers) -> Left {
        let (mut left, broadband) = (SILENCE, removed.echo.iter().sum::<f32>() / BLOCK as f32);
        for (chunk, leak) in self.leaks.iter_mut().enumerate() {
            let bins = chunk * LANES..(chunk + 1) * LANES;
            let spread = NEARBY * removed.echo[bins.clone()].iter().sum::<f32>() / LANES as f32
                + BROADBAND * broadband;
            let mut leaked = [0.0; LANES];
            for (bin, leaked) in bins.clone().zip(&mut leaked) {
                self.echo[bin] = (removed.echo[bin] + spread).max(REVERBERATION * self.echo[bin]);
                *leaked = self.scale[bin] * *leak * self.echo[bin];
                let misalignment = removed.misalignment[bin].max(self.misalignment[bin]);
                left[bin] = *leaked + self.scale[bin] * MISALIGNMENT * misalignment;
            }
            let [leaked, expected, found] =
                [&leaked, &left[bins.clone()], &power[bins]].map(|bins| bins.iter().sum::<f32>() + TINY);
            *leak = (*leak * (1.0 + LEAK_RATE * pull(found / expected) * leaked / expected))
                .clamp(LEAST_LEAK, MOST_LEAK);
        }
        for ((left, newest), last) in left.iter_mut().zip(removed.alignment).zip(self.alignment) {
            *left *= 1.0 + ALIGNED * newest.max(last).powi(4);
        }
        (self.misalignment, self.alignment) = (removed.misalignment, removed.alignment);
        let others =
            power.iter().zip(&left).map(|(&power, &left)| if may_be_echo(power, left) { 0.0 } else { power });
        let near_end = others.sum::<f32>() / (NEAR_END * left.iter().sum::<f32>() + TINY);
        self.near_end = near_end.clamp(NEAR_END_FORGETTING * self.near_end, 1.0);
        Left { powers: left, near_end: self.near_end }
    }
}

/// How a leak follows a frame that has `ratio` times the expected power. Far more than that is a talker.
fn pull(ratio: f32) -> f32 {
    if ratio < 1.0 { ratio - 1.0 } else { (ratio - 1.0) / (1.0 + 0.5 * ratio * ratio) }
}

/// Whether a bin of this `power` may well be the echo that is `left` in it.
pub(crate) fn may_be_echo(power: f32, left: f32) -> bool {
    power < MARGIN * left
}
