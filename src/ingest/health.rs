//! Notices a microphone that has died, and one that has come back.
//!
//! The microphones of one array hear within a few decibels of each other. One that does not has
//! only its own noise, which whitening would raise to the weight of a real signal.

use num_complex::Complex32;

use crate::array::MicSet;
use crate::dsp::total_power;

/// A frame this far below the others' power, 25 dB, counts toward death.
const FAINT: f32 = 0.003;
/// A frame within 10 dB of them counts against it.
const NORMAL: f32 = 0.1;
/// Frames that it takes to change the verdict: a third of a second.
const FRAMES_TO_DECIDE: u32 = 20;

#[derive(Clone, Copy, Default)]
struct Watch {
    /// Frames that speak against the present verdict.
    doubts: u32,
    /// Its power when it last counted as faint. In a quiet room a dead microphone is as loud as
    /// the rest, so it has returned only when it rises well above this.
    faint_power: f32,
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

    /// Takes each microphone's power in one frame.
    pub fn update(&mut self, powers: &[f32]) {
        // The second loudest, so that a finger on one microphone does not condemn the rest.
        let (loudest, second) =
            powers.iter().fold((0.0f32, 0.0f32), |(a, b), &power| (a.max(power), b.max(a.min(power))));
        let usual = if powers.len() == 2 || second == 0.0 { loudest } else { second };
        for (mic, (watch, &power)) in self.watches.iter_mut().zip(powers).enumerate() {
            let (faint, normal) = (power < FAINT * usual, power > NORMAL * usual);
            if faint {
                watch.faint_power = power;
            }
            let (against, toward) = if self.dead.contains(mic) {
                (normal && power > 10.0 * watch.faint_power, faint)
            } else {
                (faint, normal)
            };
            watch.doubts = (watch.doubts + u32::from(against)).saturating_sub(toward.into());
            if watch.doubts == FRAMES_TO_DECIDE {
                watch.doubts = 0;
                self.dead.toggle(mic);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dead_after(health: &mut Health, powers: [f32; 4]) -> Vec<usize> {
        (0..60).for_each(|_| health.update(&powers));
        (0..4).filter(|&mic| health.dead().contains(mic)).collect()
    }

    #[test]
    fn a_hissing_microphone_stays_dead_through_a_pause_and_returns_with_sound() {
        let health = &mut Health::new(4);
        assert_eq!(dead_after(health, [1.0, 1e-4, 1.0, 0.5]), [1]);
        assert_eq!(dead_after(health, [1e-4; 4]), [1]);
        assert_eq!(dead_after(health, [1.0; 4]), [0usize; 0]);
    }

    #[test]
    fn the_power_has_every_bin_of_the_band() {
        assert_eq!(Health::power(&[Complex32::I; 257]), (112 - 10) as f32);
    }

    #[test]
    fn neither_silence_nor_one_loud_microphone_kills_any() {
        let health = &mut Health::new(4);
        assert!(
            dead_after(health, [0.0; 4]).is_empty() && dead_after(health, [1.0, 1e5, 1.0, 1.0]).is_empty()
        );
        assert_eq!(dead_after(health, [0.0, 1.0, 0.0, 0.0]), [0, 2, 3]);
    }
}
