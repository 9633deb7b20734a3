//! GCC-PHAT on any filter bank, with a lag in each lane of a vector.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use num_complex::Complex32;

use super::vector::{Lanes, load, zero};
use crate::engine::FilterBankEngine;
use crate::error::Result;
use crate::gcc::{Banks, GccPlan};
use crate::model::LANES;

/// Spectra that share each load of a phasor. With two vectors of lags and an even and an odd
/// sum for each, three fill twelve of AVX2's sixteen registers.
const ROWS: usize = 3;
const TILE: usize = 2 * LANES;

/// One bin's phasors for a tile of lags, aligned so that no load straddles a cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Phasors {
    cos: [Lanes; 2],
    sin: [Lanes; 2],
}

pub(crate) struct CpuFilterBank {
    level: Level,
    banks: Banks,
    eps: f32,
    reach: usize,
    /// `[tile][bin]`
    phasors: Vec<Phasors>,
    /// `[row][bin]`: the parts of the whitened spectra.
    real: [Vec<f32>; ROWS],
    imaginary: [Vec<f32>; ROWS],
}

impl CpuFilterBank {
    /// Every spectrum gets the lags of the plan's widest pair.
    pub fn new(plan: &GccPlan) -> Self {
        let tile = |first_lag: usize, bin| {
            let part = |part: usize| {
                std::array::from_fn(|half| {
                    std::array::from_fn(|lane| plan.phasor(bin, first_lag + half * LANES + lane)[part])
                })
            };
            Phasors { cos: part(0), sin: part(1) }
        };
        let first_lags = (0..=plan.longest_reach()).step_by(TILE);
        Self {
            level: Level::new(),
            banks: plan.banks.clone(),
            eps: plan.eps,
            reach: plan.longest_reach(),
            phasors: first_lags.flat_map(|lag| (0..plan.bins()).map(move |bin| tile(lag, bin))).collect(),
            real: std::array::from_fn(|_| vec![0.0; plan.bins()]),
            imaginary: std::array::from_fn(|_| vec![0.0; plan.bins()]),
        }
    }

    /// As `apply`, for just the lags from `-reach` to `reach`.
    pub fn apply_up_to(&mut self, reach: usize, cross: &[Complex32], out: &mut Vec<f32>) {
        let (bins, row_len) = (self.banks.bins, self.banks.len() * (2 * reach + 1));
        for rows in cross.chunks(ROWS * bins) {
            for ((cross, real), imaginary) in rows.chunks(bins).zip(&mut self.real).zip(&mut self.imaginary) {
                dispatch!(self.level, simd => whiten(simd, cross, self.eps, real, imaginary));
            }
            let first = out.len();
            out.resize(first + rows.len() / bins * row_len, 0.0);
            dispatch!(self.level, simd => sum_banks(simd, self, reach, &mut out[first..]));
        }
    }
}

impl FilterBankEngine for CpuFilterBank {
    fn apply(&mut self, cross: &[Complex32], out: &mut Vec<f32>) -> Result<()> {
        self.apply_up_to(self.reach, cross, out);
        Ok(())
    }
}

/// C / (|C| + eps). Scaling by the larger part first keeps the squares within range.
#[simd]
fn whiten<S: Simd>(_: S, cross: &[Complex32], eps: f32, real: &mut [f32], imaginary: &mut [f32]) {
    for ((cross, real), imaginary) in cross.iter().zip(real).zip(imaginary) {
        let larger = cross.re.abs().max(cross.im.abs());
        let shrink = 1.0 / larger;
        let (re, im) = (cross.re * shrink, cross.im * shrink);
        let gain = 1.0 / ((re * re + im * im).sqrt() + eps * shrink);
        let usable = (f32::MIN_POSITIVE..=f32::MAX).contains(&larger);
        (*real, *imaginary) = if usable { (re * gain, im * gain) } else { (0.0, 0.0) };
    }
}

/// `out` has room for up to `ROWS` spectra.
#[simd]
fn sum_banks<S: Simd>(simd: S, filter: &CpuFilterBank, reach: usize, out: &mut [f32]) {
    let lags = 2 * reach + 1;
    for (first_lag, phasors) in (0..=reach).step_by(TILE).zip(filter.phasors.chunks(filter.banks.bins)) {
        for (bank, (first_bin, weights)) in filter.banks.iter().enumerate() {
            let bins = weights.len();
            let phasors = &phasors[first_bin..][..bins];
            let [real, imaginary] = [&filter.real, &filter.imaginary]
                .map(|[a, b, c]| [&a[first_bin..][..bins], &b[first_bin..][..bins], &c[first_bin..][..bins]]);

            let (mut even, mut odd) = ([[zero(simd); 2]; ROWS], [[zero(simd); 2]; ROWS]);
            for bin in 0..bins {
                for (sums, parts, waves) in
                    [(&mut even, real, &phasors[bin].cos), (&mut odd, imaginary, &phasors[bin].sin)]
                {
                    let waves = [load(simd, &waves[0]) * weights[bin], load(simd, &waves[1]) * weights[bin]];
                    for row in 0..ROWS {
                        for half in 0..2 {
                            sums[row][half] = waves[half].mul_add(parts[row][bin], sums[row][half]);
                        }
                    }
                }
            }

            let rows = out.chunks_exact_mut(filter.banks.len() * lags);
            for (out, ([e0, e1], [o0, o1])) in rows.zip(even.into_iter().zip(odd)) {
                let out = &mut out[bank * lags..][..lags];
                let later = [(e0 + o0).to_array(), (e1 + o1).to_array()];
                let earlier = [(e0 - o0).to_array(), (e1 - o1).to_array()];
                let values = later.as_flattened().iter().zip(earlier.as_flattened());
                for (lag, (&later, &earlier)) in (first_lag..reach + 1).zip(values) {
                    (out[reach + lag], out[reach - lag]) = (later, earlier);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gcc::reference::cases;

    #[test]
    fn agrees_with_the_formula_in_double_precision() {
        for case in cases() {
            let mut out = Vec::new();
            CpuFilterBank::new(&case.plan).apply(&case.cross, &mut out).unwrap();
            case.check(&out);
        }
    }
}
