//! How the networks' features are scaled, and those that tell of each band's level.
//!
//! Everything here is inlined into vectorised callers. `recipe/beam/features.py` is its definition.

use fearless_simd::prelude::*;

use super::bands::{SILENT_POWER, at};
use crate::dsp::complex_simd::{LANES, Real};
use crate::dsp::vector_math::ln;

/// The weight of a frame in a slow mean, which gives 1.6 s.
pub(super) const LEVEL_RATE: f32 = 0.01;

#[inline(always)]
pub(super) fn ratio<S: Simd>(part: Real<S>, whole: Real<S>) -> Real<S> {
    part / (whole + SILENT_POWER)
}

/// A third of the natural logarithm, which ends 40 dB below 1.
#[inline(always)]
pub(super) fn compress<S: Simd>(value: Real<S>) -> Real<S> {
    ln(value + 1e-4) * (1.0 / 3.0)
}

/// This resolves shares close to 1, which tell a lone direct sound from everything else.
#[inline(always)]
pub(super) fn unexplained<S: Simd>(share: Real<S>) -> Real<S> {
    compress((-share + 1.0).max(0.0) + 1e-3)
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
    pub fn update<S: Simd>(&mut self, simd: S, power: [f32; N], rate: f32) {
        self.power = power;
        let mut total = Real::splat(simd, 0.0);
        for chunk in 0..N / LANES {
            let (power, before) = (at(simd, &power, chunk), at(simd, &self.slow_power, chunk));
            let slow_power = before + (power - before) * rate;
            let (rise, before) = (compress(ratio(power, slow_power)), at(simd, &self.slow_rise, chunk));
            slow_power.store_array(&mut self.slow_power.as_chunks_mut().0[chunk]);
            rise.store_array(&mut self.rise.as_chunks_mut().0[chunk]);
            (before + (rise - before) * rate).store_array(&mut self.slow_rise.as_chunks_mut().0[chunk]);
            total += slow_power;
        }
        let overall = Real::splat(simd, total.reduce_sum() / N as f32);
        for (chunk, tilt) in self.tilt.as_chunks_mut().0.iter_mut().enumerate() {
            (compress(ratio(at(simd, &self.slow_power, chunk), overall)) + 1.0).store_array(tilt);
        }
    }
}
