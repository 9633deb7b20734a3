//! From a source's recent peaks to the probability that a report of it is right.
//!
//! The network's own score is too modest, since it is shared among neighbouring azimuths, and it
//! knows nothing of how steady a source has been.

use crate::locate::sigmoid;

// The forgetting factors of the running figures, for one hop.
const RECENT_FORGETTING: f32 = 0.7;
const LASTING_FORGETTING: f32 = 0.93;
const BEST_FORGETTING: f32 = 0.99;
const SCATTER_FORGETTING: f32 = 0.85;

/// A logistic regression on [`Evidence::features`], over the reports on the validation scenes.
const WEIGHTS: [f32; 4] = [1.29, 1.43, 3.93, -0.78];
const BIAS: f32 = -0.91;

/// How clearly and how steadily one source has been heard.
#[derive(Clone, Copy, Default)]
pub(super) struct Evidence {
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
        self.recent *= RECENT_FORGETTING;
        self.lasting *= LASTING_FORGETTING;
        self.best *= BEST_FORGETTING;
    }

    pub fn add(&mut self, score: f32, innovation_deg: f32) {
        self.recent += (1.0 - RECENT_FORGETTING) * score;
        self.lasting += (1.0 - LASTING_FORGETTING) * score;
        self.best = self.best.max(self.recent);
        self.scatter_deg += (1.0 - SCATTER_FORGETTING) * (innovation_deg - self.scatter_deg);
    }

    pub fn confidence(&self) -> f32 {
        let terms = self.features().into_iter().zip(WEIGHTS).map(|(feature, weight)| feature * weight);
        sigmoid(BIAS + terms.sum::<f32>())
    }

    fn features(&self) -> [f32; 4] {
        [self.recent, self.lasting, self.best, (1.0 + self.scatter_deg).ln()]
    }
}
