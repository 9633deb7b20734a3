//! Overlapping frames into spectra, and one spectrum back into sound.

use std::f32::consts::PI;
use std::sync::Arc;

use num_complex::Complex32;
use realfft::{ComplexToReal, RealFftPlanner};

use crate::front::{Transform, slide};

/// 64 ms. Longer frames hold more of a room's echo, and this is the longest that the delay allows.
pub(super) const FRAME: usize = 1024;
pub(super) const STEP: usize = FRAME / 4;
pub(super) const BINS: usize = FRAME / 2 + 1;

pub(super) struct Analysis {
    recent: Vec<[f32; FRAME]>,
    transform: Transform,
    pub spectra: Vec<[Complex32; BINS]>,
}

impl Analysis {
    pub fn new(mics: usize) -> Self {
        Self {
            recent: vec![[0.0; FRAME]; mics],
            transform: Transform::new(FRAME),
            spectra: vec![[Complex32::ZERO; BINS]; mics],
        }
    }

    /// Takes `STEP` new samples of each microphone.
    pub fn advance(&mut self, step: &[Vec<f32>]) {
        for ((recent, new), spectrum) in self.recent.iter_mut().zip(step).zip(&mut self.spectra) {
            slide(recent, new);
            self.transform.run(recent, spectrum);
        }
    }
}

pub(super) struct Synthesis {
    fft: Arc<dyn ComplexToReal<f32>>,
    /// Hann again, so that a change of the beam fades in over a frame and never clicks.
    window: Vec<f32>,
    pub spectrum: [Complex32; BINS],
    frame: Vec<f32>,
    scratch: Vec<Complex32>,
    sum: [f32; FRAME],
}

impl Synthesis {
    pub fn new() -> Self {
        let fft = RealFftPlanner::new().plan_fft_inverse(FRAME);
        // The squares of four overlapping Hann windows add up to 1.5.
        let window =
            (0..FRAME).map(|n| (PI * n as f32 / FRAME as f32).sin().powi(2) / (1.5 * FRAME as f32)).collect();
        Self {
            frame: fft.make_output_vec(),
            scratch: fft.make_scratch_vec(),
            fft,
            window,
            spectrum: [Complex32::ZERO; BINS],
            sum: [0.0; FRAME],
        }
    }

    /// Adds `spectrum` in, and returns the `STEP` samples that are now complete.
    pub fn advance(&mut self) -> &[f32] {
        self.spectrum[0].im = 0.0;
        self.spectrum[BINS - 1].im = 0.0;
        self.fft
            .process_with_scratch(&mut self.spectrum, &mut self.frame, &mut self.scratch)
            .expect("the sizes and the ends are right");
        self.sum.copy_within(STEP.., 0);
        self.sum[FRAME - STEP..].fill(0.0);
        for ((sum, sample), weight) in self.sum.iter_mut().zip(&self.frame).zip(&self.window) {
            *sum += sample * weight;
        }
        &self.sum[..STEP]
    }
}
