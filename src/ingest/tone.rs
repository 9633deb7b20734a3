//! Watches for a tone that outweighs all other sound, and for how long it has come from one place.

use std::f32::consts::TAU;

use arrayvec::ArrayVec;
use num_complex::Complex32;

use super::band::BIN_HZ;
use super::spectra::BinPowers;
use crate::array::MAX_MICS;
use crate::dsp::sum_of;
use crate::model::BINS;

/// Below 300 Hz most rooms hum, and a small array hears no direction.
const LOWEST_BIN: usize = 10;
/// A tone has at least this share of the power.
const DOMINANT: f32 = 0.5;
/// With this share, it is alone.
const ALONE: f32 = 0.9;
/// It stands 15 dB above the bins that are this far from it.
const PROMINENT: f32 = 30.0;
const NEIGHBOURS: std::ops::RangeInclusive<usize> = 3..=6;
/// After so many hops its reflections have all arrived, and its level and phases stay as they are.
const SETTLING_HOPS: u32 = 10;
/// The forgetting factor of its level until then. Below the given part of that level it has ended.
const LEVEL_FORGETTING: f32 = 0.7;
const ENDED: f32 = 0.15;
/// Less than this many times its neighbours, it is masked. After so many such hops it may have ended unheard.
const MASKED: f32 = 3.0;
const MASKED_HOPS: u32 = 16;
/// It has an onset if its bins have grown so many times in two hops.
const GROWN: f32 = 2.0;
/// It has moved if its phases are as far off as this turn would put them, in so many hops in a row.
const MOVED_DEG: f32 = 5.0;
const MOVED_HOPS: u32 = 6;
/// The length of the microphones' sum over the sum of their lengths, when their phases are some 10° apart.
const IN_PHASE: f32 = 0.985;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tone {
    /// The hops before this one in which it has sounded from where it is.
    pub age: u32,
    /// Whether it was heard to begin. If not, it was there from the start, has moved, or was masked.
    pub has_onset: bool,
    /// Whether there is next to no other sound now, and whether there has been none in all its hops.
    pub is_alone: bool,
    pub has_been_alone: bool,
    /// Whether it reaches all microphones at once.
    pub is_in_phase: bool,
}

impl Tone {
    /// A tone that moves never gets this old.
    pub const HOPS_TO_TELL: u32 = SETTLING_HOPS + 2 * MOVED_HOPS;
}

struct Line {
    tone: Tone,
    bin: usize,
    level: f32,
    /// Each microphone's value in that bin.
    pattern: ArrayVec<Complex32, MAX_MICS>,
    hops_astray: u32,
    hops_masked: u32,
}

pub(super) struct ToneWatch {
    /// The time that sound takes to cross the array.
    crossing_s: f32,
    line: Option<Line>,
    /// Those of the last two hops, the earlier first. Before the start they are infinite, so nothing has grown from them.
    before: [BinPowers; 2],
}

impl ToneWatch {
    pub fn new(crossing_s: f32) -> Self {
        Self { crossing_s, line: None, before: [[f32::INFINITY; BINS - 1]; 2] }
    }

    pub fn reset(&mut self) {
        *self = Self::new(self.crossing_s);
    }

    /// Takes the last frame of a hop, with its bins' mean `powers`.
    pub fn hear(&mut self, spectra: &[[Complex32; BINS]], powers: &BinPowers) -> Option<Tone> {
        let total = sum_of(&powers[LOWEST_BIN..], |power| power);
        // Powers are in the order of their bits, and integers are compared in vectors.
        let highest = powers[LOWEST_BIN..].iter().map(|power| power.to_bits()).max()?;
        let loudest = powers.iter().rposition(|power| power.to_bits() == highest)?;
        let is_tone =
            lobe(powers, loudest) > DOMINANT * total && powers[loudest] > PROMINENT * beside(powers, loudest);

        // Until it has settled it may be a harmonic of a voice, and gives way to a louder one.
        let gives_way =
            |line: &Line| is_tone && line.tone.age < SETTLING_HOPS && line.bin.abs_diff(loudest) > 1;
        let goes_on = |line: &Line| {
            lobe(powers, line.bin) > ENDED * line.level && line.hops_masked < MASKED_HOPS && !gives_way(line)
        };
        let has_onset =
            self.before.iter().any(|before| lobe(powers, loudest) > GROWN * lobe(before, loudest));
        self.line = match self.line.take().filter(goes_on) {
            Some(line) => Some(line.go_on(spectra, powers, self.crossing_s)),
            None => is_tone.then(|| Line::new(loudest, powers, has_onset)),
        };
        self.before = [self.before[1], *powers];
        let Line { tone, bin, .. } = self.line.as_mut()?;
        tone.is_alone = lobe(powers, *bin) > ALONE * total;
        tone.has_been_alone &= tone.is_alone;
        Some(*tone)
    }
}

impl Line {
    fn new(bin: usize, powers: &[f32], has_onset: bool) -> Self {
        let tone = Tone { age: 0, has_onset, is_alone: false, has_been_alone: true, is_in_phase: false };
        Self { tone, bin, level: lobe(powers, bin), pattern: ArrayVec::new(), hops_astray: 0, hops_masked: 0 }
    }

    fn go_on(mut self, spectra: &[[Complex32; BINS]], powers: &[f32], crossing_s: f32) -> Self {
        let (bin, age) = (self.bin, self.tone.age.saturating_add(1));
        let heard = spectra.iter().map(|spectrum| spectrum[bin]);
        self.tone.age = age;
        let lengths: f32 = heard.clone().map(|value| value.norm()).sum();
        self.tone.is_in_phase = heard.clone().sum::<Complex32>().norm() > IN_PHASE * lengths;
        let is_masked = powers[bin] < MASKED * beside(powers, bin);
        self.hops_masked = if is_masked { self.hops_masked + 1 } else { self.hops_masked.saturating_sub(2) };
        if age <= SETTLING_HOPS {
            self.level += (1.0 - LEVEL_FORGETTING) * (lobe(powers, bin) - self.level);
            let scale = heard.clone().map(|value| value.norm_sqr()).sum::<f32>().sqrt().recip();
            self.pattern = heard.map(|value| value * scale).collect();
            return self;
        }
        let power: f32 = heard.clone().map(|value| value.norm_sqr()).sum();
        let alike: Complex32 = heard.zip(&self.pattern).map(|(now, then)| now * then.conj()).sum();
        // The pattern may change by the mean square of the phases that a turn gives a ring of microphones, and by three
        // times the share of other sound, which is in both the old pattern and the new.
        let of_turn = (TAU * bin as f32 * BIN_HZ * crossing_s * MOVED_DEG.to_radians()).powi(2) / 8.0;
        let of_noise = 6.0 * beside(powers, bin) / powers[bin];
        let is_astray = 1.0 - alike.norm_sqr() / power > of_turn + of_noise;
        self.hops_astray = if is_astray { self.hops_astray + 1 } else { 0 };
        if self.hops_astray < MOVED_HOPS { self } else { Self::new(bin, powers, false) }
    }
}

/// The window spreads a tone over these bins.
fn lobe(powers: &[f32], bin: usize) -> f32 {
    powers[bin - 1..].iter().take(3).sum()
}

/// The mean of the neighbours that are in the band. Without any, it is not a number.
fn beside(powers: &[f32], bin: usize) -> f32 {
    let neighbours = NEIGHBOURS.flat_map(|apart| [bin - apart, bin + apart]);
    let heard = neighbours.filter_map(|bin| powers.get(bin)).filter(|&&power| power > 0.0);
    heard.clone().sum::<f32>() / heard.count() as f32
}
