//! The engine's GCC-PHAT: every pair of one hop, with a bank in each lane of a vector.
//!
//! The model's banks are short and its maps want them innermost, so each lane walks through the
//! bins of its own bank. [`super::filter_bank`] has lags in the lanes, which suits any weights.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::Complex32;

use super::filter_bank::whiten;
use super::vector::{Aligned, Lanes, PerBank, load, zero};
use crate::array::pairs;
use crate::engine::Plan;
use crate::model::{BANKS, BINS, FRAMES_PER_HOP, LANES};

/// Lags that share each load of a spectrum. For three frames, their sums fill twelve registers.
const TILE: usize = 4;

type PerFrame = [Lanes; FRAMES_PER_HOP];

/// `LANES` neighbouring banks. A *step* is one bin of each, and the shorter banks end in zero weights.
struct Run {
    /// Among those of all runs.
    steps: Range<usize>,
    /// `[tile][cos, sin][step][lag]`, times the bins' weights.
    phasors: Aligned,
}

pub(super) struct Correlator {
    runs: Vec<Run>,
    /// For each step.
    bins: Vec<[usize; LANES]>,
    /// `[mic][real, imaginary][step][frame]`: spectra of magnitude 1.
    phases: Aligned,
    /// `[real, imaginary][step][frame]`, of one pair and one run.
    cross: Aligned,
    /// `[frame][pair][lag]`
    pub correlations: [Vec<PerBank>; FRAMES_PER_HOP],
}

impl Correlator {
    pub fn new(plan: &Plan) -> Self {
        let (gcc, mut bins, mut runs) = (&plan.gcc, Vec::new(), Vec::new());
        for banks in gcc.banks.iter().collect::<Vec<_>>().chunks(LANES) {
            let steps = banks.iter().map(|(_, weights)| weights.len()).max().unwrap_or(0);
            let first_step = bins.len();
            bins.extend(
                (0..steps).map(|step| std::array::from_fn(|lane| (banks[lane].0 + step).min(BINS - 1))),
            );
            let mut phasors = Vec::new();
            for (first_lag, part) in
                (0..=gcc.longest_reach()).step_by(TILE).flat_map(|lag| [(lag, 0), (lag, 1)])
            {
                for (step, lag) in
                    (0..steps).flat_map(|step| (first_lag..).take(TILE).map(move |lag| (step, lag)))
                {
                    phasors.extend(banks.iter().map(|(first_bin, weights)| {
                        weights
                            .get(step)
                            .map_or(0.0, |weight| weight * gcc.phasor(first_bin + step, lag)[part])
                    }));
                }
            }
            runs.push(Run { steps: first_step..bins.len(), phasors: Aligned::of(&phasors) });
        }
        let per_mic = 2 * bins.len() * FRAMES_PER_HOP * LANES;
        Self {
            phases: Aligned::zeros(plan.mics * per_mic),
            cross: Aligned::zeros(per_mic),
            correlations: std::array::from_fn(|_| vec![PerBank::default(); gcc.frame_len / BANKS]),
            runs,
            bins,
        }
    }
}

/// `spectra` is `[frame][mic]`.
#[simd]
pub(super) fn correlate<S: Simd>(simd: S, own: &mut Correlator, plan: &Plan, spectra: &[[Complex32; BINS]]) {
    let Correlator { runs, bins, phases, cross, correlations } = own;
    let (phases, cross): (&mut [PerFrame], &mut [PerFrame]) = (phases.as_mut(), cross.as_mut());

    // The phase of a product is the sum of the phases, so each microphone is whitened just once.
    for (index, spectrum) in spectra.iter().enumerate() {
        let (frame, mic, mut whitened) = (index / plan.mics, index % plan.mics, [[0.0; BINS]; 2]);
        let [real, imaginary] = &mut whitened;
        whiten(simd, spectrum, 0.0, real, imaginary);
        for (part, steps) in whitened.iter().zip(phases[2 * mic * bins.len()..].chunks_exact_mut(bins.len()))
        {
            for (step, bins) in steps.iter_mut().zip(&*bins) {
                step[frame].iter_mut().zip(bins).for_each(|(lane, &bin)| *lane = part[bin]);
            }
        }
    }

    for ((i, j), pair) in pairs(plan.mics).zip(&plan.gcc.pairs) {
        for (vector, run) in runs.iter().enumerate() {
            let (steps, phasors): (_, &[[Lanes; TILE]]) = (run.steps.len(), run.phasors.as_ref());
            let (real, imaginary) = cross[..2 * steps].split_at_mut(steps);
            let part = |mic: usize, part: usize| &phases[(2 * mic + part) * bins.len()..][run.steps.clone()];
            cross_power(simd, [part(i, 0), part(i, 1)], [part(j, 0), part(j, 1)], real, imaginary);

            let (reach, centre) = (pair.reach as usize, pair.offset as usize / BANKS + pair.reach as usize);
            for (first_lag, phasors) in (0..reach + 1).step_by(TILE).zip(phasors.chunks_exact(2 * steps)) {
                let (cos, sin) = phasors.split_at(steps);
                let (even, odd) = (sum_steps(simd, real, cos), sum_steps(simd, imaginary, sin));
                for ((out, even), odd) in correlations.iter_mut().zip(&even).zip(&odd) {
                    for ((lag, even), odd) in (first_lag..reach + 1).zip(even).zip(odd) {
                        (load(simd, even) + load(simd, odd)).store_array(&mut out[centre + lag].0[vector]);
                        (load(simd, even) - load(simd, odd)).store_array(&mut out[centre - lag].0[vector]);
                    }
                }
            }
        }
    }
}

