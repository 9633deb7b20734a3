//! From a source's recent peaks to the probability that a report of it is right.
//!
//! The network's own score is too modest, since it is shared among neighbouring azimuths, and it
//! knows nothing of how steady a source has been, or of what was heard more than two seconds ago.

use super::backdrop::{Backdrop, LOUDNESS_FORGETTING};
use crate::locate::sigmoid;
use crate::model::{Calibration, Features};

// The forgetting factors of the running figures, for one hop.
const RECENT_FORGETTING: f32 = 0.7;
const LASTING_FORGETTING: f32 = 0.93;
const BEST_FORGETTING: f32 = 0.99;
const SCATTER_FORGETTING: f32 = 0.85;

/// A score below this part of the recent ones is only the network's memory of a sound.
const SOUNDING: f32 = 0.9;
/// Without a calibration, a score counts as this many independent chances of being right.
const CHANCES: f32 = 2.5;

/// How clearly and how steadily one source has been heard.
#[derive(Clone, Copy, Default)]
pub(super) struct Evidence {
    /// Its score in this hop.
    now: f32,
    /// Means of its score over 0.13 s and 0.7 s, where a hop with no peak counts as 0.
    recent: f32,
    lasting: f32,
    /// The highest that `recent` has been, fading over 5 s.
    pub best: f32,
    /// How far its peaks have been from where they were expected.
    scatter_deg: f32,
    /// The greatest of the hops in which it sounded, fading as the backdrop's does.
    loudness: f32,
    /// By what part that falls short of the backdrop's greatest.
    faintness: f32,
    freshness: f32,
}

impl Evidence {
    /// Moves on by one hop.
    pub fn fade(&mut self) {
        self.now = 0.0;
        self.recent *= RECENT_FORGETTING;
        self.lasting *= LASTING_FORGETTING;
        self.best *= BEST_FORGETTING;
        self.loudness *= LOUDNESS_FORGETTING;
    }

    pub fn add(&mut self, score: f32, innovation_deg: f32) {
        self.now = score;
        self.recent += (1.0 - RECENT_FORGETTING) * score;
        self.lasting += (1.0 - LASTING_FORGETTING) * score;
        self.best = self.best.max(self.recent);
        self.scatter_deg += (1.0 - SCATTER_FORGETTING) * (innovation_deg - self.scatter_deg);
    }

    /// Takes what else has been heard, once it has had its peak.
    pub fn compare(&mut self, backdrop: &Backdrop) {
        if self.now > SOUNDING * self.recent {
            self.loudness = self.loudness.max(backdrop.loudness);
        }
        self.faintness =
            (backdrop.loudest - self.loudness).max(0.0) / backdrop.loudest.max(f32::MIN_POSITIVE);
        self.freshness = backdrop.freshness;
    }

    pub fn confidence(&self, calibration: Option<&Calibration>) -> f32 {
        let Some(calibration) = calibration else {
            return 1.0 - (1.0 - (self.recent + self.best) / 2.0).max(0.0).powf(CHANCES);
        };
        sigmoid(calibration.logit(&self.features()))
    }

    /// What a calibration weighs.
    pub fn features(&self) -> Features {
        let &Self { now, recent, lasting, best, scatter_deg, faintness, freshness, .. } = self;
        [recent, lasting, best, (1.0 + scatter_deg).ln(), now, faintness, freshness]
    }
}
