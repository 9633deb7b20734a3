//! How much each bin of a frame counts in its bank: as much as its power exceeds that of the frames before.
//!
//! PHAT alone gives a bin of noise or of reverberation the same say as one in which a voice has just set in.
//! On a GPU, whiten.cu does the same.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::Plan;
use crate::dsp::vector_math::{exp, ln};
use crate::ingest::BinPowers;
use crate::model::BINS;

/// The last bin is in no bank.
pub(super) const USED_BINS: usize = BINS - 1;
pub(super) const SILENT_POWER: f32 = 1e-30;
/// The logarithm of the highest emphasis, and of the reciprocal of the lowest.
const REACH: f32 = 5.0;

/// One frame's.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Bins {
    /// Over all microphones.
    pub powers: [f32; USED_BINS],
    pub emphases: [f32; USED_BINS],
}

pub(super) struct Emphasis {
    level: Level,
    /// For a frame. Without it, every bin counts alike.
    forgetting: Option<f32>,
    /// Of the running means of the bins' logarithms, which pass over digital silence.
    sums: [f32; USED_BINS],
    weights: [f32; USED_BINS],
}

impl Emphasis {
    pub fn new(plan: &Plan) -> Self {
        let forgetting = plan.model.0.emphasis_forgetting;
        Self { level: Level::new(), forgetting, sums: [0.0; USED_BINS], weights: [0.0; USED_BINS] }
    }

    pub fn reset(&mut self) {
        (self.sums, self.weights) = ([0.0; USED_BINS], [0.0; USED_BINS]);
    }

    /// Takes the next frame.
    pub fn next(&mut self, powers: &BinPowers, bins: &mut Bins) {
        dispatch!(self.level, simd => next(simd, self, powers, bins));
    }
}

#[simd]
fn next<S: Simd>(simd: S, own: &mut Emphasis, powers: &BinPowers, bins: &mut Bins) {
    let (zero, one) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
    bins.powers = *powers;
    for part in (0..USED_BINS).step_by(16).map(|first| first..first + 16) {
        let power = f32x16::from_slice(simd, &powers[part.clone()]);
        let Some(forgetting) = own.forgetting else {
            one.store_slice(&mut bins.emphases[part]);
            continue;
        };

        let audible = power.simd_gt(SILENT_POWER).select(one, zero);
        let level = ln(power.max(SILENT_POWER).min(f32::MAX));
        let (sum, weight) = (
            f32x16::from_slice(simd, &own.sums[part.clone()]),
            f32x16::from_slice(simd, &own.weights[part.clone()]),
        );
        let rise = level.mul_sub(weight, sum) / weight.max(1e-6);
        (audible * exp(rise.max(-REACH).min(REACH))).store_slice(&mut bins.emphases[part.clone()]);
        // What has faded is dropped before it becomes a slow subnormal number.
        let kept = weight.simd_gt(1e-20).select(one * forgetting, zero);
        sum.mul_add(kept, audible * level).store_slice(&mut own.sums[part.clone()]);
        weight.mul_add(kept, audible).store_slice(&mut own.weights[part]);
    }
}
