//! The real FFT and its inverse, for spectra whose real and imaginary parts lie apart in vectors.
//!
//! The samples go through a complex FFT of half the size, as pairs. The bin at half the rate is left out.

use std::sync::Arc;

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use super::complex_simd::{ComplexX16, LANES, Real, StoredX16};
use super::transform::twiddle;

pub(crate) struct SplitFft {
    level: Level,
    forward: Arc<dyn Fft<f32>>,
    inverse: Arc<dyn Fft<f32>>,
    twiddles: Vec<StoredX16>,
    /// The complex FFT's bins or the real one's, and one more.
    tangled: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

impl SplitFft {
    /// `size` is a multiple of 32.
    pub fn new(size: usize) -> Self {
        let mut planner = FftPlanner::new();
        let (forward, inverse) = (planner.plan_fft_forward(size / 2), planner.plan_fft_inverse(size / 2));
        let chunk = |first: usize| StoredX16::of(&std::array::from_fn(|lane| twiddle(first + lane, size)));
        Self {
            level: Level::new(),
            twiddles: (0..size / 2).step_by(LANES).map(chunk).collect(),
            tangled: vec![Complex32::ZERO; size / 2 + 1],
            scratch: vec![
                Complex32::ZERO;
                forward.get_inplace_scratch_len().max(inverse.get_inplace_scratch_len())
            ],
            forward,
            inverse,
        }
    }

    /// `chunks` are those of the spectrum, from the lowest on.
    pub fn forward<'a>(&mut self, samples: &[f32], chunks: impl IntoIterator<Item = &'a mut StoredX16>) {
        let pairs = self.forward.len();
        self.tangled[..pairs].copy_from_slice(bytemuck::cast_slice(samples));
        self.forward.process_with_scratch(&mut self.tangled[..pairs], &mut self.scratch);
        self.tangled[pairs] = self.tangled[0];
        dispatch!(self.level, simd => {
            for (index, (chunk, twiddles)) in chunks.into_iter().zip(&self.twiddles).enumerate() {
                *chunk = untangle(simd, &self.tangled, index, twiddles.load(simd)).store();
            }
        });
    }

    /// Gives the `samples` whose spectrum that is.
    pub fn inverse(&mut self, spectrum: &[StoredX16], samples: &mut [f32]) {
        let pairs = bytemuck::cast_slice_mut(samples);
        dispatch!(self.level, simd => tangle(simd, self, spectrum, pairs));
        self.inverse.process_with_scratch(pairs, &mut self.scratch);
    }
}

#[simd]
fn tangle<S: Simd>(simd: S, own: &mut SplitFft, spectrum: &[StoredX16], pairs: &mut [Complex32]) {
    let scale = Real::splat(simd, 1.0 / pairs.len() as f32);
    for (bins, chunk) in own.tangled.as_chunks_mut().0.iter_mut().zip(spectrum) {
        chunk.load(simd).scale(scale).store_bins(bins);
    }
    (own.tangled[0].im, own.tangled[pairs.len()]) = (0.0, Complex32::ZERO);
    for (index, (pairs, twiddles)) in pairs.as_chunks_mut().0.iter_mut().zip(&own.twiddles).enumerate() {
        untangle(simd, &own.tangled, index, twiddles.load(simd).conj()).store_bins(pairs);
    }
}

/// One chunk of the real FFT from the complex one's `bins`. Conjugate `twiddles` go the other way.
#[inline(always)]
fn untangle<S: Simd>(simd: S, bins: &[Complex32], chunk: usize, twiddles: ComplexX16<S>) -> ComplexX16<S> {
    let own = ComplexX16::load_bins(simd, &bins.as_chunks().0[chunk]);
    let mirrored = bins.as_rchunks().1;
    let mirror = ComplexX16::load_bins(simd, &mirrored[mirrored.len() - 1 - chunk]);
    let mirror = ComplexX16 { re: mirror.re.reverse(), im: -mirror.im.reverse() };
    (own + mirror).scale(Real::splat(simd, 0.5)) + twiddles * (own - mirror)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_realfft_both_ways() {
        let (mut rng, mut planner) = (fastrand::Rng::with_seed(4), realfft::RealFftPlanner::<f32>::new());
        for size in [32, 512, 1024] {
            let mut samples: Vec<f32> = (0..size).map(|_| rng.f32() - 0.5).collect();
            let (mut fft, mut spectrum) = (SplitFft::new(size), vec![StoredX16::default(); size / 2 / LANES]);
            let (mut bins, mut back) = (vec![Complex32::ZERO; size / 2 + 1], vec![0.0; size]);
            fft.forward(&samples, &mut spectrum);
            planner.plan_fft_forward(size).process(&mut samples, &mut bins).unwrap();
            let ours = spectrum.iter().flat_map(|chunk| chunk.re.into_iter().zip(chunk.im));
            assert!(ours.zip(&bins).all(|((re, im), bin)| (Complex32::new(re, im) - bin).norm() < 1e-5));

            (bins[size / 2], spectrum[0].im[0]) = (Complex32::ZERO, 1.0);
            fft.inverse(&spectrum, &mut back);
            planner.plan_fft_inverse(size).process(&mut bins, &mut samples).unwrap();
            assert!(
                back.iter().zip(samples).all(|(ours, theirs)| (ours - theirs / size as f32).abs() < 1e-6)
            );
        }
    }
}
