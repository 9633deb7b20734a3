//! Complex numbers of sixteen neighbouring bins at once. Every bin has a small linear system of its
//! own, so the bins are the lanes and the algebra reads as if there were one.

use std::ops::{Add, Mul, Sub};

use fearless_simd::{f32x16, prelude::*};
use num_complex::Complex32;

pub(crate) const LANES: usize = 16;
pub(crate) type Real<S> = f32x16<S>;

/// A [`ComplexX16`] at rest.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(crate) struct StoredX16 {
    pub re: [f32; LANES],
    pub im: [f32; LANES],
}

impl StoredX16 {
    #[inline(always)]
    pub fn of(bins: &[Complex32; LANES]) -> Self {
        Self { re: bins.map(|bin| bin.re), im: bins.map(|bin| bin.im) }
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> ComplexX16<S> {
        ComplexX16 { re: Real::load_array_ref(simd, &self.re), im: Real::load_array_ref(simd, &self.im) }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ComplexX16<S: Simd> {
    pub re: Real<S>,
    pub im: Real<S>,
}

impl<S: Simd> ComplexX16<S> {
    #[inline(always)]
    pub fn real(re: Real<S>) -> Self {
        Self { re, im: Real::splat(re.simd, 0.0) }
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::real(Real::splat(simd, 0.0))
    }

    #[inline(always)]
    pub fn load_bins(simd: S, bins: &[Complex32; LANES]) -> Self {
        let [low, high]: &[[f32; LANES]; 2] = bytemuck::cast_ref(bins);
        let (re, im) = Real::load_array_ref(simd, low).deinterleave(Real::load_array_ref(simd, high));
        Self { re, im }
    }

    #[inline(always)]
    pub fn store_bins(self, bins: &mut [Complex32; LANES]) {
        let (low, high) = self.re.interleave(self.im);
        *bins = bytemuck::cast([low.to_array(), high.to_array()]);
    }

    #[inline(always)]
    pub fn conj(self) -> Self {
        Self { re: self.re, im: -self.im }
    }

    #[inline(always)]
    pub fn power(self) -> Real<S> {
        self.re.mul_add(self.re, self.im * self.im)
    }

    #[inline(always)]
    pub fn scale(self, factor: Real<S>) -> Self {
        Self { re: self.re * factor, im: self.im * factor }
    }

    #[inline(always)]
    pub fn store(self) -> StoredX16 {
        StoredX16 { re: self.re.to_array(), im: self.im.to_array() }
    }
}

impl<S: Simd> Add for ComplexX16<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<S: Simd> Sub for ComplexX16<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl<S: Simd> Mul for ComplexX16<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self {
            re: self.re.mul_sub(other.re, self.im * other.im),
            im: self.re.mul_add(other.im, self.im * other.re),
        }
    }
}

/// aᴴ·b
#[inline(always)]
pub(crate) fn inner<S: Simd>(simd: S, a: &[StoredX16], b: &[StoredX16]) -> ComplexX16<S> {
    let mut sum = ComplexX16::zero(simd);
    for (a, b) in a.iter().zip(b) {
        sum = sum + a.load(simd).conj() * b.load(simd);
    }
    sum
}
