//! The delay of the reference and the rate at which it drifts, in a Kalman filter of their own.

use super::change::Timing;
use crate::dsp::RATE_HZ;
use crate::model::FRAME_STEP;

/// Whoever brings a separate reference takes a drift over with this time constant, by resampling.
pub(crate) const HANDOVER_S: f64 = 20.0;
/// A part in a million, in samples for each step.
const PPM: f64 = 1e-6 * FRAME_STEP as f64;
/// The standard deviation of the rate at the start, and of its change in a step.
const EXPECTED_RATE: f64 = 200.0 * PPM;
const WANDER: f64 = 0.7 * PPM;
/// A rate is followed from this many of its standard deviations on.
const CERTAIN: f64 = 4.0;
/// The errors of neighbouring bins and steps are alike, so a timing counts only this much.
const TIMING_WEIGHT: f32 = 0.1;
/// The variance of the delay after the loudspeaker has moved, in squared samples.
const MOVED: f64 = 0.1;
/// No clock is taken to be further off than this.
const FASTEST: f64 = 1000.0 * PPM;

#[derive(Clone, Copy, Default)]
pub(super) struct Drift {
    /// In samples, and samples for each step.
    pub delay: f64,
    rate: f64,
    /// The variances of those two, and their covariance.
    delay_variance: f64,
    rate_variance: f64,
    covariance: f64,
    /// How far the delay has drifted in all, without its jumps.
    pub slip: f64,
}

impl Drift {
    /// Begins anew at `delay`.
    pub fn restart(&mut self, delay: f64) {
        *self = Self { delay, rate_variance: EXPECTED_RATE.powi(2), slip: self.slip, ..Self::default() };
    }

    /// Moves on by a step in which nothing plays.
    pub fn coast(&mut self) {
        self.rate *= 1.0 - FRAME_STEP as f64 / f64::from(RATE_HZ) / HANDOVER_S;
        self.predict();
    }

    /// Takes it that the paths have changed, so that the next timings say little about the rate.
    pub fn doubt(&mut self) {
        self.delay_variance = self.delay_variance.max(MOVED);
    }

    /// Takes a step's `timing`, and moves on to the next step.
    pub fn follow(&mut self, timing: Timing) {
        let precision = f64::from(timing.precision * TIMING_WEIGHT);
        let weight = precision / (1.0 + precision * self.delay_variance);
        let (late, Self { delay_variance, covariance, .. }) =
            (f64::from(timing.late).clamp(-1.0, 1.0), *self);
        self.rate = (self.rate + weight * covariance * late).clamp(-FASTEST, FASTEST);
        self.advance(weight * delay_variance * late);
        self.delay_variance -= weight * delay_variance * delay_variance;
        self.covariance -= weight * delay_variance * covariance;
        self.rate_variance -= weight * covariance * covariance;
        self.predict();
    }

    fn predict(&mut self) {
        // Most references share the microphones' clock, so a rate is followed only as far as it is certain.
        let doubt = CERTAIN.powi(2) * self.rate_variance / (self.rate * self.rate + f64::MIN_POSITIVE);
        self.advance(self.rate * (1.0 - doubt).max(0.0));
        self.delay_variance += 2.0 * self.covariance + self.rate_variance;
        self.covariance += self.rate_variance;
        self.rate_variance += WANDER.powi(2);
    }

    fn advance(&mut self, samples: f64) {
        (self.delay, self.slip) = (self.delay + samples, self.slip + samples);
    }
}
