//! How alike the microphones sound at each frequency, over all the kept excerpts.

use std::ops::Range;

use num_complex::Complex32;

use super::heard::Heard;
use crate::array::pairs;
use crate::model::BINS;

pub(super) struct Coherence {
    pub band: Range<usize>,
    pub frames: usize,
    mics: usize,
    /// `[first][second][bin]` for first < second, from each frame's magnitudes and phases.
    full: Vec<[f32; BINS]>,
    /// The same from phases alone, so that independent noise has a known value at any level.
    of_phase: Vec<[Complex32; BINS]>,
}

impl Coherence {
    pub fn new(heard: &Heard) -> Self {
        let (mics, band) = (heard.mics, heard.band.clone());
        let frames = || heard.excerpts.iter().flat_map(|excerpt| &excerpt.spectra);
        let mut full = vec![[0.0; BINS]; mics * mics];
        let mut of_phase = vec![[Complex32::ZERO; BINS]; mics * mics];
        let mut powers = vec![[f32::MIN_POSITIVE; BINS]; mics];
        let count = frames().count();
        for spectra in frames() {
            // Loud and soft frames count the same, but the microphones keep their proportions.
            let gains: [f32; BINS] = std::array::from_fn(|bin| {
                let power: f32 = spectra.iter().map(|spectrum| spectrum.magnitudes[bin].powi(2)).sum();
                power.max(f32::MIN_POSITIVE).recip()
            });

            for (power, spectrum) in powers.iter_mut().zip(spectra) {
                band.clone().for_each(|bin| power[bin] += gains[bin] * spectrum.magnitudes[bin].powi(2));
            }
            for (i, j) in pairs(mics) {
                let (full, of_phase) = (&mut full[i * mics + j], &mut of_phase[i * mics + j]);
                let (first, second) = (&spectra[i], &spectra[j]);
                for bin in 0..BINS {
                    let turn = first.phasors[bin] * second.phasors[bin].conj();
                    full[bin] += gains[bin] * first.magnitudes[bin] * second.magnitudes[bin] * turn.re;
                    of_phase[bin] += turn / count as f32;
                }
            }
        }
        for (i, j) in pairs(mics) {
            band.clone()
                .for_each(|bin| full[i * mics + j][bin] /= powers[i][bin].sqrt() * powers[j][bin].sqrt());
        }
        Self { band, frames: count, mics, full, of_phase }
    }

    /// The real part of two different microphones' coherence, averaged over `bins`.
    pub fn real(&self, a: usize, b: usize, bins: Range<usize>) -> f32 {
        mean(self.full[self.place(a, b)][bins].iter().copied())
    }

    /// 1 if the two always have the same phase, or always the opposite.
    pub fn sameness(&self, a: usize, b: usize) -> f32 {
        mean(self.of_phase[self.place(a, b)][self.band.clone()].iter().map(|value| value.re)).abs()
    }

    /// What the two share at any delay, in the lower half of the band, beyond what independent
    /// noise does and as a multiple of that.
    pub fn kinship(&self, a: usize, b: usize) -> f32 {
        let bins = &self.of_phase[self.place(a, b)][self.band.start..self.band.end / 2];
        self.frames as f32 * mean(bins.iter().map(Complex32::norm_sqr)) - 1.0
    }

    fn place(&self, a: usize, b: usize) -> usize {
        a.min(b) * self.mics + a.max(b)
    }
}

fn mean(values: impl ExactSizeIterator<Item = f32>) -> f32 {
    let count = values.len().max(1);
    values.sum::<f32>() / count as f32
}
