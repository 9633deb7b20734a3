//! The estimators' maps as a person reads them: over the one angle that is reported.

use std::f32::consts::TAU;

use super::peaks::{BELT, Srp, sigmoid};
use crate::array::{Frame, Shape, unit_vector};
use crate::engine::Answer;
use crate::model::{AZIMUTHS, RINGS, ZONES};

/// A map has a value every 5°, from 0° on.
pub(crate) const POINTS: usize = 72;
/// How far the network's elevation may be from a direction's and still count for it.
const ELEVATION_WIDTH_DEG: f32 = 20.0;

/// Values from 0 to 1 over azimuth, or over elevation for a vertical line. The angles that the
/// array never reports are NaN.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DirectionMap {
    pub cnn: [f32; POINTS],
    pub srp: [f32; POINTS],
}

impl Default for DirectionMap {
    fn default() -> Self {
        Self { cnn: [0.0; POINTS], srp: [0.0; POINTS] }
    }
}

/// One of the directions behind a point of the map, in the model's terms.
struct Sight {
    azimuth: usize,
    zone: usize,
    ring: usize,
    elevation: f32,
}

pub(crate) struct Compass {
    sights: [Vec<Sight>; POINTS],
    shape: Shape,
    pub newest: DirectionMap,
    sum: [[f64; POINTS]; 2],
    hops: u64,
}

impl Compass {
    pub(super) fn new(frame: Frame, rings_deg: [f32; RINGS]) -> Self {
        let sights = std::array::from_fn(|point| {
            let angle = point as f32 * TAU / POINTS as f32;
            let directions: Vec<_> = match frame.shape {
                _ if frame.is_vertical_line() => {
                    (angle.cos() > -1e-3).then(|| unit_vector(0.0, angle)).into_iter().collect()
                }
                Shape::Line => vec![unit_vector(angle, 0.0)],
                _ => (-8..=8).map(|step| unit_vector(angle, step as f32 * TAU / 36.0)).collect(),
            };
            let reported = directions.into_iter().map(|toward| frame.to_model(toward)).filter_map(|toward| {
                let folded = frame.fold(toward);
                let behind = if frame.shape == Shape::Line { toward.y } else { toward.z } < -1e-3;
                (!behind || frame.shape == Shape::Solid || frame.is_vertical_line()).then_some(folded)
            });
            let sight = |toward: glam::Vec3| {
                let elevation_deg = toward.z.clamp(-1.0, 1.0).asin().to_degrees();
                let off = |ring: usize| (rings_deg[ring] - elevation_deg).abs();
                Sight {
                    azimuth: (toward.y.atan2(toward.x).rem_euclid(TAU) / TAU * AZIMUTHS as f32).round()
                        as usize
                        % AZIMUTHS,
                    zone: (BELT as f32 + (elevation_deg / 60.1).trunc()) as usize,
                    ring: (0..RINGS).min_by(|&a, &b| off(a).total_cmp(&off(b))).unwrap_or(0),
                    elevation: elevation_deg.to_radians(),
                }
            };
            reported.map(sight).collect()
        });
        Self { sights, shape: frame.shape, newest: DirectionMap::default(), sum: [[0.0; POINTS]; 2], hops: 0 }
    }

    pub(super) fn update(&mut self, answer: Answer, srp: &Srp) {
        let floor = srp.floor(self.shape);
        for (point, sights) in self.sights.iter().enumerate() {
            let presence = |sight: &Sight| {
                let answers = &answer.network[sight.azimuth];
                let off = (answers[ZONES + sight.zone] - sight.elevation) / ELEVATION_WIDTH_DEG.to_radians();
                sigmoid(answers[sight.zone]) * (-off.powi(4)).exp()
            };
            let power = |sight: &Sight| Srp::score(srp.columns()[sight.azimuth][sight.ring] - floor);
            self.newest.cnn[point] = sights.iter().map(presence).fold(f32::NAN, f32::max);
            self.newest.srp[point] = sights.iter().map(power).fold(f32::NAN, f32::max);
            self.sum[0][point] += f64::from(self.newest.cnn[point]);
            self.sum[1][point] += f64::from(self.newest.srp[point]);
        }
        self.hops += 1;
    }

    /// Over all hops so far.
    pub fn mean(&self) -> DirectionMap {
        let [cnn, srp] = self.sum.map(|sums| sums.map(|sum| (sum / self.hops.max(1) as f64) as f32));
        DirectionMap { cnn, srp }
    }
}
