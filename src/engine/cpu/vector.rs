//! The vectors of the CPU engine, and their storage.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, f32x8, f32x16, prelude::*};

use crate::model::{BANKS, LANES};

pub(super) type Vector<S> = f32x8<S>;
/// A vector at rest.
pub(super) type Lanes = [f32; LANES];

/// Vectors that hold a value for each bank.
pub(super) const VECTORS: usize = BANKS / LANES;

/// A value for each bank. Banks lie innermost on the CPU, so that each is a lane of a vector.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct PerBank(pub [Lanes; VECTORS]);

impl PerBank {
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
    pub fn store_halves<S: Simd>(&mut self, [low, high]: [f32x16<S>; 2]) {
        *self = bytemuck::cast([low.to_array(), high.to_array()]);
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, vectors: [Vector<S>; VECTORS]) {
        let [a, b, c, d] = vectors;
        self.0 = [a.to_array(), b.to_array(), c.to_array(), d.to_array()];
    }
}

/// For the halves of a [`PerBank`].
#[inline(always)]
pub(super) fn add_scaled<S: Simd>(sums: [f32x16<S>; 2], terms: [f32x16<S>; 2], scale: f32) -> [f32x16<S>; 2] {
    [terms[0].mul_add(scale, sums[0]), terms[1].mul_add(scale, sums[1])]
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
