//! From a source's recent peaks to the probability that a report of it is right.
//!
//! The network's own score is too modest, since it is shared among neighbouring azimuths, and it
//! knows nothing of how steady a source has been.

use crate::locate::sigmoid;
use crate::model::Calibration;

// The forgetting factors of the running figures, for one hop.
const RECENT_FORGETTING: f32 = 0.7;
const LASTING_FORGETTING: f32 = 0.93;
const BEST_FORGETTING: f32 = 0.99;
const SCATTER_FORGETTING: f32 = 0.85;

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
}

impl Evidence {
    /// Moves on by one hop.
    pub fn fade(&mut self) {
        self.now = 0.0;
        self.recent *= RECENT_FORGETTING;
        self.lasting *= LASTING_FORGETTING;
        self.best *= BEST_FORGETTING;
    }

    pub fn add(&mut self, score: f32, innovation_deg: f32) {
        self.now = score;
        self.recent += (1.0 - RECENT_FORGETTING) * score;
        self.lasting += (1.0 - LASTING_FORGETTING) * score;
        self.best = self.best.max(self.recent);
        self.scatter_deg += (1.0 - SCATTER_FORGETTING) * (innovation_deg - self.scatter_deg);
    }

    pub fn confidence(&self, calibration: Option<Calibration>) -> f32 {
        let Some(Calibration { weights, bias, .. }) = calibration else {
            return 1.0 - (1.0 - (self.recent + self.best) / 2.0).max(0.0).powf(CHANCES);
        };
        let terms = self.features().into_iter().zip(weights).map(|(feature, weight)| feature * weight);
        sigmoid(bias + terms.sum::<f32>())
    }

    /// What a calibration weighs.
    pub fn features(&self) -> [f32; 5] {
        [self.recent, self.lasting, self.best, (1.0 + self.scatter_deg).ln(), self.now]
    }
}
