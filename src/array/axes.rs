//! What an array's shape lets it hear, and the frame in which the model sees it.
//!
//! The model's frame lays a line along x and a flat array in the xy plane, facing +z.

use glam::{Mat3, Vec3};

use super::pairs;
use crate::error::{Result, refuse};

/// An array thinner than this part of its length cannot tell its two sides apart.
const THIN: f32 = 0.06;
/// The sine of the tilt, about 3°, below which something counts as level or upright.
const TILT: f32 = 0.05;

/// The order is that of the model's per-shape weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Shape {
    Line,
    Flat,
    Solid,
}

impl Shape {
    pub const ALL: [Self; 3] = [Self::Line, Self::Flat, Self::Solid];

    pub fn name(self) -> &'static str {
        ["line", "flat", "solid"][self as usize]
    }
}

/// A direction as users get it: without the angle that the array cannot know.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bearing {
    pub azimuth_deg: Option<f32>,
    pub elevation_deg: Option<f32>,
    /// There is one while the array has a yaw.
    pub world_azimuth_deg: Option<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Axes {
    pub shape: Shape,
    /// Its columns are the model's axes in the user's frame.
    axes: Mat3,
}

impl Axes {
    /// `mics` holds at least two distinct positions.
    pub fn fit(mics: &[Vec3], facing: Option<Vec3>) -> Result<Self> {
        let facing = match facing.map(Vec3::try_normalize) {
            Some(None) => refuse!("`facing` has no direction; give a vector such as [0, 1, 0]"),
            given => given.flatten(),
        };
        let longest = |vectors: &mut dyn Iterator<Item = Vec3>| {
            vectors.max_by(|a, b| a.length().total_cmp(&b.length())).unwrap_or(Vec3::X)
        };
        let chords = || pairs(mics.len()).map(|(i, j)| mics[j] - mics[i]);
        let length = longest(&mut chords());
        let width = longest(&mut chords().map(|chord| chord.reject_from(length)));
        let thin = THIN * length.length();
        if width.length() < thin {
            return Self::line(length.normalize(), facing);
        }
        let normal = length.cross(width).normalize();
        if chords().any(|chord| chord.dot(normal).abs() >= thin) {
            return Ok(Self { shape: Shape::Solid, axes: Mat3::IDENTITY });
        }
        let z = toward_front(normal, facing)?;
        let reference = if z.x.abs() < 0.9 { Vec3::X } else { Vec3::Y };
        let x = reference.reject_from(z).normalize();
        Ok(Self { shape: Shape::Flat, axes: Mat3::from_cols(x, z.cross(x), z) })
    }

    fn line(axis: Vec3, facing: Option<Vec3>) -> Result<Self> {
        let y = match Vec3::Z.cross(axis) {
            level if level.length() < TILT => axis.any_orthonormal_vector(),
            level => toward_front(level.normalize(), facing)?,
        };
        Ok(Self { shape: Shape::Line, axes: Mat3::from_cols(axis, y, axis.cross(y)) })
    }

    pub fn turned(self, rotation_deg: f32) -> Self {
        let turn = Mat3::from_rotation_z((rotation_deg % 360.0).to_radians());
        Self { axes: turn * self.axes, ..self }
    }

    pub fn to_model(self, vector: Vec3) -> Vec3 {
        self.axes.transpose() * vector
    }

    #[allow(clippy::wrong_self_convention, reason = "it is the inverse of `to_model`")]
    pub fn from_model(self, vector: Vec3) -> Vec3 {
        self.axes * vector
    }

    pub fn is_vertical_line(self) -> bool {
        self.shape == Shape::Line && self.axes.x_axis.truncate().length() < TILT
    }

    /// The middle of the side that is reported, in the user's frame, if the array has two that sound alike.
    pub fn front(self) -> Option<Vec3> {
        match self.shape {
            Shape::Line => (!self.is_vertical_line()).then_some(self.axes.y_axis),
            Shape::Flat => Some(self.axes.z_axis),
            Shape::Solid => None,
        }
    }

    /// The middle of the azimuths that are reported, if they fill only half a circle.
    pub fn front_azimuth_deg(self) -> Option<f32> {
        let front = self.front().filter(|front| front.z.abs() < TILT)?;
        Some(wrapped_deg(front.y.atan2(front.x).to_degrees()))
    }

    /// How a unit vector of the model's frame is reported.
    pub fn bearing(self, toward: Vec3) -> Bearing {
        let Vec3 { x, y, z } = self.from_model(self.fold(toward));
        let level = self.shape == Shape::Line && self.axes.x_axis.z.abs() < TILT;
        let vertical = self.is_vertical_line();
        Bearing {
            azimuth_deg: (!vertical).then(|| wrapped_deg(y.atan2(x).to_degrees())),
            elevation_deg: (!level).then(|| z.clamp(-1.0, 1.0).asin().to_degrees()),
            world_azimuth_deg: None,
        }
    }

    /// The one direction that stands for all that sound the same as `toward` to this array.
    pub fn fold(self, toward: Vec3) -> Vec3 {
        match self.shape {
            Shape::Line => Vec3::new(toward.x, toward.y.hypot(toward.z), 0.0),
            Shape::Flat => toward.with_z(toward.z.abs()),
            Shape::Solid => toward,
        }
    }
}

