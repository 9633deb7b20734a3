//! Levels and load, for the status line and the window.

use std::time::Duration;

use crate::session::Session;

/// How long the readings take to follow a change.
const SMOOTHING_S: f32 = 0.3;

/// How long a clipped sample stays marked.
const CLIP_HOLD_S: f32 = 1.0;

#[derive(Clone, Copy, Default)]
pub(crate) struct Level {
    /// The mean square, without the offset.
    power: f32,
    clip_hold_s: f32,
}

impl Level {
    /// The level in decibels, where full scale is 0.
    pub fn db(self) -> f32 {
        10.0 * self.power.max(1e-12).log10()
    }

    pub fn is_clipping(self) -> bool {
        self.clip_hold_s > 0.0
    }
}

pub(super) struct Meter {
    /// The level of each microphone.
    pub levels: Vec<Level>,
    /// Time spent for each second of audio.
    pub load: f32,
}

impl Meter {
    pub fn new(mics: usize) -> Self {
        Self { levels: vec![Level::default(); mics], load: 0.0 }
    }

    /// Takes the session's block in hand, which took `spent` to work on.
    pub fn add(&mut self, session: &Session, spent: Duration) {
        let (samples, format, channel_map) =
            (session.samples(), session.supply().format, session.pipeline().channel_map());
        if samples.is_empty() {
            return;
        }
        let seconds = format.seconds((samples.len() / format.channels) as u64) as f32;
        let weight = 1.0 - (-seconds / SMOOTHING_S).exp();
        self.load += weight * (spent.as_secs_f32() / seconds - self.load);
        // The smoothing forgets all but the end of a long block.
        let recent = &samples[samples.len().saturating_sub(format.len(0.05) as usize * format.channels)..];
        for (Level { power, clip_hold_s }, &channel) in self.levels.iter_mut().zip(channel_map) {
            let own = || recent[channel..].iter().step_by(format.channels);
            let mean = own().sum::<f32>() / own().len() as f32;
            let square = own().map(|sample| (sample - mean).powi(2)).sum::<f32>() / own().len() as f32;
            *clip_hold_s = if own().any(|sample| sample.abs() > 0.99) {
                CLIP_HOLD_S
            } else {
                (*clip_hold_s - seconds).max(0.0)
            };
            if square.is_finite() {
                *power += weight * (square - *power);
            }
        }
    }

    /// The level of the loudest microphone.
    pub fn level_db(&self) -> f32 {
        self.levels.iter().map(|level| level.db()).fold(f32::MIN, f32::max)
    }
}
