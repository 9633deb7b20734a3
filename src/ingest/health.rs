//! Notices a microphone that has died, and one that has come back.
//!
//! The microphones of one array hear within a few decibels of each other. One that does not has
//! only its own noise, which whitening would raise to the weight of a real signal.

use std::ops::Range;

use num_complex::Complex32;

use crate::array::MicSet;
use crate::dsp::total_power;
use crate::model::BINS;

/// A frame this far below the others' power, 25 dB, counts toward death.
const FAINT: f32 = 0.003;
/// A frame within 10 dB of them counts against it.
const NORMAL: f32 = 0.1;
/// Frames that it takes to change the verdict: a third of a second.
const FRAMES_TO_DECIDE: u32 = 20;

/// From 125 Hz to 1.1 kHz, where even the noise of a quiet room is coherent over an array.
const COHERENT_BINS: Range<usize> = 4..36;
/// The weight of a frame in a coherence, which leaves independent noise a squared magnitude of 0.035.
const COHERENCE_RATE: f32 = 1.0 / 16.0;
const COHERENT: f32 = 0.1;

#[derive(Clone, Copy, Default)]
struct Watch {
    /// Frames that speak against the present verdict.
    doubts: u32,
    /// Its power when it last counted as faint.
    faint_power: f32,
    /// Whether it died while two others heard one sound, and so not because they were rubbed. In a quiet
    /// room such a microphone hisses as loudly as the rest, so it returns only once it shows that it hears.
    has_missed_a_sound: bool,
    /// While it is doubted this is between two others, and while it is dead between it and another.
    coherence: PhaseCoherence,
}

#[derive(Clone, Copy, Default)]
struct PhaseCoherence([Complex32; COHERENT_BINS.end - COHERENT_BINS.start]);

impl PhaseCoherence {
    fn update(&mut self, first: &[Complex32; BINS], second: &[Complex32; BINS]) {
        for (mean, bin) in self.0.iter_mut().zip(COHERENT_BINS) {
            let cross = first[bin] * second[bin].conj();
            *mean += COHERENCE_RATE * (cross / cross.norm().max(f32::MIN_POSITIVE) - *mean);
        }
    }

    fn is_high(&self) -> bool {
        total_power(&self.0) > COHERENT * self.0.len() as f32
    }
}

pub(super) struct Health {
    watches: Vec<Watch>,
    dead: MicSet,
}

impl Health {
    pub fn new(mics: usize) -> Self {
        Self { watches: vec![Watch::default(); mics], dead: MicSet::default() }
    }

    pub fn reset(&mut self) {
        self.watches.fill(Watch::default());
        self.dead = MicSet::default();
    }

    pub fn dead(&self) -> MicSet {
        self.dead
    }

    /// What microphones are compared by: 300 to 3500 Hz of a spectrum at the model's rate, above
    /// wind and below what a housing shades.
    pub fn power(spectrum: &[Complex32]) -> f32 {
        total_power(&spectrum[spectrum.len() / 25..spectrum.len() * 7 / 16])
    }

