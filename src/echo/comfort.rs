//! Diffuse noise, which the locator is given in place of the bins that may be echo.
//!
//! Its network has learned that such a sound is no source. Zeros or random phases it has never heard,
//! and beside them the room's own faint noise passes for a source overhead.

use std::f32::consts::TAU;

use glam::Vec3;
use num_complex::Complex32;

use super::block::{BLOCK, Powers, SILENCE, TINY, radians_per_sample};
use super::residual::{Left, may_be_echo};
use crate::array::{Array, unit_vector};
use crate::dsp::RATE_HZ;
use crate::model::BINS;

/// Each bin draws one of this many spectra, which are each a sum of so many plane waves.
const SPECTRA: usize = 32;
const WAVES: usize = 4;
/// A bin's floor falls by this part of the way to a lower power, and rises by that factor: 5 dB a second.
const FLOOR_FALL: f32 = 0.1;
const FLOOR_RISE: f32 = 1.02;
/// While there is no other sound little is lost by covering, so the echo is taken for this many times stronger.
const ALONE: f32 = 4.0;

pub(crate) struct ComfortNoise {
    mics: usize,
    /// `[bin][spectrum][mic]`, with a mean power of 1 over the microphones.
    table: Vec<Complex32>,
    /// The power of each bin in its quiet moments, or 0 while that is unknown.
    floors: Powers,
}

impl ComfortNoise {
    pub fn new(array: &Array) -> Self {
        let samples_per_metre = RATE_HZ as f32 / array.speed_of_sound_m_s();
        let places: Vec<Vec3> = array.model_positions_m().iter().map(|&at| at * samples_per_metre).collect();
        let (mics, mut rng) = (places.len(), fastrand::Rng::with_seed(0));
        let mut table = vec![Complex32::ZERO; BLOCK * SPECTRA * mics];
        for (index, sums) in table.chunks_exact_mut(mics).enumerate() {
            for _ in 0..WAVES {
                let toward = unit_vector(TAU * rng.f32(), (2.0 * rng.f32() - 1.0).asin());
                let (wavenumber, phase) = (toward * radians_per_sample(index / SPECTRA), TAU * rng.f32());
                for (sum, place) in sums.iter_mut().zip(&places) {
                    *sum += Complex32::cis(phase + wavenumber.dot(*place));
                }
            }
            let height = (sums.iter().map(Complex32::norm_sqr).sum::<f32>() / mics as f32 + TINY).sqrt();
            sums.iter_mut().for_each(|sum| *sum /= height);
        }
        Self { mics, table, floors: SILENCE }
    }

    pub fn reset(&mut self) {
        self.floors = SILENCE;
    }

    /// Replaces each bin of `frame` whose `power` may well be the echo that is `left`.
    pub fn cover(&mut self, spectra: &mut [[Complex32; BINS]], frame: u64, power: &Powers, left: &Left) {
        for (floor, &power) in self.floors.iter_mut().zip(power) {
            let old = if *floor > TINY { *floor } else { power };
            *floor = if power < old { old + FLOOR_FALL * (power - old) } else { FLOOR_RISE * old };
        }
        let mut rng = fastrand::Rng::with_seed(frame);
        let caution = ALONE + (1.0 - ALONE) * left.near_end;
        for bin in (0..BLOCK).filter(|&bin| may_be_echo(power[bin], caution * left.powers[bin])) {
            // At the bin's own power the echo's onsets would make chance peaks count, and at the floor the
            // few bins of echo that slip through would stand out. This is halfway, in decibels.
            let height = (power[bin].sqrt() * self.floors[bin].sqrt()).sqrt();
            let noise = &self.table[(bin * SPECTRA + rng.usize(..SPECTRA)) * self.mics..];
            for (value, noise) in spectra.iter_mut().map(|spectrum| &mut spectrum[bin]).zip(noise) {
                // A dead microphone has zeros, and keeps them.
                if *value != Complex32::ZERO {
                    *value = noise * height;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Mic;
    use crate::dsp::sinc;

    #[test]
    fn it_has_the_coherence_of_a_diffuse_field_and_covers_only_what_may_be_echo() {
        let array =
            Array::new([0.0, 0.1, 0.3].into_iter().enumerate().map(|(mic, x)| Mic::new(mic, [x, 0.0, 0.0])));
        let mut comfort = ComfortNoise::new(&array.unwrap());
        let mut left = Left { powers: [1.0; BLOCK], near_end: 0.0 };
        (left.powers[100], left.powers[101]) = (0.01, 0.05);
        let mut coherences = [0.0; BINS];
        for frame in 0..100 {
            let mut spectra = [[Complex32::ONE; BINS], [Complex32::ONE; BINS], [Complex32::ZERO; BINS]];
            left.near_end = (frame % 2) as f32;
            comfort.cover(&mut spectra, frame, &[1.0; BLOCK], &left);
            assert_eq!(spectra[0][101] == Complex32::ONE, left.near_end == 1.0);
            assert!(spectra[0][100] == Complex32::ONE && spectra[2] == [Complex32::ZERO; BINS]);
            for (bin, sum) in coherences.iter_mut().enumerate() {
                *sum += (spectra[0][bin] * spectra[1][bin].conj()).re / 100.0;
            }
        }
        for first in [0, 32, 64, 128, 192] {
            let errors = (first..first + 32)
                .map(|bin| coherences[bin] - sinc(radians_per_sample(bin) * 0.1 * 16e3 / 343.0));
            assert!((errors.sum::<f32>() / 32.0).abs() < 0.1, "from bin {first}");
        }
    }
}
