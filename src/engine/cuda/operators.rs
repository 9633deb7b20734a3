//! The tables and the launches of a user's network, whose kernels are in `kernels/operators.cu`.

use std::sync::Arc;

use super::arguments::{self, Elements, Rows};
use super::driver::Gpu;
use super::memory::{Buffer, Span};
use super::planner::{BlockRequest, Kernel, Launch, WARP};
use super::queue::Queue;
use crate::error::Result;
use crate::onnx::{Action, Activation, Reduction, RowOperation, Step, Window};

/// As in operators.cu.
const TILE_OUTPUTS: usize = 8;
const TILE_POSITIONS: usize = 4;
const MOST_WARPS: usize = 8;

/// One step, with its tables on the device.
pub(super) struct Operator {
    launch: Launch,
    results: usize,
    /// A window's taps, or the axes of a combination.
    places: Buffer<[u32; 4]>,
    /// A window's affine maps, the activation, and then any tiles of weights.
    numbers: Buffer<[f32; 4]>,
    weights: Buffer<f32>,
}

impl Operator {
    pub fn new(gpu: &Arc<Gpu>, step: &Step) -> Result<Self> {
        let block = |kernel, threads| gpu.block(BlockRequest::threads(kernel, threads));
        let (mut places, mut numbers, mut weights) =
            (Vec::new(), vec![activation_of(step.activation)], &[][..]);
        let (launch, results) = match &step.action {
            Action::Window(window) => {
                places = taps_of(window);
                numbers.splice(..0, window.affine.iter().copied());
                let (items, outputs, positions) =
                    (window.input.shape[0], window.affine.len(), positions_of(window));
                let (taps, group_outputs) = (places.len(), outputs / window.groups);
                // A tile pays once it keeps a warp's lanes busy, and half of its outputs are real.
                let is_tiled = window.reduction == Reduction::Weighted
                    && (taps >= WARP as usize && 2 * group_outputs >= TILE_OUTPUTS || taps >= 256);
                let launch = if is_tiled {
                    numbers.extend(tiles_of(window, taps));
                    let grid = [
                        positions.div_ceil(TILE_POSITIONS),
                        window.groups * group_outputs.div_ceil(TILE_OUTPUTS),
                        items,
                    ];
                    // The taps are shared out among more warps, until the multiprocessors are full.
                    let spare = 32 * gpu.limits.multiprocessors as usize / grid.iter().product::<usize>();
                    let warps = spare.min(taps.div_ceil(WARP as usize)).clamp(1, MOST_WARPS);
                    block(Kernel::ConvolveTiles, WARP << warps.ilog2())?.over(grid)
                } else {
                    weights = &window.weights;
                    block(Kernel::SlideWindow, 128)?.covering(items * outputs * positions, 1)
                };
                (launch, items * outputs * positions)
            }
            &Action::Rows { operation, rows, len, .. } => {
                let results = if operation == RowOperation::Softmax { rows * len } else { rows };
                (block(Kernel::ReduceRows, 128)?.covering(rows * WARP as usize, 1), results)
            }
            Action::Combine(_, left, right) => {
                let long = (0..left.shape.len()).rev().filter(|&axis| left.shape[axis] > 1);
                places.extend(long.map(|axis| {
                    [left.shape[axis], left.strides[axis], right.strides[axis], 0].map(|n| n as u32)
                }));
                (block(Kernel::Combine, 128)?.covering(left.len(), 1), left.len())
            }
        };
        let (places, numbers, weights) =
            (Buffer::of(gpu, &places)?, Buffer::of(gpu, &numbers)?, Buffer::of(gpu, weights)?);
        Ok(Self { launch: launch?, results, places, numbers, weights })
    }

    /// `step` is the one that it was made for, and `memories` are its program's.
    pub fn launch(&self, queue: &Queue, step: &Step, memories: &[Span<f32>]) -> Result<()> {
        let (out, numbers) =
            (memories[step.out.0].part(step.out.1..step.out.1 + self.results), self.numbers.span());
        match &step.action {
            Action::Window(window) => {
                let (input, outputs) = (&window.input, window.affine.len());
                let arguments = arguments::Window {
                    input: memories[input.memory],
                    taps: self.places.span(),
                    tiles: numbers.part(outputs + 1..numbers.len()),
                    weights: self.weights.span(),
                    affine: numbers.part(0..outputs),
                    activation: numbers.part(outputs..outputs + 1),
                    out,
                    item_stride: input.strides[0] as u32,
                    group_stride: (input.strides[1] * input.shape[1] / window.groups) as u32,
                    row_stride: input.strides[2] as u32,
                    column_stride: input.strides[3] as u32,
                    rows: input.shape[2] as u32,
                    columns: input.shape[3] as u32,
                    row_step: window.steps[0] as u32,
                    column_step: window.steps[1] as u32,
                    top: window.padding[0] as u32,
                    left: window.padding[1] as u32,
                    out_columns: window.positions[1] as u32,
                    positions: positions_of(window) as u32,
                    outputs: outputs as u32,
                    group_outputs: (outputs / window.groups) as u32,
                    reduction: window.reduction as u32,
                };
                queue.launch(self.launch, &arguments)
            }
            &Action::Rows { operation, memory, rows, len } => {
                let (rows, len, operation) = (rows as u32, len as u32, operation as u32);
                queue.launch(self.launch, &Rows { input: memories[memory], out, rows, len, operation })
            }
            Action::Combine(combination, left, right) => {
                let (left, right, axes) = (memories[left.memory], memories[right.memory], self.places.span());
                let combination = *combination as u32;
                queue.launch(
                    self.launch,
                    &Elements { left, right, axes, activation: numbers, out, combination },
                )
            }
        }
    }
}

fn activation_of(activation: Activation) -> [f32; 4] {
    match activation {
        Activation::Linear { slope, low, high } => [slope, low, high, 0.0],
        Activation::Sigmoid => [0.0, 0.0, 0.0, 1.0],
        Activation::Tanh => [0.0, 0.0, 0.0, 2.0],
    }
}

fn positions_of(window: &Window) -> usize {
    window.positions[0] * window.positions[1]
}

/// In the order of the weights: `[channel of the group][row][column]`.
fn taps_of(window: &Window) -> Vec<[u32; 4]> {
    let Window { input, size: [rows, columns], dilations, .. } = window;
    let tap = |index: usize| {
        let (channel, row, column) =
            (index / (rows * columns), index / columns % rows * dilations[0], index % columns * dilations[1]);
        [channel * input.strides[1] + row * input.strides[2] + column * input.strides[3], row, column, 0]
            .map(|n| n as u32)
    };
    (0..input.shape[1] / window.groups * rows * columns).map(tap).collect()
}

/// `[group][tile][tap][output / 4]`, with zeros for the outputs that a group's last tile lacks.
fn tiles_of(window: &Window, taps: usize) -> impl Iterator<Item = [f32; 4]> {
    let groups = window.weights.chunks(window.weights.len() / window.groups);
    groups.flat_map(move |group| group.chunks(TILE_OUTPUTS * taps)).flat_map(move |tile| {
        let quad = move |tap, first| {
            std::array::from_fn(|output| tile.get((first + output) * taps + tap).copied().unwrap_or(0.0))
        };
        (0..taps).flat_map(move |tap| [quad(tap, 0), quad(tap, 4)])
    })
}
