//! The CUDA engine: a chain of kernels on one stream, from pinned memory to pinned memory.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::arguments::{Gate, Vote};
use super::budget::{self, RUNNING_MEANS};
use super::chains::Outline;
use super::driver::Gpu;
use super::graph::Graph;
use super::link::GROUP;
use super::memory::{Buffer, Pinned};
use super::planner::{Block, Kernel};
use super::queue::Queue;
use super::stack::{Run, Stack};
use super::steering::Steering;
use super::whitening::Whitening;
use crate::engine::{Batch, BatchOutput, Engine, Plan};
use crate::error::Result;
use crate::model::{ANSWERS, AZIMUTHS, BANKS, DIRECTIONS, FRAMES_PER_HOP};

pub(crate) struct CudaEngine {
    gpu: Arc<Gpu>,
    max_hops: usize,
    /// How many hops the last batch had.
    hops: usize,
    /// The gate's blocks read one history while one of them writes the other, and then the two change places.
    histories: [Buffer<[f32; 2]>; 2],
    newer: usize,
    /// The launches of a full batch, with either history as the newer.
    graphs: Vec<Graph>,
    steering: Steering,
    fixed_cues: Buffer<f32>,
    gate: Stack,
    trunk: Stack,
    whitening: Whitening,
    // What each kernel leaves for the next.
    shapes: Buffer<[f32; 4]>,
    summaries: Buffer<[f32; 4]>,
    gates: Buffer<f32>,
    // The output, on the host.
    network: Pinned<f32>,
    srp: Pinned<f32>,
}

impl CudaEngine {
    /// Allocates all that the engine will ever use, for as many of `max_hops` as there is room for.
    pub fn new(gpu: Arc<Gpu>, plan: &Plan, max_hops: usize) -> Result<Self> {
        let free_bytes = gpu.free_bytes()?;
        Self::allocate(Arc::clone(&gpu), plan, budget::hops_that_fit(plan, max_hops, free_bytes)).map_err(
            |error| {
                if gpu.ran_out_of_memory.load(Relaxed) { budget::too_little(plan, free_bytes) } else { error }
            },
        )
    }

    /// The kernel, threads and dynamic shared bytes of each kind of block that it launches.
    pub fn blocks(&self) -> Vec<(Kernel, u32, u32)> {
        let stacks = self.gate.blocks().chain(self.trunk.blocks());
        [self.whitening.block, self.steering.block].into_iter().chain(stacks).map(Block::sizes).collect()
    }

    fn allocate(gpu: Arc<Gpu>, plan: &Plan, max_hops: usize) -> Result<Self> {
        let (frames, history) = (max_hops * FRAMES_PER_HOP, || Buffer::new(&gpu, BANKS * RUNNING_MEANS));
        let mut engine = Self {
            histories: [history()?, history()?],
            newer: 0,
            graphs: Vec::new(),
            whitening: Whitening::new(&gpu, plan, max_hops)?,
            steering: Steering::new(&gpu, plan)?,
            fixed_cues: Buffer::of(&gpu, plan.fixed_cues.as_flattened())?,
            gate: Stack::new(&gpu, Outline::gate(plan), frames, 1)?,
            trunk: Stack::new(&gpu, Outline::trunk(plan), max_hops, 1)?,
            shapes: Buffer::new(&gpu, max_hops * BANKS * DIRECTIONS)?,
            summaries: Buffer::new(&gpu, frames * BANKS)?,
            gates: Buffer::new(&gpu, frames * BANKS * GROUP)?,
            network: Pinned::new(&gpu, max_hops * AZIMUTHS * ANSWERS)?,
            srp: Pinned::new(&gpu, max_hops * DIRECTIONS)?,
            max_hops,
            hops: 0,
            gpu,
        };
        let record = |newer| Graph::record(&engine.gpu, |queue| engine.launch(queue, max_hops, newer));
        engine.graphs = vec![record(0)?, record(1)?];
        Ok(engine)
    }

    fn launch(&self, queue: &Queue, hops: usize, newer: usize) -> Result<()> {
        let (frames, whitened) = (hops * FRAMES_PER_HOP, self.whitening.launch(queue, hops)?);
        let (notes, fixed_cues) = (whitened.notes, self.fixed_cues.span());
        let (shapes, summaries, gates) = (self.shapes.span(), self.summaries.span(), self.gates.span());
        self.steering.launch(queue, hops, whitened, shapes, summaries)?;

        let [before, after] = [newer, 1 - newer].map(|index| self.histories[index].span());
        let run = Run { slot: 0, items: frames, input: None, output: gates };
        self.gate.launch(queue, run, |launch, chain| {
            let shared_len = launch.shared_bytes / 16;
            queue.launch(launch, &Gate { summaries, notes, fixed_cues, before, after, shared_len, chain })
        })?;

        let srp = self.srp.span().part(0..hops * DIRECTIONS);
        let output = self.network.span().part(0..hops * AZIMUTHS * ANSWERS);
        let run = Run { slot: 0, items: hops, input: None, output };
        self.trunk.launch(queue, run, |launch, chain| {
            queue.launch(launch, &Vote { shapes, gates: gates.in_fours(), notes, srp, chain })
        })
    }
}

impl Engine for CudaEngine {
    fn max_hops(&self) -> usize {
        self.max_hops
    }

    fn submit(&mut self, batch: Batch<'_>) -> Result<()> {
        self.hops = batch.hops();
        self.whitening.take(&batch)?;
        let newer = self.newer;
        self.newer ^= self.hops.min(1);
        if self.hops == self.max_hops {
            self.graphs[newer].launch()
        } else {
            self.launch(&Queue::new(&self.gpu)?, self.hops, newer)
        }
    }

    fn collect(&mut self) -> Result<BatchOutput<'_>> {
        self.gpu.wait("running the filter bank and the network")?;
        Ok(BatchOutput {
            network: &self.network.host()?[..self.hops * AZIMUTHS * ANSWERS],
            srp: &self.srp.host()?[..self.hops * DIRECTIONS],
        })
    }

    fn reset(&mut self) -> Result<()> {
        self.whitening.reset()?;
        self.histories[self.newer].clear().and_then(|()| self.trunk.reset(0))
    }

    fn device(&self) -> &str {
        &self.gpu.name
    }
}
