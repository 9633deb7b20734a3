//! What the tracker reports.

use glam::Vec3;
use serde::{Serialize, Serializer};

use crate::array::unit_vector;
use crate::rounding::{rounded, rounded_azimuth};

/// The most sources that are reported at once.
pub(crate) const MAX_SOURCES: usize = 4;

/// One sound source, in the array's frame.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Source {
    /// Counted from 1. A source keeps its id through pauses, and no id is used twice.
    pub id: u64,
    /// Counter-clockwise from +x, from 0 up to 360. A vertical line of microphones has none.
    pub azimuth_deg: Option<f32>,
    /// Up from the xy plane. A level line of microphones has none.
    pub elevation_deg: Option<f32>,
    /// The azimuth with the array's yaw added, once [one is given](crate::Pipeline::set_yaw).
    pub world_azimuth_deg: Option<f32>,
    /// The probability that a source really is within 10° of this direction. It was calibrated in
    /// simulated rooms, and is too high on real recordings. With SRP-PHAT, or a model that has no
    /// calibration, it is only a score from 0 to 1.
    pub confidence: f32,
    /// The probability that it is a talker, rather than a machine, music or a clap.
    pub speech: f32,
    /// The score of its peak in this very hop, from 0 to 1.
    pub(crate) activity: f32,
}

impl Source {
    /// Azimuth, or elevation where there is none.
    pub(crate) fn main_angle_deg(&self) -> f32 {
        self.azimuth_deg.or(self.elevation_deg).unwrap_or(0.0)
    }

    /// A unit vector. For a line of microphones it is one of many on a cone.
    pub(crate) fn toward(&self) -> Vec3 {
        let [azimuth, elevation] =
            [self.azimuth_deg, self.elevation_deg].map(|angle| angle.unwrap_or(0.0).to_radians());
        unit_vector(azimuth, elevation)
    }
}

/// A source serialises as it stands in the log, with its angles rounded to 0.01° and its
/// probabilities to 0.001.
impl Serialize for Source {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        LoggedSource::from(self).serialize(serializer)
    }
}

#[derive(Serialize)]
#[serde(rename = "Source")]
pub(crate) struct LoggedSource {
    pub id: u64,
    pub azimuth_deg: Option<f64>,
    pub elevation_deg: Option<f64>,
    pub confidence: f64,
    pub speech: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub world_azimuth_deg: Option<f64>,
}

impl From<&Source> for LoggedSource {
    fn from(source: &Source) -> Self {
        Self {
            id: source.id,
            azimuth_deg: source.azimuth_deg.map(rounded_azimuth),
            elevation_deg: source.elevation_deg.map(|degrees| rounded(degrees, 2)),
            confidence: rounded(source.confidence, 3),
            speech: rounded(source.speech, 3),
            world_azimuth_deg: source.world_azimuth_deg.map(rounded_azimuth),
        }
    }
}
