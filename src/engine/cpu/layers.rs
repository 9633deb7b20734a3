//! The network's convolutions and memories, over `[position][channel]`.

// The tiles are indexed, so that they unroll into registers.
#![allow(clippy::needless_range_loop)]

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::vector::{Aligned, Floats, Vector, exp, sigmoid};
use crate::engine::Network;
use crate::error::Result;
use crate::model::{AZIMUTHS, Layer, Role};

/// How much a memory forgets in a hop, as a logarithm: time constants from 2 s to 40 ms.
const SLOWEST_FADE: f32 = 0.024;
const FASTEST_FADE: f32 = 1.2;

pub(crate) struct CpuLayers {
    level: Level,
    layers: Vec<Layer>,
    /// A copy of each layer's weights, aligned for vector loads.
    weights: Vec<Aligned>,
    /// `[slot][layer]`: what the layer remembers for that user; empty unless it is a memory.
    memories: Vec<Vec<Aligned>>,
    positions: usize,
    circular: bool,
    signal: Aligned,
    /// The layer's input, rectified, with margins for the taps.
    padded: Aligned,
    convolved: Aligned,
}

impl CpuLayers {
    /// Zero-padded layers with memories for `slots` users. `positions` is 1 or a multiple of 8.
    pub fn along(positions: usize, layers: &[Layer], slots: usize) -> Self {
        let largest =
            |size: &dyn Fn(&Layer) -> usize| Aligned::zeros(layers.iter().map(size).max().unwrap_or(0));
        let memory = |layer: &Layer| {
            Aligned::zeros(if layer.role == Role::Memory { positions * layer.inputs } else { 0 })
        };
        Self {
            level: Level::new(),
            weights: layers.iter().map(|layer| Aligned::of(&layer.weights)).collect(),
            memories: vec![layers.iter().map(memory).collect(); slots],
            signal: largest(&|layer| positions * layer.outputs),
            padded: largest(&|layer| (positions + (layer.taps - 1) * layer.dilation) * layer.inputs),
            convolved: largest(&|layer| positions * layer.outputs),
            layers: layers.to_vec(),
            positions,
            circular: false,
        }
    }

    pub fn around_azimuths(layers: &[Layer]) -> Self {
        Self { circular: true, ..Self::along(AZIMUTHS, layers, 1) }
    }

    /// Clears what the memory layers keep for `slot`.
    pub fn forget(&mut self, slot: usize) {
        self.memories[slot].iter_mut().for_each(|memory| memory.as_mut().fill(0.0f32));
    }

    /// The output for the next `input` of the user in `slot`.
    pub fn next(&mut self, slot: usize, input: &[f32]) -> &[f32] {
        let len = dispatch!(self.level, simd => run(simd, self, slot, input));
        &self.signal.as_ref()[..len]
    }
}

impl Network for CpuLayers {
    fn run(&mut self, slot: usize, input: &[f32], output: &mut [f32]) -> Result<()> {
        output.copy_from_slice(self.next(slot, input));
        Ok(())
    }

    fn reset(&mut self, slot: usize) -> Result<()> {
        self.forget(slot);
        Ok(())
    }
}

/// Returns the length of the output, which is left in `stack.signal`.
#[simd]
fn run<S: Simd>(simd: S, stack: &mut CpuLayers, slot: usize, input: &[f32]) -> usize {
    let CpuLayers { layers, weights, memories, positions, circular, signal, padded, convolved, .. } = stack;
    let mut len = 0;
    for (index, ((layer, weights), memory)) in
        layers.iter().zip(&*weights).zip(&mut memories[slot]).enumerate()
    {
        len = *positions * layer.outputs;
        pad(layer, if index == 0 { input } else { signal.as_ref() }, *positions, *circular, padded.as_mut());
        let (sums, kept): (&mut [f32], &mut [f32]) = (&mut convolved.as_mut()[..len], signal.as_mut());
        convolve(simd, layer, weights.as_ref(), padded.as_ref(), sums);
        match layer.role {
            Role::Plain | Role::Head => std::mem::swap(signal, convolved),
            Role::Residual => kept.iter_mut().zip(sums).for_each(|(signal, change)| *signal += *change),
            Role::Memory if layer.inputs % S::f32s::LEN == 0 => {
                remember::<S, S::f32s>(simd, layer.inputs, sums, memory.as_mut(), kept)
            }
            Role::Memory => remember::<S, Vector<S>>(simd, layer.inputs, sums, memory.as_mut(), kept),
        }
    }
    len
}

