//! A user's network on the GPU: one graph from a frame's spectra in pinned memory to its output there.

use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex32;

use super::arguments::CrossPower;
use super::driver::Gpu;
use super::filter_bank::FilterBankStage;
use super::graph::Graph;
use super::memory::{Buffer, Pinned};
use super::operators::Operator;
use super::planner::{BlockRequest, Kernel, WARP};
use crate::array::pairs;
use crate::engine::OnnxEngine;
use crate::error::Result;
use crate::gcc::GccPlan;
use crate::onnx::{Memory, Program};

pub(crate) struct CudaOnnx {
    gpu: Arc<Gpu>,
    spectra: Pinned<Complex32>,
    features: Buffer<f32>,
    output: Pinned<f32>,
    /// The GPU keeps all the other memory that this uses.
    graph: Graph,
}

impl CudaOnnx {
    pub fn new(gpu: Arc<Gpu>, mics: usize, gcc: &GccPlan, program: &Program) -> Result<Self> {
        let (bins, pair_mics) = (gcc.bins(), Vec::from_iter(pairs(mics).map(|(i, j)| [i as u32, j as u32])));
        let (spectra, cross) = (Pinned::new(&gpu, mics * bins)?, Buffer::new(&gpu, pair_mics.len() * bins)?);
        let (pair_mics, filter_bank) = (Buffer::of(&gpu, &pair_mics)?, FilterBankStage::new(&gpu, gcc, 1)?);
        let request = BlockRequest::threads(Kernel::CrossPower, 128);
        let multiply = gpu.block(request)?.over([bins.div_ceil(WARP as usize), 1, 1])?;

        let allocate = |memory: &Memory| match memory {
            Memory::Constant(values) => Buffer::of(&gpu, values),
            &Memory::Computed(len) => Buffer::new(&gpu, len),
        };
        let mut buffers: Vec<_> = program.memories.iter().map(allocate).collect::<Result<_>>()?;
        let mut memories: Vec<_> = buffers.iter().map(Buffer::span).collect();
        let output = Pinned::new(&gpu, memories[program.output].len())?;
        memories[program.output] = output.span();
        let operators: Vec<_> =
            program.steps.iter().map(|step| Operator::new(&gpu, step)).collect::<Result<_>>()?;

        let graph = Graph::record(&gpu, |queue| {
            let arguments = CrossPower {
                spectra: spectra.span(),
                pair_mics: pair_mics.span(),
                mics: mics as u32,
                bins: bins as u32,
                cross: cross.span(),
            };
            queue.launch(multiply, &arguments)?;
            filter_bank.launch(queue, 1, cross.span(), memories[0])?;
            operators
                .iter()
                .zip(&program.steps)
                .try_for_each(|(operator, step)| operator.launch(queue, step, &memories))
        })?;
        Ok(Self { gpu, spectra, features: buffers.swap_remove(0), output, graph })
    }
}

impl OnnxEngine for CudaOnnx {
    fn run(&mut self, spectra: &[Complex32]) -> Result<Vec<f32>> {
        self.spectra.host()?.copy_from_slice(spectra);
        self.graph.launch()?;
        self.gpu.wait("running your network")?;
        Ok(self.output.host()?.to_vec())
    }

    fn features(&self, part: Range<usize>) -> Result<Vec<f32>> {
        let mut values = vec![0.0; part.len()];
        self.features.read(part.start, &mut values).map(|()| values)
    }
}
