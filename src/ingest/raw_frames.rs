//! The newest 32 ms of some channels at the input's own rate, whose bins are as wide as the model's.

use num_complex::Complex32;

use super::band::BIN_HZ;
use super::ring::is_constant;
use crate::dsp::complex_simd::LANES;
use crate::dsp::{RATE_HZ, Transform, pick};

pub(super) struct RawFrames {
    channels: usize,
    picked: Vec<usize>,
    /// `[picked][sample]`: rings, whose oldest samples are at `oldest`.
    lines: Vec<Vec<f32>>,
    oldest: usize,
    transform: Transform,
    /// How many steps a frame reaches into. At some rates it is a sample longer than two.
    pub steps: u64,
    /// `[picked][bin]`, as of the last `transform`, with zeros up to whole vectors.
    pub spectra: Vec<Vec<Complex32>>,
}

impl RawFrames {
    pub fn new(rate_hz: u32, channels: usize, picked: &[usize]) -> Self {
        let half = (rate_hz as f32 / BIN_HZ / 2.0).round() as usize;
        Self {
            channels,
            picked: picked.to_vec(),
            lines: vec![vec![0.0; 2 * half]; picked.len()],
            oldest: 0,
            transform: Transform::new(2 * half),
            steps: if rate_hz.is_multiple_of(RATE_HZ) { 2 } else { 3 },
            spectra: vec![vec![Complex32::ZERO; (half + 1).next_multiple_of(LANES)]; picked.len()],
        }
    }

    /// The samples of a frame.
    pub fn len(&self) -> usize {
        self.lines[0].len()
    }

    /// Takes the next interleaved samples.
    pub fn push(&mut self, samples: &[f32]) {
        let len = self.len();
        let newest = &samples[samples.len().saturating_sub(len * self.channels)..];
        for (line, &channel) in self.lines.iter_mut().zip(&self.picked) {
            let (newer, older) = line.split_at_mut(self.oldest);
            let (first, second) = newest.split_at(newest.len().min(older.len() * self.channels));
            pick(first, self.channels, channel, older);
            pick(second, self.channels, channel, newer);
        }
        self.oldest = (self.oldest + newest.len() / self.channels) % len;
    }

    /// A channel that gives a constant gets zeros.
    pub fn transform(&mut self) {
        for (line, spectrum) in self.lines.iter_mut().zip(&mut self.spectra) {
            line.rotate_left(self.oldest);
            if is_constant(line) {
                spectrum.fill(Complex32::ZERO);
            } else {
                self.transform.run(line, spectrum);
            }
        }
        self.oldest = 0;
    }
}
