//! A stack of the network's layers on the device.

use std::sync::Arc;

use super::arguments::{Convolution, Remember};
use super::driver::Gpu;
use super::memory::{Buffer, Span};
use super::planner::{Block, BlockRequest, Kernel};
use super::queue::Queue;
use crate::error::Result;
use crate::model::{Layer, Role};

/// Positions that one block computes.
const TILE: usize = 4;
/// Rows of weights that a thread loads at once.
const STRIDE: usize = 12;

struct LoadedLayer {
    layer: Layer,
    weights: Buffer<[f32; 4]>,
    bias: Buffer<f32>,
    block: Block,
    /// What a memory layer keeps between runs, for each slot. Other layers have none.
    memories: Vec<Buffer<f32>>,
}

pub(super) struct CudaLayers {
    layers: Vec<LoadedLayer>,
    positions: usize,
    circular: bool,
    /// The layers write to these in turn.
    signals: [Buffer<f32>; 2],
    remember: Block,
}

impl CudaLayers {
    /// An item is what has `positions` positions: a frame of the gate, or a hop of the trunk.
    /// Each of `slots` users has memories of its own.
    pub fn new(
        gpu: &Arc<Gpu>,
        layers: &[Layer],
        positions: usize,
        circular: bool,
        max_items: usize,
        slots: usize,
    ) -> Result<Self> {
        let block = |request: BlockRequest| gpu.limits.block(request, gpu.footprint(request.kernel));
        let load = |layer: &Layer| {
            // A thread for each row of weights to fetch the inputs, and for each stride of four outputs.
            let (rows, quads) = ((layer.taps * layer.inputs).next_multiple_of(STRIDE), layer.outputs / 4);
            let threads = rows.max(rows / STRIDE * quads).max(TILE * layer.outputs).next_power_of_two();
            let request = BlockRequest {
                least_threads: quads.max(32) as u32,
                shared_bytes: [16 * rows as u32, 16 * TILE as u32],
                ..BlockRequest::threads(Kernel::Convolve, threads.min(256) as u32)
            };
            Ok(LoadedLayer {
                weights: Buffer::padded(gpu, layer.weights.as_chunks().0, STRIDE * quads)?,
                bias: Buffer::of(gpu, &layer.bias)?,
                block: block(request)?,
                memories: (0..if layer.role == Role::Memory { slots } else { 0 })
                    .map(|_| Buffer::new(gpu, positions * layer.inputs))
                    .collect::<Result<_>>()?,
                layer: layer.clone(),
            })
        };
        let len = max_items * positions * layers.iter().map(|layer| layer.outputs).max().unwrap_or(0);
        Ok(Self {
            layers: layers.iter().map(load).collect::<Result<_>>()?,
            signals: [Buffer::new(gpu, len)?, Buffer::new(gpu, len)?],
            remember: block(BlockRequest::threads(Kernel::Remember, 128))?,
            positions,
            circular,
        })
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        self.layers
            .iter()
            .flat_map(|layer| [Some(layer.block), layer.memories.first().map(|_| self.remember)])
            .flatten()
    }

    /// Clears what the memory layers keep for `slot`.
    pub fn reset(&self, slot: usize) -> Result<()> {
        self.layers.iter().filter_map(|layer| layer.memories.get(slot)).try_for_each(Buffer::clear)
    }

    pub fn launch(
        &self,
        queue: &Queue,
        slot: usize,
        items: usize,
        input: Span<f32>,
        output: Span<f32>,
    ) -> Result<()> {
        let (mut signal, mut free) = (input, 0);
        for LoadedLayer { layer, weights, bias, block, memories } in &self.layers {
            let len = items * self.positions * layer.outputs;
            let out = if layer.role == Role::Head { output } else { self.signals[free].span().part(0..len) };
            // A lone item is remembered by the convolution itself, which saves a launch.
            let memory = memories.get(slot);
            let (at_once, afterwards) = if items == 1 { (memory, None) } else { (None, memory) };
            let convolution = Convolution {
                input: signal,
                weights: weights.span(),
                bias: bias.span(),
                out,
                memory: at_once.map_or(bias.span().part(0..0), Buffer::span),
                positions: self.positions as u32,
                inputs: layer.inputs as u32,
                outputs: layer.outputs as u32,
                taps: layer.taps as u32,
                dilation: layer.dilation as u32,
                circular: self.circular.into(),
                rectify: (layer.role != Role::Plain).into(),
                residual: (layer.role == Role::Residual).into(),
            };
            queue.launch(block.over([self.positions / TILE, items, 1])?, &convolution)?;
            if let Some(memory) = afterwards {
                let launch = self.remember.covering(self.positions * layer.inputs, items.min(1))?;
                let (width, hops) = (layer.inputs as u32, items as u32);
                queue.launch(launch, &Remember { gated: out, width, hops, memory: memory.span(), signal })?;
            } else {
                (signal, free) = (out, 1 - free);
            }
        }
        Ok(())
    }
}
