//! Lays the directions that an array reports out on a picture.
//!
//! A place on the picture runs from (0, 0) at its top left to (1, 1).

use std::f32::consts::{FRAC_PI_2, PI, TAU};

use glam::{Vec2, Vec3};

use crate::array::{Axes, Shape, unit_vector};
use crate::text::whole_degrees;

/// How far out on a line's half circle the sources are drawn.
const SOURCE_RADIUS: f32 = 0.8;
/// A flat array lies level if its front has this much of z, and then has +y at the top of its picture.
const LEVEL: f32 = 0.99;

#[derive(Clone, Copy)]
pub(crate) struct Projection {
    axes: Axes,
    /// The picture's axes in the user's frame.
    right: Vec3,
    up: Vec3,
    ahead: Vec3,
}

impl Projection {
    pub fn new(axes: Axes) -> Self {
        let ahead = axes.front().unwrap_or(Vec3::X);
        let right = match axes.shape {
            _ if axes.is_vertical_line() => Vec3::NEG_Z,
            Shape::Line => {
                axes.from_model(Vec3::X) * axes.from_model(Vec3::X).dot(ahead.cross(Vec3::Z)).signum()
            }
            _ => ahead.cross(if ahead.z.abs() < LEVEL { Vec3::Z } else { Vec3::Y }).normalize(),
        };
        Self { axes, right, up: right.cross(ahead), ahead }
    }

    /// The picture's width over its height.
    pub fn aspect(&self) -> f32 {
        match self.axes.shape {
            _ if self.axes.is_vertical_line() => 0.5,
            Shape::Flat => 1.0,
            Shape::Line | Shape::Solid => 2.0,
        }
    }

