//! Each bank of each frame votes for directions, as strongly and as sharply as the gate says.
//!
//! A map's *shape* is `(map - mean) / contrast`. Head 0 votes with that, and the others with
//! `exp(sharpness · (shape - 1))`.

use std::f32::consts::LOG2_E;

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::steer::BankMaps;
use crate::dsp::vector_math::{exp, exp2, ln, sigmoid};
use crate::model::{BANKS, FRAMES_PER_HOP, GROUPS, HEADS};

/// A vote this many octaves down is as good as none, and is still far from a slow subnormal.
const FAINTEST_OCTAVES: f32 = -30.0;
/// They give a vote to a relative 3e-6.
const POWERS: [f32; 5] = [9.570_1e-3, 5.591_786e-2, 0.240_247_45, 0.693_121_8, 0.999_999_3];
const HALF: usize = BANKS / 2;

/// How half of a frame's banks vote, in terms of how far a direction's sum lies below their highest.
#[derive(Clone, Copy)]
struct Voters<S: Simd> {
    highest: f32x16<S>,
    /// For head 0 it gives the vote, and for the others their octaves.
    slopes: [f32x16<S>; HEADS],
    /// The octaves at that highest sum.
    heights: [f32x16<S>; HEADS],
    srp_slope: f32x16<S>,
}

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
    let (zero, share) = (f32x16::splat(simd, 0.0), 1.0 / FRAMES_PER_HOP as f32);
    let mut voters =
        [[Voters { highest: zero, slopes: [zero; HEADS], heights: [zero; HEADS], srp_slope: zero };
            FRAMES_PER_HOP]; 2];
    let (mut linear_at_highest, mut srp_at_highest) = ([zero; 2], zero);
    for (half, voters) in voters.iter_mut().enumerate() {
        for ((voters, maps), gates) in voters.iter_mut().zip(maps).zip(gates) {
            let (gates, peak) = (&gates[half * HALF..][..HALF], maps.peak.halves(simd)[half]);
            let (height, scale) =
                (peak - maps.mean.halves(simd)[half], maps.contrast.halves(simd)[half].recip());
            let per_pair = maps.scale.halves(simd)[half];
            let to_srp = f32x16::from_slice(simd, &srp_weights[half * HALF..][..HALF]) * share;
            (voters.highest, voters.srp_slope) = (peak / per_pair, to_srp * per_pair);
            srp_at_highest += to_srp * height;
            for head in 0..HEADS {
                let weight = sigmoid(f32x16::from_fn(simd, |lane| gates[lane][head])) * share;
                // 3·tanh(x/3), which bounds the logarithm, from a sigmoid.
                let bounded = sigmoid(f32x16::from_fn(simd, |lane| gates[lane][HEADS + head]) * (2.0 / 3.0))
                    * 6.0
                    - 3.0;
                let sharpness = exp(bounded + 1.2 * (head as f32 - 1.0));
                if head == 0 {
                    voters.slopes[head] = weight * scale * per_pair;
                    linear_at_highest[half] += weight * scale * height;
                } else {
                    voters.slopes[head] = sharpness * scale * per_pair * LOG2_E;
                    voters.heights[head] = sharpness.mul_add(height * scale - 1.0, ln(weight)) * LOG2_E;
                }
            }
        }
    }

    let votes = votes.as_chunks_mut::<{ HEADS * GROUPS }>().0;
    for (direction, (votes, srp)) in votes.iter_mut().zip(srp).enumerate() {
        let (mut sums, mut power) = ([[zero; HEADS]; 2], srp_at_highest);
        for (half, sums) in sums.iter_mut().enumerate() {
            sums[0] = linear_at_highest[half];
            for (voters, maps) in voters[half].iter().zip(maps) {
                let below = maps.sums[direction].halves(simd)[half] - voters.highest;
                power = below.mul_add(voters.srp_slope, power);
                sums[0] = below.mul_add(voters.slopes[0], sums[0]);
                for (head, sum) in sums.iter_mut().enumerate().skip(1) {
                    let octaves = below.mul_add(voters.slopes[head], voters.heights[head]);
                    let [fraction, whole] = exp2(octaves.max(FAINTEST_OCTAVES), POWERS);
                    *sum = fraction.mul_add(whole, *sum);
                }
            }
        }
        for (head, votes) in (0..HEADS).step_by(2).zip(votes.as_chunks_mut().0) {
            let of = |head: usize| add_neighbours(sums[0][head], sums[1][head]);
            add_neighbours(of(head), of(head + 1)).store_array(votes);
        }
        *srp = power.reduce_sum();
    }
}

/// The sums of neighbouring lanes of `low` followed by `high`.
#[inline(always)]
fn add_neighbours<S: Simd>(low: f32x16<S>, high: f32x16<S>) -> f32x16<S> {
    let (even, odd) = low.deinterleave(high);
    even + odd
}