    /// Takes each microphone's spectrum and power in one frame.
    pub fn update(&mut self, spectra: &[[Complex32; BINS]], powers: &[f32]) {
        // The second loudest, so that a finger on one microphone does not condemn the rest.
        let (loudest, second) =
            powers.iter().fold((0.0f32, 0.0f32), |(a, b), &power| (a.max(power), b.max(a.min(power))));
        let usual = if powers.len() == 2 || second == 0.0 { loudest } else { second };
        let dead = self.dead;
        for (mic, (watch, &power)) in self.watches.iter_mut().zip(powers).enumerate() {
            let (faint, normal) = (power < FAINT * usual, power > NORMAL * usual);
            let is_witness = |&other: &usize| !dead.contains(other) && powers[other] > NORMAL * usual;
            let mut witnesses = (0..powers.len()).filter(is_witness).map(|other| &spectra[other]);
            if faint {
                watch.faint_power = power;
            }
            let (against, toward) = if dead.contains(mic) {
                match witnesses.next().filter(|_| normal) {
                    Some(witness) => watch.coherence.update(&spectra[mic], witness),
                    None => watch.coherence = PhaseCoherence::default(),
                }
                let hears = power > 10.0 * watch.faint_power || watch.coherence.is_high();
                (normal && (hears || !watch.has_missed_a_sound), faint)
            } else {
                if faint && let (Some(first), Some(second)) = (witnesses.next(), witnesses.next()) {
                    watch.coherence.update(first, second);
                }
                (faint, normal)
            };
            watch.doubts = (watch.doubts + u32::from(against)).saturating_sub(toward.into());
            if watch.doubts == FRAMES_TO_DECIDE {
                watch.has_missed_a_sound = std::mem::take(&mut watch.coherence).is_high();
                watch.doubts = 0;
                self.dead.toggle(mic);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The dead microphones after a second in which each has so much power of one sound, and of its own noise.
    fn dead_after(health: &mut Health, sound: &[f32], noise: &[f32]) -> Vec<usize> {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut random = || -> [Complex32; BINS] {
            std::array::from_fn(|_| Complex32::new(rng.f32() - 0.5, rng.f32() - 0.5))
        };
        for _ in 0..62 {
            let shared = random();
            let heard = |(sound, noise): (&f32, &f32)| {
                let own = random();
                std::array::from_fn(|bin| shared[bin] * sound.sqrt() + own[bin] * noise.sqrt())
            };
            let spectra: Vec<[Complex32; BINS]> = sound.iter().zip(noise).map(heard).collect();
            health.update(
                &spectra,
                &spectra.iter().map(|spectrum| Health::power(spectrum)).collect::<Vec<_>>(),
            );
        }
        (0..sound.len()).filter(|&mic| health.dead().contains(mic)).collect()
    }

    #[test]
    fn a_hissing_microphone_stays_dead_through_a_pause_and_returns_with_sound() {
        let (health, hiss) = (&mut Health::new(4), [1e-4; 4]);
        assert_eq!(dead_after(health, &[1.0, 0.0, 1.0, 0.5], &hiss), [1]);
        (0..5).for_each(|_| assert_eq!(dead_after(health, &[0.0; 4], &hiss), [1]));
        assert_eq!(dead_after(health, &[1.0; 4], &hiss), [0usize; 0]);
    }

    #[test]
    fn the_neighbour_of_rubbed_microphones_is_back_within_a_second_even_in_silence() {
        for rubbing in [&[1.0, 1e-4][..], &[1.0, 1.0, 1e-4]] {
            let (mics, health) = (rubbing.len(), &mut Health::new(rubbing.len()));
            assert_eq!(dead_after(health, &vec![0.0; mics], rubbing), [mics - 1]);
            assert!(dead_after(health, &vec![0.0; mics], &vec![1e-4; mics]).is_empty());
        }
    }

    #[test]
    fn a_microphone_that_was_covered_in_a_loud_sound_is_back_in_a_soft_one() {
        let health = &mut Health::new(3);
        assert_eq!(dead_after(health, &[1.0, 1.0, 1e-3], &[1e-5; 3]), [2]);
        assert!(dead_after(health, &[1e-3; 3], &[1e-5; 3]).is_empty());
    }

    #[test]
    fn the_power_has_every_bin_of_the_band() {
        assert_eq!(Health::power(&[Complex32::I; 257]), (112 - 10) as f32);
    }

    #[test]
    fn neither_silence_nor_one_loud_microphone_kills_any() {
        let (health, none) = (&mut Health::new(4), &[0.0; 4]);
        assert!(
            dead_after(health, none, none).is_empty()
                && dead_after(health, none, &[1.0, 1e5, 1.0, 1.0]).is_empty()
        );
        assert_eq!(dead_after(health, none, &[0.0, 1.0, 0.0, 0.0]), [0, 2, 3]);
    }
}
