//! Steered maps: for each bank, the pairs' mean correlation at the lag that a direction implies.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::PerBank;
use super::vector::{Vector, load, zero};
use crate::engine::Plan;
use crate::model::{BANKS, DIRECTIONS, LANES};

/// Keeps a bank that hears no direction from being stretched into one that does.
const CONTRAST_FLOOR: f32 = 0.002;
/// Pairs whose correlations stay in the cache while all directions read them.
const PAIRS_AT_ONCE: usize = 8;
const VECTORS: usize = BANKS / LANES;

/// A place between two lags.
#[derive(Clone, Copy)]
struct Tap {
    /// Among all the lags of a frame.
    below: u32,
    fraction: f32,
}

pub(super) struct Steering {
    /// For each run of pairs, `[direction][pair]`.
    taps: Vec<Vec<Tap>>,
}

impl Steering {
    pub fn new(plan: &Plan) -> Self {
        let runs =
            plan.gcc.pairs.chunks(PAIRS_AT_ONCE).zip(plan.lag_places.chunks(PAIRS_AT_ONCE * DIRECTIONS));
        let taps = runs.map(|(pairs, places)| {
            let of_direction = |direction| {
                pairs.iter().zip(places.chunks(DIRECTIONS)).map(move |(pair, places): (_, &[f32])| {
                    let place: f32 = places[direction];
                    Tap { below: pair.offset / BANKS as u32 + place as u32, fraction: place.fract() }
                })
            };
            (0..DIRECTIONS).flat_map(of_direction).collect()
        });
        Self { taps: taps.collect() }
    }
}

/// One frame's maps.
pub(super) struct BankMaps {
    /// For each direction, `(map - mean) / contrast`.
    pub shapes: Vec<PerBank>,
    pub peak: PerBank,
    pub mean: PerBank,
    pub contrast: PerBank,
}

impl BankMaps {
    pub fn new() -> Self {
        let zeros = [0.0; BANKS];
        Self { shapes: vec![zeros; DIRECTIONS], peak: zeros, mean: zeros, contrast: zeros }
    }
}

#[simd]
pub(super) fn steer<S: Simd>(
    simd: S,
    steering: &Steering,
    correlations: &[PerBank],
    sounding: f32,
    maps: &mut BankMaps,
) {
    maps.shapes.fill([0.0; BANKS]);
    for taps in &steering.taps {
        for (shape, taps) in maps.shapes.iter_mut().zip(taps.chunks_exact(taps.len() / DIRECTIONS)) {
            let mut sums = load_banks(simd, shape);
            for tap in taps {
                let lags = &correlations[tap.below as usize..][..2];
                let (below, above) = (load_banks(simd, &lags[0]), load_banks(simd, &lags[1]));
                for part in 0..VECTORS {
                    sums[part] = above[part]
                        .mul_add(tap.fraction, below[part].mul_add(1.0 - tap.fraction, sums[part]));
                }
            }
            store_banks(sums, shape);
        }
    }

    let (mut peak, mut mean) = ([Vector::splat(simd, f32::MIN); VECTORS], [zero(simd); VECTORS]);
    // Summing differences from the first direction keeps the nearly flat maps of low banks exact.
    let first = load_banks(simd, &maps.shapes[0]);
    for shape in &maps.shapes {
        for (part, value) in load_banks(simd, shape).into_iter().enumerate() {
            peak[part] = peak[part].max(value);
            mean[part] += value - first[part];
        }
    }
    let per_pair = 2.0 / (sounding * (sounding - 1.0));
    let (mut contrast, mut scale) = (peak, peak);
    for part in 0..VECTORS {
        peak[part] *= per_pair;
        mean[part] = (mean[part] / DIRECTIONS as f32 + first[part]) * per_pair;
        contrast[part] = peak[part] - mean[part] + CONTRAST_FLOOR;
        scale[part] = contrast[part].recip();
    }
    for shape in &mut maps.shapes {
        let mut values = load_banks(simd, shape);
        for part in 0..VECTORS {
            values[part] = values[part].mul_sub(per_pair, mean[part]) * scale[part];
        }
        store_banks(values, shape);
    }
    store_banks(peak, &mut maps.peak);
    store_banks(mean, &mut maps.mean);
    store_banks(contrast, &mut maps.contrast);
}

#[inline(always)]
pub(super) fn load_banks<S: Simd>(simd: S, values: &PerBank) -> [Vector<S>; VECTORS] {
    let lanes = values.as_chunks().0;
    [load(simd, &lanes[0]), load(simd, &lanes[1]), load(simd, &lanes[2]), load(simd, &lanes[3])]
}

#[inline(always)]
fn store_banks<S: Simd>(vectors: [Vector<S>; VECTORS], values: &mut PerBank) {
    for (vector, lanes) in vectors.into_iter().zip(values.as_chunks_mut().0) {
        vector.store_array(lanes);
    }
}
