//! A batch's way from the host to the device, through the `whiten_spectra` kernel.

use std::sync::Arc;

use num_complex::Complex32;

use super::arguments::Whiten;
use super::driver::Gpu;
use super::memory::{Buffer, Pinned, Span};
use super::planner::{Block, BlockRequest, Kernel, THREADS};
use super::queue::Queue;
use crate::engine::emphasis::{Bins, Emphasis, USED_BINS};
use crate::engine::{Batch, Plan};
use crate::error::Result;
use crate::model::{BINS, FRAMES_PER_HOP};

/// What the host knows of a hop besides its spectra, as in common.cuh.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Notes {
    bins: [Bins; FRAMES_PER_HOP],
    sounding: [f32; FRAMES_PER_HOP],
    roll: f32,
    padding: [f32; 4],
}

const NOTES_LEN: usize = size_of::<Notes>() / size_of::<f32>();
/// One microphone's phases in a hop.
const ROW_LEN: usize = USED_BINS * FRAMES_PER_HOP;

pub(super) struct Whitening {
    mics: usize,
    emphasis: Emphasis,
    spectra: Pinned<Complex32>,
    host_notes: Pinned<f32>,
    phases: Buffer<Complex32>,
    notes: Buffer<f32>,
    pub block: Block,
}

impl Whitening {
    pub fn new(gpu: &Arc<Gpu>, plan: &Plan, max_hops: usize) -> Result<Self> {
        Ok(Self {
            mics: plan.mics,
            emphasis: Emphasis::new(plan),
            spectra: Pinned::new(gpu, max_hops * FRAMES_PER_HOP * plan.mics * BINS)?,
            host_notes: Pinned::new(gpu, max_hops * NOTES_LEN)?,
            // `steer` reads beyond the end of a bank, so a spare row follows the last.
            phases: Buffer::new(gpu, (max_hops * plan.mics + 1) * ROW_LEN)?,
            notes: Buffer::new(gpu, max_hops * NOTES_LEN)?,
            block: gpu.block(BlockRequest::exactly(Kernel::WhitenSpectra, THREADS, 0))?,
        })
    }

    /// What it allocates: so much, and so much for each hop.
    pub fn bytes(plan: &Plan) -> [usize; 2] {
        [8 * ROW_LEN, 8 * plan.mics * (FRAMES_PER_HOP * BINS + ROW_LEN) + 2 * size_of::<Notes>()]
    }

    /// Puts the batch where the kernel will read it.
    pub fn take(&mut self, batch: &Batch) -> Result<()> {
        let frames = &batch.frames;
        let pinned = &mut self.spectra.host()?[..frames.spectra.len()];
        batch.workers.convert(frames.spectra, 1, pinned, |spectra, pinned| pinned.copy_from_slice(spectra));
        let all_notes: &mut [Notes] = bytemuck::cast_slice_mut(self.host_notes.host()?);
        for (hop, (notes, &roll)) in all_notes.iter_mut().zip(batch.rolls).enumerate() {
            let own = hop * FRAMES_PER_HOP..(hop + 1) * FRAMES_PER_HOP;
            for (powers, bins) in frames.powers[own.clone()].iter().zip(&mut notes.bins) {
                self.emphasis.next(powers, bins);
            }
            notes.sounding.copy_from_slice(&frames.sounding[own]);
            notes.roll = roll as f32;
        }
        Ok(())
    }

    /// Returns where the phases and the notes will be.
    pub fn launch(&self, queue: &Queue, hops: usize) -> Result<(Span<'_, Complex32>, Span<'_, f32>)> {
        let (phases, notes) = (self.phases.span(), self.notes.span());
        let arguments = Whiten {
            spectra: self.spectra.span(),
            host_notes: self.host_notes.span().in_fours(),
            phases,
            notes: notes.in_fours(),
        };
        queue.launch(self.block.over([self.mics + 1, hops, 1])?, &arguments).map(|()| (phases, notes))
    }

    pub fn reset(&mut self) {
        self.emphasis.reset();
    }
}
