//! How the directions in the model's frame move when the array turns about its z axis.

use glam::{Mat3, Vec3};

use super::axes::{Axes, Bearing, Shape, wrapped_deg};

/// The cosine of the tilt, about 8°, up to which a turn only moves directions along the model's azimuths.
const LEVEL: f32 = 0.99;

/// What a turn of the array does to the direction of a source that stands still.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Turn {
    rotation: Mat3,
    /// It exchanges the two sides that a line or a flat array cannot tell apart.
    mirror: Mat3,
}

impl Turn {
    pub const NONE: Self = Self { rotation: Mat3::IDENTITY, mirror: Mat3::IDENTITY };

    /// The map for a source that is heard `toward` a direction, and for all that moves with it. It is heard
    /// on the reported side also if it `is_behind`, which the turn can change.
    pub fn map(self, toward: Vec3, is_behind: &mut bool) -> Mat3 {
        let map = if *is_behind { self.mirror * self.rotation * self.mirror } else { self.rotation };
        if !is_mirrored(self.mirror, map * toward) {
            return map;
        }
        *is_behind = !*is_behind;
        self.mirror * map
    }

    /// Where a source is heard after the turn.
    pub fn of(self, toward: Vec3, mut is_behind: bool) -> Vec3 {
        self.map(toward, &mut is_behind) * toward
    }
}

impl Axes {
    /// The array turns counter-clockwise.
    pub fn turn(self, yaw_deg: f32) -> Turn {
        if yaw_deg == 0.0 {
            return Turn::NONE;
        }
        let (up, angle) = (self.to_model(Vec3::Z), -yaw_deg.to_radians());
        let rotation = match self.shape {
            // A line's directions are kept in one plane.
            Shape::Line => Mat3::from_rotation_z(angle * up.z),
            _ => Mat3::from_axis_angle(up.normalize(), angle),
        };
        Turn { rotation, mirror: self.mirror() }
    }

    /// How far a turn of one degree moves the model's whole grid of directions along itself: by one degree
    /// either way. It is 0 if the array is a line or is tilted, since the grid then changes its shape.
    pub fn grid_turn(self) -> f32 {
        let up = self.to_model(Vec3::Z).z;
        if self.shape != Shape::Line && up.abs() > LEVEL { up.signum() } else { 0.0 }
    }

    /// How a source is reported by an array that may have a yaw.
    pub fn bearing_at(self, yaw_deg: Option<f32>, toward: Vec3, is_behind: bool) -> Bearing {
        let (bearing, heard) = (self.bearing(toward), self.fold(toward));
        let world_azimuth_deg = bearing.azimuth_deg.and(yaw_deg).map(|yaw_deg| {
            let Vec3 { x, y, .. } = self.from_model(if is_behind { self.mirror() * heard } else { heard });
            wrapped_deg(y.atan2(x).to_degrees() + yaw_deg)
        });
        Bearing { world_azimuth_deg, ..bearing }
    }

    /// Whether a direction lies on the side that the array does not report.
    pub fn is_behind(self, toward: Vec3) -> bool {
        is_mirrored(self.mirror(), toward)
    }

    fn mirror(self) -> Mat3 {
        Mat3::from_diagonal(match self.shape {
            Shape::Line => Vec3::new(1.0, -1.0, 1.0),
            Shape::Flat => Vec3::new(1.0, 1.0, -1.0),
            Shape::Solid => Vec3::ONE,
        })
    }
}

fn is_mirrored(mirror: Mat3, toward: Vec3) -> bool {
    (toward - mirror * toward).element_sum() < 0.0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::array::{azimuth_gap_deg, unit_vector};

    #[test]
    fn a_source_keeps_its_place_in_the_world_through_a_whole_turn_of_any_array() {
        let (x, y, z) = (Vec3::X, Vec3::Y, Vec3::Z);
        let arrays = [
            (vec![x, y, z, -x], None, 20.0f32),
            (vec![x, y, -x], None, 20.0),
            (vec![x, y, -x], Some(-z), -20.0),
            (vec![x, z, -x], None, 20.0),
            (vec![x, -x], None, 0.0),
            (vec![-x, x], None, 0.0),
        ];
        for (mics, facing, elevation_deg) in arrays {
            let axes = Axes::fit(&mics, facing).unwrap().turned(10.0);
            let truth = |yaw_deg: f32| {
                axes.fold(
                    axes.to_model(unit_vector((70.0 - yaw_deg).to_radians(), elevation_deg.to_radians())),
                )
            };
            let (mut toward, mut is_behind) = (truth(0.0), false);
            for yaw_deg in (1..=40).map(|step| 11.0 * step as f32) {
                toward = axes.turn(11.0).map(toward, &mut is_behind) * toward;
                let world_deg = axes.bearing_at(Some(yaw_deg), toward, is_behind).world_azimuth_deg.unwrap();
                assert!(toward.distance(truth(yaw_deg)) < 1e-3, "{mics:?} at {yaw_deg}°");
                assert!(azimuth_gap_deg(world_deg, 70.0) < 0.1, "{mics:?} at {yaw_deg}°: {world_deg}°");
            }
        }
    }
}
