//! The choices that a beamformer offers.

use crate::array::Bearing;
use crate::dsp::RATE_HZ;
use crate::error::{Result, refuse};
use crate::model::FRAME_STEP;

const STEP_MS: f32 = 1000.0 * FRAME_STEP as f32 / RATE_HZ as f32;
const MAX_LOOKAHEAD_MS: f32 = 1000.0;
pub(super) const MAX_LOOKAHEAD_STEPS: u64 = (MAX_LOOKAHEAD_MS / STEP_MS) as u64;

/// How the microphones are combined. All pass the steered direction at unit gain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum BeamMethod {
    /// The mean of the aligned microphones: robust, and of little use on a small array.
    DelaySum,
    /// The fixed beam that lets least of a diffuse field through.
    Superdirective,
    /// Adaptive: it puts nulls on the other tracked sources, and learns the rest of the unwanted
    /// sound while the target is silent.
    Mvdr,
    /// A network mixes and masks three fixed beams. It is not linear, so without
    /// [`post_filter`](BeamOptions::post_filter) [`Mvdr`](Self::Mvdr) takes its place.
    #[default]
    Learned,
}

impl BeamMethod {
    /// What users call them.
    pub(crate) const NAMES: &[(&str, Self)] = &[
        ("learned", Self::Learned),
        ("delay-sum", Self::DelaySum),
        ("superdirective", Self::Superdirective),
        ("mvdr", Self::Mvdr),
    ];
}

/// Where a beam points.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Steer {
    /// At whoever has the floor in a conversation, and nowhere while nobody speaks. Other sounds
    /// are followed only when nobody has spoken for 30 s, and steady ones never.
    #[default]
    Track,
    /// At the source with this id, and where it last was while it is silent.
    Source(u64),
    /// In one direction, in the frame that sources are reported in. For a line of microphones
    /// that means the direction's whole cone. Once the array has a yaw, it is a direction in the world.
    Toward {
        /// Counter-clockwise from +x.
        azimuth_deg: f32,
        /// Left out, it is that of a tracked source at this azimuth, or else 0.
        elevation_deg: Option<f32>,
    },
    /// At all who speak at once, in one stream.
    Talkers,
}

impl Steer {
    /// What users call those that need no numbers.
    pub(crate) const NAMES: &[(&str, Self)] = &[("track", Self::Track), ("talkers", Self::Talkers)];

    pub(crate) fn toward(bearing: Bearing) -> Self {
        let azimuth_deg = bearing.world_azimuth_deg.or(bearing.azimuth_deg).unwrap_or(0.0);
        Self::Toward { azimuth_deg, elevation_deg: bearing.elevation_deg }
    }

    pub(crate) fn checked(self) -> Result<Self> {
        if let Self::Toward { azimuth_deg, elevation_deg } = self
            && !(azimuth_deg.is_finite() && elevation_deg.is_none_or(|degrees| degrees.abs() <= 90.0))
        {
            refuse!("the beam cannot point there; give a finite azimuth, and an elevation from -90 to 90");
        }
        Ok(self)
    }
}

/// How a beam is formed. Start from the default and change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BeamOptions {
    /// How the microphones are combined.
    pub method: BeamMethod,
    /// Whether to turn down, after the beam, the frequencies in which the target is the lesser part.
    pub post_filter: bool,
    /// Where it points.
    pub steer: Steer,
    /// Delays the main beam by 0 to 1000 ms more, so that it is already aimed at a turn's first sound.
    /// Its samples stay aligned with the input.
    pub lookahead_ms: f32,
}

impl Default for BeamOptions {
    fn default() -> Self {
        Self { method: BeamMethod::default(), post_filter: true, steer: Steer::default(), lookahead_ms: 0.0 }
    }
}

impl BeamOptions {
    pub(crate) fn check(&self) -> Result<()> {
        if !(0.0..=MAX_LOOKAHEAD_MS).contains(&self.lookahead_ms) {
            refuse!("the look-ahead is {} ms; give 0 to {MAX_LOOKAHEAD_MS}", self.lookahead_ms);
        }
        self.steer.checked().map(drop)
    }

    pub(super) fn method_in_use(&self) -> BeamMethod {
        if self.method == BeamMethod::Learned && !self.post_filter { BeamMethod::Mvdr } else { self.method }
    }

    /// It is rounded down, so that the delay is never more than was asked for.
    pub(crate) fn lookahead_steps(&self) -> u64 {
        (self.lookahead_ms / STEP_MS) as u64
    }
}
