//! How the unwanted sound of sixteen bins varies over the array, and the whitening that follows.
//!
//! It starts as a diffuse field, which gives the superdirective beam. It can also learn from the
//! bins in which the target is silent, and so come to know a fan or the reverberation of another talker.

use fearless_simd::prelude::*;
use glam::Vec3;

use crate::array::MicSet;
use crate::dsp::complex_simd::{ComplexX16, LANES, Real, StoredX16};
use crate::dsp::sinc;

/// The forgetting factor of what it has learned, for a frame: 3 s.
const FORGETTING: f32 = 0.995;
/// The diffuse field counts as this many frames of evidence, so learning never replaces it.
const DIFFUSE_FRAMES_PER_MIC: f32 = 25.0;

/// Matrices are Hermitian, and kept as their lower triangle, row by row.
pub(super) struct NoiseCovariance {
    diffuse: Vec<[f32; LANES]>,
    /// The sum of the outer products that it has learned from, and of their weights.
    learned: Vec<StoredX16>,
    evidence: [f32; LANES],
    /// The Cholesky factor of the covariance, with the reciprocals on its diagonal.
    factor: Vec<StoredX16>,
    mics: usize,
    /// Each microphone's own noise beside the field's, which also stands for mismatch.
    loading: f32,
}

fn row_start(row: usize) -> usize {
    row * (row + 1) / 2
}

impl NoiseCovariance {
    /// `wavenumbers` are in radians per metre.
    pub fn new(mics_m: &[Vec3], wavenumbers: [f32; LANES], loading: f32) -> Self {
        let apart_m = (0..mics_m.len())
            .flat_map(|row| (0..=row).map(move |column| mics_m[row].distance(mics_m[column])));
        let diffuse: Vec<_> =
            apart_m.map(|apart_m| wavenumbers.map(|wavenumber| sinc(wavenumber * apart_m))).collect();
        let zeros = vec![StoredX16::default(); diffuse.len()];
        Self {
            diffuse,
            learned: zeros.clone(),
            evidence: [0.0; LANES],
            factor: zeros,
            mics: mics_m.len(),
            loading,
        }
    }

    pub fn reset(&mut self) {
        self.learned.fill(StoredX16::default());
        self.evidence = [0.0; LANES];
    }

    /// Takes in `spectra`, whose power is `power` after whitening, as much as `weight` says.
    #[inline(always)]
    pub fn learn<S: Simd>(&mut self, simd: S, spectra: &[StoredX16], power: Real<S>, weight: Real<S>) {
        let forgetting = Real::splat(simd, FORGETTING);
        // Each frame counts alike however loud it is, so that a bang does not take over.
        let gain = (weight * self.mics as f32 / power).sqrt();
        for (row, a) in spectra.iter().enumerate() {
            let a = a.load(simd).scale(gain);
            for (sum, b) in self.learned[row_start(row)..row_start(row + 1)].iter_mut().zip(spectra) {
                *sum = (sum.load(simd).scale(forgetting) + a * b.load(simd).scale(gain).conj()).store();
            }
        }
        Real::load_array(simd, self.evidence).mul_add(forgetting, weight).store_array(&mut self.evidence);
    }

    /// Brings the whitening up to date. A dead microphone counts as so noisy that it gets no weight.
    #[inline(always)]
    pub fn refresh<S: Simd>(&mut self, simd: S, dead: MicSet) {
        let prior = DIFFUSE_FRAMES_PER_MIC * self.mics as f32;
        let share = (Real::load_array(simd, self.evidence) + prior).recip();
        for row in 0..self.mics {
            for column in 0..=row {
                let at = row_start(row) + column;
                let diffuse = ComplexX16::real(Real::load_array(simd, self.diffuse[at]) * prior);
                let mut rest = (diffuse + self.learned[at].load(simd)).scale(share);
                for index in 0..column {
                    let (own, other) =
                        (&self.factor[row_start(row) + index], &self.factor[row_start(column) + index]);
                    rest = rest - own.load(simd) * other.load(simd).conj();
                }
                self.factor[at] = if column < row {
                    rest.scale(self.factor[row_start(column) + column].load(simd).re).store()
                } else {
                    let own_noise = if dead.contains(row) { 1e6 } else { self.loading };
                    ComplexX16::real((rest.re.max(0.0) + own_noise).sqrt().recip()).store()
                };
            }
        }
    }

    /// After this the unwanted sound is independent from one element of `vector` to the next.
    #[inline(always)]
    pub fn whiten<S: Simd>(&self, simd: S, vector: &mut [StoredX16]) {
        for row in 0..vector.len() {
            let factors = &self.factor[row_start(row)..row_start(row + 1)];
            let mut rest = vector[row].load(simd);
            for (factor, done) in factors.iter().zip(&vector[..row]) {
                rest = rest - factor.load(simd) * done.load(simd);
            }
            vector[row] = rest.scale(factors[row].load(simd).re).store();
        }
    }
}
