//! How numbers are rounded for the log.

use serde::{Serialize, Serializer};

pub(crate) fn rounded_azimuth(degrees: f32) -> f64 {
    rounded(degrees, 2) % 360.0
}

/// For `serialize_with`: an azimuth as a source's stands in the log.
pub(crate) fn logged_azimuth<S: Serializer>(degrees: &Option<f32>, serializer: S) -> Result<S::Ok, S::Error> {
    degrees.map(rounded_azimuth).serialize(serializer)
}

/// The same for an elevation.
pub(crate) fn logged_elevation<S: Serializer>(
    degrees: &Option<f32>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    degrees.map(|degrees| rounded(degrees, 2)).serialize(serializer)
}

pub(crate) fn rounded(value: impl Into<f64>, decimals: i32) -> f64 {
    let scale = 10f64.powi(decimals);
    // Adding zero turns -0.0 into 0.0.
    (value.into() * scale).round() / scale + 0.0
}
