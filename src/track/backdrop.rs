//! What has been heard lately, against which each source's peaks are judged.

/// Of the greatest loudness, for one hop: 2 dB a second.
pub(super) const LOUDNESS_FORGETTING: f32 = 0.9945;
/// At first the network cannot tell a sound that has just begun from one that has always been there.
const FRESHNESS_FORGETTING: f32 = 0.91;

#[derive(Clone, Copy)]
pub(super) struct Backdrop {
    newest: f32,
    /// That of the louder of the last two hops, since a peak can follow its sound by one.
    pub loudness: f32,
    pub loudest: f32,
    /// It falls from 1 at the start of the input.
    pub freshness: f32,
}

impl Backdrop {
    pub const START: Self = Self { newest: 0.0, loudness: 0.0, loudest: 0.0, freshness: 1.0 };

    /// Moves on by one hop.
    pub fn hear(&mut self, loudness: f32) {
        *self = Self {
            newest: loudness,
            loudness: loudness.max(self.newest),
            loudest: loudness.max(LOUDNESS_FORGETTING * self.loudest),
            freshness: (FRESHNESS_FORGETTING * self.freshness).max(1e-9),
        };
    }
}
