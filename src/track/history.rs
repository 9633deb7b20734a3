//! The last second as the locator heard it, since a source is known only some time after it began.

use std::collections::vec_deque::{self, VecDeque};

use crate::array::Turn;
use crate::locate::Peaks;
use crate::model::HOP_S;

/// A segment's start and end are told at most this long after they happened.
pub(crate) const LONGEST_LEAD_S: f32 = 1.0;
const HOPS: usize = (LONGEST_LEAD_S / HOP_S) as usize + 1;

/// What the tracker is given of one hop.
#[derive(Clone, Default)]
pub(crate) struct Observation {
    pub time_s: f64,
    pub peaks: Peaks,
    /// Whether they lag behind a turn, so that they tell only that a known source still sounds.
    pub is_lagging: bool,
    /// The integral of the microphones' mean square from the start of the input, in seconds.
    pub energy: f64,
    pub loudness: f32,
}

pub(super) struct History(VecDeque<Observation>);

impl History {
    pub fn new() -> Self {
        Self(VecDeque::with_capacity(HOPS))
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn push(&mut self, observation: Observation) {
        if self.0.len() == HOPS {
            self.0.pop_front();
        }
        self.0.push_back(observation);
    }

    pub fn turn(&mut self, turn: Turn) {
        let peaks = self.0.iter_mut().flat_map(|hop| &mut hop.peaks);
        peaks.for_each(|peak| peak.toward = turn.of(peak.toward, false));
    }

    /// The oldest comes first.
    pub fn iter(&self) -> vec_deque::Iter<'_, Observation> {
        self.0.iter()
    }

    /// The energy at `time_s`, which between two hops is interpolated.
    pub fn energy_at(&self, time_s: f64) -> f64 {
        let after = self.0.partition_point(|hop| hop.time_s < time_s);
        match (self.0.get(after.wrapping_sub(1)), self.0.get(after)) {
            (Some(a), Some(b)) => {
                a.energy + (b.energy - a.energy) * (time_s - a.time_s) / (b.time_s - a.time_s)
            }
            // Before the first hop of all, it has grown from nothing.
            (None, Some(first)) if first.time_s < 2.0 * f64::from(HOP_S) => {
                first.energy * time_s / first.time_s
            }
            (a, b) => a.or(b).map_or(0.0, |hop| hop.energy),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_energy_of_a_steady_sound_grows_evenly_from_the_start() {
        let mut history = History::new();
        for time_s in [0.064, 0.112] {
            history.push(Observation { time_s, energy: 2.0 * time_s, ..Observation::default() });
        }
        for time_s in [0.0, 0.048, 0.1] {
            assert!((history.energy_at(time_s) - 2.0 * time_s).abs() < 1e-12, "at {time_s} s");
        }
    }
}
