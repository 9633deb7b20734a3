//! A recording's frames at its own rate, as spectra.
//!
//! They are in double precision: whitening would raise the rounding noise of a faint bin to full weight.

use std::f64::consts::PI;
use std::sync::Arc;

use num_complex::Complex64;
use realfft::{RealFftPlanner, RealToComplex};

use crate::error::Result;
use crate::input::file::Recording;

pub(super) struct Spectra {
    pub recording: Recording,
    hop: usize,
    channels: Vec<usize>,
    fft: Arc<dyn RealToComplex<f64>>,
    window: Vec<f64>,
    /// Interleaved samples, which begin `skip` per channel before the next frame.
    pending: Vec<f32>,
    skip: usize,
    /// Of the newest frame, for each of `channels`.
    spectra: Vec<Vec<Complex64>>,
}

impl Spectra {
    pub fn new(recording: Recording, channels: Vec<usize>, size: usize, hop: usize) -> Self {
        let fft = RealFftPlanner::new().plan_fft_forward(size);
        let window = (0..size).map(|n| (PI * n as f64 / size as f64).sin().powi(2)).collect();
        let spectra = vec![fft.make_output_vec(); channels.len()];
        Self { recording, hop, channels, fft, window, pending: Vec::new(), skip: 0, spectra }
    }

    /// Moves on to the next frame, and says whether there is one.
    pub fn advance(&mut self) -> Result<bool> {
        let (format, size) = (self.recording.format, self.window.len());
        let (mut bytes, mut samples) = (Vec::new(), Vec::new());
        while self.pending.len() < (self.skip + size) * format.channels {
            let passed = self.pending.len().min(self.skip * format.channels);
            self.skip -= self.pending.drain(..passed).len() / format.channels;
            self.recording.read(size, &mut bytes)?;
            if bytes.is_empty() {
                return Ok(false);
            }
            format.encoding.decode(&bytes, &mut samples);
            self.pending.extend(samples.iter().map(|&sample| if sample.is_finite() { sample } else { 0.0 }));
        }
        for (&channel, spectrum) in self.channels.iter().zip(&mut self.spectra) {
            let samples =
                self.pending[self.skip * format.channels + channel..].iter().step_by(format.channels);
            let mut windowed: Vec<f64> =
                samples.zip(&self.window).map(|(&sample, weight)| f64::from(sample) * weight).collect();
            self.fft.process(&mut windowed, spectrum).expect("the buffers were sized for this transform");
        }
        self.skip += self.hop;
        Ok(true)
    }

    /// Of the newest frame, for the `i`th and the `j`th of the channels.
    pub fn cross_power(&self, (i, j): (usize, usize)) -> impl Iterator<Item = [f32; 2]> {
        self.spectra[i]
            .iter()
            .zip(&self.spectra[j])
            .map(|(a, b)| a * b.conj())
            .map(|c| [c.re as f32, c.im as f32])
    }
}