#[inline(always)]
fn pad(layer: &Layer, signal: &[f32], positions: usize, circular: bool, padded: &mut [f32]) {
    let (margin, len) = (layer.taps / 2 * layer.dilation * layer.inputs, positions * layer.inputs);
    let floor = if layer.role == Role::Plain { f32::MIN } else { 0.0 };
    let (before, rest) = padded.split_at_mut(margin);
    let (middle, after) = rest[..len + margin].split_at_mut(len);
    for (padded, &value) in middle.iter_mut().zip(signal) {
        *padded = if value > floor { value } else { floor };
    }
    if circular {
        before.rchunks_mut(len).for_each(|part| part.copy_from_slice(&middle[len - part.len()..]));
        after.chunks_mut(len).for_each(|part| part.copy_from_slice(&middle[..part.len()]));
    } else {
        before.fill(0.0);
        after.fill(0.0);
    }
}

/// A tile of sums fills the registers: twelve of sixteen, or with AVX-512 twenty-four of thirty-two.
/// Six rows of two vectors need two registers for the weights, where four of three would spill.
#[simd]
fn convolve<S: Simd>(simd: S, layer: &Layer, weights: &[f32], padded: &[f32], out: &mut [f32]) {
    let (mut first, positions) = (0, out.len() / layer.outputs);
    while first < layer.outputs {
        let job = Columns { layer, weights, padded, first };
        first += match layer.outputs - first {
            48.. if positions == 1 => job.sum::<S, Vector<S>, 1, 6>(simd, out),
            _ if positions == 1 => job.sum::<S, Vector<S>, 1, 1>(simd, out),
            32 if S::f32s::LEN == 16 => job.sum::<S, S::f32s, 8, 2>(simd, out),
            48.. if S::f32s::LEN == 16 => job.sum::<S, S::f32s, 8, 3>(simd, out),
            8 => job.sum::<S, Vector<S>, 8, 1>(simd, out),
            _ if positions % 6 == 0 => job.sum::<S, Vector<S>, 6, 2>(simd, out),
            _ => job.sum::<S, Vector<S>, 4, 2>(simd, out),
        };
    }
}

/// A layer's outputs from the `first` on.
struct Columns<'a> {
    layer: &'a Layer,
    weights: &'a [f32],
    padded: &'a [f32],
    first: usize,
}

impl Columns<'_> {
    /// Computes `WIDE` vectors of them at every position, and returns how many outputs that is.
    /// `ROWS` positions share each load of a weight; it divides their number.
    #[inline(always)]
    fn sum<S: Simd, V: Floats<S>, const ROWS: usize, const WIDE: usize>(
        self,
        simd: S,
        out: &mut [f32],
    ) -> usize {
        let Self { layer: &Layer { inputs, outputs, dilation, ref bias, .. }, weights, padded, first } = self;
        let columns = first..first + WIDE * V::LEN;
        for (tile, out) in out.chunks_exact_mut(ROWS * outputs).enumerate() {
            let mut sums = [load_row::<S, V, WIDE>(simd, &bias[columns.clone()]); ROWS];
            for (tap, weights) in weights.chunks_exact(inputs * outputs).enumerate() {
                let mut rows = [padded; ROWS];
                for (row, position) in rows.iter_mut().zip(tile * ROWS + tap * dilation..) {
                    *row = &padded[position * inputs..][..inputs];
                }
                for (input, weights) in (0..inputs).zip(weights.chunks_exact(outputs)) {
                    let weights = load_row::<S, V, WIDE>(simd, &weights[columns.clone()]);
                    for row in 0..ROWS {
                        for column in 0..WIDE {
                            sums[row][column] = weights[column].mul_add(rows[row][input], sums[row][column]);
                        }
                    }
                }
            }
            for row in 0..ROWS {
                for column in 0..WIDE {
                    sums[row][column]
                        .store_slice(&mut out[row * outputs + first + column * V::LEN..][..V::LEN]);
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

/// `gated` has, for each position, `width` values and then a gate for each.
#[inline(always)]
fn remember<S: Simd, V: Floats<S>>(
    simd: S,
    width: usize,
    gated: &[f32],
    memory: &mut [f32],
    signal: &mut [f32],
) {
    let rows =
        gated.chunks_exact(2 * width).zip(memory.chunks_exact_mut(width)).zip(signal.chunks_exact_mut(width));
    for ((gated, memory), signal) in rows {
        let (values, gates) = gated.split_at(width);
        let new = values.chunks_exact(V::LEN).zip(gates.chunks_exact(V::LEN));
        let kept = memory.chunks_exact_mut(V::LEN).zip(signal.chunks_exact_mut(V::LEN));
        for ((value, gate), (memory, signal)) in new.zip(kept) {
            let fade = sigmoid(V::from_slice(simd, gate)).mul_add(FASTEST_FADE - SLOWEST_FADE, SLOWEST_FADE);
            let value = V::from_slice(simd, value);
            let mean = (V::from_slice(simd, memory) - value).mul_add(exp(-fade), value);
            mean.store_slice(memory);
            (V::from_slice(simd, signal) + mean).store_slice(signal);
        }
    }
}
