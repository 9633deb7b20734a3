//! Tells a talker who stands up from a second source that takes over above them.
//!
//! The network's elevation then glides from one to the other in half a second, in steps that could each be the
//! first one's own. So a peak is also compared with where the source has been for the last few seconds.
//! The constants were chosen on the validation scenes of the model's recipe.

use glam::Vec3;

use super::running_mean::RunningMean;

/// The forgetting factor of the usual elevation, for each peak, at the horizon and overhead. A talker that
/// an array passes under climbs at a rate that goes with the square of the elevation's sine, and so does this.
const LEVEL_FORGETTING: f32 = 0.98;
const OVERHEAD_FORGETTING: f32 = 0.8;
/// With less weight than half a second of clear peaks have, the usual elevation is not known yet.
const KNOWN_WEIGHT: f32 = 8.0;

#[derive(Clone, Copy)]
pub(super) struct Climb {
    /// The world's, in the model's frame.
    pub up: Vec3,
    /// Of the source's elevations, in radians.
    usual: RunningMean,
}

impl Climb {
    pub fn new(up: Vec3) -> Self {
        Self { up, usual: RunningMean::default() }
    }

    pub fn follow(&mut self, toward: Vec3, score: f32) {
        let forgetting =
            LEVEL_FORGETTING + (OVERHEAD_FORGETTING - LEVEL_FORGETTING) * self.usual.mean.sin().powi(2);
        self.usual.add(self.elevation(toward), score * score, forgetting);
    }

    /// A turn changes the elevation that is heard if the array is tilted and mirrors the source.
    pub fn turn(&mut self, from: Vec3, to: Vec3) {
        self.usual.mean += self.elevation(to) - self.elevation(from);
    }

    /// How far the source would have climbed to be `toward` this direction, in radians.
    pub fn to(&self, toward: Vec3) -> f32 {
        if self.usual.weight < KNOWN_WEIGHT { 0.0 } else { self.elevation(toward) - self.usual.mean }
    }

    fn elevation(&self, toward: Vec3) -> f32 {
        self.up.dot(toward).clamp(-1.0, 1.0).asin()
    }
}
