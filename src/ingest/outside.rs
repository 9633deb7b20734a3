//! Watches two microphones for strong sound outside the band in use.
//!
//! Only what both hear alike counts, since their own hiss can be far stronger up there than any sound below.

use num_complex::Complex32;

use super::band::{BIN_HZ, Band};
use super::raw_frames::RawFrames;
use crate::array::Array;

/// It looks at a frame every 96 ms, and its means have this forgetting factor.
const EVERY_STEPS: u64 = 6;
const FORGETTING: f32 = 0.8;
/// The looks before a coherence means anything, and those in a row that must agree.
const SETTLING: u64 = 6;
const AGREEING: u32 = 3;
/// Rumble is no source.
const LOWEST_BIN: usize = 3;
/// The magnitude-squared coherence of a bin with a source.
const COHERENT: f64 = 0.6;
/// Where diffuse noise is coherent too, a source must also rise 13 dB over the bin's floor. That floor
/// creeps up by 2 dB a second.
const RISEN: f32 = 20.0;
const CREEP: f32 = 1.05;
/// Strong is 6 dB more than all that is in the band.
const STRONG: f32 = 4.0;

pub(super) struct Outside {
    pub frames: RawFrames,
    band: Band,
    /// From this bin on, the two are over half a wavelength apart.
    first_short_bin: usize,
    bins: Vec<Bin>,
    agreeing: u32,
}

#[derive(Clone, Copy, Default)]
struct Bin {
    cross: Complex32,
    powers: [f32; 2],
    floor: f32,
}

impl Outside {
    /// `frames` are those of the first two microphones.
    pub fn new(band: Band, array: &Array, frames: RawFrames) -> Self {
        let positions_m = array.model_positions_m();
        let short_hz = array.speed_of_sound_m_s() / positions_m[0].distance(positions_m[1]) / 2.0;
        let bins = vec![Bin::default(); frames.spectra[0].len()];
        Self { frames, band, first_short_bin: (short_hz / BIN_HZ) as usize, bins, agreeing: 0 }
    }

    pub fn reset(&mut self) {
        self.bins.fill(Bin::default());
        self.agreeing = 0;
    }

    /// Whether any sample of `step` may be in a frame that it takes. A frame can be a sample longer than two steps.
    pub fn looks_at(step: u64) -> bool {
        step % EVERY_STEPS >= EVERY_STEPS - 3
    }

    /// Takes the frame that ends when `steps` are complete, and gives the frequency of such a sound if it has lasted.
    pub fn watch(&mut self, steps: u64) -> Option<f32> {
        if !steps.is_multiple_of(EVERY_STEPS) {
            return None;
        }
        self.frames.transform();
        let (is_settled, in_band) = (steps > SETTLING * EVERY_STEPS, self.band.bins());
        let (mut inside, mut outside, mut strongest) = (0.0, 0.0, (0.0, 0));
        let values = self.frames.spectra[0].iter().zip(&self.frames.spectra[1]);
        for (place, (bin, (&first, &second))) in self.bins.iter_mut().zip(values).enumerate().skip(LOWEST_BIN)
        {
            let power = bin.update(first, second, is_settled);
            if in_band.contains(&place) {
                inside += power;
            } else if bin.is_coherent() && (place >= self.first_short_bin || power > RISEN * bin.floor) {
                outside += power;
                strongest = if power > strongest.0 { (power, place) } else { strongest };
            }
        }
        self.agreeing = if is_settled && outside > STRONG * inside { self.agreeing + 1 } else { 0 };
        (self.agreeing >= AGREEING).then_some(strongest.1 as f32 * BIN_HZ)
    }
}

impl Bin {
    /// Returns its mean power.
    fn update(&mut self, first: Complex32, second: Complex32, is_settled: bool) -> f32 {
        // The tiny addend keeps digital silence from fading into slow subnormal numbers.
        let mean = |old: f32, new: f32| FORGETTING * old + (1.0 - FORGETTING) * new + 1e-30;
        let cross = first * second.conj();
        self.cross = Complex32::new(mean(self.cross.re, cross.re), mean(self.cross.im, cross.im));
        self.powers = [mean(self.powers[0], first.norm_sqr()), mean(self.powers[1], second.norm_sqr())];
        let power = (self.powers[0] + self.powers[1]) / 2.0;
        self.floor = if is_settled { power.min(CREEP * self.floor) } else { power };
        power
    }

    fn is_coherent(&self) -> bool {
        // The squares of the powers need double precision's range.
        let [re, im, first, second] =
            [self.cross.re, self.cross.im, self.powers[0], self.powers[1]].map(f64::from);
        re * re + im * im > COHERENT * first * second
    }
}
