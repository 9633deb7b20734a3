//! Cones of directions, which limit where sources are reported.

use glam::Vec3;
use serde::Serialize;

use super::{Array, Axes, Shape, unit_vector};
use crate::error::{Result, refuse};

/// A source right on a cone's edge, such as the horizon of a half space, is inside it.
const EDGE_DEG: f32 = 0.05;

/// All directions within an angle of one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Cone {
    azimuth_deg: f32,
    elevation_deg: f32,
    radius_deg: f32,
}

impl Cone {
    /// The directions that are up to `radius_deg` away from this one.
    pub fn new(azimuth_deg: f32, elevation_deg: f32, radius_deg: f32) -> Result<Self> {
        if !(azimuth_deg.is_finite()
            && elevation_deg.abs() <= 90.0
            && radius_deg > 0.0
            && radius_deg <= 180.0)
        {
            refuse!(
                "a cone needs a finite azimuth, an elevation from -90 to 90, and a radius above 0 and up to 180"
            );
        }
        Ok(Self { azimuth_deg: azimuth_deg.rem_euclid(360.0), elevation_deg, radius_deg })
    }

    pub(super) fn around(axis: Vec3, radius_deg: f32) -> Result<Self> {
        Self::new(
            axis.y.atan2(axis.x).to_degrees(),
            axis.z.atan2(axis.truncate().length()).to_degrees(),
            radius_deg,
        )
    }

    /// Its azimuth, elevation and radius.
    pub(super) fn angles_deg(self) -> [f32; 3] {
        [self.azimuth_deg, self.elevation_deg, self.radius_deg]
    }

    pub(super) fn axis(self) -> Vec3 {
        unit_vector(self.azimuth_deg.to_radians(), self.elevation_deg.to_radians())
    }

    /// Whether a source that is heard `toward` a direction of the model's frame can be inside it.
    /// A line hears only the angle from its own axis.
    fn holds(self, axes: Axes, toward: Vec3) -> bool {
        let axis = axes.to_model(self.axis());
        let axis = if axes.shape == Shape::Line { axes.fold(axis) } else { axis };
        axis.angle_between(axes.fold(toward)).to_degrees() <= self.radius_deg + EDGE_DEG
    }
}

/// The directions that an array's own spatial filters let through.
#[derive(Clone)]
pub(crate) struct Coverage {
    axes: Axes,
    /// They have been turned with the array.
    filters: Vec<Cone>,
}

impl Coverage {
    pub fn of(array: &Array) -> Self {
        let turned =
            |cone: &Cone| Cone { azimuth_deg: cone.azimuth_deg + array.rotation_deg % 360.0, ..*cone };
        Self { axes: array.axes(), filters: array.spatial_filters.iter().map(turned).collect() }
    }

    /// Whether `toward`, in the model's frame, is inside every filter, and inside one of `within` if there are any.
    pub fn holds(&self, toward: Vec3, within: &[Cone]) -> bool {
        let holds = |cone: &Cone| cone.holds(self.axes, toward);
        self.filters.iter().all(holds) && (within.is_empty() || within.iter().any(holds))
    }

    /// Refuses cones in which nothing could ever be reported.
    pub fn check(&self, within: &[Cone]) -> Result<()> {
        if !self.filters.is_empty() && self.is_empty(&[]) {
            refuse!(
                "the array's spatial filters leave no direction that it reports; widen them, or correct its facing"
            );
        }
        if let Some(cone) = within.iter().find(|&&cone| self.is_empty(&[cone])) {
            let [azimuth, elevation, radius] = cone.angles_deg();
            refuse!(
                "the array reports no direction within {radius}° of {azimuth},{elevation}; \
                 set `facing` in its file to that side, or widen its spatial filters"
            );
        }
        Ok(())
    }

    /// Tries the cones' own axes, and then the whole sphere in steps of a degree.
    fn is_empty(&self, within: &[Cone]) -> bool {
        let radians = |degrees: i16| f32::from(degrees).to_radians();
        let ring = |elevation| (0..360).map(move |azimuth| unit_vector(radians(azimuth), radians(elevation)));
        let mut tried =
            within.iter().chain(&self.filters).map(|cone| cone.axis()).chain((-90..=90).flat_map(ring));
        !tried.any(|toward| self.holds(self.axes.to_model(toward), within))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cone(azimuth_deg: f32, elevation_deg: f32, radius_deg: f32) -> Cone {
        Cone::new(azimuth_deg, elevation_deg, radius_deg).unwrap()
    }

    fn holds(array: &Array, within: &[Cone], azimuth_deg: f32, elevation_deg: f32) -> bool {
        let toward = array.axes().to_model(cone(azimuth_deg, elevation_deg, 1.0).axis());
        Coverage::of(array).holds(toward, within)
    }

    #[test]
    fn a_source_must_be_in_every_filter_and_in_one_of_the_other_cones() {
        let mut array = Array::preset("matrix-voice").unwrap().with_rotation_deg(90.0).unwrap();
        array.spatial_filters = vec![cone(0.0, 90.0, 90.0), cone(0.0, 0.0, 60.0)];
        let azimuths_deg = [0.0, 40.0, 90.0, 140.0, 160.0];
        assert_eq!(azimuths_deg.map(|at| holds(&array, &[], at, 0.0)), [false, true, true, true, false]);
        let within = [cone(20.0, 0.0, 25.0), cone(150.0, 10.0, 25.0)];
        assert_eq!(azimuths_deg.map(|at| holds(&array, &within, at, 0.0)), [false, true, false, true, false]);
    }

    #[test]
    fn a_line_keeps_what_could_be_in_the_cone() {
        let line = Array::preset("respeaker-2mic").unwrap();
        assert_eq!([60.0, 90.0].map(|at| holds(&line, &[cone(90.0, 45.0, 10.0)], at, 0.0)), [false, true]);
    }

    #[test]
    fn a_cone_on_the_side_that_is_not_reported_is_refused() {
        let coverage = Coverage::of(&Array::preset("matrix-voice").unwrap());
        assert!(coverage.check(&[cone(45.0, -30.0, 35.0)]).is_ok());
        assert!(coverage.check(&[cone(45.0, -30.0, 20.0)]).unwrap_err().to_string().contains("`facing`"));
    }
}
