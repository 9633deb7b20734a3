//! Reads the peaks and the direction map off an engine's output. It lives on the host, and so
//! outlasts a change of engine.

use super::direction_map::{DirectionMap, DirectionMapper};
use super::options::Estimator;
use super::peaks::{self, Peaks, Srp};
use crate::array::{Axes, Shape};
use crate::engine::HopOutput;
use crate::model::{AZIMUTHS, Model};

pub(crate) struct PeakFinder {
    shape: Shape,
    centres_peaks: bool,
    srp: Srp,
    /// The last hop's.
    roll: usize,
    mapper: DirectionMapper,
}

impl PeakFinder {
    pub fn new(axes: Axes, model: &Model) -> Self {
        let rings_deg = model.0.rings_deg(axes.shape);
        Self {
            shape: axes.shape,
            centres_peaks: model.0.centres_peaks,
            srp: Srp::new(rings_deg),
            roll: 0,
            mapper: DirectionMapper::new(axes, rings_deg),
        }
    }

    /// Takes the next hop's output, and the azimuths of the grid by which the array has turned so far.
    pub fn peaks(&mut self, output: HopOutput, roll: usize, estimator: Estimator) -> Peaks {
        self.srp.roll((AZIMUTHS + roll - std::mem::replace(&mut self.roll, roll)) % AZIMUTHS);
        self.srp.update(output);
        match estimator {
            Estimator::Cnn => peaks::from_network(output, self.shape, self.centres_peaks),
            Estimator::Srp => self.srp.peaks(output, self.shape),
        }
    }

    /// The map of the hop that `peaks` has just taken.
    pub fn map(&self, output: HopOutput) -> DirectionMap {
        self.mapper.map(output, &self.srp)
    }

    pub fn reset(&mut self) {
        self.srp.reset();
    }
}
