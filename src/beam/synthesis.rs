//! Spectra back into sound, by weighted overlap-add.

use std::f32::consts::PI;
use std::sync::Arc;

use num_complex::Complex32;
use realfft::{ComplexToReal, RealFftPlanner};

use super::bands::{BINS, Spectrum};
use crate::ingest::Ingest;
use crate::model::FRAME_STEP;

/// 64 ms. Longer frames hold more of a room's reverberation, and this is the longest that the delay allows.
pub(crate) const FRAME: usize = 1024;

/// The sound that one step completes.
pub(super) type Step = [f32; FRAME_STEP];

pub(super) struct Synthesis {
    fft: Arc<dyn ComplexToReal<f32>>,
    /// Hann again, so that a change of the beam fades in over a frame and never clicks.
    window: Vec<f32>,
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
        Self { frame: fft.make_output_vec(), scratch: fft.make_scratch_vec(), fft, window, sum: [0.0; FRAME] }
    }

    pub fn reset(&mut self) {
        self.sum.fill(0.0);
    }

    /// Adds the next frame in, which without a `spectrum` is silent, and returns the samples that are now complete.
    pub fn advance(&mut self, spectrum: Option<&Spectrum>) -> Step {
        self.sum.copy_within(FRAME_STEP.., 0);
        self.sum[FRAME - FRAME_STEP..].fill(0.0);
        if let Some(spectrum) = spectrum {
            let mut bins = [Complex32::ZERO; BINS + 1];
            bins.as_chunks_mut().0.iter_mut().zip(spectrum).for_each(|(bins, chunk)| *bins = chunk.to_bins());
            bins[0].im = 0.0;
            self.fft
                .process_with_scratch(&mut bins, &mut self.frame, &mut self.scratch)
                .expect("the sizes and the ends are right");
            for ((sum, sample), weight) in self.sum.iter_mut().zip(&self.frame).zip(&self.window) {
                *sum += sample * weight;
            }
        }
        self.sum.as_chunks().0[0]
    }
}

/// Lines a beam's steps up with the input, which the frame and the resampler have delayed.
#[derive(Clone, Copy, Default)]
pub(super) struct Cursor {
    /// The step whose sound it takes next.
    pub step: u64,
    /// The number of the next sample that it gives, counted from the start of the input.
    pub sample: u64,
}

impl Cursor {
    /// The first sample that it gives is the first of `step`.
    pub fn at(step: u64) -> Self {
        Self { step, sample: step * FRAME_STEP as u64 }
    }

    /// Appends to `out` what is new in the next step's `sound`, up to the sample numbered `end`.
    pub fn append(&mut self, sound: &Step, ingest: &Ingest, end: u64, out: &mut Vec<f32>) {
        let complete = ((self.step + 2) * FRAME_STEP as u64).saturating_sub(FRAME as u64 + ingest.delay());
        let new = &sound[FRAME_STEP - complete.saturating_sub(self.sample) as usize..];
        let wanted = &new[..new.len().min(end.saturating_sub(self.sample).try_into().unwrap_or(usize::MAX))];
        out.extend(wanted);
        (self.step, self.sample) = (self.step + 1, self.sample + wanted.len() as u64);
    }
}
