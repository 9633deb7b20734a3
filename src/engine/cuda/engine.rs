//! The CUDA engine: a chain of kernels on one stream, from pinned memory to pinned memory.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use num_complex::Complex32;

use super::arguments::{CrossPower, Cues, Steer, Vote};
use super::budget::{self, PAIRS_AT_ONCE};
use super::driver::Gpu;
use super::filter_bank::FilterBankStage;
use super::graph::Graph;
use super::layers::CudaLayers;
use super::memory::{Buffer, Pinned};
use super::planner::{Block, BlockRequest, Kernel, WARP};
use super::queue::Queue;
use crate::array::pairs;
use crate::engine::{Batch, BatchOutput, Engine, Plan};
use crate::error::Result;
use crate::model::{ANSWERS, AZIMUTHS, BANKS, BINS, CUES, DIRECTIONS, FRAMES_PER_HOP, GROUPS, HEADS, VOTES};

/// The `cues` kernel keeps this many running means of each bank, each a sum and a weight.
const RUNNING_MEANS: usize = 5;

pub(crate) struct CudaEngine {
    gpu: Arc<Gpu>,
    plan: Plan,
    max_hops: usize,
    /// How many hops the last batch had.
    hops: usize,
    /// The launches of a full batch.
    graph: Option<Graph>,
    blocks: Blocks,
    tables: Tables,
    filter_bank: FilterBankStage,
    gate: CudaLayers,
    trunk: CudaLayers,
    // The batch, on the host.
    spectra: Pinned<Complex32>,
    host_sounding: Pinned<f32>,
    rolls: Pinned<u32>,
    // What each kernel leaves for the next.
    sounding: Buffer<f32>,
    powers: Buffer<f32>,
    cross: Buffer<Complex32>,
    correlations: Buffer<f32>,
    shapes: Buffer<f32>,
    summaries: Buffer<[f32; 4]>,
    history: Buffer<[f32; 2]>,
    cues: Buffer<f32>,
    gates: Buffer<f32>,
    votes: Buffer<f32>,
    // The output, on the host.
    network: Pinned<f32>,
    srp: Pinned<f32>,
}

struct Blocks {
    cross_power: Block,
    steer: Block,
    cues: Block,
    vote: Block,
}

