//! One frame's spectrum: a periodic Hann window, then a real FFT.

use std::f64::consts::PI;
use std::sync::Arc;

use num_complex::Complex32;
use realfft::{RealFftPlanner, RealToComplex};

pub(crate) struct Transform {
    fft: Arc<dyn RealToComplex<f32>>,
    window: Vec<f32>,
    windowed: Vec<f32>,
    scratch: Vec<Complex32>,
}

impl Transform {
    pub fn new(size: usize) -> Self {
        let fft = RealFftPlanner::new().plan_fft_forward(size);
        Self {
            window: (0..size).map(|n| (PI * n as f64 / size as f64).sin().powi(2) as f32).collect(),
            windowed: fft.make_input_vec(),
            scratch: fft.make_scratch_vec(),
            fft,
        }
    }

    /// `spectrum` has `size / 2 + 1` bins.
    pub fn run(&mut self, frame: &[f32], spectrum: &mut [Complex32]) {
        for ((windowed, sample), weight) in self.windowed.iter_mut().zip(frame).zip(&self.window) {
            *windowed = sample * weight;
        }
        self.fft
            .process_with_scratch(&mut self.windowed, spectrum, &mut self.scratch)
            .expect("the buffers were sized for this transform");
    }
}
