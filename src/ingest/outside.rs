//! Watches two microphones for strong sound outside the band in use.
//!
//! Only what both hear alike counts, since their own hiss can be far stronger up there than any sound below.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::band::{BIN_HZ, Band};
use super::raw_frames::RawFrames;
use crate::array::Array;
use crate::dsp::complex_simd::{ComplexX16, LANES, Real, StoredX16};

/// It looks at a frame every 96 ms, and its means have this forgetting factor.
const EVERY_STEPS: u64 = 6;
const FORGETTING: f32 = 0.8;
/// The looks before a coherence means anything, and those in a row that must agree.
const SETTLING: u64 = 6;
const AGREEING: u32 = 3;
/// Rumble is no source.
const LOWEST_BIN: usize = 3;
/// The magnitude-squared coherence of a bin with a source.
const COHERENT: f32 = 0.6;
/// Where diffuse noise is coherent too, a source must also rise 13 dB over the bin's floor. That floor
/// creeps up by 2 dB a second.
const RISEN: f32 = 20.0;
const CREEP: f32 = 1.05;
/// Strong is 6 dB more than all that is in the band.
const STRONG: f32 = 4.0;
/// No mean power falls below this, so that digital silence does not fade into slow subnormal numbers.
const LEAST_POWER: f32 = 1e-30;

pub(super) struct Outside {
    pub frames: RawFrames,
    level: Level,
    rules: Vec<Rules>,
    means: Vec<Means>,
    agreeing: u32,
}

/// For sixteen bins.
struct Rules {
    /// 1 in the band, and otherwise 0.
    inside: [f32; LANES],
    /// How many times its floor a bin's power must be to count as outside.
    least_rise: [f32; LANES],
}

#[derive(Clone, Copy, Default)]
struct Means {
    cross: StoredX16,
    powers: [[f32; LANES]; 2],
    floor: [f32; LANES],
    /// The power of the bins that count as outside, and 0 for the others.
    outside: [f32; LANES],
}

impl Outside {
    /// `frames` are those of the first two microphones.
    pub fn new(band: Band, array: &Array, frames: RawFrames) -> Self {
        let positions_m = array.model_positions_m();
        // From this bin on, the two are over half a wavelength apart.
        let short_hz = array.speed_of_sound_m_s() / positions_m[0].distance(positions_m[1]) / 2.0;
        let (first_short_bin, in_band) = ((short_hz / BIN_HZ) as usize, band.bins());
        let rules = (0..frames.spectra[0].len()).step_by(LANES).map(|first| {
            let bins: [usize; LANES] = std::array::from_fn(|lane| first + lane);
            Rules {
                inside: bins.map(|bin| f32::from(bin >= LOWEST_BIN && in_band.contains(&bin))),
                least_rise: bins.map(|bin| match bin {
                    _ if bin < LOWEST_BIN || in_band.contains(&bin) => f32::INFINITY,
                    _ if bin < first_short_bin => RISEN,
                    _ => 0.0,
                }),
            }
        });
        let (means, rules) = (vec![Means::default(); rules.len()], rules.collect());
        Self { frames, level: Level::new(), rules, means, agreeing: 0 }
    }

    pub fn reset(&mut self) {
        self.means.fill(Means::default());
        self.agreeing = 0;
    }

    /// Whether any sample of `step` may be in a frame that it takes.
    pub fn looks_at(&self, step: u64) -> bool {
        step % EVERY_STEPS >= EVERY_STEPS - self.frames.steps
    }

    /// Takes the frame that ends when `steps` are complete, and gives the frequency of such a sound if it has lasted.
    pub fn watch(&mut self, steps: u64) -> Option<f32> {
        if !steps.is_multiple_of(EVERY_STEPS) {
            return None;
        }
        self.frames.transform();
        let is_settled = steps > SETTLING * EVERY_STEPS;
        let [inside, outside] = dispatch!(self.level, simd => update(simd, self, is_settled));
        self.agreeing = if is_settled && outside > STRONG * inside { self.agreeing + 1 } else { 0 };
        if self.agreeing < AGREEING {
            return None;
        }
        let powers = self.means.iter().flat_map(|means| means.outside).enumerate();
        powers.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(bin, _)| bin as f32 * BIN_HZ)
    }
}

/// Takes in the newest spectra, and returns the mean powers inside the band and outside it.
#[simd]
fn update<S: Simd>(simd: S, own: &mut Outside, is_settled: bool) -> [f32; 2] {
    let (zero, [first, second]) =
        (Real::splat(simd, 0.0), [0, 1].map(|mic| own.frames.spectra[mic].as_chunks().0));
    let (mut inside, mut outside) = (zero, zero);
    for ((means, rules), (first, second)) in
        own.means.iter_mut().zip(&own.rules).zip(first.iter().zip(second))
    {
        let (first, second) = (ComplexX16::load_bins(simd, first), ComplexX16::load_bins(simd, second));
        let cross = first * second.conj();
        // The cross power's floor is far lower than the powers', or silence would be coherent.
        let re = next_mean(&mut means.cross.re, cross.re + LEAST_POWER / 1000.0);
        let im = next_mean(&mut means.cross.im, cross.im + LEAST_POWER / 1000.0);
        let one = next_mean(&mut means.powers[0], first.power() + LEAST_POWER);
        let other = next_mean(&mut means.powers[1], second.power() + LEAST_POWER);

        let power = (one + other) * 0.5;
        let floor =
            if is_settled { power.min(Real::load_array_ref(simd, &means.floor) * CREEP) } else { power };
        // The squares of the powers themselves would be out of range.
        let unit = Real::splat(simd, 1.0) / power;
        let is_coherent =
            ComplexX16 { re, im }.scale(unit).power().simd_gt(one * unit * (other * unit) * COHERENT);
        let has_risen = power.simd_gt(floor * Real::load_array_ref(simd, &rules.least_rise));
        let counted = (is_coherent & has_risen).select(power, zero);
        (means.floor, means.outside) = (floor.to_array(), counted.to_array());
        (inside, outside) =
            (power.mul_add(Real::load_array_ref(simd, &rules.inside), inside), outside + counted);
    }
    [inside.to_array().iter().sum(), outside.to_array().iter().sum()]
}

#[inline(always)]
fn next_mean<S: Simd>(stored: &mut [f32; LANES], new: Real<S>) -> Real<S> {
    let mean = Real::load_array_ref(new.simd, stored).mul_add(FORGETTING, new * (1.0 - FORGETTING));
    *stored = mean.to_array();
    mean
}
