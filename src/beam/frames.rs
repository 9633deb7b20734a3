//! Overlapping frames into spectra, and one spectrum back into sound.

use std::f32::consts::PI;
use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex32;
use realfft::{ComplexToReal, RealFftPlanner};

use crate::dsp::Transform;
use crate::ingest::Ingest;
use crate::model::FRAME_STEP;

/// 64 ms. Longer frames hold more of a room's reverberation, and this is the longest that the delay allows.
pub(crate) const FRAME: usize = 1024;
pub(super) const STEP: usize = FRAME_STEP;
pub(super) const BINS: usize = FRAME / 2 + 1;

/// The microphones' spectra. It keeps the last ones, so beams that run in step share them.
pub(super) struct Analysis {
    transform: Transform,
    spectra: Vec<[Complex32; BINS]>,
    /// The last step of their frame, and those of its steps that were audible.
    frame: Option<(u64, Range<u64>)>,
}

impl Analysis {
    pub fn new(mics: usize) -> Self {
        Self { transform: Transform::new(FRAME), spectra: vec![[Complex32::ZERO; BINS]; mics], frame: None }
    }

    pub fn reset(&mut self) {
        self.frame = None;
    }

    /// The spectra of the frame that ends with `step`, with silence in the steps outside `audible`.
    pub fn of(&mut self, ingest: &Ingest, step: u64, audible: &Range<u64>) -> &[[Complex32; BINS]] {
        let first = (step + 1).saturating_sub((FRAME / STEP) as u64);
        let frame = Some((step, audible.start.max(first)..audible.end.min(step + 1)));
        if frame != self.frame {
            self.frame = frame;
            for (mic, spectrum) in self.spectra.iter_mut().enumerate() {
                self.transform.run(&ingest.frame::<FRAME>(mic, step, audible), spectrum);
            }
        }
        &self.spectra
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

    pub fn reset(&mut self) {
        self.sum.fill(0.0);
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