/// The angle between two unit vectors of the model's frame, in radians, as far as it can be trusted:
/// elevation is heard less sharply than azimuth, above all on a housing, so it counts for less.
pub(crate) fn heard_angle(a: Vec3, b: Vec3) -> f32 {
    (a.angle_between(b).powi(2) - 0.8 * rise(a, b).powi(2)).max(0.0).sqrt()
}

/// How much higher the unit vector `b` is than `a`, in radians.
pub(crate) fn rise(a: Vec3, b: Vec3) -> f32 {
    b.z.clamp(-1.0, 1.0).asin() - a.z.clamp(-1.0, 1.0).asin()
}

/// The unit vector at these angles, in radians.
pub(crate) fn unit_vector(azimuth: f32, elevation: f32) -> Vec3 {
    Vec3::new(elevation.cos() * azimuth.cos(), elevation.cos() * azimuth.sin(), elevation.sin())
}

/// The same azimuth, from 0 up to 360.
pub(super) fn wrapped_deg(azimuth_deg: f32) -> f32 {
    // The second remainder catches a tiny negative angle that rounds up to 360.
    azimuth_deg.rem_euclid(360.0) % 360.0
}

/// The shorter way round between two azimuths, from 0 to 180.
pub(crate) fn azimuth_gap_deg(a_deg: f32, b_deg: f32) -> f32 {
    ((a_deg - b_deg + 180.0).rem_euclid(360.0) - 180.0).abs()
}

/// `side` or its opposite: the one toward `facing`, or else toward +z, +y, +x in that order.
fn toward_front(side: Vec3, facing: Option<Vec3>) -> Result<Vec3> {
    let lean = match facing {
        Some(facing) => side.dot(facing),
        None => [side.z, side.y].into_iter().find(|part| part.abs() >= TILT).unwrap_or(side.x),
    };
    if lean.abs() < TILT {
        let [x, y, z] = side.to_array().map(|part| part + 0.0);
        refuse!("`facing` points to neither side of the array; try [{x:.2}, {y:.2}, {z:.2}] or its opposite");
    }
    Ok(side * lean.signum())
}

#[cfg(test)]
mod tests {
    use super::*;

    const X: Vec3 = Vec3::new(0.05, 0.0, 0.0);
    const Y: Vec3 = Vec3::new(0.0, 0.05, 0.0);
    const Z: Vec3 = Vec3::new(0.0, 0.0, 0.05);

    /// How `axes` reports a source at these angles, in whole degrees.
    fn report(axes: Axes, azimuth_deg: f32, elevation_deg: f32) -> (Option<f32>, Option<f32>) {
        let toward = unit_vector(azimuth_deg.to_radians(), elevation_deg.to_radians());
        let bearing = axes.bearing(axes.to_model(toward));
        (bearing.azimuth_deg.map(f32::round), bearing.elevation_deg.map(f32::round))
    }

    fn fit(mics: &[Vec3]) -> Axes {
        Axes::fit(mics, None).unwrap()
    }

    #[test]
    fn a_solid_array_hears_the_whole_sphere() {
        assert_eq!(report(fit(&[X, Y, Z, -X]), 200.0, -50.0), (Some(200.0), Some(-50.0)));
    }

    #[test]
    fn a_flat_array_reports_the_side_toward_z_then_y_then_x() {
        assert_eq!(report(fit(&[X, -Y, -X]), 200.0, -50.0), (Some(200.0), Some(50.0)));
        assert_eq!(report(fit(&[X, Z, -X]), 200.0, -50.0), (Some(160.0), Some(-50.0)));
        assert_eq!(report(fit(&[Y, Z, -Y]), 200.0, -50.0), (Some(340.0), Some(-50.0)));
    }

    #[test]
    fn facing_chooses_the_other_side_or_is_refused() {
        let hanging = Axes::fit(&[X, Y, -X], Some(-Vec3::Z)).unwrap();
        assert_eq!(report(hanging, 30.0, 40.0), (Some(30.0), Some(-40.0)));
        let backward = Axes::fit(&[X, -X], Some(-Vec3::Y)).unwrap();
        assert_eq!(report(backward, 30.0, 0.0), (Some(330.0), None));
        assert!(Axes::fit(&[X, Y, -X], Some(Vec3::X)).is_err());
        assert!(Axes::fit(&[X, Y, -X], Some(Vec3::ZERO)).is_err());
    }

    #[test]
    fn a_line_reports_only_the_angle_from_its_axis() {
        for along_x in [[X, -X], [-X, X]] {
            assert_eq!(report(fit(&along_x), 240.0, 0.0), (Some(120.0), None));
            assert_eq!(report(fit(&along_x), 0.0, 60.0), (Some(60.0), None));
        }
        assert_eq!(report(fit(&[Y, -Y]), 200.0, 0.0), (Some(340.0), None));
        assert_eq!(report(fit(&[Z, -Z]), 200.0, -35.0), (None, Some(-35.0)));
    }

    #[test]
    fn a_millimetre_of_unevenness_leaves_the_shape_alone() {
        assert_eq!(fit(&[X, Y, -X, 0.02 * Z - Y]).shape, Shape::Flat);
        assert_eq!(fit(&[X, 0.02 * Y, -X]).shape, Shape::Line);
    }

    #[test]
    fn rotation_adds_to_the_azimuth() {
        let axes = fit(&[X, Y, -X]);
        let heard = axes.to_model(unit_vector(330f32.to_radians(), 0.0));
        assert!((axes.turned(45.0).bearing(heard).azimuth_deg.unwrap() - 15.0).abs() < 1e-3);
    }
}
