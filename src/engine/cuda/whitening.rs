//! A batch's way from the host to the device, through the `whiten_spectra` kernel.

use std::sync::Arc;

use fearless_simd::Level;
use num_complex::Complex32;

use super::arguments::Whiten;
use super::driver::Gpu;
use super::memory::{Buffer, Pinned, Span, store_past_caches};
use super::packing::{Packed, pack};
use super::planner::{Block, BlockRequest, Kernel};
use super::queue::Queue;
use crate::engine::emphasis::USED_BINS;
use crate::engine::{Batch, Plan};
use crate::error::Result;
use crate::model::{BINS, FRAMES_PER_HOP};

/// As in common.cuh.
const NOTES_LEN: usize = FRAMES_PER_HOP + 1;
/// The bins of a hop's frames.
const ROW_LEN: usize = USED_BINS * FRAMES_PER_HOP;
/// A multiprocessor has few reads of the host's memory under way at once, so small blocks spread them out.
const THREADS: u32 = 64;

pub(super) struct Whitening {
    mics: usize,
    level: Level,
    forgetting: Option<f32>,
    spectra: Pinned<u32>,
    powers: Pinned<f32>,
    host_notes: Pinned<f32>,
    levels: Buffer<[f32; 2]>,
    phases: Buffer<Complex32>,
    bins: Buffer<[f32; 2]>,
    notes: Buffer<f32>,
    pub block: Block,
}

/// Where the kernel leaves the batch.
#[derive(Clone, Copy)]
pub(super) struct Whitened<'a> {
    pub phases: Span<'a, Complex32>,
    pub bins: Span<'a, [f32; 2]>,
    pub notes: Span<'a, f32>,
}

impl Whitening {
    pub fn new(gpu: &Arc<Gpu>, plan: &Plan, max_hops: usize) -> Result<Self> {
        Ok(Self {
            mics: plan.mics,
            level: Level::new(),
            forgetting: plan.model.0.emphasis_forgetting,
            spectra: Pinned::new(gpu, max_hops * plan.mics * ROW_LEN)?,
            powers: Pinned::new(gpu, max_hops * ROW_LEN)?,
            host_notes: Pinned::new(gpu, max_hops * NOTES_LEN)?,
            levels: Buffer::new(gpu, USED_BINS)?,
            // `steer` reads beyond the end of a bank, so a spare row follows the last.
            phases: Buffer::new(gpu, (max_hops * plan.mics + 1) * ROW_LEN)?,
            bins: Buffer::new(gpu, max_hops * ROW_LEN)?,
            notes: Buffer::new(gpu, max_hops * NOTES_LEN)?,
            block: gpu.block(BlockRequest::threads(Kernel::WhitenSpectra, THREADS))?,
        })
    }

    /// What it allocates: so much, and so much for each hop.
    pub fn bytes(plan: &Plan) -> [usize; 2] {
        [8 * (ROW_LEN + USED_BINS), (12 * plan.mics + 12) * ROW_LEN + 8 * NOTES_LEN]
    }

    /// Puts the batch where the kernel will read it.
    pub fn take(&mut self, Batch { frames, rolls, workers, .. }: &Batch) -> Result<()> {
        let (level, spectra) = (self.level, frames.spectra.as_chunks::<BINS>().0);
        let pinned: &mut [Packed] = self.spectra.host()?.as_chunks_mut().0;
        workers.share(&mut pinned[..spectra.len()], |places, pinned| {
            store_past_caches(spectra[places].iter().map(|spectrum| pack(level, spectrum)), pinned);
        });
        store_past_caches(frames.powers.iter().copied(), self.powers.host()?.as_chunks_mut().0);
        let hops = frames.sounding.chunks(FRAMES_PER_HOP).zip(*rolls);
        for (notes, (sounding, &roll)) in self.host_notes.host()?.chunks_mut(NOTES_LEN).zip(hops) {
            notes[..FRAMES_PER_HOP].copy_from_slice(sounding);
            notes[FRAMES_PER_HOP] = roll as f32;
        }
        Ok(())
    }

    pub fn launch(&self, queue: &Queue, hops: usize) -> Result<Whitened<'_>> {
        let (phases, bins, notes) = (self.phases.span(), self.bins.span(), self.notes.span());
        let arguments = Whiten {
            spectra: self.spectra.span(),
            powers: self.powers.span(),
            host_notes: self.host_notes.span(),
            levels: self.levels.span(),
            mics: self.mics as u32,
            forgetting: self.forgetting.unwrap_or(-1.0),
            phases,
            bins,
            notes,
        };
        queue.launch(self.block.covering((self.mics + 1) * USED_BINS + NOTES_LEN, hops)?, &arguments)?;
        Ok(Whitened { phases, bins, notes })
    }

    pub fn reset(&self) -> Result<()> {
        self.levels.clear()
    }
}
