//! One beam, from the step at which it starts to the sample at which it ends.

use std::ops::Range;

use super::filter::Filter;
use super::frames::{Analysis, FRAME, STEP, Synthesis};
use super::options::{BeamOptions, Steer};
use super::target::Target;
use crate::array::Array;
use crate::ingest::Ingest;

pub(super) struct Beam {
    pub target: Target,
    pub filter: Filter,
    synthesis: Synthesis,
    /// The steps that it hears. All others are silence to it.
    audible: Range<u64>,
    next_step: u64,
    /// The number of the next sample that it gives, counted from the start of the input.
    next_sample: u64,
}

impl Beam {
    pub fn new(array: &Array, options: &BeamOptions) -> Self {
        Self {
            target: Target::new(array.axes(), options.steer),
            filter: Filter::new(array, options),
            synthesis: Synthesis::new(),
            audible: 0..u64::MAX,
            next_step: 0,
            next_sample: 0,
        }
    }

    /// Forgets all that it has heard, and begins at `step`.
    pub fn reset(&mut self, step: u64, steer: Steer) {
        self.target = Target::new(self.target.axes, steer);
        self.filter.reset();
        self.synthesis.reset();
        (self.audible, self.next_step, self.next_sample) = (step..u64::MAX, step, step * STEP as u64);
    }

    pub fn next_step(&self) -> u64 {
        self.next_step
    }

    pub fn next_sample(&self) -> u64 {
        self.next_sample
    }

    /// Works until `steps` are complete, and appends the samples that this finishes to `out`.
    pub fn advance(&mut self, ingest: &Ingest, analysis: &mut Analysis, steps: u64, out: &mut Vec<f32>) {
        for step in self.next_step..steps {
            let (spectra, dead_mics) =
                (analysis.of(ingest, step, &self.audible), ingest.end_of_step(step).dead_mics);
            self.filter.run(spectra, dead_mics, &mut self.target, &mut self.synthesis.spectrum);
            // The frame and the resampler delay the sound, so the first steps lie before the start.
            let end = ((step + 2) * STEP as u64).saturating_sub(FRAME as u64 + ingest.delay());
            let new = end.saturating_sub(self.next_sample);
            out.extend(&self.synthesis.advance()[STEP - new as usize..]);
            (self.next_step, self.next_sample) = (step + 1, self.next_sample + new);
        }
    }

    /// Hears nothing after `steps`, and appends its samples up to the one numbered `end`.
    pub fn finish(
        &mut self,
        ingest: &Ingest,
        analysis: &mut Analysis,
        steps: u64,
        end: u64,
        out: &mut Vec<f32>,
    ) {
        self.audible.end = steps;
        let len = out.len() + end.saturating_sub(self.next_sample) as usize;
        while out.len() < len {
            self.advance(ingest, analysis, self.next_step + 1, out);
        }
        out.truncate(len);
    }
}
