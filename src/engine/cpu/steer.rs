//! Steered maps: for each bank, the pairs' mean correlation at the lag that a direction implies.

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::vector::{PerBank, VECTORS, Vector, zero};
use crate::engine::Plan;
use crate::model::{BANKS, DIRECTIONS};

/// Keeps a bank that hears no direction from being stretched into one that does.
const CONTRAST_FLOOR: f32 = 0.002;
/// Pairs whose correlations stay in the cache while all directions read them.
const PAIRS_AT_ONCE: usize = 14;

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
        let zeros = PerBank::default();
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
    maps.shapes.fill(PerBank::default());
    for taps in &steering.taps {
        for (shape, taps) in maps.shapes.iter_mut().zip(taps.chunks_exact(taps.len() / DIRECTIONS)) {
            // Separate sums, so that one need not wait for another.
            let (mut below, mut above) = (halves(simd, shape), [f32x16::splat(simd, 0.0); 2]);
            for tap in taps {
                let lags = &correlations[tap.below as usize..tap.below as usize + 2];
                below = add_scaled(below, halves(simd, &lags[0]), 1.0 - tap.fraction);
                above = add_scaled(above, halves(simd, &lags[1]), tap.fraction);
            }
            *shape = bytemuck::cast([(below[0] + above[0]).to_array(), (below[1] + above[1]).to_array()]);
        }
    }

    let (mut peak, mut mean) = ([Vector::splat(simd, f32::MIN); VECTORS], [zero(simd); VECTORS]);
    // Summing differences from the first direction keeps the nearly flat maps of low banks exact.
    let first = maps.shapes[0].load(simd);
    for shape in &maps.shapes {
        for (part, value) in shape.load(simd).into_iter().enumerate() {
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
        let mut values = shape.load(simd);
        for part in 0..VECTORS {
            values[part] = values[part].mul_sub(per_pair, mean[part]) * scale[part];
        }
        shape.store(values);
    }
    maps.peak.store(peak);
    maps.mean.store(mean);
    maps.contrast.store(contrast);
}

/// The loads are what counts here, so it takes the widest vectors that there are.
#[inline(always)]
fn halves<S: Simd>(simd: S, values: &PerBank) -> [f32x16<S>; 2] {
    let [low, high]: &[[f32; 16]; 2] = bytemuck::cast_ref(values);
    [f32x16::load_array_ref(simd, low), f32x16::load_array_ref(simd, high)]
}

#[inline(always)]
fn add_scaled<S: Simd>(sums: [f32x16<S>; 2], terms: [f32x16<S>; 2], scale: f32) -> [f32x16<S>; 2] {
    [terms[0].mul_add(scale, sums[0]), terms[1].mul_add(scale, sums[1])]
}
