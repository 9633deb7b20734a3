//! Searches for the channel order that fits the sound best.
//!
//! There are two witnesses. The delays of direct sound must be those of a plane wave. And any
//! sound, reverberation included, must vary smoothly over the array where the wavelength is long; this
//! exposes a swap even between microphones that the source reaches together.

use glam::Vec3;

use super::arrivals::Arrival;
use super::coherence::Coherence;
use super::geometry::{Geometry, diffuse_coherence, moved_share};
use super::quantile::median;
use crate::array::{pairs, unit_vector};
use crate::model::FFT;

/// Bands in which smoothness is judged, up to where neighbours are half a wavelength apart.
const BANDS: usize = 16;
/// Each microphone's own noise and mismatch, as a part of the sound's power (−15 dB).
const MISMATCH: f32 = 0.03;
/// A swap adds about 0.3 to the misfit and 1.5 dB to the roughness, so this gives them an equal say.
const DB_PER_MISFIT: f32 = 5.0;
/// The gain that makes another order clearly better, for up to `FEW_MICS`. On real and simulated
/// recordings, a wrong order gains up to 0.1 dB and the cure of a swap mostly over 1 dB.
const CLEAR_GAIN_DB: f32 = 0.4;
/// Among more microphones, two are a smaller part of the evidence.
const FEW_MICS: f32 = 8.0;
/// These two bound the search to about 150 000 trials at 32 microphones.
const STARTS: usize = 40;
const SWEEPS: usize = 8;

pub(super) struct Search<'a> {
    geometry: &'a Geometry,
    arrivals: &'a [Arrival],
    /// `[place][place][band]`: the inverse of the coherence that diffuse sound would have.
    precision: Vec<[f32; BANDS]>,
    /// `[mic][mic][band]`: the measured coherence.
    measured: Vec<[f32; BANDS]>,
    clear_gain_db: f32,
}

impl<'a> Search<'a> {
    pub fn new(geometry: &'a Geometry, arrivals: &'a [Arrival], coherence: &Coherence) -> Self {
        let mics = geometry.positions.len();
        let nearest =
            |i| (0..mics).filter(|&j| j != i).map(|j| geometry.distance(i, j)).fold(f32::MAX, f32::min);
        let spacing = median((0..mics).map(nearest)).unwrap_or(1.0);
        let first_bin = coherence.band.start;
        let span =
            ((0.5 * FFT as f32 / spacing) as usize).clamp(first_bin + 1, coherence.band.end) - first_bin;

        let (mut precision, mut measured) =
            (vec![[0.0; BANDS]; mics * mics], vec![[1.0; BANDS]; mics * mics]);
        for band in 0..BANDS {
            let start = first_bin + span * band / BANDS;
            let end = (first_bin + span * (band + 1) / BANDS).max(start + 1);
            let centre = (start + end - 1) as f32 / 2.0;
            let mut matrix = vec![1.0 + MISMATCH; mics * mics];
            for (i, j) in pairs(mics).flat_map(|(i, j)| [(i, j), (j, i)]) {
                matrix[i * mics + j] = diffuse_coherence(geometry.distance(i, j), centre);
                measured[i * mics + j][band] = coherence.real(i, j, start..end);
            }
            invert(&mut matrix, mics);
            precision.iter_mut().zip(matrix).for_each(|(bands, value)| bands[band] = value);
        }
        let clear_gain_db = CLEAR_GAIN_DB * (FEW_MICS / mics as f32).min(1.0);
        Self { geometry, arrivals, precision, measured, clear_gain_db }
    }

    /// The stated order, unless another is clearly better.
    pub fn best_order(&self) -> Vec<usize> {
        let stated: Vec<usize> = (0..self.geometry.positions.len()).collect();
        let starts = (0..STARTS).map(|start| self.order_from(spiral(start)));
        let ends = starts.chain([stated.clone()]).map(|start| self.descend(start));
        let best =
            self.cheapest(ends).and_then(|best| self.cheapest(self.geometry.images(&best).into_iter()));
        best.filter(|best| self.cost_db(best) < self.cost_db(&stated) - self.clear_gain_db).unwrap_or(stated)
    }

