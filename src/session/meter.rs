//! Levels and load, for the status line.

use std::time::Duration;

use crate::stream::Format;

/// How long the readings take to follow a change.
const SMOOTHING_S: f32 = 0.3;

pub(crate) struct Meter {
    /// Each microphone's mean square, without its offset.
    powers: Vec<f32>,
    /// Time spent for each second of audio.
    pub load: f32,
}

impl Meter {
    pub fn new(mics: usize) -> Self {
        Self { powers: vec![0.0; mics], load: 0.0 }
    }

    /// Takes `len` interleaved samples per channel, which took `spent` to work on.
    pub fn add(&mut self, samples: &[f32], format: Format, channel_map: &[usize], spent: Duration, len: u64) {
        if len == 0 {
            return;
        }
        let seconds = format.seconds(len) as f32;
        let weight = 1.0 - (-seconds / SMOOTHING_S).exp();
        self.load += weight * (spent.as_secs_f32() / seconds - self.load);
        // The smoothing forgets all but the end of a long block.
        let recent = &samples[samples.len().saturating_sub(format.len(0.05) as usize * format.channels)..];
        for (power, &channel) in self.powers.iter_mut().zip(channel_map) {
            let own = || recent[channel..].iter().step_by(format.channels);
            let mean = own().sum::<f32>() / own().len() as f32;
            let square = own().map(|sample| (sample - mean).powi(2)).sum::<f32>() / own().len() as f32;
            if square.is_finite() {
                *power += weight * (square - *power);
            }
        }
    }

    /// In dB below full scale, of all microphones together.
    pub fn level_db(&self) -> f32 {
        10.0 * (self.powers.iter().sum::<f32>() / self.powers.len() as f32).max(1e-12).log10()
    }
}
