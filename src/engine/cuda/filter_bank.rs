//! The filter-bank kernel's tables and launch.

use std::sync::Arc;

use num_complex::Complex32;

use super::arguments::FilterBank;
use super::driver::Gpu;
use super::memory::{Buffer, Span};
use super::nodes::{NODES, SHORT_LAG, shares};
use super::planner::{Block, BlockRequest, Kernel, WARP};
use super::queue::Queue;
use crate::error::Result;
use crate::gcc::GccPlan;

/// The kernel's forms, with the rows and the lags that a block of each owns.
const FORMS: [(Kernel, usize, usize); 4] = [
    (Kernel::FilterBank16, 16, 64),
    (Kernel::FilterBank8, 8, 64),
    (Kernel::FilterBank4, 4, 64),
    (Kernel::FilterBank1, 1, 32),
];

/// For the lags from 0 up, as `Step` in phases.cuh.
pub(super) fn steps(plan: &GccPlan, lags: usize) -> Vec<[u32; 4]> {
    let step = |lag: usize| {
        let turns = ((lag as f64 * plan.lag_step / plan.fft as f64).fract() * 2f64.powi(64)) as u64;
        let [cos, sin] = plan.phasor(1, lag).map(f32::to_bits);
        [cos, sin, turns as u32, (turns >> 32) as u32]
    };
    (0..lags).map(step).collect()
}

pub(super) struct FilterBankStage {
    banks: Buffer<u32>,
    weights: Buffer<f32>,
    steps: Buffer<[u32; 4]>,
    nodes: Buffer<u32>,
    shares: Buffer<[f32; 4]>,
    plan: GccPlan,
    lag_tiles: usize,
    rows_per_block: usize,
    block: Block,
}

impl FilterBankStage {
    /// Every pair gets the lags of the plan's widest.
    ///
    /// The form and the block size are fixed here for up to `max_frames`, so that the order of
    /// the additions, and with it the result, is the same however many frames a run has.
    pub fn new(gpu: &Arc<Gpu>, plan: &GccPlan, max_frames: usize) -> Result<Self> {
        // The form that shares most, as long as it leaves each multiprocessor two blocks, or four
        // where a block is only one warp.
        let longest = plan.banks.spans.iter().map(|bank| bank.bins as usize).max().unwrap_or(0);
        let (most_warps, least_blocks) =
            if longest <= 2 * WARP as usize { (1, 4) } else { (16.min(longest / 16), 2) };
        let multiprocessors = gpu.limits.multiprocessors as usize;
        let has_short_lags = plan.longest_reach() as f64 * plan.lag_step <= SHORT_LAG * plan.fft as f64;
        let tiles = |lags: usize| (plan.longest_reach() + 1).div_ceil(lags);
        let blocks =
            |rows, lags| (max_frames * plan.pairs.len()).div_ceil(rows) * plan.banks.len() * tiles(lags);
        let (kernel, rows_per_block, lags) = FORMS
            .into_iter()
            .find(|&(kernel, rows, lags)| {
                let (suits, least_blocks) = match kernel {
                    // It has no room for a second warp.
                    Kernel::FilterBank16 => (has_short_lags, 24),
                    _ => (true, least_blocks),
                };
                suits
                    && max_frames * plan.pairs.len() > rows / 2
                    && blocks(rows, lags) >= least_blocks * multiprocessors
            })
            .unwrap_or(FORMS[3]);
        // Long banks are shared out among warps, until the multiprocessors are full.
        let spare = 24 * multiprocessors / blocks(rows_per_block, lags).max(1);
        let warps = spare.clamp(1, most_warps);
        let request = BlockRequest {
            shared_bytes: [0, 8 * ((rows_per_block * lags) as u32 / WARP + 2)],
            ..BlockRequest::threads(kernel, WARP << warps.ilog2())
        };
        let lag_tiles = tiles(lags);
        Ok(Self {
            banks: Buffer::of(gpu, bytemuck::cast_slice(&plan.banks.spans))?,
            weights: Buffer::of(gpu, &plan.banks.weights)?,
            steps: Buffer::of(gpu, &steps(plan, lag_tiles * lags))?,
            nodes: Buffer::of(gpu, &NODES)?,
            shares: Buffer::of(gpu, &shares())?,
            block: gpu.block(request)?,
            plan: plan.clone(),
            lag_tiles,
            rows_per_block,
        })
    }

    /// `cross` is `[frame][pair][bin]`, and `out` becomes `[frame][pair][bank][lag]`.
    pub fn launch(&self, queue: &Queue, frames: usize, cross: Span<Complex32>, out: Span<f32>) -> Result<()> {
        let plan = &self.plan;
        let rows = frames * plan.pairs.len();
        let arguments = FilterBank {
            cross: cross.part(0..rows * plan.bins()),
            banks: self.banks.span(),
            weights: self.weights.span(),
            steps: self.steps.span(),
            nodes: self.nodes.span(),
            shares: self.shares.span(),
            out,
            rows: rows as u32,
            bins: plan.bins() as u32,
            reach: plan.longest_reach() as u32,
            eps: plan.eps,
        };
        let launch =
            self.block.over([rows.div_ceil(self.rows_per_block), plan.banks.len(), self.lag_tiles])?;
        queue.launch(launch, &arguments)
    }
}
