//! Long sums, kept in several parts so that each addition need not wait for the last.

use num_complex::Complex32;

const PARTS: usize = 16;

/// The sum of the `term` of each value.
#[inline(always)]
pub(crate) fn sum_of(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let (mut sums, (whole, rest)) = ([0.0; PARTS], values.as_chunks::<PARTS>());
    for values in whole {
        sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += term(value));
    }
    sums.iter().sum::<f32>() + rest.iter().copied().map(term).sum::<f32>()
}

/// The sum of the squared magnitudes of `bins`.
pub(crate) fn total_power(bins: &[Complex32]) -> f32 {
    sum_of(bytemuck::cast_slice(bins), |part| part * part)
}
