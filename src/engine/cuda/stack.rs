//! A stack of a network's layers on the device.

use std::sync::Arc;

use super::arguments::{Chain, Remember};
use super::chains::{Chains, Link, Outline};
use super::driver::Gpu;
use super::memory::{Buffer, Span};
use super::planner::{Block, BlockRequest, Kernel, Launch};
use super::queue::Queue;
use crate::error::Result;

pub(super) struct Stack {
    links: Vec<(Link, Block)>,
    layers: Buffer<[u32; 4]>,
    tables: Buffer<u32>,
    weights: Buffer<[f32; 4]>,
    /// The launches write to these in turn.
    signals: [Buffer<f32>; 2],
    gated: Buffer<f32>,
    /// What the memory layers keep between runs, for each slot.
    memories: Vec<Buffer<f32>>,
    remember: Block,
    positions: usize,
    input_width: usize,
    width: usize,
}

/// One run of a stack. An item is what has the stack's positions: a frame of the gate, or a hop of the trunk.
pub(super) struct Run<'a> {
    pub slot: usize,
    pub items: usize,
    pub input: Span<'a, f32>,
    pub output: Span<'a, f32>,
}

impl Stack {
    /// Each of `slots` users has memories of its own.
    pub fn new(gpu: &Arc<Gpu>, outline: Outline, max_items: usize, slots: usize) -> Result<Self> {
        let chains = Chains::new(outline, max_items == 1);
        let signal = || Buffer::new(gpu, max_items * outline.axis.positions * outline.width());
        let with_block = |link: Link| {
            gpu.block(BlockRequest::exactly(link.kernel, link.threads, link.shared_bytes))
                .map(|block| (link, block))
        };
        Ok(Self {
            layers: Buffer::of(gpu, bytemuck::cast_slice(&chains.layers))?,
            tables: Buffer::of(gpu, &chains.tables)?,
            weights: Buffer::of(gpu, &chains.weights)?,
            signals: [signal()?, signal()?],
            gated: Buffer::new(gpu, max_items * chains.gated_len())?,
            memories: (0..slots).map(|_| Buffer::new(gpu, chains.memories_len)).collect::<Result<_>>()?,
            remember: gpu.block(BlockRequest::threads(Kernel::Remember, 128))?,
            links: chains.links.into_iter().map(with_block).collect::<Result<_>>()?,
            positions: outline.axis.positions,
            input_width: outline.input_width(),
            width: outline.width(),
        })
    }

    /// What it allocates with one slot: so much, and so much for each item.
    pub fn bytes(outline: Outline, max_items: usize) -> [usize; 2] {
        let chains = Chains::new(outline, max_items == 1);
        let fixed =
            8 * chains.layers.len() + chains.tables.len() + 4 * chains.weights.len() + chains.memories_len;
        [4 * fixed, 4 * (2 * outline.axis.positions * outline.width() + chains.gated_len())]
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        let of_link =
            |(link, block): &(Link, Block)| [Some(*block), link.remembers.as_ref().map(|_| self.remember)];
        self.links.iter().flat_map(of_link).flatten()
    }

    /// Clears what the memory layers keep for `slot`.
    pub fn reset(&self, slot: usize) -> Result<()> {
        self.memories[slot].clear()
    }

    /// `open` queues the first launch, since its kernel may have more to do than its chain.
    pub fn launch<'a>(
        &'a self,
        queue: &Queue,
        Run { slot, items, mut input, output }: Run<'a>,
        open: impl FnOnce(Launch, Chain<'a>) -> Result<()>,
    ) -> Result<()> {
        let (mut open, mut input_width, memories) =
            (Some(open), self.input_width, self.memories[slot].span());
        for ((link, block), signal) in self.links.iter().zip(self.signals.iter().map(Buffer::span).cycle()) {
            let gated = self
                .gated
                .span()
                .part(0..link.remembers.as_ref().map_or(0, |memory| 2 * items * memory.len()));
            let chain = Chain {
                layers: self.layers.span().part(2 * link.layers.start..2 * link.layers.end),
                tables: self.tables.span(),
                weights: self.weights.span(),
                input,
                signal,
                output,
                memories,
                gated,
                positions: self.positions as u32,
                input_width: input_width as u32,
                width: self.width as u32,
            };
            let launch = block.over([link.blocks, items, 1])?;
            match open.take() {
                Some(open) => open(launch, chain)?,
                None => queue.launch(launch, &chain)?,
            }
            if let Some(memory) = link.remembers.clone().map(|part| memories.part(part)) {
                let [items, positions, channels, width] =
                    [items, self.positions, memory.len() / self.positions, self.width]
                        .map(|size| size as u32);
                let arguments =
                    Remember { gated: gated.in_fours(), memory, signal, items, positions, channels, width };
                queue.launch(self.remember.covering(memory.len() / 2, items.min(1) as usize)?, &arguments)?;
            }
            if !link.layers.is_empty() {
                (input, input_width) = (signal, self.width);
            }
        }
        Ok(())
    }
}