/// `first · conj(second)`, each given as its real and its imaginary part.
#[inline(always)]
fn cross_power<S: Simd>(
    simd: S,
    first: [&[PerFrame]; 2],
    second: [&[PerFrame]; 2],
    real: &mut [PerFrame],
    imaginary: &mut [PerFrame],
) {
    let (a, b) = (first[0].as_flattened(), first[1].as_flattened());
    let (c, d) = (second[0].as_flattened(), second[1].as_flattened());
    let cross = real.as_flattened_mut().iter_mut().zip(imaginary.as_flattened_mut());
    for (((a, b), (c, d)), (real, imaginary)) in a.iter().zip(b).zip(c.iter().zip(d)).zip(cross) {
        let (a, b, c, d) = (load(simd, a), load(simd, b), load(simd, c), load(simd, d));
        a.mul_add(c, b * d).store_array(real);
        b.mul_sub(c, a * d).store_array(imaginary);
    }
}

#[inline(always)]
fn sum_steps<S: Simd>(
    simd: S,
    parts: &[PerFrame],
    phasors: &[[Lanes; TILE]],
) -> [[Lanes; TILE]; FRAMES_PER_HOP] {
    let mut sums = [[zero(simd); TILE]; FRAMES_PER_HOP];
    for (parts, phasors) in parts.iter().zip(phasors) {
        for lag in 0..TILE {
            for frame in 0..FRAMES_PER_HOP {
                sums[frame][lag] =
                    load(simd, &phasors[lag]).mul_add(load(simd, &parts[frame]), sums[frame][lag]);
            }
        }
    }
    let mut out = [[[0.0; LANES]; TILE]; FRAMES_PER_HOP];
    for (sum, out) in sums.as_flattened().iter().zip(out.as_flattened_mut()) {
        sum.store_array(out);
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::cpu::CpuEngine;
    use crate::engine::{Batch, Engine};
    use crate::gcc::reference::Case;
    use crate::{Array, Model};

    #[test]
    fn agrees_with_the_formula_in_double_precision() {
        let plan = Plan::new(&Array::preset("kinect-v1").unwrap(), &Model::default()).unwrap();
        let mut rng = fastrand::Rng::with_seed(2);
        let bin = |_| Complex32::from_polar(rng.u8(..20).into(), 7.0 * rng.f32());
        let spectra: Vec<_> = (0..FRAMES_PER_HOP * plan.mics * BINS).map(bin).collect();
        let mut engine = CpuEngine::new(&plan, 1);
        engine
            .submit(Batch { spectra: &spectra, sounding: &[plan.mics as f32; FRAMES_PER_HOP], rolls: &[0] })
            .unwrap();

        let cross = spectra.chunks(plan.mics * BINS).flat_map(|frame| {
            pairs(plan.mics).flat_map(move |(i, j)| {
                (0..BINS).map(move |k| frame[i * BINS + k] * frame[j * BINS + k].conj())
            })
        });
        let out = engine.correlations(0..plan.gcc.frame_len).unwrap().concat();
        Case { name: "a hop", frames: FRAMES_PER_HOP, cross: cross.collect(), plan: plan.gcc }.check(&out);
    }
}
