//! Spectra back into sound, by weighted overlap-add.

use super::bands::Spectrum;
use crate::dsp::{SplitFft, hann};
use crate::ingest::Ingest;
use crate::model::FRAME_STEP;

/// 64 ms. Longer frames hold more of a room's reverberation, and this is the longest that the delay allows.
pub(crate) const FRAME: usize = 1024;

/// The sound that one step completes.
pub(super) type Step = [f32; FRAME_STEP];

pub(super) struct Synthesis {
    fft: SplitFft,
    /// Hann again, so that a change of the beam fades in over a frame and never clicks.
    window: Vec<f32>,
    sum: [f32; FRAME],
}

impl Synthesis {
    pub fn new() -> Self {
        // The squares of four overlapping Hann windows add up to 1.5.
        let window = hann(FRAME).map(|weight| weight / 1.5).collect();
        Self { fft: SplitFft::new(FRAME), window, sum: [0.0; FRAME] }
    }

    pub fn reset(&mut self) {
        self.sum.fill(0.0);
    }

    /// Adds the next frame in, which without a `spectrum` is silent, and returns the samples that are now complete.
    pub fn advance(&mut self, spectrum: Option<&Spectrum>) -> Step {
        self.sum.copy_within(FRAME_STEP.., 0);
        self.sum[FRAME - FRAME_STEP..].fill(0.0);
        if let Some(spectrum) = spectrum {
            let mut frame = [0.0; FRAME];
            self.fft.inverse(spectrum, &mut frame);
            for ((sum, sample), weight) in self.sum.iter_mut().zip(&frame).zip(&self.window) {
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
