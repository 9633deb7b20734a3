//! What has been heard lately, against which each source's peaks are judged.

/// Of the greatest loudness, for one hop: 2 dB a second.
pub(super) const LOUDNESS_FORGETTING: f32 = 0.9945;
/// At first the network cannot tell a sound that has just begun from one that has always been there.
const FRESHNESS_FORGETTING: f32 = 0.91;
/// But one that is louder than all before it has begun. The freshness falls by this power of the rise, beyond what
/// a steady sound wavers by.
const RISE_POWER: i32 = 8;
const WAVERING: f32 = 1.05;
/// A rise within so many hops of the start may be the converter fading in.
const FADING_IN_HOPS: u32 = 3;

#[derive(Clone, Copy)]
pub(super) struct Backdrop {
    hops: u32,
    newest: f32,
    /// That of the louder of the last two hops, since a peak can follow its sound by one.
    pub loudness: f32,
    loudest: f32,
    /// It falls from 1 at the start of the input.
    pub freshness: f32,
}

impl Backdrop {
    pub const START: Self = Self { hops: 0, newest: 0.0, loudness: 0.0, loudest: 0.0, freshness: 1.0 };

    /// By what part `loudness` falls short of the greatest.
    pub fn shortfall(&self, loudness: f32) -> f32 {
        (self.loudest - loudness).max(0.0) / self.loudest.max(f32::MIN_POSITIVE)
    }

    /// Moves on by one hop.
    pub fn hear(&mut self, loudness: f32) {
        let has_risen = self.hops >= FADING_IN_HOPS && loudness > WAVERING * self.loudest;
        let steadiness = if has_risen { WAVERING * self.loudest / loudness } else { 1.0 };
        *self = Self {
            hops: self.hops.saturating_add(1),
            newest: loudness,
            loudness: loudness.max(self.newest),
            loudest: loudness.max(LOUDNESS_FORGETTING * self.loudest),
            freshness: (FRESHNESS_FORGETTING * steadiness.powi(RISE_POWER) * self.freshness).max(1e-9),
        };
    }
}
