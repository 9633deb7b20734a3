//! The votes of points, on a grid over the directions that an array can tell apart.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use glam::Vec3;

use super::points::Point;
use crate::array::{Array, Axes, Shape, unit_vector};
use crate::dsp::complex_simd::{ComplexX16, LANES, Real};

const STEP_DEG: f32 = 3.0;
const AZIMUTHS: usize = 120;
/// A vote is the beam's power, squared until it is about two steps wide. An array that is one wavelength across
/// needs the most squarings, and one that is twice as large two fewer.
const MOST_SQUARINGS: f32 = 8.0;
const FEWEST_SQUARINGS: f32 = 5.0;

type Lanes = [f32; LANES];

/// Each value is the part of the sound that fits a direction, from 0 to 1.
pub(crate) struct SkyMap {
    level: Level,
    axes: Axes,
    mics: usize,
    crossing_s: f32,
    /// The grid is `[ring][azimuth]` in the model's frame, and its first ring has this elevation.
    lowest_deg: f32,
    rings: usize,
    /// `[direction][mic]`: how much earlier a wave comes to the microphone than to the array's centre.
    leads_s: Vec<Lanes>,
    /// The weighted mean of the votes, and the sum of their weights.
    values: Vec<Lanes>,
    weight: f64,
    /// Room for how well one point fits each direction.
    fits: Vec<Lanes>,
}

/// The four values of the grid around a direction, with their shares.
#[derive(Clone, Copy)]
pub(crate) struct Cell([(usize, f32); 4]);

impl SkyMap {
    pub fn new(array: &Array) -> Self {
        let (axes, positions_m) = (array.axes(), array.model_positions_m());
        let (lowest_deg, highest_deg) = match axes.shape {
            Shape::Line => (0.0, 0.0),
            Shape::Flat => (0.0, 90.0),
            Shape::Solid => (-90.0, 90.0),
        };
        let rings = ((highest_deg - lowest_deg) / STEP_DEG) as usize + 1;
        let slowness = |index: usize| {
            let azimuth_deg = (index % AZIMUTHS) as f32 * STEP_DEG;
            let elevation_deg = lowest_deg + (index / AZIMUTHS).min(rings - 1) as f32 * STEP_DEG;
            unit_vector(azimuth_deg.to_radians(), elevation_deg.to_radians()) / array.speed_of_sound_m_s()
        };
        let groups = (rings * AZIMUTHS).div_ceil(LANES);
        let leads_s = (0..groups).flat_map(|group| {
            let slownesses: [Vec3; LANES] = std::array::from_fn(|lane| slowness(group * LANES + lane));
            positions_m.iter().map(move |&position| slownesses.map(|slowness| slowness.dot(position)))
        });
        Self {
            level: Level::new(),
            axes,
            mics: positions_m.len(),
            crossing_s: array.crossing_s(),
            lowest_deg,
            rings,
            leads_s: leads_s.collect(),
            values: vec![[0.0; LANES]; groups],
            weight: 0.0,
            fits: vec![[0.0; LANES]; groups],
        }
    }

    pub fn add<'a>(&mut self, points: impl IntoIterator<Item = &'a Point>) {
        for point in points {
            let living = point.phases.iter().flatten().count();
            let best = dispatch!(self.level, simd => fit(simd, self, point));
            // A point that fits no direction well holds several sources, or echoes.
            let weight = f64::from(point.weight) * f64::from(best / living.pow(2) as f32).powi(4);
            if living >= 2 && weight > 0.0 {
                self.weight += weight;
                let share = (weight / self.weight) as f32;
                let squarings = MOST_SQUARINGS - 2.0 * (point.frequency_hz * self.crossing_s).log2();
                let squarings = squarings.clamp(FEWEST_SQUARINGS, MOST_SQUARINGS).round() as i32;
                dispatch!(self.level, simd => vote(simd, self, best, squarings, share));
            }
        }
    }

    /// Lets all votes so far count for this `part` of what they did.
    pub fn fade(&mut self, part: f64) {
        self.weight *= part;
    }

    pub fn highest(&self) -> f32 {
        self.values.as_flattened().iter().copied().fold(0.0, f32::max)
    }

    /// Where a unit vector of the user's frame lies on the grid, if the array reports that side.
    pub fn cell(&self, toward: Vec3) -> Option<Cell> {
        // The array's own plane belongs to its front, however it is rounded.
        if self.axes.front().is_some_and(|front| front.dot(toward) < -1e-4) {
            return None;
        }
        let Vec3 { x, y, z } = self.axes.fold(self.axes.to_model(toward));
        let azimuth = y.atan2(x).to_degrees().rem_euclid(360.0) / STEP_DEG;
        let ring = (z.clamp(-1.0, 1.0).asin().to_degrees() - self.lowest_deg).max(0.0) / STEP_DEG;
        let share = |place: f32, step: usize| [1.0 - place.fract(), place.fract()][step];
        Some(Cell([(0, 0), (0, 1), (1, 0), (1, 1)].map(|(up, along)| {
            let index =
                (ring as usize + up).min(self.rings - 1) * AZIMUTHS + (azimuth as usize + along) % AZIMUTHS;
            (index, share(ring, up) * share(azimuth, along))
        })))
    }

    pub fn at(&self, cell: &Cell) -> f32 {
        cell.0.iter().map(|&(index, share)| share * self.values.as_flattened()[index]).sum()
    }
}

/// Steers a beam with the point's phases alone in every direction, and returns the highest power.
#[simd]
fn fit<S: Simd>(simd: S, map: &mut SkyMap, point: &Point) -> f32 {
    let mut best = Real::splat(simd, 0.0);
    for (fit, leads_s) in map.fits.iter_mut().zip(map.leads_s.chunks_exact(map.mics)) {
        let mut sum = ComplexX16::zero(simd);
        for (lead_s, phase) in leads_s.iter().zip(&point.phases) {
            if let &Some(phase) = phase {
                let turns = Real::load_array_ref(simd, lead_s) * point.frequency_hz - phase;
                sum = sum + ComplexX16 { re: sine(turns + 0.25), im: sine(turns) };
            }
        }
        (*fit, best) = (sum.power().to_array(), best.max(sum.power()));
    }
    best.to_array().into_iter().fold(0.0, f32::max)
}

#[simd]
fn vote<S: Simd>(simd: S, map: &mut SkyMap, best: f32, squarings: i32, share: f32) {
    // It keeps the squares from becoming subnormal, which is slow.
    let floor = 1e-10f32.powf(0.5f32.powi(squarings));
    for (value, fit) in map.values.iter_mut().zip(&map.fits) {
        let mut vote = (Real::load_array_ref(simd, fit) * best.recip()).max(floor);
        for _ in 0..squarings {
            vote = vote * vote;
        }
        let old = Real::load_array_ref(simd, value);
        *value = (vote - old).mul_add(share, old).to_array();
    }
}

/// Its Chebyshev series over a turn, up to the ninth degree, which is within 1e-5.
#[inline(always)]
fn sine<S: Simd>(turns: Real<S>) -> Real<S> {
    let turn = turns - turns.round_ties_even();
    let square = turn * turn;
    let inner = square.mul_add(32.7689, -74.470_98).mul_add(square, 81.3655);
    turn * inner.mul_add(square, -41.331_123).mul_add(square, 6.283_054)
}
