//! The beam's two networks, each with a memory for every one of its users.

use fearless_simd::dispatch;

use super::activity;
use super::analysis::Analysis;
use super::wave::MAX_WAVES;
use crate::engine::cpu::CpuLayers;
use crate::engine::cuda::CudaNetwork;
use crate::engine::{Backend, Network, Placed};
use crate::error::{Error, Result};
use crate::model::beam::{BeamModel, CONTEXT, POSITIONS};
use crate::track::MAX_SOURCES;

/// The main beam and the sources' own can each run this many beams at once.
pub(super) const MAX_BEAMS: usize = 2 * MAX_SOURCES;

/// Whose memory in the activity network is meant.
#[derive(Clone, Copy)]
pub(super) enum Listener {
    /// The beam in this slot.
    Beam(usize),
    /// The steering, for the wave at this place.
    Steering(usize),
}

impl Listener {
    fn slot(self) -> usize {
        match self {
            Self::Beam(slot) => slot,
            Self::Steering(place) => MAX_BEAMS + place,
        }
    }
}

pub(super) struct Networks {
    /// It decides from frame to frame which beams run, and is too small to gain from a GPU.
    activity: CpuLayers,
    beam: Placed<dyn Network>,
    /// A fault that the CPU was not allowed to take over from. The learned beams are silent after it.
    fault: Option<Error>,
    has_failed: bool,
}

fn beam_on_the_cpu() -> Box<dyn Network> {
    Box::new(CpuLayers::along(POSITIONS, &BeamModel::embedded().beam, MAX_BEAMS))
}

impl Networks {
    pub fn new(backend: Backend) -> Result<Self> {
        let model = BeamModel::embedded();
        let on_gpu =
            |gpu| Ok(Box::new(CudaNetwork::new(gpu, &model.beam, POSITIONS, MAX_BEAMS)?) as Box<dyn Network>);
        Ok(Self {
            activity: CpuLayers::along(1, &model.activity, MAX_BEAMS + MAX_WAVES),
            beam: Placed::new(backend, on_gpu, beam_on_the_cpu)?,
            fault: None,
            has_failed: false,
        })
    }

    /// Clears the memories of `listener`.
    pub fn reset(&mut self, listener: Listener) {
        self.activity.forget(listener.slot());
        if let Listener::Beam(slot) = listener {
            self.on_either(|network| network.reset(slot));
        }
    }

    /// For the wave at `target` in the frame in hand: the probability that it is active, and further
    /// values from 0 to 1 for the beam network.
    pub fn activity(&mut self, listener: Listener, analysis: &Analysis, target: usize) -> [f32; CONTEXT] {
        let features = dispatch!(analysis.level, simd => activity::features(simd, analysis, target));
        let logits = self.activity.next(listener.slot(), &features);
        std::array::from_fn(|index| crate::locate::sigmoid(logits[index]))
    }

    /// Runs the beam network on the next frame of the beam in `slot`, and says whether `output` holds its answer.
    pub fn beam(&mut self, slot: usize, input: &[f32], output: &mut [f32]) -> bool {
        self.on_either(|network| network.run(slot, input, output));
        !self.has_failed
    }

    /// Gives the fault that has silenced the beams, once.
    pub fn check(&mut self) -> Result<()> {
        self.fault.take().map_or(Ok(()), Err)
    }

    /// After a GPU fault the CPU goes on with empty memories, as a beam that starts does.
    fn on_either(&mut self, mut work: impl FnMut(&mut dyn Network) -> Result<()>) {
        if self.has_failed {
            return;
        }
        let outcome = work(self.beam.stage.as_mut()).or_else(|fault| {
            self.beam.fall_back(fault, beam_on_the_cpu)?;
            work(self.beam.stage.as_mut())
        });
        (self.has_failed, self.fault) = (outcome.is_err(), outcome.err());
    }
}
