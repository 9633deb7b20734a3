//! The network's convolutions and memories, over `[position][channel]`.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::vector::{Lanes, Vector, exp, load, sigmoid};
use crate::model::{AZIMUTHS, BANKS, LANES, Layer, Role};

/// How much a memory forgets in a hop, as a logarithm: time constants from 2 s to 40 ms.
const SLOWEST_FADE: f32 = 0.024;
const FASTEST_FADE: f32 = 1.2;
/// Positions that share each load of a weight. It divides both `BANKS` and `AZIMUTHS`.
const ROWS: usize = 4;

pub(super) struct Stack {
    layers: Vec<Layer>,
    /// For each layer, what it remembers; empty unless it is a memory.
    memories: Vec<Vec<f32>>,
    positions: usize,
    circular: bool,
    signal: Vec<f32>,
    /// The layer's input, rectified, with margins for the taps.
    padded: Vec<f32>,
    convolved: Vec<f32>,
}

impl Stack {
    pub fn along_banks(layers: &[Layer]) -> Self {
        Self::new(layers, BANKS, false)
    }

    pub fn around_azimuths(layers: &[Layer]) -> Self {
        Self::new(layers, AZIMUTHS, true)
    }

    fn new(layers: &[Layer], positions: usize, circular: bool) -> Self {
        let largest = |size: &dyn Fn(&Layer) -> usize| vec![0.0; layers.iter().map(size).max().unwrap_or(0)];
        let memory =
            |layer: &Layer| vec![0.0; if layer.role == Role::Memory { positions * layer.inputs } else { 0 }];
        Self {
            memories: layers.iter().map(memory).collect(),
            signal: largest(&|layer| positions * layer.outputs),
            padded: largest(&|layer| (positions + (layer.taps - 1) * layer.dilation) * layer.inputs),
            convolved: largest(&|layer| positions * layer.outputs),
            layers: layers.to_vec(),
            positions,
            circular,
        }
    }

    pub fn run(&mut self, level: Level, input: &[f32]) -> &[f32] {
        let len = dispatch!(level, simd => run(simd, self, input));
        &self.signal[..len]
    }
}

/// Returns the length of the output, which is left in `stack.signal`.
#[simd]
fn run<S: Simd>(simd: S, stack: &mut Stack, input: &[f32]) -> usize {
    let Stack { layers, memories, positions, circular, signal, padded, convolved } = stack;
    let mut len = 0;
    for (index, (layer, memory)) in layers.iter().zip(memories).enumerate() {
        len = *positions * layer.outputs;
        pad(layer, if index == 0 { input } else { signal }, *positions, *circular, padded);
        convolve(simd, layer, padded, &mut convolved[..len]);
        match layer.role {
            Role::Plain | Role::Head => std::mem::swap(signal, convolved),
            Role::Residual => {
                signal.iter_mut().zip(&convolved[..len]).for_each(|(signal, change)| *signal += change)
            }
            Role::Memory => remember(simd, layer.inputs, &convolved[..len], memory, signal),
        }
    }
    len
}

#[inline(always)]
fn pad(layer: &Layer, signal: &[f32], positions: usize, circular: bool, padded: &mut [f32]) {
    let margin = layer.taps / 2 * layer.dilation;
    let floor = if layer.role == Role::Plain { f32::MIN } else { 0.0 };
    for (row, padded) in padded.chunks_exact_mut(layer.inputs).take(positions + 2 * margin).enumerate() {
        let position = row as isize - margin as isize;
        if circular || (0..positions as isize).contains(&position) {
            let source = &signal[position.rem_euclid(positions as isize) as usize * layer.inputs..];
            padded.iter_mut().zip(source).for_each(|(padded, value)| *padded = value.max(floor));
        } else {
            padded.fill(0.0);
        }
    }
}

#[simd]
fn convolve<S: Simd>(simd: S, layer: &Layer, padded: &[f32], out: &mut [f32]) {
    let vectors = layer.outputs / LANES;
    let mut first = 0;
    while first < vectors {
        first += match vectors - first {
            1 => columns::<S, 1>(simd, layer, first, padded, out),
            2 | 4 => columns::<S, 2>(simd, layer, first, padded, out),
            _ => columns::<S, 3>(simd, layer, first, padded, out),
        };
    }
}

/// Computes `WIDE` vectors of outputs from the `first` on, at every position. Returns `WIDE`.
#[inline(always)]
fn columns<S: Simd, const WIDE: usize>(
    simd: S,
    layer: &Layer,
    first: usize,
    padded: &[f32],
    out: &mut [f32],
) -> usize {
    let (inputs, vectors) = (layer.inputs, layer.outputs / LANES);
    let (weights, bias): (&[Lanes], &[Lanes]) = (layer.weights.as_chunks().0, layer.bias.as_chunks().0);
    for (tile, out) in out.as_chunks_mut().0.chunks_exact_mut(ROWS * vectors).enumerate() {
        let mut sums = [[load(simd, &bias[first]); WIDE]; ROWS];
        for (column, bias) in bias[first..][..WIDE].iter().enumerate() {
            sums.iter_mut().for_each(|sums| sums[column] = load(simd, bias));
        }
        for (tap, weights) in weights.chunks_exact(inputs * vectors).enumerate() {
            let row = |row: usize| &padded[(tile * ROWS + row + tap * layer.dilation) * inputs..][..inputs];
            let values = row(0).iter().zip(row(1)).zip(row(2).iter().zip(row(3)));
            for (((&a, &b), (&c, &d)), weights) in values.zip(weights.chunks_exact(vectors)) {
                let weights = &weights[first..][..WIDE];
                for (sums, value) in sums.iter_mut().zip([a, b, c, d]) {
                    for (sum, weight) in sums.iter_mut().zip(weights) {
                        *sum = load(simd, weight).mul_add(value, *sum);
                    }
                }
            }
        }
        for (sums, out) in sums.iter().zip(out.chunks_exact_mut(vectors)) {
            sums.iter().zip(&mut out[first..]).for_each(|(sum, out)| sum.store_array(out));
        }
    }
    WIDE
}

/// `gated` has, for each position, `width` values and then a gate for each.
#[simd]
fn remember<S: Simd>(simd: S, width: usize, gated: &[f32], memory: &mut [f32], signal: &mut [f32]) {
    let rows =
        gated.chunks_exact(2 * width).zip(memory.chunks_exact_mut(width)).zip(signal.chunks_exact_mut(width));
    for ((gated, memory), signal) in rows {
        let (values, gates) = gated.as_chunks().0.split_at(width / LANES);
        let kept = memory.as_chunks_mut().0.iter_mut().zip(signal.as_chunks_mut().0);
        for ((value, gate), (memory, signal)) in values.iter().zip(gates).zip(kept) {
            let fade = sigmoid(load(simd, gate)).mul_add(FASTEST_FADE - SLOWEST_FADE, SLOWEST_FADE);
            let value = load(simd, value);
            let mean: Vector<S> = (load(simd, memory) - value).mul_add(exp(-fade), value);
            mean.store_array(memory);
            (load(simd, signal) + mean).store_array(signal);
        }
    }
}
