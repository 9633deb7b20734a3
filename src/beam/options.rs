//! The choices that a beamformer offers.

use crate::array::Bearing;
use crate::error::{Result, refuse};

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
    #[default]
    Mvdr,
}

/// Where a beam points.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Steer {
    /// At the dominant source. It stays with one until that falls silent or another is far louder.
    #[default]
    Track,
    /// At the source with this id, and where it last was while it is silent.
    Source(u64),
    /// In one direction, in the frame that sources are reported in. For a line of microphones
    /// that means the direction's whole cone.
    Toward {
        /// Counter-clockwise from +x.
        azimuth_deg: f32,
        /// Left out, it is that of a tracked source at this azimuth, or else 0.
        elevation_deg: Option<f32>,
    },
}

impl Steer {
    pub(crate) fn toward(bearing: Bearing) -> Self {
        Self::Toward { azimuth_deg: bearing.azimuth_deg.unwrap_or(0.0), elevation_deg: bearing.elevation_deg }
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
}

impl Default for BeamOptions {
    fn default() -> Self {
        Self { method: BeamMethod::default(), post_filter: true, steer: Steer::default() }
    }
}
