//! The array's yaw: given at any times, and read off at the end of each hop.
//!
//! Nothing else of it is used, so the values in a log are enough to repeat a run.

use std::collections::VecDeque;

use crate::array::Axes;
use crate::error::{Result, refuse};
use crate::model::{AZIMUTHS, HOP_S};

/// The frames of a hop are centred this part of a hop before its end.
pub(super) const HEARD_EARLIER: f32 = 2.0 / 3.0;
/// Where its memory cannot turn with the array, the network follows this rate of turning. The rate's mean
/// has this forgetting factor for a hop, which is about as long as the network takes to catch up.
const FOLLOWED_DEG_S: f32 = 60.0;
const RATE_FORGETTING: f32 = 0.8;
/// Beyond this a yaw is no longer exact to a hundredth of a degree.
const MAX_YAW_DEG: f64 = 1e12;

/// How the array stands in one hop.
#[derive(Clone, Copy, Default)]
pub(super) struct Pose {
    /// At the hop's end, less whole turns. There is none until one has been given.
    pub yaw_deg: Option<f32>,
    /// How far it has turned since the hop before.
    pub turned_deg: f32,
    /// By how many of the grid's azimuths it had turned in all when the hop was heard.
    pub roll: u32,
    /// Whether the network's peaks lag behind the turn.
    pub is_lagging: bool,
}

pub(super) struct Turning {
    grid_turn: f64,
    /// The times and yaws that are still needed. The yaws do not wrap.
    given: VecDeque<(f64, f64)>,
    /// The newest yaw as it was given.
    newest_deg: f64,
    /// The yaws of the first hop that had one, and of the newest.
    span_deg: Option<(f64, f64)>,
    rate_deg_s: f32,
    /// A hop's place is its number modulo the length.
    poses: Vec<Pose>,
}

impl Turning {
    /// It keeps the poses of so many `hops`.
    pub fn new(axes: Axes, hops: usize) -> Self {
        let (grid_turn, poses) = (axes.grid_turn().into(), vec![Pose::default(); hops]);
        Self { grid_turn, given: VecDeque::new(), newest_deg: 0.0, span_deg: None, rate_deg_s: 0.0, poses }
    }

    pub fn reset(&mut self) {
        self.given.clear();
        (self.span_deg, self.rate_deg_s) = (None, 0.0);
    }

    /// No hop that is still to come ends before `now_s`.
    pub fn give(&mut self, time_s: f64, yaw_deg: f64, now_s: f64) -> Result<()> {
        if !(time_s.is_finite() && yaw_deg.abs() <= MAX_YAW_DEG) {
            refuse!("the yaw is {yaw_deg:e} at {time_s} s; give a number of degrees and one of seconds");
        }
        let unwrapped_deg = match self.given.back() {
            Some(&(last_s, _)) if time_s < last_s => {
                refuse!(
                    "the yaw for {time_s} s comes after that for {last_s} s; give them in the order of time"
                )
            }
            Some(&(_, last_deg)) => last_deg + without_wrap(yaw_deg - self.newest_deg),
            None => yaw_deg,
        };
        self.given.push_back((time_s, unwrapped_deg));
        self.newest_deg = yaw_deg;
        self.forget_before(now_s);
        Ok(())
    }

    /// Works out the pose of the next hop, which ends at `time_s`.
    pub fn read_off(&mut self, hop: u64, time_s: f64) {
        let slot = (hop % self.poses.len() as u64) as usize;
        self.poses[slot] = self.yaw_at(time_s).map_or(Pose::default(), |yaw_deg| {
            let (first_deg, last_deg) = self.span_deg.unwrap_or((yaw_deg, yaw_deg));
            self.span_deg = Some((first_deg, yaw_deg));
            let heard_deg = yaw_deg - f64::from(HEARD_EARLIER) * (yaw_deg - last_deg) - first_deg;
            let azimuths = (self.grid_turn * heard_deg / 360.0 * AZIMUTHS as f64).round();
            let turned_deg = ((yaw_deg - last_deg) % 360.0) as f32;
            self.rate_deg_s += (1.0 - RATE_FORGETTING) * (turned_deg.abs() / HOP_S - self.rate_deg_s);
            Pose {
                yaw_deg: Some((yaw_deg % 360.0) as f32),
                turned_deg,
                roll: azimuths.rem_euclid(AZIMUTHS as f64) as u32,
                is_lagging: self.grid_turn == 0.0 && self.rate_deg_s > FOLLOWED_DEG_S,
            }
        });
    }

    /// That of a recent hop.
    pub fn pose(&self, hop: u64) -> Pose {
        self.poses[(hop % self.poses.len() as u64) as usize]
    }

    /// The first yaw also holds before its time, and the last one after it.
    fn yaw_at(&mut self, time_s: f64) -> Option<f64> {
        self.forget_before(time_s);
        let &(before_s, before_deg) = self.given.front()?;
        Some(match self.given.get(1) {
            Some(&(after_s, after_deg)) if time_s > before_s => {
                before_deg + (after_deg - before_deg) * (time_s - before_s) / (after_s - before_s)
            }
            _ => before_deg,
        })
    }

    fn forget_before(&mut self, time_s: f64) {
        while self.given.get(1).is_some_and(|&(next_s, _)| next_s <= time_s) {
            self.given.pop_front();
        }
    }
}

/// A step of up to a full turn is taken the shorter way, since a compass jumps from 359° to 0°.
fn without_wrap(step_deg: f64) -> f64 {
    if step_deg.abs() > 180.0 && step_deg.abs() <= 360.0 {
        step_deg - 360f64.copysign(step_deg)
    } else {
        step_deg
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Array;

    fn yaws_deg(given: &[(f64, f64)], times_s: &[f64]) -> Vec<Option<f32>> {
        let mut turning = Turning::new(Array::preset("matrix-voice").unwrap().axes(), 1);
        given.iter().for_each(|&(time_s, yaw_deg)| turning.give(time_s, yaw_deg, 0.0).unwrap());
        let read = |&time_s| {
            turning.read_off(0, time_s);
            turning.pose(0).yaw_deg
        };
        times_s.iter().map(read).collect()
    }

    #[test]
    fn it_holds_the_ends_and_goes_straight_between_them() {
        assert_eq!(yaws_deg(&[], &[1.0]), [None]);
        assert_eq!(yaws_deg(&[(1.0, 10.0), (2.0, -30.0)], &[0.5, 1.25, 9.0]), [10.0, 0.0, -30.0].map(Some));
    }

    #[test]
    fn a_compass_wraps_and_a_turntable_does_not() {
        assert_eq!(
            yaws_deg(&[(0.0, 350.0), (1.0, 10.0), (2.0, 30.0)], &[0.25, 1.5]),
            [355.0, 20.0].map(Some)
        );
        assert_eq!(yaws_deg(&[(0.0, 0.0), (8.0, 720.0)], &[1.0, 7.0]), [90.0, 270.0].map(Some));
    }
}
