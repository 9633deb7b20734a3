//! Fits a pair's coherence with that of a diffuse field, which is real, behind a delay between the channels.

use std::f32::consts::TAU;
use std::ops::Range;

use num_complex::Complex32;

use super::arrivals::{Correlation, DelayEstimator};
use super::geometry::diffuse_coherence;
use crate::model::{BINS, FFT};

/// A housing makes the pair seem so many times as far apart.
const SCALES: [f32; 3] = [1.0, 1.2, 1.45];
/// A bin counts half where the pair is this many radians of the wave apart. Beyond, a diffuse field is
/// hardly coherent, and single reflections decide.
const HALF_WEIGHT_RADIANS: f32 = 6.0;
/// A plane wave is tried at this many delays per sample.
const WAVES_PER_SAMPLE: f32 = 4.0;

pub(super) struct DiffuseFit {
    coherence: [Complex32; BINS],
    /// In samples of travel.
    distance: f32,
    weights: [f32; BINS],
}

pub(super) struct PairDelay {
    /// By how much the second channel is late.
    pub samples: f32,
    /// Whether a diffuse field fits better than one wave. Without a room, the delay is only the talker's direction.
    pub is_diffuse: bool,
}

impl DiffuseFit {
    pub fn new(coherence: [Complex32; BINS], distance: f32, band: Range<usize>) -> Self {
        let weight = |bin| {
            f32::from(band.contains(&bin)) / (1.0 + (radians(bin) * distance / HALF_WEIGHT_RADIANS).powi(2))
        };
        Self { coherence, distance, weights: std::array::from_fn(weight) }
    }

    /// There is none if the pair fits better with opposite polarities.
    pub fn delay(&self, estimator: &DelayEstimator) -> Option<PairDelay> {
        let correlate = |model: [Complex32; BINS]| {
            let norm = self.product(&model, &model).sqrt();
            estimator.transform(std::array::from_fn(|bin| {
                self.coherence[bin] * model[bin] * self.weights[bin] / norm
            }))
        };
        let correlations: [Correlation; 3] = SCALES.map(|scale| correlate(self.field(scale)));
        let best = correlations.iter().max_by(|a, b| a.peak().total_cmp(&b.peak()))?;
        correlations.iter().all(|other| -other.trough() < best.peak()).then(|| PairDelay {
            samples: -best.peak_samples(),
            is_diffuse: best.peak() > correlate([Complex32::ONE; BINS]).peak(),
        })
    }

    /// The power that is left when the second channel is `delay` late, and the sound is a diffuse field and
    /// one plane wave. The wave stands for what is left of the talker, or for a machine.
    pub fn unexplained(&self, delay: f32) -> f32 {
        let turned = |samples: f32| std::array::from_fn(|bin| Complex32::cis(radians(bin) * samples));
        let back: [Complex32; BINS] = turned(-delay);
        let measured = std::array::from_fn(|bin| self.coherence[bin] * back[bin]);
        let mut explained = 0.0f32;
        for scale in SCALES {
            let (field, reach) = (self.field(scale), self.distance * scale);
            let steps = (WAVES_PER_SAMPLE * reach).ceil();
            for step in -steps as i32..=steps as i32 {
                explained =
                    explained.max(self.explained(&measured, &field, &turned(step as f32 / steps * reach)));
            }
        }
        self.product(&measured, &measured) - explained
    }

    /// The power of the best sum of `a` and `b` in which neither is negative.
    fn explained(&self, measured: &[Complex32; BINS], a: &[Complex32; BINS], b: &[Complex32; BINS]) -> f32 {
        let (aa, ab, bb) = (self.product(a, a), self.product(a, b), self.product(b, b));
        let (along_a, along_b) = (self.product(measured, a), self.product(measured, b));
        let determinant = aa * bb - ab * ab;
        let (of_a, of_b) =
            ((along_a * bb - along_b * ab) / determinant, (along_b * aa - along_a * ab) / determinant);
        if of_a > 0.0 && of_b > 0.0 {
            of_a * along_a + of_b * along_b
        } else {
            (along_a.max(0.0).powi(2) / aa).max(along_b.max(0.0).powi(2) / bb)
        }
    }

    fn field(&self, scale: f32) -> [Complex32; BINS] {
        std::array::from_fn(|bin| diffuse_coherence(self.distance * scale, bin as f32).into())
    }

    fn product(&self, a: &[Complex32; BINS], b: &[Complex32; BINS]) -> f32 {
        (0..BINS).map(|bin| self.weights[bin] * (a[bin] * b[bin].conj()).re).sum()
    }
}

/// The phase through which a bin turns in one sample.
fn radians(bin: usize) -> f32 {
    TAU * bin as f32 / FFT as f32
}
