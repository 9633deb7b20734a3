//! One frame's spectrum: a periodic Hann window, then a real FFT.
//!
//! The samples go through a complex FFT of half the size, as pairs. The step that
//! untangles its result is here in vectors, since in realfft it takes longer than the FFT itself.

use std::f64::consts::PI;
use std::sync::Arc;

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use num_complex::{Complex32, Complex64};
use rustfft::{Fft, FftPlanner};

/// Under this window a constant offset leaks into this many bins. It is no sound, and has no direction.
pub(crate) const OFFSET_BINS: usize = 2;

/// The periodic Hann window.
pub(crate) fn hann(size: usize) -> impl Iterator<Item = f32> {
    (0..size).map(move |n| (PI * n as f64 / size as f64).sin().powi(2) as f32)
}

/// What the odd samples' part of `bin` is multiplied by, in a real FFT of `size` samples.
pub(super) fn twiddle(bin: usize, size: usize) -> Complex32 {
    let Complex64 { re, im } = Complex64::from_polar(0.5, -PI * (0.5 + 2.0 * bin as f64 / size as f64));
    Complex32::new(re as f32, im as f32)
}

pub(crate) struct Transform {
    level: Level,
    fft: Arc<dyn Fft<f32>>,
    window: Vec<f32>,
    twiddles: Vec<Complex32>,
    /// The FFT's input and output, and room to repeat its first bin after its last.
    packed: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

impl Transform {
    /// `size` is even.
    pub fn new(size: usize) -> Self {
        let fft = FftPlanner::new().plan_fft_forward(size / 2);
        Self {
            level: Level::new(),
            window: hann(size).collect(),
            twiddles: (0..=size / 2).map(|bin| twiddle(bin, size)).collect(),
            packed: vec![Complex32::ZERO; fft.len() + 1],
            scratch: vec![Complex32::ZERO; fft.get_inplace_scratch_len()],
            fft,
        }
    }

    /// `spectrum` has `size / 2 + 1` bins.
    pub fn run(&mut self, frame: &[f32], spectrum: &mut [Complex32]) {
        dispatch!(self.level, simd => run(simd, self, frame, spectrum));
    }
}

#[simd]
fn run<S: Simd>(_: S, own: &mut Transform, frame: &[f32], spectrum: &mut [Complex32]) {
    let Transform { fft, window, twiddles, packed, scratch, .. } = own;
    let (windowed, len) = (frame.iter().zip(&*window).map(|(sample, weight)| sample * weight), fft.len());
    for (slot, sample) in bytemuck::cast_slice_mut::<_, f32>(packed).iter_mut().zip(windowed) {
        *slot = sample;
    }
    fft.process_with_scratch(&mut packed[..len], scratch);
    packed[len] = packed[0];
    let (packed, twiddles, spectrum) = (&packed[..=len], &twiddles[..=len], &mut spectrum[..=len]);
    for ((bin, twiddle), (own, mirror)) in
        spectrum.iter_mut().zip(twiddles).zip(packed.iter().zip(packed.iter().rev()))
    {
        *bin = 0.5 * (own + mirror.conj()) + twiddle * (own - mirror.conj());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_sum() {
        let mut rng = fastrand::Rng::with_seed(4);
        for size in [2, 6, 334, 512] {
            let frame: Vec<f32> = (0..size).map(|_| rng.f32() - 0.5).collect();
            let mut spectrum = vec![Complex32::ZERO; size / 2 + 1];
            Transform::new(size).run(&frame, &mut spectrum);
            for (bin, ours) in spectrum.into_iter().enumerate() {
                let term = |(n, &sample): (usize, &f32)| {
                    let half_turns = PI * n as f64 / size as f64;
                    Complex64::from_polar(
                        f64::from(sample) * half_turns.sin().powi(2),
                        -2.0 * half_turns * bin as f64,
                    )
                };
                let sum: Complex64 = frame.iter().enumerate().map(term).sum();
                assert!(
                    (Complex64::new(ours.re.into(), ours.im.into()) - sum).norm() < 1e-5,
                    "bin {bin} of {size}"
                );
            }
        }
    }
}
