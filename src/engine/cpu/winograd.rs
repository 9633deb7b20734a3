//! Convolutions with several taps, by Winograd's minimal filtering (Lavin and Gray, 2016).
//!
//! The taps and a tile's outputs are taken as polynomials, and multiplied at eight points. Those eight
//! products give four outputs of five taps or six of three, in place of twenty or eighteen.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::product::{Product, multiply, whole_rows};
use super::vector::{Aligned, Lanes, Vector, load, zero};
use crate::engine::tiles::{Axis, Tile};
use crate::model::{LANES, Layer, MAX_OUTPUTS};

const POINTS: usize = 8;
/// Each point but infinity, and the factor that [`to_points`] leaves to the weights there.
const FINITE: [(f64, f64); POINTS - 1] = [
    (0.0, 1.0),
    (1.0, -2.0 / 9.0),
    (-1.0, -2.0 / 9.0),
    (2.0, 1.0 / 90.0),
    (-2.0, 1.0 / 90.0),
    (0.5, 32.0 / 45.0),
    (-0.5, 32.0 / 45.0),
];
/// A longer filter is cut into parts of this many taps.
const MOST_TAPS: usize = 5;

pub(super) struct Winograd {
    /// `[point][part][input][output]`, with the inputs padded to whole vectors.
    weights: Aligned,
    /// `[tile][part]`: the positions that it reads.
    sources: Vec<[Option<usize>; POINTS]>,
    /// `[tile]`: those that it gives.
    targets: Vec<[Option<usize>; POINTS - 2]>,
    parts: usize,
    is_of_three: bool,
    /// Of a position's inputs.
    vectors: usize,
    outputs: usize,
}

impl Winograd {
    pub fn new(layer: &Layer, axis: Axis) -> Self {
        let (taps, inputs) = (layer.taps.min(MOST_TAPS), layer.inputs.next_multiple_of(LANES));
        let (parts, tiles) = (layer.taps.div_ceil(taps), axis.tiles(layer.dilation, POINTS + 1 - taps));
        let mut weights = Aligned::zeros(POINTS * parts * inputs * layer.outputs);
        for (index, sums) in
            AsMut::<[f32]>::as_mut(&mut weights).chunks_mut(inputs * layer.outputs).enumerate()
        {
            let (point, part) = (index / parts, index % parts);
            let factor = |tap| {
                FINITE.get(point).map_or(f64::from(tap + 1 == taps), |(x, scale)| scale * x.powi(tap as i32))
            };
            let own = || {
                layer.weights.chunks(layer.inputs * layer.outputs).skip(part * taps).take(taps).enumerate()
            };
            for (place, sum) in sums[..layer.inputs * layer.outputs].iter_mut().enumerate() {
                *sum =
                    own().map(|(tap, weights)| factor(tap) * f64::from(weights[place])).sum::<f64>() as f32;
            }
        }
        fn first<const N: usize>(mut rows: impl Iterator<Item = Option<usize>>) -> [Option<usize>; N] {
            std::array::from_fn(|_| rows.next().flatten())
        }
        let parts_of = |tile: &_| {
            Vec::from_iter((0..parts).map(|part| first(Tile::rows(*tile, layer.taps).skip(part * taps))))
        };
        Self {
            weights,
            sources: tiles.iter().flat_map(parts_of).collect(),
            targets: tiles.iter().map(|tile| first(tile.rows(1))).collect(),
            parts,
            is_of_three: taps == 3,
            vectors: inputs / LANES,
            outputs: layer.outputs,
        }
    }

    /// The floats that it works in.
    pub fn room(&self) -> usize {
        POINTS * whole_rows(self.targets.len().max(2)) * (self.parts * self.vectors * LANES + self.outputs)
    }
}

