//! The locator's correlations, pair by pair. The engines keep none, so they are made for whoever looks.

use std::ops::Range;

use num_complex::Complex32;

use crate::array::pairs;
use crate::engine::Plan;
use crate::engine::cpu::CpuFilterBank;
use crate::gcc::cross_power;
use crate::model::{BINS, FRAMES_PER_HOP};

/// The mean over the frames of a hop's `spectra` for these `wanted` pairs, as `[pair][bank][lag]`.
pub(super) fn correlations(
    plan: &Plan,
    filter_bank: &mut CpuFilterBank,
    spectra: &[Complex32],
    wanted: Range<usize>,
) -> Vec<f32> {
    let (mut means, mut frames) = (Vec::new(), Vec::new());
    for (pair, lags) in pairs(plan.mics).zip(&plan.gcc.pairs).take(wanted.end).skip(wanted.start) {
        let cross = spectra.chunks(plan.mics * BINS).flat_map(|frame| cross_power(frame, BINS, pair));
        frames.clear();
        filter_bank.apply_up_to(lags.reach as usize, &Vec::from_iter(cross), &mut frames);
        let len = frames.len() / FRAMES_PER_HOP;
        means
            .extend((0..len).map(|at| frames[at..].iter().step_by(len).sum::<f32>() / FRAMES_PER_HOP as f32));
    }
    means
}
