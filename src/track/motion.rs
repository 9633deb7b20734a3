//! A Kalman filter for a direction that turns at a nearly steady rate.
//!
//! Directions are unit vectors, so nothing special happens at 0°/360° or at the poles.
//! The constants were chosen on the validation scenes of the model's recipe.

use glam::{Mat3, Vec3};

use crate::model::HOP_S;

/// How fast a source may be turning when it is first heard: a walker 2 m away.
const FIRST_RATE_DEG_S: f32 = 30.0;
/// How much its rate may change in a second.
const DRIFT_DEG_S: f32 = 2.0;
/// Innovations that keep falling to one side show that it has started, stopped or turned round. So
/// the process noise grows by this rate times their running mean, measured in standard deviations.
const SWERVE_DEG_S: f32 = 17.0;
/// The forgetting factor of that mean, for each measurement.
const SWERVE_FORGETTING: f32 = 0.92;
/// How far the filter may be behind in a bend, and the forgetting factor of that lag for a hop.
const SHORTFALL_DEG: f32 = 3.0;
const SHORTFALL_FORGETTING: f32 = 0.85;

#[derive(Clone, Copy)]
pub(super) struct Motion {
    pub toward: Vec3,
    /// In radians per second, at right angles to `toward`.
    pub velocity: Vec3,
    swerve: Vec3,
    /// From `toward` to the last measurements.
    shortfall: Vec3,
    // The covariance of angle and rate, which is the same both ways across the sphere.
    angle_variance: f32,
    covariance: f32,
    rate_variance: f32,
}

impl Motion {
    /// At rest, and ready to jump to the first measurement.
    pub fn new(toward: Vec3) -> Self {
        let rate_variance = FIRST_RATE_DEG_S.to_radians().powi(2);
        Self {
            toward,
            velocity: Vec3::ZERO,
            swerve: Vec3::ZERO,
            shortfall: Vec3::ZERO,
            angle_variance: 1.0,
            covariance: 0.0,
            rate_variance,
        }
    }

    /// Where the source is now. The filter is kept stiff, so that it carries a source through
    /// another, and this makes up for how late it takes a bend.
    pub fn place(&self) -> Vec3 {
        (self.toward + self.shortfall).normalize_or(self.toward)
    }

    /// Moves it with the frame that it is in.
    pub fn transform(&mut self, map: Mat3) {
        for vector in [&mut self.toward, &mut self.velocity, &mut self.swerve, &mut self.shortfall] {
            *vector = map * *vector;
        }
    }

    /// Moves on by one hop.
    pub fn predict(&mut self) {
        self.toward = (self.toward + self.velocity * HOP_S).normalize();
        self.shortfall *= SHORTFALL_FORGETTING;
        self.velocity = self.velocity.reject_from_normalized(self.toward);
        self.angle_variance += HOP_S * (2.0 * self.covariance + HOP_S * self.rate_variance);
        self.covariance += HOP_S * self.rate_variance;
        self.rate_variance += HOP_S * DRIFT_DEG_S.to_radians().powi(2);
    }

    /// Takes in a measurement that is off by about `noise_deg`.
    pub fn correct(&mut self, measured: Vec3, noise_deg: f32) {
        let total = self.angle_variance + noise_deg.to_radians().powi(2);
        let (angle_gain, rate_gain) = (self.angle_variance / total, self.covariance / total);
        let innovation = measured - self.toward;
        self.toward = (self.toward + innovation * angle_gain).normalize_or(measured);
        self.velocity += innovation * rate_gain;
        // People walk around an array rather than over it, and elevation is the noisier angle.
        self.velocity.z *= 0.8;
        self.rate_variance -= rate_gain * self.covariance;
        self.covariance *= 1.0 - angle_gain;
        self.angle_variance *= 1.0 - angle_gain;
        let trust = 1.0 / (1.0 + (noise_deg / SHORTFALL_DEG).powi(2));
        self.shortfall = self.shortfall.lerp(measured - self.toward, trust);
        self.swerve = (innovation.with_z(0.0) / total.sqrt()).lerp(self.swerve, SWERVE_FORGETTING);
        self.rate_variance += HOP_S * (SWERVE_DEG_S.to_radians() * self.swerve.length()).powi(2);
    }
}
