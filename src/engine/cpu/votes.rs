//! Each bank of each frame votes for directions, as strongly and as sharply as the gate says.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::steer::BankMaps;
use super::vector::{VECTORS, Vector, exp, exp2, load, sigmoid, zero};
use crate::model::{BANKS, FRAMES_PER_HOP, GROUPS, HEADS, LANES};

/// A vote this many octaves down is as good as none, and is still far from a slow subnormal.
const FAINTEST_OCTAVES: f32 = -60.0;

/// Writes one hop's `votes` as `[direction][head][group]`, and its SRP-PHAT map.
///
/// `gates` has, for each frame and bank, a weight logit for each head and then a sharpness.
#[simd]
pub(super) fn vote<S: Simd>(
    simd: S,
    maps: &[BankMaps; FRAMES_PER_HOP],
    gates: &[[[f32; 2 * HEADS]; BANKS]; FRAMES_PER_HOP],
    srp_weights: &[f32; BANKS],
    votes: &mut [f32],
    srp: &mut [f32],
) {
    let share = 1.0 / FRAMES_PER_HOP as f32;
    let mut weights = [[[zero(simd); HEADS]; VECTORS]; FRAMES_PER_HOP];
    let mut sharpness = weights;
    let mut to_srp = [[zero(simd); VECTORS]; FRAMES_PER_HOP];
    for frame in 0..FRAMES_PER_HOP {
        for part in 0..VECTORS {
            let gates = &gates[frame][part * LANES..][..LANES];
            for head in 0..HEADS {
                weights[frame][part][head] = sigmoid(Vector::from_fn(simd, |lane| gates[lane][head])) * share;
                // 3·tanh(x/3), which bounds the logarithm, from a sigmoid.
                let bounded = sigmoid(Vector::from_fn(simd, |lane| gates[lane][HEADS + head]) * (2.0 / 3.0))
                    * 6.0
                    - 3.0;
                sharpness[frame][part][head] =
                    exp(bounded + 1.2 * (head as f32 - 1.0)) * std::f32::consts::LOG2_E;
            }
            to_srp[frame][part] =
                maps[frame].contrast.load(simd)[part] * load(simd, &srp_weights.as_chunks().0[part]) * share;
        }
    }

    let votes = votes.as_chunks_mut::<GROUPS>().0.as_chunks_mut::<HEADS>().0;
    for (direction, (votes, srp)) in votes.iter_mut().zip(srp).enumerate() {
        let (mut sums, mut power) = ([[zero(simd); VECTORS]; HEADS], zero(simd));
        for frame in 0..FRAMES_PER_HOP {
            for (part, shape) in maps[frame].shapes[direction].load(simd).into_iter().enumerate() {
                let (weights, sharpness) = (&weights[frame][part], &sharpness[frame][part]);
                power = shape.mul_add(to_srp[frame][part], power);
                sums[0][part] = shape.mul_add(weights[0], sums[0][part]);
                for head in 1..HEADS {
                    let octaves = (sharpness[head] * (shape - 1.0)).max(FAINTEST_OCTAVES);
                    sums[head][part] = exp2(octaves).mul_add(weights[head], sums[head][part]);
                }
            }
        }
        for ([a, b, c, d], votes) in sums.into_iter().zip(votes) {
            add_neighbours(add_neighbours(a, b), add_neighbours(c, d)).store_array(votes);
        }
        *srp = power.reduce_sum();
    }
}

/// The sums of neighbouring lanes of `low` followed by `high`.
#[inline(always)]
fn add_neighbours<S: Simd>(low: Vector<S>, high: Vector<S>) -> Vector<S> {
    let (even, odd) = low.deinterleave(high);
    even + odd
}
