//! Reads the peaks and the direction map off an engine's output. It lives on the host, and so
//! outlasts a change of engine.

use super::direction_map::{DirectionMap, DirectionMapper};
use super::options::Estimator;
use super::peaks::{self, Peaks, Srp};
use crate::array::{Axes, Shape};
use crate::engine::{BatchOutput, HopOutput};
use crate::model::{AZIMUTHS, Model};
use crate::workers::Workers;

pub(crate) struct PeakFinder {
    shape: Shape,
    centres_peaks: bool,
    /// The network's, for each hop of the batch in hand.
    found: Vec<Peaks>,
    srp: Srp,
    /// The last hop's.
    roll: usize,
    mapper: DirectionMapper,
}

impl PeakFinder {
    pub fn new(axes: Axes, model: &Model, batch_hops: usize) -> Self {
        let rings_deg = model.0.rings_deg(axes.shape);
        Self {
            shape: axes.shape,
            centres_peaks: model.0.centres_peaks,
            found: Vec::with_capacity(batch_hops),
            srp: Srp::new(rings_deg),
            roll: 0,
            mapper: DirectionMapper::new(axes, rings_deg),
        }
    }

    /// Takes the next batch. The network's peaks depend on no other hop, so the threads share them.
    pub fn take(&mut self, batch: BatchOutput, workers: &Workers) {
        self.found.resize(batch.hops(), Peaks::new());
        workers.share(&mut self.found, |places, found| {
            for (place, peaks) in places.zip(found) {
                *peaks = peaks::from_network(batch.hop(place), self.shape, self.centres_peaks);
            }
        });
    }

    /// Those of the next hop, at this `place` in that batch. The array has turned by `roll` azimuths of the grid so far.
    pub fn peaks(&mut self, batch: BatchOutput, place: usize, roll: usize, estimator: Estimator) -> Peaks {
        let output = batch.hop(place);
        self.srp.roll((AZIMUTHS + roll - std::mem::replace(&mut self.roll, roll)) % AZIMUTHS);
        self.srp.update(output);
        match estimator {
            Estimator::Cnn => self.found[place].clone(),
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