struct Tables {
    pair_mics: Buffer<[u32; 2]>,
    lag_places: Buffer<f32>,
    fixed_cues: Buffer<f32>,
    srp_weights: Buffer<f32>,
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
        let Blocks { cross_power, steer, cues, vote } = self.blocks;
        let own = [cross_power, self.filter_bank.block, steer, cues, vote];
        own.into_iter().chain(self.gate.blocks()).chain(self.trunk.blocks()).map(Block::sizes).collect()
    }

    fn allocate(gpu: Arc<Gpu>, plan: &Plan, max_hops: usize) -> Result<Self> {
        let frames = max_hops * FRAMES_PER_HOP;
        let block =
            |kernel, threads| gpu.limits.block(BlockRequest::threads(kernel, threads), gpu.footprint(kernel));
        let per_frame = |len: usize| Buffer::<f32>::new(&gpu, frames * len);
        let pair_mics: Vec<_> = pairs(plan.mics).map(|(i, j)| [i as u32, j as u32]).collect();
        let mut engine = Self {
            graph: None,
            blocks: Blocks {
                cross_power: block(Kernel::CrossPower, 256)?,
                steer: block(Kernel::Steer, 512)?,
                cues: block(Kernel::Cues, WARP)?,
                vote: block(Kernel::Vote, 128)?,
            },
            tables: Tables {
                pair_mics: Buffer::of(&gpu, &pair_mics)?,
                lag_places: Buffer::padded(&gpu, &plan.lag_places, PAIRS_AT_ONCE * DIRECTIONS)?,
                fixed_cues: Buffer::of(&gpu, plan.fixed_cues.as_flattened())?,
                srp_weights: Buffer::of(&gpu, &plan.srp_weights)?,
            },
            filter_bank: FilterBankStage::new(&gpu, &plan.gcc, frames)?,
            gate: CudaLayers::new(&gpu, plan.gate(), BANKS, false, frames, 1)?,
            trunk: CudaLayers::new(&gpu, plan.trunk(), AZIMUTHS, true, max_hops, 1)?,
            spectra: Pinned::new(&gpu, frames * plan.mics * BINS)?,
            host_sounding: Pinned::new(&gpu, frames)?,
            rolls: Pinned::new(&gpu, max_hops)?,
            sounding: per_frame(1)?,
            powers: per_frame(BINS)?,
            cross: Buffer::new(&gpu, frames * pair_mics.len() * BINS)?,
            correlations: per_frame(plan.gcc.frame_len)?,
            shapes: per_frame(BANKS * DIRECTIONS)?,
            summaries: Buffer::new(&gpu, frames * BANKS)?,
            history: Buffer::new(&gpu, BANKS * RUNNING_MEANS)?,
            cues: per_frame(BANKS * CUES)?,
            gates: per_frame(BANKS * 2 * HEADS)?,
            votes: Buffer::new(&gpu, max_hops * AZIMUTHS * VOTES)?,
            network: Pinned::new(&gpu, max_hops * AZIMUTHS * ANSWERS)?,
            srp: Pinned::new(&gpu, max_hops * DIRECTIONS)?,
            plan: plan.clone(),
            max_hops,
            hops: 0,
            gpu,
        };
        engine.graph = Some(Graph::record(&engine.gpu, |queue| engine.launch(queue, max_hops))?);
        Ok(engine)
    }

    fn launch(&self, queue: &Queue, hops: usize) -> Result<()> {
        let Self { plan, blocks, tables, filter_bank, .. } = self;
        let frames = hops * FRAMES_PER_HOP;
        let (sounding, powers, summaries) = (self.sounding.span(), self.powers.span(), self.summaries.span());
        let [correlations, shapes, cues, gates, votes] =
            [&self.correlations, &self.shapes, &self.cues, &self.gates, &self.votes].map(Buffer::span);

        queue.launch(
            blocks.cross_power.over([BINS.div_ceil(WARP as usize), frames, 1])?,
            &CrossPower {
                spectra: self.spectra.span().part(0..frames * plan.mics * BINS),
                host_sounding: self.host_sounding.span().part(0..frames),
                pair_mics: tables.pair_mics.span(),
                mics: plan.mics as u32,
                bins: BINS as u32,
                cross: self.cross.span(),
                powers,
                sounding,
            },
        )?;
        filter_bank.launch(queue, frames, self.cross.span(), correlations)?;
        queue.launch(
            blocks.steer.over([BANKS, frames, 1])?,
            &Steer {
                correlations,
                pairs: filter_bank.pairs.span(),
                lag_places: tables.lag_places.span(),
                powers,
                sounding,
                banks: filter_bank.banks.span(),
                weights: filter_bank.weights.span(),
                frame_len: plan.gcc.frame_len as u32,
                shapes,
                summaries,
            },
        )?;
        let (fixed_cues, history) = (tables.fixed_cues.span(), self.history.span());
        queue.launch(
            blocks.cues.covering(BANKS, hops.min(1))?,
            &Cues { summaries, sounding, fixed_cues, frames: frames as u32, history, out: cues },
        )?;
        self.gate.launch(queue, 0, frames, cues, gates)?;
        let (srp_weights, srp) = (tables.srp_weights.span(), self.srp.span().part(0..hops * DIRECTIONS));
        queue.launch(
            blocks.vote.covering(DIRECTIONS * GROUPS, hops)?,
            &Vote {
                shapes,
                summaries,
                gates,
                srp_weights,
                rolls: self.rolls.span().part(0..hops),
                votes,
                srp,
            },
        )?;
        self.trunk.launch(queue, 0, hops, votes, self.network.span().part(0..hops * AZIMUTHS * ANSWERS))
    }
}

impl Engine for CudaEngine {
    fn max_hops(&self) -> usize {
        self.max_hops
    }

    fn submit(&mut self, batch: Batch<'_>) -> Result<()> {
        self.hops = batch.hops();
        self.spectra.host()?[..batch.spectra.len()].copy_from_slice(batch.spectra);
        self.host_sounding.host()?[..batch.sounding.len()].copy_from_slice(batch.sounding);
        self.rolls.host()?[..self.hops].copy_from_slice(batch.rolls);
        match &self.graph {
            Some(graph) if self.hops == self.max_hops => graph.launch(),
            _ => self.launch(&Queue::new(&self.gpu)?, self.hops),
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
        self.history.clear().and_then(|()| self.trunk.reset(0))
    }

    fn correlations(&self, part: Range<usize>) -> Result<[Vec<f32>; FRAMES_PER_HOP]> {
        let mut frames = std::array::from_fn(|_| vec![0.0; part.len()]);
        for (frame, values) in (self.hops.saturating_sub(1) * FRAMES_PER_HOP..).zip(&mut frames) {
            self.correlations.read(frame * self.plan.gcc.frame_len + part.start, values)?;
        }
        Ok(frames)
    }

    fn device(&self) -> &str {
        &self.gpu.name
    }
}