    pub fn caption(&self) -> &'static str {
        match self.axes.shape {
            _ if self.axes.is_vertical_line() => "from the side",
            Shape::Line => "from above",
            Shape::Flat if self.is_level() => ["looking down", "looking up"][usize::from(self.ahead.z > 0.0)],
            Shape::Flat => "as a camera sees it",
            Shape::Solid => "all around",
        }
    }

    /// Where a unit vector of the user's frame is drawn.
    pub fn place(&self, toward: Vec3) -> Vec2 {
        self.place_at_radius(toward, SOURCE_RADIUS)
    }

    /// The direction that is drawn at `place`, if any is.
    pub fn toward(&self, place: Vec2) -> Option<Vec3> {
        let Vec2 { x, y } = 2.0 * place - 1.0;
        let (off_axis, sideways) = match self.axes.shape {
            _ if x.abs().max(y.abs()) > 1.0 => return None,
            Shape::Solid => return Some(unit_vector(-PI * x, -FRAC_PI_2 * y)),
            Shape::Flat => (x.hypot(y) * FRAC_PI_2, (x * self.right - y * self.up).normalize_or_zero()),
            Shape::Line => {
                let (across, out) =
                    if self.axes.is_vertical_line() { (y, place.x) } else { (x, 1.0 - place.y) };
                (Some(across.atan2(out)).filter(|_| across.hypot(out) <= 1.0)?, self.right)
            }
        };
        (off_axis <= FRAC_PI_2).then(|| off_axis.cos() * self.ahead + off_axis.sin() * sideways)
    }

    /// The lines of every 30° of azimuth and elevation.
    pub fn graticule(&self) -> Vec<Vec<Vec2>> {
        if self.axes.shape == Shape::Line {
            let spoke = |toward| [0.0, 1.0].map(|radius| self.place_at_radius(toward, radius)).to_vec();
            return self.spokes().map(spoke).collect();
        }
        let at = |azimuth_deg: i32, elevation_deg: i32| self.shown(azimuth_deg as f32, elevation_deg as f32);
        let meridians =
            (-5..=6).map(|line| Vec::from_iter((-90..=90).step_by(3).map(|deg| at(30 * line, deg))));
        let parallels =
            (-2..=2).map(|line| Vec::from_iter((-180..=180).step_by(3).map(|deg| at(deg, 30 * line))));
        let shown_parts = |line: Vec<Option<Vec2>>| {
            let parts = line.split(Option::is_none).filter(|part| part.len() > 1);
            Vec::from_iter(parts.map(|part| part.iter().flatten().copied().collect()))
        };
        meridians.chain(parallels).flat_map(shown_parts).collect()
    }

    /// The graticule's labels with their places, those that matter most first.
    pub fn labels(&self) -> Vec<(Vec2, String)> {
        if self.axes.shape == Shape::Line {
            let label = |toward| {
                let bearing = self.axes.bearing(self.axes.to_model(toward));
                let angle_deg = bearing.azimuth_deg.or(bearing.elevation_deg).unwrap_or_default();
                (self.place_at_radius(toward, 1.0), whole_degrees(angle_deg))
            };
            return self.spokes().map(label).collect();
        }
        let azimuth = |deg: i32| {
            let place = self.shown(deg as f32 - if deg > 180 { 360.0 } else { 0.0 }, 0.0)?;
            Some((place, format!("{deg}°")))
        };
        let meridian_deg = if self.is_level() { 90.0 } else { self.ahead.y.atan2(self.ahead.x).to_degrees() };
        let elevation = |deg: i32| {
            let side = if deg < 0 { "down" } else { "up" };
            Some((self.shown(meridian_deg, deg as f32)?, format!("{}° {side}", deg.abs())))
        };
        let azimuths = |step: usize| (0..360).step_by(step).filter_map(azimuth);
        let mut labels: Vec<_> =
            azimuths(90).chain([60, -60, 30, -30].into_iter().filter_map(elevation)).collect();
        labels.extend(azimuths(30).filter(|finer| azimuths(90).all(|label| label.1 != finer.1)));
        labels
    }

    fn is_level(&self) -> bool {
        self.ahead.z.abs() >= LEVEL
    }

    /// A line's directions from end to end.
    fn spokes(&self) -> impl Iterator<Item = Vec3> {
        let angles = [0.0, -90.0, 90.0, -30.0, 30.0, -60.0, 60.0].map(f32::to_radians).into_iter();
        angles.map(|angle| angle.cos() * self.ahead + angle.sin() * self.right)
    }

    /// The place of a direction whose azimuth is from -180° to 180°, unless that lies behind the array.
    fn shown(&self, azimuth_deg: f32, elevation_deg: f32) -> Option<Vec2> {
        if self.axes.shape == Shape::Solid {
            return Some(0.5 - Vec2::new(azimuth_deg / 360.0, elevation_deg / 180.0));
        }
        let toward = unit_vector(azimuth_deg.to_radians(), elevation_deg.to_radians());
        (toward.dot(self.ahead) > -1e-4).then(|| self.place(toward))
    }

    /// Only a line's half circle has a use for the `radius`.
    fn place_at_radius(&self, toward: Vec3, radius: f32) -> Vec2 {
        let [right, up, ahead] =
            [self.right, self.up, self.ahead].map(|axis| axis.dot(toward).clamp(-1.0, 1.0));
        match self.axes.shape {
            Shape::Solid => 0.5 + Vec2::new(right.atan2(ahead) / TAU, -up.asin() / PI),
            Shape::Flat => 0.5 + Vec2::new(right, -up).normalize_or_zero() * ahead.acos() / PI,
            Shape::Line => {
                let (across, out) = (0.5 + 0.5 * radius * right, radius * (1.0 - right * right).sqrt());
                if self.axes.is_vertical_line() {
                    Vec2::new(out, across)
                } else {
                    Vec2::new(across, 1.0 - out)
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn projection(mics: &[Vec3]) -> Projection {
        Projection::new(Axes::fit(mics, None).unwrap())
    }

    fn place(mics: &[Vec3], azimuth_deg: f32, elevation_deg: f32) -> [i32; 2] {
        let place = projection(mics).place(unit_vector(azimuth_deg.to_radians(), elevation_deg.to_radians()));
        (100.0 * place).round().as_ivec2().to_array()
    }

    const X: Vec3 = Vec3::X;
    const Y: Vec3 = Vec3::Y;
    const Z: Vec3 = Vec3::Z;

    #[test]
    fn azimuth_grows_to_the_left_of_whoever_looks_from_the_array() {
        // A wall that faces +y, a tetrahedron, and a line that faces +y.
        assert_eq!([place(&[X, Z, -X], 135.0, 0.0), place(&[X, Z, -X], 90.0, 45.0)], [[25, 50], [50, 25]]);
        assert_eq!(place(&[X, Y, Z, -X], 90.0, 45.0), [25, 25]);
        assert_eq!([place(&[X, -X], 180.0, 0.0), place(&[-X, X], 90.0, 0.0)], [[10, 100], [50, 20]]);
        assert_eq!(place(&[Z, -Z], 0.0, 90.0), [0, 10]);
    }

    #[test]
    fn a_place_leads_back_to_its_direction() {
        let tilted = Vec3::new(0.0, 1.0, 1.0);
        for mics in
            [&[X, Y, -X][..], &[X, tilted, -X], &[X, Y, Z, -X], &[Y, -Y], &[tilted, -tilted], &[Z, -Z]]
        {
            let projection = projection(mics);
            for place in [Vec2::new(0.4, 0.3), Vec2::new(0.6, 0.7)] {
                let toward = projection.toward(place).unwrap();
                let again = projection.toward(projection.place(toward)).unwrap();
                assert!(toward.distance(again) < 1e-4, "{mics:?}: {toward} and {again}");
            }
        }
    }
}
