//! A stack of a network's layers on the device.

use std::sync::Arc;

use super::arguments::{Chain, Remember};
use super::chains::{Chains, Outline, Stretch};
use super::driver::Gpu;
use super::memory::{Buffer, Span};
use super::planner::{Block, BlockRequest, Kernel, Launch};
use super::queue::Queue;
use crate::engine::tiles::Axis;
use crate::error::Result;

pub(super) struct Stack {
    stretches: Vec<(Stretch, Block)>,
    weights: Buffer<[f32; 4]>,
    biases: Buffer<[f32; 4]>,
    /// The launches write to these in turn.
    signals: [Buffer<f32>; 2],
    gated: Buffer<f32>,
    /// What the memory layers keep between runs, for each slot.
    memories: Vec<Buffer<f32>>,
    remember: Block,
    axis: Axis,
}

/// One run of a stack. An item is what has the stack's positions: a frame of the gate, or a hop of the trunk.
pub(super) struct Run<'a> {
    pub slot: usize,
    pub items: usize,
    /// There is none if the first kernel makes its own.
    pub input: Option<Span<'a, f32>>,
    pub output: Span<'a, f32>,
}

impl Stack {
    /// Each of `slots` users has memories of its own.
    pub fn new(gpu: &Arc<Gpu>, outline: Outline, max_items: usize, slots: usize) -> Result<Self> {
        let chains = Chains::new(outline, max_items == 1);
        let signal = || Buffer::new(gpu, max_items * outline.axis.positions * chains.width());
        let with_block = |stretch: Stretch| {
            let link = stretch.link;
            gpu.block(BlockRequest::exactly(link.kernel, link.threads, link.shared_bytes))
                .map(|block| (stretch, block))
        };
        Ok(Self {
            weights: Buffer::of(gpu, chains.weights.as_flattened())?,
            biases: Buffer::of(gpu, &chains.biases)?,
            signals: [signal()?, signal()?],
            gated: Buffer::new(gpu, max_items * chains.gated_len())?,
            memories: (0..slots).map(|_| Buffer::new(gpu, chains.memories_len)).collect::<Result<_>>()?,
            remember: gpu.block(BlockRequest::threads(Kernel::Remember, 128))?,
            stretches: chains.stretches.into_iter().map(with_block).collect::<Result<_>>()?,
            axis: outline.axis,
        })
    }

    /// What it allocates with one slot: so much, and so much for each item.
    pub fn bytes(outline: Outline, max_items: usize) -> [usize; 2] {
        let chains = Chains::new(outline, max_items == 1);
        let fixed = 4 * (chains.weights.as_flattened().len() + chains.biases.len()) + chains.memories_len;
        [4 * fixed, 4 * (2 * outline.axis.positions * chains.width() + chains.gated_len())]
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        let of_stretch = |(stretch, block): &(Stretch, Block)| {
            [Some(*block), stretch.remembers.as_ref().map(|_| self.remember)]
        };
        self.stretches.iter().flat_map(of_stretch).flatten()
    }

    /// Clears what the memory layers keep for `slot`.
    pub fn reset(&self, slot: usize) -> Result<()> {
        self.memories[slot].clear()
    }

    /// `open` queues the first launch, since its kernel may have more to do than its chain.
    pub fn launch<'a>(
        &'a self,
        queue: &Queue,
        Run { slot, items, input, output: last_output }: Run<'a>,
        open: impl FnOnce(Launch, Chain<'a>) -> Result<()>,
    ) -> Result<()> {
        let (mut open, memories) = (Some(open), self.memories[slot].span());
        let mut input = input.unwrap_or(self.gated.span().part(0..0));
        for (index, (Stretch { link, layers, starts, biases, widths, remembers }, block)) in
            self.stretches.iter().enumerate()
        {
            let output =
                if index + 1 == self.stretches.len() { last_output } else { self.signals[index % 2].span() };
            let gated =
                self.gated.span().part(0..remembers.as_ref().map_or(0, |memory| 2 * items * memory.len()));
            let chain = Chain {
                weights: self.weights.span(),
                biases: self.biases.span().part(biases.clone()),
                input: input.in_fours(),
                output,
                memories,
                gated,
                positions: self.axis.positions as u32,
                is_circular: self.axis.circular.into(),
                dilation: link.dilation as u32,
                run_len: link.run_len as u32,
                input_width: widths[0] as u32,
                output_width: widths[1] as u32,
                plane_bytes: link.plane_bytes as u32,
                signal: link.signal as u32,
                layers: *layers,
                starts: *starts,
            };
            let launch = block.over([link.blocks, items, link.runs])?;
            match open.take() {
                Some(open) => open(launch, chain)?,
                None => queue.launch(launch, &chain)?,
            }
            if let Some(memory) = remembers.clone().map(|part| memories.part(part)) {
                let arguments =
                    Remember { gated: gated.in_fours(), memory, signal: output, items: items as u32 };
                queue.launch(self.remember.covering(memory.len() / 2, items.min(1))?, &arguments)?;
            }
            input = output;
        }
        Ok(())
    }
}