    fn cheapest(&self, orders: impl Iterator<Item = Vec<usize>>) -> Option<Vec<usize>> {
        let costed = orders.map(|order| (self.cost_db(&order), order));
        costed.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, order)| order)
    }

    /// The order if the strongest sound came from `toward`: who hears it first is nearest to it.
    fn order_from(&self, toward: Vec3) -> Vec<usize> {
        let positions = &self.geometry.positions;
        let ranked = |key: &dyn Fn(usize) -> f32| {
            let mut indices: Vec<usize> = (0..positions.len()).collect();
            indices.sort_by(|&a, &b| key(a).total_cmp(&key(b)));
            indices
        };
        let places = ranked(&|place| positions[place].dot(toward));
        let mics = ranked(&|mic| self.arrivals.first().map_or(0.0, |arrival| arrival.leads[mic]));
        let mut order = vec![0; positions.len()];
        places.into_iter().zip(mics).for_each(|(place, mic)| order[place] = mic);
        order
    }

    /// Swaps two at a time for as long as that helps.
    fn descend(&self, mut order: Vec<usize>) -> Vec<usize> {
        let mut cost_db = self.cost_db(&order);
        for _ in 0..SWEEPS {
            let before_db = cost_db;
            for (i, j) in pairs(order.len()) {
                order.swap(i, j);
                match self.cost_db(&order) {
                    trial_db if trial_db < cost_db => cost_db = trial_db,
                    _ => order.swap(i, j),
                }
            }
            if cost_db == before_db {
                break;
            }
        }
        order
    }

    /// Of orders that fit alike, the one with the fewest changes costs least.
    fn cost_db(&self, order: &[usize]) -> f32 {
        let misfit = |arrival: &Arrival| arrival.weight() * self.geometry.wave(arrival, order).misfit;
        let weight: f32 = self.arrivals.iter().map(Arrival::weight).sum();
        let misfit = self.arrivals.iter().map(misfit).sum::<f32>() / weight;
        // In a large array each change keeps its price, or luck would pay for needless ones.
        let changes = moved_share(order) * (order.len() as f32 / FEW_MICS).max(1.0);
        DB_PER_MISFIT * misfit + self.roughness_db(order) + 0.25 * CLEAR_GAIN_DB * changes
    }

    /// The mean over bands of tr(Γ⁻¹R) / mics, for the diffuse coherence Γ and the measured R. It is
    /// near 0 dB for any mix of plane waves, and grows with patterns that no wave can make.
    fn roughness_db(&self, order: &[usize]) -> f32 {
        let mics = order.len();
        let mut traces = [0.0; BANDS];
        for (precision, &mic) in self.precision.chunks_exact(mics).zip(order) {
            let measured = &self.measured[mic * mics..][..mics];
            for (precision, &other) in precision.iter().zip(order) {
                let measured = &measured[other];
                traces = std::array::from_fn(|band| traces[band] + precision[band] * measured[band]);
            }
        }
        traces.iter().map(|trace| 10.0 * (trace / mics as f32).max(1e-3).log10()).sum::<f32>() / BANDS as f32
    }
}

/// One of `STARTS` directions that a golden-angle spiral spreads evenly over the sphere.
fn spiral(index: usize) -> Vec3 {
    let height = 2.0 * (index as f32 + 0.5) / STARTS as f32 - 1.0;
    unit_vector(137.5f32.to_radians() * index as f32, height.asin())
}

/// Gauss-Jordan in place. The matrix is positive definite, so it needs no pivoting.
fn invert(matrix: &mut [f32], size: usize) {
    for pivot in 0..size {
        let scale = std::mem::replace(&mut matrix[pivot * size + pivot], 1.0).recip();
        matrix[pivot * size..][..size].iter_mut().for_each(|value| *value *= scale);
        for row in (0..size).filter(|&row| row != pivot) {
            let factor = std::mem::take(&mut matrix[row * size + pivot]);
            for column in 0..size {
                matrix[row * size + column] -= factor * matrix[pivot * size + column];
            }
        }
    }
}
