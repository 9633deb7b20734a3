//! Values for each bin, their means over the networks' bands, and how features are scaled.
//!
//! Everything here is inlined into vectorised callers. `recipe/beam/features.py` is its definition.

use std::array::from_fn;

use crate::dsp::complex_simd::{LANES, StoredX16};
use crate::model::beam::{ACTIVITY_BANDS, BANDS};

/// The beams leave out only the bin at half the rate.
pub(super) const BINS: usize = 512;
/// Bins are worked on in chunks of one vector.
pub(super) const CHUNKS: usize = BINS / LANES;

pub(super) type PerBin = [f32; BINS];
pub(super) type Spectrum = [StoredX16; CHUNKS];

/// This is added to every power that divides, so that digital silence gives zeros.
pub(super) const SILENT_POWER: f32 = 1e-20;
/// The weight of a frame in a slow mean, which gives 1.6 s.
pub(super) const LEVEL_RATE: f32 = 0.01;

/// The bands of the beam network, as runs of so many bands that are each so many bins wide.
/// They are narrow where a voice's harmonics carry its power.
const RUNS: [(usize, usize); 7] = [(1, 4), (68, 1), (36, 2), (16, 4), (12, 8), (9, 16), (2, 32)];
const ACTIVITY_RUNS: [(usize, usize); 6] = [(4, 8), (4, 16), (5, 32), (1, 64), (1, 80), (1, 112)];

/// The width of each of the beam network's bands.
pub(super) fn band_widths() -> impl Iterator<Item = usize> {
    RUNS.into_iter().flat_map(|(bands, width)| std::iter::repeat_n(width, bands))
}

#[inline(always)]
pub(super) fn per_bin(value: impl Fn(usize) -> f32) -> PerBin {
    let mut values = [0.0; BINS];
    values.iter_mut().enumerate().for_each(|(bin, slot)| *slot = value(bin));
    values
}

/// Fills one value for each bin from the same bin of two spectra, as `(re, im)` pairs.
#[inline(always)]
pub(super) fn per_bin_of(a: &Spectrum, b: &Spectrum, value: impl Fn([f32; 2], [f32; 2]) -> f32) -> PerBin {
    let mut values = [0.0; BINS];
    for ((values, a), b) in values.as_chunks_mut::<LANES>().0.iter_mut().zip(a).zip(b) {
        for (lane, slot) in values.iter_mut().enumerate() {
            *slot = value([a.re[lane], a.im[lane]], [b.re[lane], b.im[lane]]);
        }
    }
    values
}

#[inline(always)]
pub(super) fn power(spectrum: &Spectrum) -> PerBin {
    per_bin_of(spectrum, spectrum, |[re, im], _| re * re + im * im)
}

#[inline(always)]
pub(super) fn band_means(values: &PerBin) -> [f32; BANDS] {
    // The runs are spelled out, so that each width is known to the compiler.
    let (mut means, mut values) = ([0.0; BANDS], &values[..]);
    let out = &mut &mut means[..];
    pool::<{ RUNS[0].1 }>(RUNS[0].0, &mut values, out);
    pool::<{ RUNS[1].1 }>(RUNS[1].0, &mut values, out);
    pool::<{ RUNS[2].1 }>(RUNS[2].0, &mut values, out);
    pool::<{ RUNS[3].1 }>(RUNS[3].0, &mut values, out);
    pool::<{ RUNS[4].1 }>(RUNS[4].0, &mut values, out);
    pool::<{ RUNS[5].1 }>(RUNS[5].0, &mut values, out);
    pool::<{ RUNS[6].1 }>(RUNS[6].0, &mut values, out);
    means
}

#[inline(always)]
pub(super) fn activity_band_means(values: &PerBin) -> [f32; ACTIVITY_BANDS] {
    let (mut means, mut eights) = ([0.0; ACTIVITY_BANDS], values.as_chunks::<8>().0);
    let widths = ACTIVITY_RUNS.into_iter().flat_map(|(bands, width)| std::iter::repeat_n(width, bands));
    for (mean, width) in means.iter_mut().zip(widths) {
        let band = eights.split_off(..width / 8).unwrap_or_default();
        let sums = band.iter().fold([0.0; 8], |sums, eight| from_fn(|lane| sums[lane] + eight[lane]));
        *mean = sums.iter().sum::<f32>() / width as f32;
    }
    means
}

