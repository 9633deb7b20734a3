//! Finds how long after the reference its echo comes, by GCC-PHAT in partitions of one block.

use std::collections::VecDeque;
use std::f32::consts::FRAC_PI_2;

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::block::{BLOCK, Block, BlockFft, CHUNKS, Powers, SILENCE, Spectrum, TINY};
use crate::dsp::complex_simd::{LANES, Real};

/// It searches this many blocks of lags, which is 0.58 s: half a second, and the lead of a separate reference.
pub(super) const LAG_BLOCKS: usize = 36;
/// It also searches this many samples before the reference, since some converters give theirs late.
pub(super) const EARLIEST: usize = BLOCK / 2;
/// The forgetting factor of the correlation, for a step in which the reference sounds: 1.6 s.
const FORGETTING: f32 = 0.99;
/// A bin of the reference that is this far below its usual power counts only half.
const FAINT: f32 = 0.1;

const FADE: usize = 64;

/// The lag with the most correlation.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arrival {
    pub lag: i64,
    /// The correlation there, in standard deviations of what chance would give.
    pub clarity: f32,
}

pub(super) struct DelayFinder {
    level: Level,
    /// The newest spectra of the reference come first, whitened, each with its mean power.
    played: VecDeque<(Spectrum, f32)>,
    usual_power: Powers,
    /// The ends of a block would correlate with those of any other, so they are faded.
    fade: [f32; FADE],
    /// For each block of lags: the cross-power spectrum, and the variance that chance gives it.
    sums: Vec<(Spectrum, f32)>,
}

impl DelayFinder {
    pub fn new() -> Self {
        let empty = vec![Default::default(); LAG_BLOCKS];
        let fade = std::array::from_fn(|n| (FRAC_PI_2 * (n as f32 + 0.5) / FADE as f32).sin().powi(2));
        Self { level: Level::new(), played: empty.clone().into(), usual_power: SILENCE, fade, sums: empty }
    }

    pub fn reset(&mut self) {
        self.played.make_contiguous().fill(Default::default());
        self.usual_power = SILENCE;
        self.forget();
    }

    /// Drops the correlation so far, so that a new delay stands out at once.
    pub fn forget(&mut self) {
        self.sums.fill(Default::default());
    }

    /// Takes a step of one microphone, with that step of the reference and the one before.
    pub fn take(&mut self, fft: &mut BlockFft, mut played: [Block; 2], mut heard: Block) {
        for samples in [played.as_flattened_mut(), &mut heard] {
            samples.iter_mut().zip(self.fade).for_each(|(sample, weight)| *sample *= weight);
            samples.iter_mut().rev().zip(self.fade).for_each(|(sample, weight)| *sample *= weight);
        }
        self.played.rotate_right(1);
        self.played[0].0 = fft.forward(played);
        let heard = fft.forward([SILENCE, heard]);
        dispatch!(self.level, simd => correlate(simd, self, heard));
    }

    pub fn arrival(&self, fft: &mut BlockFft) -> Arrival {
        let mut best = Arrival { lag: 0, clarity: 0.0 };
        for (block, (cross_power, variance)) in self.sums.iter().enumerate() {
            let [later, earlier] = fft.inverse(cross_power);
            let deviation = (variance / (2 * BLOCK) as f32).sqrt() + TINY;
            let early = if block == 0 { &earlier[BLOCK - EARLIEST..] } else { &[] };
            for (lags, first) in [(&later[..], (block * BLOCK) as i64), (early, -(EARLIEST as i64))] {
                // Magnitudes are in the order of their bits, and a maximum of integers runs in vectors.
                let peak = f32::from_bits(lags.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0));
                if peak / deviation > best.clarity {
                    let place = lags.iter().position(|value| value.abs() == peak).unwrap_or(0);
                    best = Arrival { lag: first + place as i64, clarity: peak / deviation };
                }
            }
        }
        best
    }
}

#[simd]
fn correlate<S: Simd>(simd: S, own: &mut DelayFinder, mut heard: Spectrum) {
    let ((newest, weight), mut total) = (&mut own.played[0], Real::splat(simd, 0.0));
    for (chunk, usual) in own.usual_power.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        let (played, sound) = (newest[chunk].load(simd), heard[chunk].load(simd));
        let mean = Real::load_array_ref(simd, usual) * FORGETTING + played.power() * (1.0 - FORGETTING);
        mean.store_array(usual);
        let whitened = played.scale((played.power() + mean * FAINT + TINY).sqrt().recip());
        (newest[chunk], total) = (whitened.store(), total + whitened.power());
        heard[chunk] = sound.scale((sound.power() + TINY).sqrt().recip()).store();
    }
    *weight = total.reduce_sum() / BLOCK as f32;
    let forgetting = Real::splat(simd, FORGETTING);
    for ((cross_power, variance), (played, weight)) in own.sums.iter_mut().zip(&own.played) {
        for chunk in 0..CHUNKS {
            let product = heard[chunk].load(simd) * played[chunk].load(simd).conj();
            cross_power[chunk] = (cross_power[chunk].load(simd).scale(forgetting) + product).store();
        }
        *variance = FORGETTING * FORGETTING * *variance + weight;
    }
}
