//! The matrix product that does the networks' work.

// The tiles are indexed, so that they unroll into registers.
#![allow(clippy::needless_range_loop)]

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::vector::Vector;
use crate::dsp::vector_math::Floats;

/// `out = rows · weights + bias`, where `weights` is `[input][output]` and the outputs fill whole vectors.
#[derive(Clone, Copy)]
pub(super) struct Product<'a> {
    pub rows: &'a [f32],
    pub weights: &'a [f32],
    pub bias: &'a [f32],
}

/// The fewest rows from `rows` up that a product can have.
pub(super) fn whole_rows(rows: usize) -> usize {
    if rows == 1 { 1 } else { rows.next_multiple_of(6).min(rows.next_multiple_of(8)) }
}

/// A tile of sums fills the registers: twelve of sixteen, or with AVX-512 up to twenty-four of thirty-two.
/// Six rows of two vectors need two registers for the weights, where four of three would spill.
#[simd]
pub(super) fn multiply<S: Simd>(simd: S, product: Product, out: &mut [f32]) {
    let (outputs, is_wide) = (product.bias.len(), S::f32s::LEN == 16);
    let (mut first, rows) = (0, out.len() / outputs);
    while first < outputs {
        first += match (outputs - first, rows % 8 == 0) {
            (96.., _) if rows == 1 && is_wide => product.columns::<S, S::f32s, 1, 6>(simd, first, out),
            (48.., _) if rows == 1 && is_wide => product.columns::<S, S::f32s, 1, 3>(simd, first, out),
            (48.., _) if rows == 1 => product.columns::<S, Vector<S>, 1, 6>(simd, first, out),
            _ if rows == 1 => product.columns::<S, Vector<S>, 1, 1>(simd, first, out),
            (8, true) => product.columns::<S, Vector<S>, 8, 1>(simd, first, out),
            (8, false) if rows % 9 == 0 => product.columns::<S, Vector<S>, 9, 1>(simd, first, out),
            (8, false) => product.columns::<S, Vector<S>, 6, 1>(simd, first, out),
            (64.., _) if is_wide && rows % 6 == 0 => product.columns::<S, S::f32s, 6, 4>(simd, first, out),
            (48.., true) if is_wide => product.columns::<S, S::f32s, 8, 3>(simd, first, out),
            (48.., false) if is_wide => product.columns::<S, S::f32s, 6, 3>(simd, first, out),
            (32.., _) if is_wide && rows % 12 == 0 => product.columns::<S, S::f32s, 12, 2>(simd, first, out),
            (32.., true) if is_wide => product.columns::<S, S::f32s, 8, 2>(simd, first, out),
            (32.., false) if is_wide => product.columns::<S, S::f32s, 6, 2>(simd, first, out),
            _ if rows % 6 == 0 => product.columns::<S, Vector<S>, 6, 2>(simd, first, out),
            _ => product.columns::<S, Vector<S>, 4, 2>(simd, first, out),
        };
    }
}

impl Product<'_> {
    /// Computes `WIDE` vectors of outputs from the `first` on, and returns how many outputs that is.
    /// `ROWS` rows share each load of a weight; it divides their number.
    #[inline(always)]
    fn columns<S: Simd, V: Floats<S>, const ROWS: usize, const WIDE: usize>(
        self,
        simd: S,
        first: usize,
        out: &mut [f32],
    ) -> usize {
        let (outputs, columns) = (self.bias.len(), first..first + WIDE * V::LEN);
        let inputs = self.weights.len() / outputs;
        for (tile, out) in self.rows.chunks_exact(ROWS * inputs).zip(out.chunks_exact_mut(ROWS * outputs)) {
            let mut sums = [load_row::<S, V, WIDE>(simd, &self.bias[columns.clone()]); ROWS];
            let mut rows = [tile; ROWS];
            for row in 0..ROWS {
                rows[row] = &tile[row * inputs..][..inputs];
            }
            for (input, weights) in (0..inputs).zip(self.weights.chunks_exact(outputs)) {
                let weights = load_row::<S, V, WIDE>(simd, &weights[columns.clone()]);
                for row in 0..ROWS {
                    for column in 0..WIDE {
                        sums[row][column] = weights[column].mul_add(rows[row][input], sums[row][column]);
                    }
                }
            }
            for row in 0..ROWS {
                let out = &mut out[row * outputs..][columns.clone()];
                for column in 0..WIDE {
                    sums[row][column].store_slice(&mut out[column * V::LEN..][..V::LEN]);
                }
            }
        }
        columns.len()
    }
}

#[inline(always)]
fn load_row<S: Simd, V: Floats<S>, const WIDE: usize>(simd: S, values: &[f32]) -> [V; WIDE] {
    let mut row = [V::splat(simd, 0.0); WIDE];
    for column in 0..WIDE {
        row[column] = V::from_slice(simd, &values[column * V::LEN..][..V::LEN]);
    }
    row
}
