//! Watches for a tone that outweighs all other sound, and for how long it has come from one place.

use std::f32::consts::TAU;

use arrayvec::ArrayVec;
use num_complex::Complex32;

use super::band::BIN_HZ;
use crate::array::MAX_MICS;
use crate::model::BINS;

/// Below 300 Hz most rooms hum, and a small array hears no direction.
const LOWEST_BIN: usize = 10;
/// A tone has at least this share of the power. With the second share, it is alone.
const DOMINANT: f32 = 0.5;
const ALONE: f32 = 0.9;
/// It stands 15 dB above the bins that are this far from it.
const PROMINENT: f32 = 30.0;
const NEIGHBOURS: std::ops::RangeInclusive<usize> = 3..=6;
/// After so many hops its reflections have all arrived, and its level and phases stay as they are.
const SETTLING_HOPS: u32 = 10;
/// The forgetting factor of its level until then. Below the given part of that level it has ended.
const LEVEL_FORGETTING: f32 = 0.7;
const ENDED: f32 = 0.15;
/// It has moved if its phases are as far off as this turn would put them, in so many hops in a row.
const MOVED_DEG: f32 = 5.0;
const MOVED_HOPS: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tone {
    /// The hops before this one in which it has sounded from where it is.
    pub age: u32,
    /// Whether it was heard to begin. If not, it was there from the start or has moved.
    pub has_onset: bool,
    pub is_alone: bool,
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
}

pub(super) struct ToneWatch {
    /// The time that sound takes to cross the array.
    crossing_s: f32,
    line: Option<Line>,
    has_listened: bool,
}

impl ToneWatch {
    pub fn new(crossing_s: f32) -> Self {
        Self { crossing_s, line: None, has_listened: false }
    }

    pub fn reset(&mut self) {
        *self = Self::new(self.crossing_s);
    }

    /// Takes the last frame of a hop, with its bins' mean `powers`.
    pub fn hear(&mut self, spectra: &[[Complex32; BINS]], powers: &[f32; BINS - 1]) -> Option<Tone> {
        let total: f32 = powers[LOWEST_BIN..].iter().sum();
        let loudest = (LOWEST_BIN..powers.len()).max_by(|&a, &b| powers[a].total_cmp(&powers[b]))?;
        let is_tone =
            lobe(powers, loudest) > DOMINANT * total && powers[loudest] > PROMINENT * beside(powers, loudest);

        // Until it has settled it may be a harmonic of a voice, and gives way to a louder one.
        let gives_way =
            |line: &Line| is_tone && line.tone.age < SETTLING_HOPS && line.bin.abs_diff(loudest) > 1;
        self.line = match self.line.take() {
            Some(line) if lobe(powers, line.bin) > ENDED * line.level && !gives_way(&line) => {
                Some(line.go_on(spectra, powers, self.crossing_s))
            }
            _ => is_tone.then(|| Line::new(loudest, powers, self.has_listened)),
        };
        self.has_listened = true;
        self.line.as_ref().map(|line| Tone { is_alone: lobe(powers, line.bin) > ALONE * total, ..line.tone })
    }
}

impl Line {
    fn new(bin: usize, powers: &[f32], has_onset: bool) -> Self {
        let tone = Tone { age: 0, has_onset, is_alone: false };
        Self { tone, bin, level: lobe(powers, bin), pattern: ArrayVec::new(), hops_astray: 0 }
    }

    fn go_on(mut self, spectra: &[[Complex32; BINS]], powers: &[f32], crossing_s: f32) -> Self {
        let (bin, age) = (self.bin, self.tone.age.saturating_add(1));
        let heard = spectra.iter().map(|spectrum| spectrum[bin]);
        self.tone.age = age;
        if age <= SETTLING_HOPS {
            self.level += (1.0 - LEVEL_FORGETTING) * (lobe(powers, bin) - self.level);
            let scale = heard.clone().map(|value| value.norm_sqr()).sum::<f32>().sqrt().recip();
            self.pattern = heard.map(|value| value * scale).collect();
            return self;
        }
        let power: f32 = heard.clone().map(|value| value.norm_sqr()).sum();
        let alike: Complex32 = heard.zip(&self.pattern).map(|(now, then)| now * then.conj()).sum();
        // A turn moves the phases by this mean square, and so does other sound, then and now.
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