/// Takes `bands` bands of `WIDTH` bins from the front of `values`, and fills the front of `means`.
#[inline(always)]
fn pool<const WIDTH: usize>(bands: usize, values: &mut &[f32], means: &mut &mut [f32]) {
    let run = values.split_off(..bands * WIDTH).unwrap_or_default().as_chunks::<WIDTH>().0;
    for (mean, band) in means.split_off_mut(..bands).unwrap_or_default().iter_mut().zip(run) {
        *mean = band.iter().sum::<f32>() * (1.0 / WIDTH as f32);
    }
}

/// Fills one value for each band.
#[inline(always)]
pub(super) fn per_band<const N: usize>(value: impl Fn(usize) -> f32) -> [f32; N] {
    let mut values = [0.0; N];
    values.iter_mut().enumerate().for_each(|(band, slot)| *slot = value(band));
    values
}

#[inline(always)]
pub(super) fn ratio(part: f32, whole: f32) -> f32 {
    part / (whole + SILENT_POWER)
}

/// A third of the natural logarithm, which ends 40 dB below 1.
#[inline(always)]
pub(super) fn compress(value: f32) -> f32 {
    ln(value + 1e-4) * (1.0 / 3.0)
}

/// This resolves shares close to 1, which tell a lone direct sound from everything else.
#[inline(always)]
pub(super) fn unexplained(share: f32) -> f32 {
    compress((1.0 - share).max(0.0) + 1e-3)
}

/// The natural logarithm of a normal number to within 1e-6, with no branch or call, so that it vectorises.
#[inline(always)]
fn ln(value: f32) -> f32 {
    // The value is 2^octaves times a mantissa between √½ and √2.
    let shifted = value.to_bits().wrapping_sub(std::f32::consts::FRAC_1_SQRT_2.to_bits());
    let mantissa = f32::from_bits(value.to_bits().wrapping_sub(shifted & 0xff80_0000));
    // ln(m) = 2·artanh((m − 1) / (m + 1))
    let z = (mantissa - 1.0) / (mantissa + 1.0);
    let series = 2.0 + z * z * (2.0 / 3.0 + z * z * (2.0 / 5.0 + z * z * (2.0 / 7.0)));
    (shifted as i32 >> 23) as f32 * std::f32::consts::LN_2 + z * series
}

/// How the power in each of `N` bands compares with its past and with the other bands.
#[derive(Clone)]
pub(super) struct Levels<const N: usize> {
    pub power: [f32; N],
    /// The power against its slow mean, and the slow mean of that.
    pub rise: [f32; N],
    pub slow_rise: [f32; N],
    /// The slow mean against that of all bands.
    pub tilt: [f32; N],
    slow_power: [f32; N],
}

impl<const N: usize> Levels<N> {
    pub const SILENT: Self =
        Self { power: [0.0; N], rise: [0.0; N], slow_rise: [0.0; N], tilt: [0.0; N], slow_power: [0.0; N] };

    /// Takes a frame's `power`, which has the weight `rate` in the slow means.
    #[inline(always)]
    pub fn update(&mut self, power: [f32; N], rate: f32) {
        self.power = power;
        self.slow_power =
            per_band(|band| self.slow_power[band] + rate * (power[band] - self.slow_power[band]));
        self.rise = per_band(|band| compress(ratio(power[band], self.slow_power[band])));
        self.slow_rise =
            per_band(|band| self.slow_rise[band] + rate * (self.rise[band] - self.slow_rise[band]));
        let overall = self.slow_power.iter().sum::<f32>() / N as f32;
        self.tilt = per_band(|band| compress(ratio(self.slow_power[band], overall)) + 1.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_logarithm_is_right_over_the_whole_range() {
        for step in -1000..1000 {
            let value = 1.09f32.powi(step);
            assert!((ln(value) - value.ln()).abs() <= 1e-6 * value.ln().abs().max(1.0), "{value}");
        }
    }
}
