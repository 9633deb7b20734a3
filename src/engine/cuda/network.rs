//! A stack of layers on its own, from pinned memory to pinned memory.

use std::sync::Arc;

use super::chains::Outline;
use super::driver::Gpu;
use super::graph::Graph;
use super::memory::Pinned;
use super::planner::Kernel;
use super::queue::Queue;
use super::stack::{Run, Stack};
use crate::engine::Network;
use crate::engine::tiles::Axis;
use crate::error::Result;
use crate::model::Layer;

pub(crate) struct CudaNetwork {
    gpu: Arc<Gpu>,
    stack: Stack,
    /// Of a position.
    inputs: usize,
    input: Pinned<f32>,
    output: Pinned<f32>,
    /// The launches with each slot's memory.
    graphs: Vec<Graph>,
}

impl CudaNetwork {
    /// The layers run along `positions`, zero-padded, and keep a memory for each of `slots`.
    /// The last has a multiple of 16 outputs.
    pub fn new(gpu: Arc<Gpu>, layers: &[Layer], positions: usize, slots: usize) -> Result<Self> {
        let outline = Outline { layers, axis: Axis { positions, circular: false }, kernel: Kernel::Convolve };
        let input = Pinned::new(&gpu, positions * outline.input_width())?;
        let output = Pinned::new(&gpu, positions * layers[layers.len() - 1].outputs)?;
        let stack = Stack::new(&gpu, outline, 1, slots)?;
        let launch = |queue: &Queue, slot| {
            let run = Run { slot, items: 1, input: Some(input.span()), output: output.span() };
            stack.launch(queue, run, |launch, chain| queue.launch(launch, &chain))
        };
        let graphs =
            (0..slots).map(|slot| Graph::record(&gpu, |queue| launch(queue, slot))).collect::<Result<_>>()?;
        Ok(Self { gpu, stack, inputs: layers[0].inputs, input, output, graphs })
    }
}

impl Network for CudaNetwork {
    fn run(&mut self, slot: usize, input: &[f32], output: &mut [f32]) -> Result<()> {
        let padded = self.input.host()?;
        let width = padded.len() * self.inputs / input.len();
        for (padded, position) in padded.chunks_mut(width).zip(input.chunks(self.inputs)) {
            padded[..self.inputs].copy_from_slice(position);
        }
        self.graphs[slot].launch()?;
        self.gpu.wait("running the beam's network")?;
        output.copy_from_slice(self.output.host()?);
        Ok(())
    }

    fn reset(&mut self, slot: usize) -> Result<()> {
        self.stack.reset(slot)
    }
}
