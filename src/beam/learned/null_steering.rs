//! The fixed MVDR beam whose noise is the diffuse field plus a plane wave from each interferer.

use arrayvec::ArrayVec;
use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use crate::beam::analysis::Analysis;
use crate::beam::bands::{BINS, CHUNKS, PerBin};
use crate::beam::wave::MAX_WAVES;
use crate::dsp::complex_simd::{StoredX16, inner};

/// The power that is assumed of each interferer, where the diffuse field has 1.
const INTERFERER_POWER: f32 = 3.0;

pub(super) struct NullSteering {
    /// `[chunk][mic]`, for whitened spectra.
    pub weights: Vec<StoredX16>,
    pub array_gain: PerBin,
    /// The versions of the waves that they are for.
    versions: ArrayVec<u64, MAX_WAVES>,
    /// `[wave][mic]`
    solved: Vec<StoredX16>,
}

impl NullSteering {
    pub fn new(mics: usize) -> Self {
        let vectors = |count: usize| vec![StoredX16::default(); count * mics];
        Self {
            weights: vectors(CHUNKS),
            array_gain: [0.0; BINS],
            versions: ArrayVec::new(),
            solved: vectors(MAX_WAVES),
        }
    }

    /// Brings the weights up to date, if any of these waves has changed.
    pub fn follow(&mut self, analysis: &Analysis, target: usize, interferers: &[usize]) {
        let places: ArrayVec<usize, MAX_WAVES> = interferers.iter().copied().chain([target]).collect();
        let versions = places.iter().map(|&place| analysis.waves[place].version).collect();
        if versions != self.versions {
            self.versions = versions;
            dispatch!(analysis.level, simd => solve(simd, self, analysis, &places));
        }
    }
}

/// After whitening the covariance is I + P·Σ aₖaₖᴴ. The Sherman-Morrison formula adds one term
/// at a time, to the solutions for all the waves after it. The target is the last of `places`.
#[simd]
fn solve<S: Simd>(simd: S, own: &mut NullSteering, analysis: &Analysis, places: &[usize]) {
    let mics = analysis.mics();
    for (chunk, weights) in own.weights.chunks_exact_mut(mics).enumerate() {
        let steering = |index: usize| &analysis.waves[places[index]].whitened[chunk * mics..][..mics];
        let solved = &mut own.solved[..places.len() * mics];
        solved
            .chunks_exact_mut(mics)
            .enumerate()
            .for_each(|(index, vector)| vector.copy_from_slice(steering(index)));
        let last = places.len() - 1;
        for index in 0..last {
            let (added, later) = solved[index * mics..].split_at_mut(mics);
            let share = (inner(simd, steering(index), added).re + 1.0 / INTERFERER_POWER).recip();
            for vector in later.chunks_exact_mut(mics) {
                let factor = inner(simd, steering(index), vector).scale(share);
                for (element, added) in vector.iter_mut().zip(&*added) {
                    *element = (element.load(simd) - added.load(simd) * factor).store();
                }
            }
        }
        let gain = inner(simd, steering(last), &solved[last * mics..]).re;
        gain.store_array(&mut own.array_gain.as_chunks_mut().0[chunk]);
        for (weight, element) in weights.iter_mut().zip(&solved[last * mics..]) {
            *weight = element.load(simd).scale(gain.recip()).store();
        }
    }
}
