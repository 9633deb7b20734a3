//! The `steer` kernel's tables on the device, and its launch.

use std::sync::Arc;

use super::arguments::{Banks, Steer};
use super::driver::Gpu;
use super::filter_bank::steps;
use super::memory::{Buffer, Span};
use super::planner::{Block, BlockRequest, Kernel, THREADS};
use super::queue::Queue;
use super::rounds::Rounds;
use super::whitening::Whitened;
use crate::engine::Plan;
use crate::error::Result;
use crate::model::BANKS;

pub(super) struct Steering {
    banks: Banks,
    weights: Buffer<f32>,
    srp_weights: Buffer<f32>,
    steps: Buffer<[u32; 4]>,
    pieces: Buffer<[u32; 4]>,
    pairs: Buffer<[u32; 2]>,
    runs: Buffer<[u32; 4]>,
    places: Buffer<[u32; 4]>,
    mics: u32,
    row_len: u32,
    shared_len: u32,
    pub block: Block,
}

impl Steering {
    pub fn new(gpu: &Arc<Gpu>, plan: &Plan) -> Result<Self> {
        let rounds = Rounds::new(plan);
        Ok(Self {
            banks: std::array::from_fn(|bank| bytemuck::cast(plan.gcc.banks.spans[bank])),
            weights: Buffer::of(gpu, &plan.gcc.banks.weights)?,
            srp_weights: Buffer::of(gpu, &plan.srp_weights)?,
            steps: Buffer::of(gpu, &steps(&plan.gcc, rounds.lags()))?,
            pieces: Buffer::of(gpu, &rounds.pieces)?,
            pairs: Buffer::of(gpu, &rounds.pairs)?,
            runs: Buffer::of(gpu, &rounds.runs)?,
            places: Buffer::of(gpu, &rounds.places)?,
            mics: plan.mics as u32,
            row_len: rounds.row_len as u32,
            shared_len: rounds.shared_len as u32,
            block: gpu.block(BlockRequest::exactly(Kernel::Steer, THREADS, 16 * rounds.shared_len))?,
        })
    }

    pub fn launch(
        &self,
        queue: &Queue,
        hops: usize,
        Whitened { phases, bins, notes }: Whitened,
        shapes: Span<[f32; 4]>,
        summaries: Span<[f32; 4]>,
    ) -> Result<()> {
        let arguments = Steer {
            phases,
            bins,
            notes,
            banks: self.banks,
            weights: self.weights.span(),
            srp_weights: self.srp_weights.span(),
            steps: self.steps.span(),
            pieces: self.pieces.span(),
            pairs: self.pairs.span(),
            runs: self.runs.span(),
            places: self.places.span(),
            mics: self.mics,
            row_len: self.row_len,
            shared_len: self.shared_len,
            shapes,
            summaries,
        };
        queue.launch(self.block.over([BANKS, hops, 1])?, &arguments)
    }
}
