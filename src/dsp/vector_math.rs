//! The functions of vectors that their library lacks.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::{f32x16, i32x16, prelude::*};

/// A vector of floats of any width.
pub(crate) trait Floats<S: Simd>: SimdFloat<S, Element = f32> {}
impl<S: Simd, V: SimdFloat<S, Element = f32>> Floats<S> for V {}

/// e^x to a relative 3e-7. `x` is held within ±60, which keeps slow subnormals out of later sums.
#[inline(always)]
pub(crate) fn exp<S: Simd, V: Floats<S>>(x: V) -> V {
    const POWERS: [f32; 6] = [1.326_697e-3, 9.675_46e-3, 5.550_742_6e-2, 0.240_221_22, 0.693_146_94, 1.0];
    let [fraction, whole] = exp2(x.max(-60.0).min(60.0) * LOG2_E, POWERS);
    fraction * whole
}

/// Two factors of 2^octaves, for up to 126 of them either way. `powers` are those of a minimax fit of 2^f for
/// f within ±1/2, the highest first.
#[inline(always)]
pub(crate) fn exp2<S: Simd, V: Floats<S>, const N: usize>(octaves: V, powers: [f32; N]) -> [V; 2] {
    // Adding this pushes the fraction out of an f32 and leaves the integer in its lowest bits.
    const ROUNDER: f32 = (3 << 22) as f32 + 127.0;

    let rounded = octaves + ROUNDER;
    [polynomial(octaves - (rounded - ROUNDER), powers), V::from_bits(rounded.to_bits() << 23)]
}

/// The coefficient of the highest power comes first.
#[inline(always)]
pub(crate) fn polynomial<S: Simd, V: Floats<S>, const N: usize>(x: V, powers: [f32; N]) -> V {
    let mut sum = V::splat(x.token(), powers[0]);
    for coefficient in &powers[1..] {
        sum = sum.mul_add(x, *coefficient);
    }
    sum
}

/// The natural logarithm of a normal positive number, to within 2e-7 and its own rounding.
#[inline(always)]
pub(crate) fn ln<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    // This splits x into a power of two and a factor from √½ to √2.
    let octaves = (x.bitcast::<i32x16<S>>() - FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let factor: f32x16<S> = (x.bitcast::<i32x16<S>>() - (octaves << 23)).bitcast();
    // ln(factor) = 2·artanh(z)
    let z = (factor - 1.0) / (factor + 1.0);
    let series = (z * z).mul_add(2.0 / 7.0, 2.0 / 5.0).mul_add(z * z, 2.0 / 3.0).mul_add(z * z, 2.0);
    octaves.to_float::<f32x16<S>>().mul_add(LN_2, series * z)
}

#[inline(always)]
pub(crate) fn sigmoid<S: Simd, V: Floats<S>>(x: V) -> V {
    V::splat(x.token(), 1.0) / (exp(-x) + 1.0)
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    #[test]
    fn exp_is_as_good_as_single_precision_allows() {
        for step in -2000..=2000 {
            let x = step as f32 / 250.0;
            let ours = dispatch!(Level::new(), simd => exp(f32x16::splat(simd, x)).to_array()[0]);
            assert!((f64::from(ours) / f64::from(x).exp() - 1.0).abs() < 1e-6, "exp({x}) = {ours}");
        }
    }

    #[test]
    fn so_is_ln() {
        for x in (-8700..=8800).map(|step| (step as f32 / 100.0).exp()) {
            let ours = dispatch!(Level::new(), simd => ln(f32x16::splat(simd, x)).to_array()[0]);
            assert!(
                (f64::from(ours) - f64::from(x).ln()).abs() < 2e-7 * (1.0 + f64::from(ours.abs())),
                "ln({x}) = {ours}"
            );
        }
    }
}
