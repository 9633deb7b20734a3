//! The vectors of the CPU engine, their storage, and the functions that its library lacks.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, f32x8, f32x16, i32x16, prelude::*};

use crate::model::{BANKS, LANES};

pub(super) type Vector<S> = f32x8<S>;
/// A vector at rest.
pub(super) type Lanes = [f32; LANES];

/// A vector of floats of any width.
pub(in crate::engine) trait Floats<S: Simd>: SimdFloat<S, Element = f32> {}
impl<S: Simd, V: SimdFloat<S, Element = f32>> Floats<S> for V {}

/// Vectors that hold a value for each bank.
pub(super) const VECTORS: usize = BANKS / LANES;

/// A value for each bank. Banks lie innermost on the CPU, so that each is a lane of a vector.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct PerBank(pub [Lanes; VECTORS]);

impl PerBank {
    pub fn of(&self, bank: usize) -> f32 {
        self.0.as_flattened()[bank]
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> [Vector<S>; VECTORS] {
        let [a, b, c, d] = &self.0;
        [load(simd, a), load(simd, b), load(simd, c), load(simd, d)]
    }

    /// In the widest vectors that there are.
    #[inline(always)]
    pub fn halves<S: Simd>(&self, simd: S) -> [f32x16<S>; 2] {
        let [low, high]: &[[f32; 16]; 2] = bytemuck::cast_ref(self);
        [f32x16::load_array_ref(simd, low), f32x16::load_array_ref(simd, high)]
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, vectors: [Vector<S>; VECTORS]) {
        let [a, b, c, d] = vectors;
        self.0 = [a.to_array(), b.to_array(), c.to_array(), d.to_array()];
    }
}

/// Floats that start on a cache line, since a load that straddles two costs double.
#[derive(Clone)]
pub(super) struct Aligned {
    lines: Vec<PerBank>,
    len: usize,
}

impl Aligned {
    pub fn zeros(len: usize) -> Self {
        Self { lines: vec![PerBank::default(); len.div_ceil(BANKS)], len }
    }

    pub fn of(values: &[f32]) -> Self {
        let mut aligned = Self::zeros(values.len());
        aligned.as_mut().copy_from_slice(values);
        aligned
    }
}

/// As floats, or as arrays of them that divide its length.
impl<T: Pod> AsRef<[T]> for Aligned {
    fn as_ref(&self) -> &[T] {
        bytemuck::cast_slice(&bytemuck::cast_slice::<_, f32>(&self.lines)[..self.len])
    }
}

impl<T: Pod> AsMut<[T]> for Aligned {
    fn as_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut bytemuck::cast_slice_mut::<_, f32>(&mut self.lines)[..self.len])
    }
}

pub(super) fn name(level: Level) -> &'static str {
    #[cfg(target_arch = "x86_64")]
    if level.as_avx512().is_some() {
        return "AVX-512";
    }
    #[cfg(target_arch = "x86_64")]
    if level.as_avx2().is_some() {
        return "AVX2";
    }
    #[cfg(target_arch = "aarch64")]
    if level.as_neon().is_some() {
        return "NEON";
    }
    let _ = level;
    "baseline"
}

#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, lanes: &Lanes) -> Vector<S> {
    Vector::load_array_ref(simd, lanes)
}

#[inline(always)]
pub(super) fn zero<S: Simd>(simd: S) -> Vector<S> {
    Vector::splat(simd, 0.0)
}

/// e^x to a relative 3e-7. `x` is held within ±60, which keeps slow subnormals out of later sums.
#[inline(always)]
pub(in crate::engine) fn exp<S: Simd, V: Floats<S>>(x: V) -> V {
    const POWERS: [f32; 6] = [1.326_697e-3, 9.675_46e-3, 5.550_742_6e-2, 0.240_221_22, 0.693_146_94, 1.0];
    let [fraction, whole] = exp2(x.max(-60.0).min(60.0) * LOG2_E, POWERS);
    fraction * whole
}

/// Two factors of 2^octaves, for up to 126 of them either way. `powers` are those of a minimax fit of 2^f for
/// f within ±1/2, the highest first.
#[inline(always)]
pub(super) fn exp2<S: Simd, V: Floats<S>, const N: usize>(octaves: V, powers: [f32; N]) -> [V; 2] {
    // Adding this pushes the fraction out of an f32 and leaves the integer in its lowest bits.
    const ROUNDER: f32 = (3 << 22) as f32 + 127.0;

    let rounded = octaves + ROUNDER;
    let fraction = octaves - (rounded - ROUNDER);
    let mut sum = V::splat(octaves.token(), powers[0]);
    for coefficient in &powers[1..] {
        sum = sum.mul_add(fraction, *coefficient);
    }
    [sum, V::from_bits(rounded.to_bits() << 23)]
}

/// The natural logarithm of a normal positive number, to within 2e-7 and its own rounding.
#[inline(always)]
pub(in crate::engine) fn ln<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    // This splits x into a power of two and a factor from √½ to √2.
    let octaves = (x.bitcast::<i32x16<S>>() - FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let factor: f32x16<S> = (x.bitcast::<i32x16<S>>() - (octaves << 23)).bitcast();
    // ln(factor) = 2·artanh(z)
    let z = (factor - 1.0) / (factor + 1.0);
    let series = (z * z).mul_add(2.0 / 7.0, 2.0 / 5.0).mul_add(z * z, 2.0 / 3.0).mul_add(z * z, 2.0);
    octaves.to_float::<f32x16<S>>().mul_add(LN_2, series * z)
}

#[inline(always)]
pub(super) fn sigmoid<S: Simd, V: Floats<S>>(x: V) -> V {
    V::splat(x.token(), 1.0) / (exp(-x) + 1.0)
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;

    #[test]
    fn exp_is_as_good_as_single_precision_allows() {
        for step in -2000..=2000 {
            let x = step as f32 / 250.0;
            let ours = dispatch!(Level::new(), simd => exp(Vector::splat(simd, x)).to_array()[0]);
            assert!((f64::from(ours) / f64::from(x).exp() - 1.0).abs() < 1e-6, "exp({x}) = {ours}");
        }
    }

    #[test]
    fn so_is_ln() {
        for x in (-6900..=8800).map(|step| (step as f32 / 100.0).exp()) {
            let ours = dispatch!(Level::new(), simd => ln(f32x16::splat(simd, x)).to_array()[0]);
            assert!(
                (f64::from(ours) - f64::from(x).ln()).abs() < 2e-7 * (1.0 + f64::from(ours.abs())),
                "ln({x}) = {ours}"
            );
        }
    }
}
