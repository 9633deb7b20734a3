//! One beam: a filter on one wave of the analysis, and the synthesis of its sound.

use super::analysis::Analysis;
use super::bands::Spectrum;
use super::echo_gate;
use super::learned::LearnedFilter;
use super::mvdr::ClassicalFilter;
use super::networks::{Listener, Networks};
use super::options::{BeamMethod, BeamOptions};
use super::synthesis::{Step, Synthesis};
use crate::ingest::Ingest;

/// What all beams use in turn.
pub(super) struct Shared {
    pub analysis: Analysis,
    pub networks: Networks,
}

enum Filter {
    Learned(Box<LearnedFilter>),
    Classical(ClassicalFilter),
}

pub(super) struct Beam {
    /// Which of the networks' memories are its own.
    slot: usize,
    filter: Filter,
    is_linear: bool,
    spectrum: Spectrum,
    synthesis: Synthesis,
}

impl Beam {
    pub fn new(slot: usize, analysis: &Analysis, options: &BeamOptions) -> Self {
        Self {
            slot,
            filter: Filter::new(analysis, options),
            is_linear: !options.post_filter,
            spectrum: Spectrum::default(),
            synthesis: Synthesis::new(),
        }
    }

    /// Goes on with another method.
    pub fn change_filter(&mut self, analysis: &Analysis, options: &BeamOptions) {
        (self.filter, self.is_linear) = (Filter::new(analysis, options), !options.post_filter);
    }

    /// Forgets all that it has heard.
    pub fn reset(&mut self, shared: &mut Shared) {
        self.synthesis.reset();
        match &mut self.filter {
            Filter::Learned(filter) => {
                filter.reset();
                shared.networks.reset(Listener::Beam(self.slot));
            }
            Filter::Classical(filter) => filter.reset(),
        }
    }

    /// Listens to the source with this `key` in the frame that ends with `step`, and returns the sound
    /// that this completes. Without such a source the beam fades out over three steps.
    pub fn run(&mut self, shared: &mut Shared, ingest: &Ingest, step: u64, key: Option<u64>) -> Step {
        let Shared { analysis, networks } = shared;
        let Some(target) = key.and_then(|key| analysis.place_of(key)) else {
            return self.synthesis.advance(None);
        };
        analysis.go_to(ingest, step);
        match &mut self.filter {
            Filter::Learned(filter) => filter.run(analysis, target, networks, self.slot, &mut self.spectrum),
            Filter::Classical(filter) => filter.run(analysis, target, &mut self.spectrum),
        }
        if !self.is_linear {
            echo_gate::apply(&mut self.spectrum, &analysis.power, ingest, step);
        }
        self.synthesis.advance(Some(&self.spectrum))
    }
}

impl Filter {
    fn new(analysis: &Analysis, options: &BeamOptions) -> Self {
        match options.method_in_use() {
            BeamMethod::Learned => Self::Learned(Box::new(LearnedFilter::new(analysis.mics()))),
            method => Self::Classical(ClassicalFilter::new(&analysis.geometry, method, options.post_filter)),
        }
    }
}
