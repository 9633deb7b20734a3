//! What the stated positions predict: the delays of a plane wave, and which orders sound the same.
//!
//! Lengths are in samples of travel. An order lists, for each stated position, the microphone
//! whose signal belongs there; the array file's own order is 0, 1, 2, …

use std::f32::consts::TAU;

use glam::{Mat3, Vec3};

use super::arrivals::Arrival;
use crate::array::{Array, Shape, pairs};
use crate::dsp::{RATE_HZ, sinc};
use crate::model::FFT;

/// Unequal phase responses and the lag grid shift an arrival by about this much.
const JITTER_SAMPLES: f32 = 0.15;
/// Of the radius. A housing bends a wave by up to 0.17, and two talkers taken for one leave more.
const MAX_DISTORTION: f32 = 0.2;
/// Distances that differ by less than this part of the smallest count as equal.
const ALIKE: f32 = 0.15;
/// No regular solid has more.
const MAX_SYMMETRIES: usize = 120;

pub(super) struct Geometry {
    /// Around their centre, in the model's frame.
    pub positions: Vec<Vec3>,
    shape: Shape,
    /// The RMS distance from the centre.
    radius: f32,
    /// Inverses of the positions' second moments, under more and more damping.
    solvers: Vec<Mat3>,
}

/// The plane wave that explains an arrival best.
#[derive(Debug)]
pub(super) struct PlaneWave {
    /// The part of the unit vector toward the source that lies along the array.
    along: Vec3,
    /// The RMS of the leads that it leaves unexplained, as a part of the array's radius.
    pub misfit: f32,
    /// How many times larger the array must be to make leads this long; near 1 if they fit.
    pub stretch: f32,
    /// Whether the excess is more than jitter, and a larger array would indeed explain the leads.
    pub overlong: bool,
}

impl Geometry {
    pub fn new(array: &Array) -> Self {
        let shape = array.axes().shape;
        let extent = [Vec3::X, Vec3::X + Vec3::Y, Vec3::ONE][shape as usize];
        let positions: Vec<Vec3> = positions_in_samples(array).into_iter().map(|at| at * extent).collect();
        let moments: Mat3 =
            positions.iter().map(|&at| Mat3::from_cols(at * at.x, at * at.y, at * at.z)).sum();
        let spread: f32 = positions.iter().map(|at| at.length_squared()).sum();
        let solver = |step| (moments * spread.recip() + Mat3::IDENTITY * 1e-4 * 3f32.powi(step)).inverse();
        Self {
            radius: (spread / positions.len() as f32).sqrt(),
            solvers: (0..12).map(|step| solver(step) * spread.recip()).collect(),
            positions,
            shape,
        }
    }

    pub fn distance(&self, a: usize, b: usize) -> f32 {
        self.positions[a].distance(self.positions[b])
    }

    /// Least squares, under the condition that sound crosses the array no slower than it travels.
    pub fn wave(&self, arrival: &Arrival, order: &[usize]) -> PlaneWave {
        let measured = || self.positions.iter().zip(order).map(|(&at, &mic)| (at, arrival.leads[mic]));
        let moment: Vec3 = measured().map(|(at, lead)| at * lead).sum();
        // Damping shortens the solution, first where the array is thin and the evidence weak.
        let too_long =
            self.solvers.iter().map(|&solver| solver * moment).take_while(|along| along.length() > 1.0);
        let along = too_long.last().map_or(self.solvers[0] * moment, Vec3::normalize);

        let (mut error, mut predicted) = (0.0, f32::MIN_POSITIVE);
        for (at, lead) in measured() {
            error += (lead - at.dot(along)).powi(2);
            predicted += at.dot(along).powi(2);
        }
        let (mics, stretch) = (order.len() as f32, moment.dot(along) / predicted);
        let excess = (stretch - 1.0) * (predicted / mics).sqrt();
        let distortion = (error / mics - excess * excess).max(0.0).sqrt();
        PlaneWave {
            along,
            misfit: (error / mics).sqrt() / (self.radius + JITTER_SAMPLES),
            stretch,
            overlong: excess > JITTER_SAMPLES && distortion < MAX_DISTORTION * stretch * self.radius,
        }
    }

    /// The unit vector toward the wave's source, on the side that the array reports.
    pub fn toward(&self, wave: &PlaneWave) -> Vec3 {
        let across = (1.0 - wave.along.length_squared()).max(0.0).sqrt();
        match self.shape {
            Shape::Line => wave.along.with_y(across),
            Shape::Flat => wave.along.with_z(across),
            Shape::Solid => wave.along.normalize_or(Vec3::Z),
        }
    }

    /// `order` and its turned and mirrored images, which no sound can tell from it.
    pub fn images(&self, order: &[usize]) -> Vec<Vec<usize>> {
        let spacing = pairs(order.len()).map(|(i, j)| self.distance(i, j)).fold(f32::MAX, f32::min);
        let mut symmetries = Vec::new();
        self.complete(&mut Vec::new(), ALIKE * spacing, &mut symmetries);
        symmetries.iter().map(|symmetry| symmetry.iter().map(|&place| order[place]).collect()).collect()
    }

    /// Finds the ways to continue `start` that keep every distance. Three places all but fix one.
    fn complete(&self, start: &mut Vec<usize>, tolerance: f32, found: &mut Vec<Vec<usize>>) {
        let (place, mics) = (start.len(), self.positions.len());
        if place == mics {
            found.push(start.clone());
            return;
        }
        for next in 0..mics {
            let keeps = |(earlier, &image): (usize, &usize)| {
                image != next
                    && (self.distance(image, next) - self.distance(earlier, place)).abs() <= tolerance
            };
            if found.len() < MAX_SYMMETRIES && start.iter().enumerate().all(keeps) {
                start.push(next);
                self.complete(start, tolerance, found);
                start.pop();
            }
        }
    }
}

pub(super) fn positions_in_samples(array: &Array) -> Vec<Vec3> {
    let samples_per_m = RATE_HZ as f32 / array.speed_of_sound_m_s();
    array.model_positions_m().into_iter().map(|at| at * samples_per_m).collect()
}

/// The coherence of sound from all around, at two microphones `distance` samples apart.
pub(super) fn diffuse_coherence(distance: f32, bin: f32) -> f32 {
    sinc(TAU * bin * distance / FFT as f32)
}

/// The share of the microphones that `order` takes from their stated places.
pub(super) fn moved_share(order: &[usize]) -> f32 {
    order.iter().enumerate().filter(|&(place, &mic)| place != mic).count() as f32 / order.len() as f32
}
