//! From a source's recent peaks to the probability that a report of it is right.
//!
//! The network's own score is too modest, since it is shared among neighbouring azimuths, and it
//! knows nothing of how steady a source has been, or of what was heard more than two seconds ago.

use super::backdrop::{Backdrop, LOUDNESS_FORGETTING};
use super::running_mean::RunningMean;
use crate::locate::{Peak, sigmoid};
use crate::model::{Calibration, Features};

// The forgetting factors of the running figures, for one hop.
const RECENT_FORGETTING: f32 = 0.7;
const LASTING_FORGETTING: f32 = 0.93;
const BEST_FORGETTING: f32 = 0.99;
const SCATTER_FORGETTING: f32 = 0.85;
const BREADTH_FORGETTING: f32 = 0.85;
const SPEECH_FORGETTING: f32 = 0.9;

/// A score below this part of the recent ones is only the network's memory of a sound.
const SOUNDING: f32 = 0.9;
/// A calibration has seen next to no source that is over 16 dB fainter than the backdrop, as all are after a bang.
const GREATEST_FAINTNESS: f32 = 0.6;
/// Another source counts against this one as a Gaussian of the angle between them, which falls to 1/e here.
const SHADOW_DEG: f32 = 35.0;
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
    /// The mean of its peaks' mass over 0.13 s.
    mass: f32,
    /// Of their breadths and speech probabilities, where each peak counts as much as its score.
    breadth: RunningMean,
    speech: RunningMean,
    /// The greatest of the hops in which it sounded, fading as the backdrop's does.
    loudness: f32,
    /// By what part that falls short of the backdrop's greatest.
    faintness: f32,
    freshness: f32,
    /// This hop's loudness, as a part of the backdrop's greatest.
    level: f32,
    /// The deepest shadow that another source casts on it. Ghosts appear beside strong sources.
    shade: f32,
}

impl Evidence {
    /// Moves on by one hop.
    pub fn fade(&mut self) {
        self.now = 0.0;
        self.recent *= RECENT_FORGETTING;
        self.mass *= RECENT_FORGETTING;
        self.lasting *= LASTING_FORGETTING;
        self.best *= BEST_FORGETTING;
        self.loudness *= LOUDNESS_FORGETTING;
    }

    pub fn add(&mut self, peak: &Peak, innovation_deg: f32) {
        let score = peak.score;
        self.now = score;
        self.recent += (1.0 - RECENT_FORGETTING) * score;
        self.lasting += (1.0 - LASTING_FORGETTING) * score;
        self.best = self.best.max(self.recent);
        self.scatter_deg += (1.0 - SCATTER_FORGETTING) * (innovation_deg - self.scatter_deg);
        self.mass += (1.0 - RECENT_FORGETTING) * peak.mass();
        self.breadth.add(peak.breadth, score, BREADTH_FORGETTING);
        self.speech.add(peak.speech, score, SPEECH_FORGETTING);
    }

    /// The probability that its source is a talker.
    pub fn speech(&self) -> f32 {
        self.speech.mean
    }

    /// The shadow that its source casts on one that is `apart_deg` away.
    pub fn shadow(&self, apart_deg: f32) -> f32 {
        self.recent * (-(apart_deg / SHADOW_DEG).powi(2)).exp()
    }

    /// Takes what else has been heard, once it has had its peak.
    pub fn compare(&mut self, backdrop: &Backdrop, shade: f32) {
        if self.now > SOUNDING * self.recent {
            self.loudness = self.loudness.max(backdrop.loudness);
        }
        self.faintness = backdrop.shortfall(self.loudness).min(GREATEST_FAINTNESS);
        self.level = 1.0 - backdrop.shortfall(backdrop.loudness);
        (self.freshness, self.shade) = (backdrop.freshness, shade);
    }

    pub fn confidence(&self, calibration: Option<&Calibration>) -> f32 {
        let Some(calibration) = calibration else {
            return 1.0 - (1.0 - (self.recent + self.best) / 2.0).max(0.0).powf(CHANCES);
        };
        sigmoid(calibration.logit(&self.features()))
    }

    /// What a calibration weighs.
    pub fn features(&self) -> Features {
        let &Self { now, recent, lasting, best, mass, faintness, freshness, level, shade, .. } = self;
        let (scatter, breadth, speech) = (self.scatter_deg.ln_1p(), self.breadth.mean - 1.0, self.speech());
        [recent, lasting, best, scatter, now, faintness, freshness, mass, breadth, level, shade, speech]
    }
}