/// `signal` and `out` are `[position][channel]`. Inputs below `floor` count as that.
#[simd]
pub(super) fn convolve<S: Simd>(
    simd: S,
    own: &Winograd,
    signal: &[Lanes],
    floor: f32,
    bias: &[Lanes],
    room: &mut [Lanes],
    out: &mut [Lanes],
) {
    let (rows, vectors, outputs) = (whole_rows(own.targets.len().max(2)), own.vectors, bias.len());
    let (inputs, products) = room.split_at_mut(POINTS * rows * own.parts * vectors);
    let (input_len, product_len) = (rows * own.parts * vectors, rows * outputs);

    for (row, sources) in own.sources.iter().enumerate() {
        for vector in 0..vectors {
            let mut samples = [zero(simd); POINTS];
            for (sample, source) in samples.iter_mut().zip(sources) {
                if let Some(position) = source {
                    *sample = load(simd, &signal[position * vectors + vector]).max(floor);
                }
            }
            for (point, value) in to_points(samples).into_iter().enumerate() {
                value.store_array(&mut inputs[point * input_len + row * vectors + vector]);
            }
        }
    }

    let weights: &[f32] = own.weights.as_ref();
    let of_points = inputs
        .chunks(input_len)
        .zip(weights.chunks(weights.len() / POINTS))
        .zip(products.chunks_mut(product_len));
    for (point, ((rows, weights), products)) in of_points.enumerate() {
        // Every output takes the product at 1 just once, so that is where the bias goes.
        let bias = if point == 1 { bias.as_flattened() } else { &[0.0; MAX_OUTPUTS][..own.outputs] };
        multiply(simd, Product { rows: rows.as_flattened(), weights, bias }, products.as_flattened_mut());
    }

    for (row, targets) in own.targets.iter().enumerate() {
        for vector in 0..outputs {
            let mut at_points = [zero(simd); POINTS];
            for (point, value) in at_points.iter_mut().enumerate() {
                *value = load(simd, &products[point * product_len + row * outputs + vector]);
            }
            let mut values = from_points(at_points);
            // The product at infinity belongs to the highest power.
            if own.is_of_three {
                values[5] += at_points[POINTS - 1]
            } else {
                values[3] += at_points[POINTS - 1]
            }
            for (value, target) in values.into_iter().zip(targets) {
                if let Some(position) = target {
                    value.store_array(&mut out[position * outputs + vector]);
                }
            }
        }
    }
}

/// The transpose of interpolating from the points. Each two opposite points share an even and an odd part.
#[inline(always)]
fn to_points<S: Simd>(d: [Vector<S>; POINTS]) -> [Vector<S>; POINTS] {
    let one = (d[4].mul_add(-4.25, d[2] + d[6]), d[3].mul_add(-4.25, d[1] + d[5]));
    let two =
        (d[2].mul_add(0.25, d[4].mul_add(-1.25, d[6])), d[1].mul_add(0.5, d[3].mul_add(-2.5, d[5] + d[5])));
    let half =
        (d[2].mul_add(4.0, d[4].mul_add(-5.0, d[6])), d[5].mul_add(0.5, d[3].mul_add(-2.5, d[1] + d[1])));
    [
        (d[4] - d[2]).mul_add(5.25, d[0] - d[6]),
        one.0 + one.1,
        one.0 - one.1,
        two.0 + two.1,
        two.0 - two.1,
        half.0 + half.1,
        half.0 - half.1,
        (d[3] - d[5]).mul_add(5.25, d[7] - d[1]),
    ]
}

/// Output n is the sum of the products at the finite points, each times its point to the power of n.
#[inline(always)]
fn from_points<S: Simd>(m: [Vector<S>; POINTS]) -> [Vector<S>; POINTS - 2] {
    let (even, odd) = ([m[1] + m[2], m[3] + m[4], m[5] + m[6]], [m[1] - m[2], m[3] - m[4], m[5] - m[6]]);
    let mut outputs = [m[0] + even[0] + even[1] + even[2]; POINTS - 2];
    for (power, output) in outputs.iter_mut().enumerate().skip(1) {
        let ([one, two, half], factor) = (if power % 2 == 0 { even } else { odd }, (1 << power) as f32);
        *output = two.mul_add(factor, half.mul_add(1.0 / factor, one));
    }
    outputs
}
