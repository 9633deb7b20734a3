//! What is kept of the sound: its clearest excerpts, its reverberation, and how each microphone's level moved.

use std::ops::Range;

use super::reverberation::Reverberation;
use super::spectrum::Spectrum;
use crate::array::MicSet;
use crate::model::BINS;

/// A frame with less than this part of the loudest microphone's power (−60 dB) is a gap.
const GAP: f32 = 1e-6;
/// Gaps count only beside this much power, about −80 dBFS: a quieter input can round to zero.
const AUDIBLE: f32 = 5e-4;

#[derive(Default)]
pub(super) struct Excerpt {
    /// `[frame][mic]`
    pub spectra: Vec<Vec<Spectrum>>,
    /// `[frame][bin]`: how likely it is to be direct sound.
    pub weights: Vec<[f32; BINS]>,
    pub clarity: f32,
}

/// How one microphone's level moved from frame to frame.
#[derive(Clone, Default)]
pub(super) struct Envelope {
    frames: u64,
    gaps: u64,
    sum_db: f64,
    sum_of_squares: f64,
}

impl Envelope {
    pub fn take(&mut self, power: f32, loudest: f32) {
        let level_db = 10.0 * f64::from(power.max(f32::MIN_POSITIVE)).log10();
        self.frames += 1;
        self.gaps += u64::from(loudest > AUDIBLE && power < GAP * loudest);
        self.sum_db += level_db;
        self.sum_of_squares += level_db * level_db;
    }

    /// The share of the time in which it was silent and another was not.
    pub fn gap_share(&self) -> f32 {
        self.gaps as f32 / self.frames.max(1) as f32
    }

    /// The standard deviation of its level.
    pub fn swing_db(&self) -> f32 {
        let frames = self.frames.max(1) as f64;
        (self.sum_of_squares / frames - (self.sum_db / frames).powi(2)).max(0.0).sqrt() as f32
    }
}

/// What is kept of the sound.
pub(super) struct Heard {
    pub mics: usize,
    /// The bins that can be trusted.
    pub band: Range<usize>,
    pub excerpts: Vec<Excerpt>,
    pub envelopes: Vec<Envelope>,
    pub reverberation: Reverberation,
    /// The microphones that are copies or mixes of others.
    pub mixed: MicSet,
}
