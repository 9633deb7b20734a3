//! Undoes the shift of a card that starts at another slot each time it is opened.
//!
//! The slots that carry no microphone show it: they are silent, a reference while nothing plays, and the
//! microphones are all about as loud. Sets of slots are bit masks here.

use crate::array::{Array, MAX_CHANNELS};

/// Levels are measured over 16 ms, at no more than twice this rate.
const MEASURING_RATE_HZ: u32 = 8000;
const WINDOW: usize = 128;
/// So many windows in a row must agree before a shift is kept.
const AGREEING: u32 = 3;
/// A silent slot is 25 dB below a microphone, and a microphone is within 12 dB of the others.
const SILENT: f32 = 0.003;
const ALIKE: f32 = 16.0;

pub(crate) struct Slots {
    /// The card's own channels, and all those of the input.
    slots: usize,
    channels: usize,
    mics: u64,
    /// Every so many instants are measured. `instants` have passed in this window.
    stride: usize,
    instants: usize,
    /// Each slot's last sample that was measured, and the power of its changes, which has no offset.
    previous: [f32; MAX_CHANNELS],
    powers: [f32; MAX_CHANNELS],
    /// What the last windows have shown, and how many did.
    shown: Option<usize>,
    agreeing: u32,
    shift: usize,
    is_settled: bool,
}

impl Slots {
    /// The last `added` of the `channels` are not the card's. There are none if no slot can show a shift,
    /// or if channel 0 is spare: that is where USB arrays put their processed audio, and those never shift.
    pub fn new(array: &Array, rate_hz: u32, channels: usize, added: usize) -> Option<Self> {
        let (slots, references) = (channels - added, array.reference_channels());
        let mics = array.mics().iter().fold(0u64, |mask, mic| mask | 1 << mic.channel);
        let is_the_card = array.channels().unwrap_or(array.mics().len() + references.len()) == slots;
        (is_the_card && slots > array.mics().len() && (mics & 1 == 1 || references.contains(&0))).then_some(
            Self {
                slots,
                channels,
                mics,
                stride: (rate_hz / MEASURING_RATE_HZ).max(1) as usize,
                instants: 0,
                previous: [0.0; MAX_CHANNELS],
                powers: [0.0; MAX_CHANNELS],
                shown: None,
                agreeing: 0,
                shift: 0,
                is_settled: false,
            },
        )
    }

    /// By how many slots everything comes later than the array says.
    pub fn shift(&self) -> usize {
        self.shift
    }

    /// Says that the card may have started anew.
    pub fn unsettle(&mut self) {
        (self.is_settled, self.agreeing) = (false, 0);
    }

    /// Puts the interleaved `samples` in the array's order. `tell` gets each shift that is found, and 0
    /// when there is none any more.
    pub fn undo(&mut self, mut samples: &mut [f32], mut tell: impl FnMut(usize)) {
        while !samples.is_empty() {
            let len = samples.len().min((WINDOW * self.stride - self.instants) * self.channels);
            let (part, rest) = samples.split_at_mut(len);
            self.measure(part);
            // Even one window in the wrong order would give a ghost, so a shift is undone as soon as it shows.
            let shown = if self.is_settled { None } else { self.shown_by(self.powers) };
            if let shift @ 1.. = shown.unwrap_or(self.shift) {
                part.chunks_exact_mut(self.channels)
                    .for_each(|instant| instant[..self.slots].rotate_left(shift));
            }
            if self.instants == WINDOW * self.stride {
                self.end_window().into_iter().for_each(&mut tell);
            }
            samples = rest;
        }
    }

    fn measure(&mut self, samples: &[f32]) {
        let first = self.instants.next_multiple_of(self.stride) - self.instants;
        for instant in samples.chunks_exact(self.channels).skip(first).step_by(self.stride) {
            for ((power, previous), &sample) in
                self.powers.iter_mut().zip(&mut self.previous).zip(&instant[..self.slots])
            {
                // The step from digital silence to an offset is no sound.
                *power += if *previous == 0.0 { 0.0 } else { (sample - *previous).powi(2) };
                *previous = sample;
            }
        }
        self.instants += samples.len() / self.channels;
    }

