//! A stack of layers on its own, from pinned memory to pinned memory.

use std::sync::Arc;

use super::driver::Gpu;
use super::graph::Graph;
use super::layers::CudaLayers;
use super::memory::Pinned;
use crate::engine::Network;
use crate::error::Result;
use crate::model::Layer;

pub(crate) struct CudaNetwork {
    gpu: Arc<Gpu>,
    layers: CudaLayers,
    input: Pinned<f32>,
    output: Pinned<f32>,
    /// The launches with each slot's memory.
    graphs: Vec<Graph>,
}

impl CudaNetwork {
    /// The layers run along `positions`, zero-padded, and keep a memory for each of `slots`.
    pub fn new(gpu: Arc<Gpu>, layers: &[Layer], positions: usize, slots: usize) -> Result<Self> {
        let (inputs, outputs) = (layers[0].inputs, layers[layers.len() - 1].outputs);
        let (input, output) =
            (Pinned::new(&gpu, positions * inputs)?, Pinned::new(&gpu, positions * outputs)?);
        let layers = CudaLayers::new(&gpu, layers, positions, false, 1, slots)?;
        let record =
            |slot| Graph::record(&gpu, |queue| layers.launch(queue, slot, 1, input.span(), output.span()));
        let graphs = (0..slots).map(record).collect::<Result<_>>()?;
        Ok(Self { gpu, layers, input, output, graphs })
    }
}

impl Network for CudaNetwork {
    fn run(&mut self, slot: usize, input: &[f32], output: &mut [f32]) -> Result<()> {
        self.input.host()?.copy_from_slice(input);
        self.graphs[slot].launch()?;
        self.gpu.wait("running the beam's network")?;
        output.copy_from_slice(self.output.host()?);
        Ok(())
    }

    fn reset(&mut self, slot: usize) -> Result<()> {
        self.layers.reset(slot)
    }
}
