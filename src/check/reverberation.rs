//! Gathers the cross-spectra of neighbouring microphones while sounds die away or stay steady.
//!
//! That is mostly reverberation and noise, which come from all around, and so show how the channels differ
//! whatever the talker's direction.

use std::ops::Range;

use glam::Vec3;
use num_complex::Complex32;

use super::quantile::median;
use super::spectrum::Spectrum;
use crate::array::pairs;
use crate::model::BINS;

/// Each microphone is paired with so many of its nearest, which bounds the work on a large array.
const NEIGHBOURS: usize = 3;
/// Stretches of half a second are kept apart, to show a drift, for the first half minute.
pub(super) const STRETCH_FRAMES: usize = 32;
const MOST_STRETCHES: usize = 60;
/// The weight of a frame in the running mean that a decay falls below: a time constant of 70 ms.
const SMOOTHING: f32 = 0.2;
/// Sensitivities are compared from 125 Hz to 1 kHz, where a housing casts little shadow.
const GAIN_BINS: Range<usize> = 4..32;

pub(super) struct Reverberation {
    /// Every microphone is linked to every other by a chain of these.
    pub pairs: Vec<(usize, usize)>,
    pub whole: Sums,
    pub stretches: Vec<Sums>,
    frames: usize,
    mean_power: [f32; BINS],
}

#[derive(Clone)]
pub(super) struct Sums {
    /// `[pair][bin]` and `[mic][bin]`
    cross: Vec<[Complex32; BINS]>,
    powers: Vec<[f32; BINS]>,
}

impl Reverberation {
    pub fn new(positions: &[Vec3]) -> Self {
        let pairs = neighbours(positions);
        let whole = Sums::new(pairs.len(), positions.len());
        Self { pairs, whole, stretches: Vec::new(), frames: 0, mean_power: [0.0; BINS] }
    }

    pub fn take(&mut self, spectra: &[Spectrum]) {
        let power: [f32; BINS] =
            std::array::from_fn(|bin| spectra.iter().map(|spectrum| spectrum.magnitudes[bin].powi(2)).sum());
        let weights = std::array::from_fn(|bin| {
            // A bin is judged with its neighbours, so that its own phases have little say in its weight.
            let around: f32 = power[bin.saturating_sub(2)..BINS.min(bin + 3)].iter().sum();
            let mean = &mut self.mean_power[bin];
            let fall = *mean / (*mean + around + f32::MIN_POSITIVE);
            *mean += SMOOTHING * (around - *mean);
            if power[bin].is_normal() { fall.powi(4) / power[bin] } else { 0.0 }
        });
        let stretch = self.frames / STRETCH_FRAMES;
        if stretch == self.stretches.len() && stretch < MOST_STRETCHES {
            self.stretches.push(Sums::new(self.pairs.len(), spectra.len()));
        }
        for sums in self.stretches.get_mut(stretch).into_iter().chain([&mut self.whole]) {
            sums.add(&self.pairs, spectra, &weights);
        }
        self.frames += 1;
    }

    /// The complex coherence in `sums` of the pair at `index`. Its phase rises with the second one's delay.
    pub fn coherence(&self, sums: &Sums, index: usize) -> [Complex32; BINS] {
        let (first, second) = self.pairs[index];
        std::array::from_fn(|bin| {
            let scale = sums.powers[first][bin].sqrt() * sums.powers[second][bin].sqrt();
            sums.cross[index][bin] / scale.max(f32::MIN_POSITIVE)
        })
    }

    /// Each microphone's level against the median one's.
    pub fn gains_db(&self) -> Vec<f32> {
        let level_db =
            |power: &[f32; BINS]| 10.0 * (power[GAIN_BINS].iter().sum::<f32>() + f32::MIN_POSITIVE).log10();
        let usual_db = median(self.whole.powers.iter().map(level_db)).unwrap_or(0.0);
        self.whole.powers.iter().map(|power| level_db(power) - usual_db).collect()
    }
}

impl Sums {
    fn new(pairs: usize, mics: usize) -> Self {
        Self { cross: vec![[Complex32::ZERO; BINS]; pairs], powers: vec![[0.0; BINS]; mics] }
    }

    fn add(&mut self, pairs: &[(usize, usize)], spectra: &[Spectrum], weights: &[f32; BINS]) {
        for (bin, weight) in weights.iter().enumerate() {
            let value = |mic: usize| spectra[mic].phasors[bin] * spectra[mic].magnitudes[bin];
            for (cross, &(first, second)) in self.cross.iter_mut().zip(pairs) {
                cross[bin] += value(first) * value(second).conj() * weight;
            }
            for (power, spectrum) in self.powers.iter_mut().zip(spectra) {
                power[bin] += spectrum.magnitudes[bin].powi(2) * weight;
            }
        }
    }
}

/// The shortest pairs first: those that a microphone still lacks, and those that join two clusters.
fn neighbours(positions: &[Vec3]) -> Vec<(usize, usize)> {
    let length = |&(i, j): &(usize, usize)| positions[i].distance(positions[j]);
    let mut all: Vec<(usize, usize)> = pairs(positions.len()).collect();
    all.sort_by(|a, b| length(a).total_cmp(&length(b)));
    let (mut seen, mut clusters) = (vec![0; positions.len()], Vec::from_iter(0..positions.len()));
    all.retain(|&(i, j)| {
        let (one, other) = (clusters[i], clusters[j]);
        clusters.iter_mut().filter(|cluster| **cluster == other).for_each(|cluster| *cluster = one);
        (seen[i], seen[j]) = (seen[i] + 1, seen[j] + 1);
        one != other || seen[i].min(seen[j]) <= NEIGHBOURS
    });
    all
}
