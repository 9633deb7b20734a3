//! The last seconds of spectra, kept on the host. After a GPU fault the device's memory cannot be
//! read, so this is what the network's state is rebuilt from.

use num_complex::Complex32;

use crate::engine::{Batch, Engine};
use crate::error::Result;
use crate::model::{BINS, FRAMES_PER_HOP};

/// 2.3 s, a little more than the network's longest memory takes to fade.
const FRAMES: usize = 48 * FRAMES_PER_HOP;

pub(super) struct History {
    mics: usize,
    /// Rings of `[frame][mic][bin]` and of `[frame]`.
    spectra: Vec<Complex32>,
    sounding: [f32; FRAMES],
    /// Frames since the start.
    added: usize,
}

impl History {
    pub fn new(mics: usize) -> Self {
        Self { mics, spectra: vec![Complex32::ZERO; FRAMES * mics * BINS], sounding: [0.0; FRAMES], added: 0 }
    }

    pub fn add(&mut self, batch: &Batch) {
        let len = self.mics * BINS;
        for (spectra, &sounding) in batch.spectra().chunks_exact(len).zip(batch.sounding()) {
            self.spectra[self.added % FRAMES * len..][..len].copy_from_slice(spectra);
            self.sounding[self.added % FRAMES] = sounding;
            self.added += 1;
        }
    }

    /// Runs it through `engine`, and ignores the answers.
    pub fn replay(&self, engine: &mut dyn Engine) -> Result<()> {
        let (len, mut batch) = (self.mics * BINS, Batch::new(self.mics, 1));
        for frame in (self.added.saturating_sub(FRAMES)..self.added).map(|frame| frame % FRAMES) {
            batch.push(|spectra| {
                spectra.copy_from_slice(&self.spectra[frame * len..][..len]);
                self.sounding[frame] as usize
            });
            if batch.hops() == 1 {
                engine.run(&batch)?;
                batch.remove_hops();
            }
        }
        Ok(())
    }
}