    /// Returns the shift, if there is news of it.
    fn end_window(&mut self) -> Option<usize> {
        let powers = std::mem::replace(&mut self.powers, [0.0; MAX_CHANNELS]);
        self.instants = 0;
        // A recording has digital silence where its card was opened again.
        if powers.iter().all(|&power| power == 0.0) {
            self.unsettle();
        }
        if self.is_settled {
            return None;
        }
        let shown = self.shown_by(powers);
        (self.agreeing, self.shown) =
            (if shown == self.shown { self.agreeing.saturating_add(1) } else { 1 }, shown);
        let shift = shown.filter(|_| self.agreeing >= AGREEING)?;
        self.is_settled = true;
        (std::mem::replace(&mut self.shift, shift) != 0 || shift != 0).then_some(shift)
    }

    fn shown_by(&self, powers: [f32; MAX_CHANNELS]) -> Option<usize> {
        let mut ranked = powers;
        ranked[..self.slots].sort_unstable_by(|a, b| b.total_cmp(a));
        let usual = ranked[self.mics.count_ones() as usize / 2];
        let is_mic = |slot: usize| self.mics >> slot & 1 == 1;
        let fits = |slot: usize, shift: usize| match powers[(slot + shift) % self.slots] {
            // With no shift, a dead microphone is no reason to doubt.
            power if is_mic(slot) => shift == 0 || (usual / ALIKE..usual * ALIKE).contains(&power),
            power => power < SILENT * usual,
        };
        let mut shifts = (0..self.slots).filter(|&shift| (0..self.slots).all(|slot| fits(slot, shift)));
        shifts.next().filter(|&first| first == 0 || shifts.next().is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is told of 0.1 s of noise at each of these sets of levels in turn.
    fn told(preset: &str, stretches: &[&[f32]]) -> Vec<usize> {
        let (array, mut rng, mut told) =
            (Array::preset(preset).unwrap(), fastrand::Rng::with_seed(1), Vec::new());
        if let Some(mut slots) = Slots::new(&array, 16000, stretches[0].len(), 0) {
            let levels = stretches.iter().flat_map(|levels| levels.repeat(1600));
            slots.undo(&mut levels.map(|level| level * rng.f32()).collect::<Vec<_>>(), |shift| {
                told.push(shift)
            });
        }
        told
    }

    fn rolled(mut levels: [f32; 8], by: usize) -> [f32; 8] {
        levels.rotate_right(by);
        levels
    }

    const SIX: [f32; 8] = [1.0, 0.7, 1.0, 1.4, 1.0, 1.0, 1e-3, 0.0];

    #[test]
    fn every_shift_is_found_at_each_opening() {
        for by in 1..8 {
            assert_eq!(
                told("respeaker-6mic", &[&rolled(SIX, by), &[0.0; 8], &SIX, &[0.0; 8], &SIX]),
                [by, 0]
            );
            assert_eq!(
                told("respeaker-4mic-linear", &[&rolled([1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0], by)]),
                [by]
            );
        }
        assert_eq!(told("respeaker-6mic", &[&[1.0; 8], &rolled(SIX, 3)]), [3], "it played at first");
    }

    #[test]
    fn a_dead_microphone_is_no_shift() {
        assert!(told("respeaker-6mic", &[&[0.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0, 0.0]]).is_empty());
        assert!(told("respeaker-6mic", &[&SIX, &rolled(SIX, 1)]).is_empty(), "one side plays");
        assert!(told("respeaker-usb-v2", &[&[1.0, 1.0, 1.0, 1.0, 0.0, 0.0]]).is_empty());
    }
}
