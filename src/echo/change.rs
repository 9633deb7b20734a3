//! Notices that the paths have changed, and follows a clock that drifts.
//!
//! Both show as an error that is correlated with the estimated echo, which a talker's voice is not.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;
use num_complex::Complex32;

use super::block::{CHUNKS, Powers, TINY, load, radians_per_sample};
use super::filter::Filter;
use crate::dsp::complex_simd::Real;

/// The forgetting factor of the correlations, for a step.
const FORGETTING: f32 = 0.8;
/// Their power is this many times what chance gives within three steps of a move, and hardly ever otherwise.
const CLEAR: f32 = 3.0;
/// A smaller change than this is left to the filter. A larger one than that would let a talker ruin the paths.
const LEAST: f32 = 0.01;
const MOST: f32 = 0.4;
/// Only about half of a change follows the old paths.
const UNSEEN: f32 = 2.0;
/// No chunk is taken to have changed by more than this factor more or less than the others.
const SPREAD: f32 = 2.0;

/// What one step says of the delay: by how many samples the echo came late, and the inverse of that figure's variance.
#[derive(Clone, Copy)]
pub(super) struct Timing {
    pub late: f32,
    pub precision: f32,
}

pub(super) struct ChangeDetector {
    radians_per_sample: Powers,
    /// `[mic][chunk]`: running sums of the error times the estimate's conjugate, to which chance gives
    /// a variance of 1.
    correlations: Vec<[Complex32; CHUNKS]>,
    /// `[chunk]`: the power of the newest error that follows the estimate, as a part of the estimate's.
    changes: [f32; CHUNKS],
}

impl ChangeDetector {
    pub fn new(mics: usize) -> Self {
        Self {
            radians_per_sample: std::array::from_fn(radians_per_sample),
            correlations: vec![Default::default(); mics],
            changes: [0.0; CHUNKS],
        }
    }

    pub fn reset(&mut self) {
        self.correlations.fill(Default::default());
    }

    /// Takes the errors of a step on which the filter has adapted.
    pub fn take(&mut self, filter: &Filter) -> Timing {
        dispatch!(filter.level, simd => correlate(simd, self, filter))
    }

    /// If the paths have clearly changed: by what part of their power, in each chunk of bins.
    pub fn changes(&self) -> Option<[f32; CHUNKS]> {
        let evidence: [f32; CHUNKS] = std::array::from_fn(|chunk| {
            let power: f32 = self.correlations.iter().map(|sums| sums[chunk].norm_sqr()).sum();
            (power / self.correlations.len() as f32 - 1.0).max(TINY)
        });
        let total: f32 = evidence.iter().sum();
        // A geometric mean, since a chunk that a talker drowns can be far off.
        let logs =
            evidence.iter().zip(self.changes).map(|(weight, change)| weight * change.max(0.1 * LEAST).ln());
        let usual = (logs.sum::<f32>() / total).exp();
        let doubt = |change: f32| (UNSEEN * change.clamp(usual / SPREAD, usual * SPREAD)).min(MOST);
        (total > CLEAR * CHUNKS as f32 && usual > LEAST).then(|| self.changes.map(doubt))
    }
}

#[simd]
fn correlate<S: Simd>(simd: S, own: &mut ChangeDetector, filter: &Filter) -> Timing {
    let (zero, per_mic) = (Real::splat(simd, 0.0), 1.0 / filter.errors.len() as f32);
    let (mut slope, mut curvature) = (zero, zero);
    for chunk in 0..CHUNKS {
        let weight = (load(simd, &filter.noise, chunk) + TINY).recip();
        let radians = load(simd, &own.radians_per_sample, chunk);
        let (mut whole, mut followed) = (zero, 0.0);
        for ((errors, estimates), sums) in
            filter.errors.iter().zip(&filter.estimates).zip(&mut own.correlations)
        {
            let estimate = estimates[chunk].load(simd);
            let product = (errors[chunk].load(simd) * estimate.conj()).scale(weight);
            let (sum, variance) = (
                Complex32::new(product.re.reduce_sum(), product.im.reduce_sum()),
                product.power().reduce_sum(),
            );
            sums[chunk] =
                FORGETTING * sums[chunk] + sum * ((1.0 - FORGETTING * FORGETTING) / (variance + TINY)).sqrt();
            // The error fills only one of the estimate's two blocks.
            whole += estimate.power() * weight * 0.5;
            (followed, slope) = (followed + sum.norm_sqr(), slope - product.im * radians);
        }
        curvature += whole * radians * radians;
        own.changes[chunk] = followed / (per_mic * whole.reduce_sum().powi(2) + TINY);
    }
    Timing {
        late: slope.reduce_sum() / (curvature.reduce_sum() + TINY),
        precision: curvature.reduce_sum() * per_mic,
    }
}
