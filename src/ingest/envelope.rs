//! The spectrum of a band's envelope.
//!
//! Microphones that are several wavelengths apart hear a high band alike from many directions. Its envelope
//! arrives with the same delays, and holds the differences of its frequencies, which are low enough to tell
//! those directions apart (Abadi, Song and Dowling, "Broadband sparse-array blind deconvolution using
//! frequency-difference beamforming", 2012).

use std::sync::Arc;

use num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

pub(super) struct Envelope {
    inverse: Arc<dyn Fft<f32>>,
    forward: Arc<dyn Fft<f32>>,
    values: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

impl Envelope {
    /// It is for a band of so many `bins`.
    pub fn new(bins: usize) -> Self {
        let (len, mut planner) = ((2 * bins).next_power_of_two(), FftPlanner::new());
        let (inverse, forward) = (planner.plan_fft_inverse(len), planner.plan_fft_forward(len));
        let scratch_len = inverse.get_inplace_scratch_len().max(forward.get_inplace_scratch_len());
        Self {
            inverse,
            forward,
            values: vec![Complex32::ZERO; len],
            scratch: vec![Complex32::ZERO; scratch_len],
        }
    }

    /// The bins from 0 Hz up to the width of `band`, on the same scale.
    pub fn of(&mut self, band: &[Complex32]) -> &[Complex32] {
        self.values.fill(Complex32::ZERO);
        self.values[..band.len()].copy_from_slice(band);
        self.inverse.process_with_scratch(&mut self.values, &mut self.scratch);
        let scale = 2.0 / self.values.len() as f32;
        self.values.iter_mut().for_each(|value| *value = (scale * value.norm_sqr().sqrt()).into());
        self.forward.process_with_scratch(&mut self.values, &mut self.scratch);
        &self.values[..band.len()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_tones_beat_at_the_difference_of_their_frequencies_and_phases() {
        let mut band = [Complex32::ZERO; 20];
        (band[4], band[11]) = (Complex32::cis(0.3), 0.1 * Complex32::cis(1.2));
        let beat = Envelope::new(band.len()).of(&band)[7];
        assert!((beat - 0.1 * Complex32::cis(0.9)).norm() < 1e-3, "{beat}");
    }
}
