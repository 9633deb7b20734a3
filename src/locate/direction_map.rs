//! The estimators' maps as a person reads them: over the one angle that is reported.

use std::f32::consts::TAU;

use super::peaks::{Srp, sigmoid};
use crate::array::{Axes, Shape, unit_vector};
use crate::engine::HopOutput;
use crate::model::{AZIMUTHS, BELT, RINGS, STACKED, ZONES};

/// A map has a value every 5°, from 0° on.
pub(crate) const POINTS: usize = 72;
/// How far the network's elevation may be from a direction's and still count for it.
const ELEVATION_WIDTH_DEG: f32 = 20.0;

/// How likely each direction is to sound, from 0 to 1.
///
/// The values lie every 5° of azimuth from 0° on, or of elevation for a vertical line of microphones.
/// Those at angles that the array never reports are NaN.
#[derive(Clone, Copy, Debug)]
pub struct DirectionMap {
    pub(crate) cnn: [f32; POINTS],
    pub(crate) srp: [f32; POINTS],
}

impl DirectionMap {
    /// The network's map.
    pub fn cnn(&self) -> &[f32] {
        &self.cnn
    }

    /// The map of SRP-PHAT.
    pub fn srp(&self) -> &[f32] {
        &self.srp
    }
}

impl Default for DirectionMap {
    fn default() -> Self {
        Self { cnn: [0.0; POINTS], srp: [0.0; POINTS] }
    }
}

/// One of the directions behind a point of the map, in the model's terms.
struct GridCell {
    azimuth: usize,
    zone: usize,
    ring: usize,
    elevation: f32,
}

pub(super) struct DirectionMapper {
    cells: [Vec<GridCell>; POINTS],
    shape: Shape,
}

impl DirectionMapper {
    pub fn new(axes: Axes, rings_deg: [f32; RINGS]) -> Self {
        let cells = std::array::from_fn(|point| {
            let angle = point as f32 * TAU / POINTS as f32;
            let directions: Vec<_> = match axes.shape {
                _ if axes.is_vertical_line() => {
                    (angle.cos() > -1e-3).then(|| unit_vector(0.0, angle)).into_iter().collect()
                }
                Shape::Line => vec![unit_vector(angle, 0.0)],
                _ => (-8..=8).map(|step| unit_vector(angle, step as f32 * TAU / 36.0)).collect(),
            };
            let reported = directions.into_iter().map(|toward| axes.to_model(toward)).filter_map(|toward| {
                let folded = axes.fold(toward);
                let behind = if axes.shape == Shape::Line { toward.y } else { toward.z } < -1e-3;
                (!behind || axes.shape == Shape::Solid || axes.is_vertical_line()).then_some(folded)
            });
            let cell = |toward: glam::Vec3| {
                let elevation_deg = toward.z.clamp(-1.0, 1.0).asin().to_degrees();
                let off = |ring: usize| (rings_deg[ring] - elevation_deg).abs();
                GridCell {
                    azimuth: (toward.y.atan2(toward.x).rem_euclid(TAU) / TAU * AZIMUTHS as f32).round()
                        as usize
                        % AZIMUTHS,
                    zone: (BELT as f32 + (elevation_deg / 60.1).trunc()) as usize,
                    ring: (0..RINGS).min_by(|&a, &b| off(a).total_cmp(&off(b))).unwrap_or(0),
                    elevation: elevation_deg.to_radians(),
                }
            };
            reported.map(cell).collect()
        });
        Self { cells, shape: axes.shape }
    }

    pub fn map(&self, output: HopOutput, srp: &Srp) -> DirectionMap {
        let (floor, mut map) = (srp.floor(self.shape), DirectionMap::default());
        for (point, cells) in self.cells.iter().enumerate() {
            let in_zone = |cell: &GridCell, zone: usize| {
                let answers = &output.network[cell.azimuth];
                let off = (answers[ZONES + zone] - cell.elevation) / ELEVATION_WIDTH_DEG.to_radians();
                sigmoid(answers[zone]) * (-off.powi(4)).exp()
            };
            let presence = |cell: &GridCell| in_zone(cell, cell.zone).max(in_zone(cell, STACKED));
            let power = |cell: &GridCell| Srp::score(srp.columns()[cell.azimuth][cell.ring] - floor);
            map.cnn[point] = cells.iter().map(presence).fold(f32::NAN, f32::max);
            map.srp[point] = cells.iter().map(power).fold(f32::NAN, f32::max);
        }
        map
    }
}
