//! What the gate is told about each bank: onsets, level, coherence, and the array's size.
//!
//! Levels enter only as ratios, so the input's gain does not matter.

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::steer::BankMaps;
use super::vector::PerBank;
use crate::dsp::vector_math::ln;
use crate::engine::Plan;
use crate::engine::emphasis::SILENT_POWER;
use crate::model::{BANKS, CUES};

/// The running means' forgetting factors, for a frame: 20 ms, 100 ms and 1 s of the level.
const LEVEL_FORGETTING: [f32; 3] = [0.5, 0.85, 0.985];
const STEADY_FORGETTING: f32 = 0.9;
const HALF: usize = BANKS / 2;

/// Means that pass over digital silence, and are unbiased from their first value.
#[derive(Clone, Copy, Default)]
struct RunningMeans {
    sums: [f32; HALF],
    weights: [f32; HALF],
}

impl RunningMeans {
    #[inline(always)]
    fn next<S: Simd>(&mut self, values: f32x16<S>, audible: f32x16<S>, forgetting: f32) -> f32x16<S> {
        let sums = f32x16::load_array(values.simd, self.sums).mul_add(forgetting, audible * values);
        let weights = f32x16::load_array(values.simd, self.weights).mul_add(forgetting, audible);
        *self = Self { sums: sums.to_array(), weights: weights.to_array() };
        sums / weights.max(1e-6)
    }
}

/// What half of the banks have heard.
#[derive(Default)]
pub(super) struct History {
    levels: [RunningMeans; 3],
    fluctuation: RunningMeans,
    peak: RunningMeans,
}

/// What is known of a frame's banks.
#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    pub powers: &'a PerBank,
    pub ceilings: &'a PerBank,
    pub maps: &'a BankMaps,
    pub sounding: f32,
}

#[simd]
pub(super) fn next<S: Simd>(
    simd: S,
    histories: &mut [History; 2],
    plan: &Plan,
    frame: Frame,
) -> [[f32; CUES]; BANKS] {
    let Frame { powers, ceilings, maps, sounding } = frame;
    let (powers, mut cues) = (powers.halves(simd), [[0.0; CUES]; BANKS]);
    let overall = ((powers[0] + powers[1]).reduce_sum() / BANKS as f32).max(SILENT_POWER).ln();
    let (zero, one) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
    for (half, history) in histories.iter_mut().enumerate() {
        let audible = powers[half].simd_gt(SILENT_POWER).select(one, zero);
        let (level, per_ceiling) = (ln(powers[half].max(SILENT_POWER)), ceilings.halves(simd)[half].recip());
        let (peak, mut onsets) = (maps.peak.halves(simd)[half] * per_ceiling, [zero; 3]);
        for ((onset, means), forgetting) in onsets.iter_mut().zip(&mut history.levels).zip(LEVEL_FORGETTING) {
            *onset = ((level - means.next(level, audible, forgetting)) * 0.5).max(-4.0).min(4.0);
        }
        let heard = [
            onsets[0],
            onsets[1],
            onsets[2],
            history.fluctuation.next(onsets[1].abs(), audible, STEADY_FORGETTING) * 2.0,
            ((level - overall) * 0.25).max(-4.0),
            peak * 2.0,
            history.peak.next(peak, audible, STEADY_FORGETTING) * 2.0,
            maps.mean.halves(simd)[half] * per_ceiling * 2.0,
            ln(maps.contrast.halves(simd)[half]).mul_add(0.5, 1.0),
            one,
        ];
        let banks = cues.iter_mut().zip(plan.fixed_cues.iter()).skip(half * HALF).take(HALF);
        for (lane, (cues, &[size, frequency, is_line])) in banks.enumerate() {
            cues.iter_mut().zip(&heard).for_each(|(cue, heard)| *cue = audible[lane] * heard[lane]);
            cues[heard.len()..].copy_from_slice(&[size, frequency, 2.0 / sounding, is_line]);
        }
    }
    cues
}
