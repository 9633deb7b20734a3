//! What the gate is told about each bank: onsets, level, coherence, and the array's size.
//!
//! Levels enter only as ratios, so the input's gain does not matter.

use super::steer::BankMaps;
use super::vector::PerBank;
use crate::engine::Plan;
use crate::engine::emphasis::SILENT_POWER;
use crate::model::{BANKS, CUES};

/// The running means' forgetting factors, for a frame: 20 ms, 100 ms and 1 s of the level.
const LEVEL_FORGETTING: [f32; 3] = [0.5, 0.85, 0.985];
const STEADY_FORGETTING: f32 = 0.9;

/// A mean that passes over digital silence, and is unbiased from its first value.
#[derive(Clone, Copy, Default)]
struct RunningMean {
    sum: f32,
    weight: f32,
}

impl RunningMean {
    fn next(&mut self, value: f32, audible: f32, forgetting: f32) -> f32 {
        self.sum = forgetting * self.sum + audible * value;
        self.weight = forgetting * self.weight + audible;
        self.sum / self.weight.max(1e-6)
    }
}

#[derive(Clone, Copy, Default)]
struct History {
    levels: [RunningMean; 3],
    fluctuation: RunningMean,
    peak: RunningMean,
}

#[derive(Default)]
pub(super) struct Cues {
    banks: [History; BANKS],
}

impl Cues {
    pub fn next(
        &mut self,
        plan: &Plan,
        powers: &PerBank,
        ceilings: &PerBank,
        sounding: f32,
        maps: &BankMaps,
    ) -> [[f32; CUES]; BANKS] {
        let powers = powers.0.as_flattened();
        let overall = (powers.iter().sum::<f32>() / BANKS as f32).max(SILENT_POWER).ln();

        std::array::from_fn(|bank| {
            let (history, peak) = (&mut self.banks[bank], maps.peak.of(bank) / ceilings.of(bank));
            let audible = f32::from(powers[bank] > SILENT_POWER);
            let level = powers[bank].max(SILENT_POWER).ln();
            let onsets: [f32; 3] = std::array::from_fn(|span| {
                ((level - history.levels[span].next(level, audible, LEVEL_FORGETTING[span])) / 2.0)
                    .clamp(-4.0, 4.0)
            });
            let [size, frequency, is_line] = plan.fixed_cues[bank];
            [
                audible * onsets[0],
                audible * onsets[1],
                audible * onsets[2],
                audible * 2.0 * history.fluctuation.next(onsets[1].abs(), audible, STEADY_FORGETTING),
                audible * ((level - overall) / 4.0).max(-4.0),
                audible * 2.0 * peak,
                audible * 2.0 * history.peak.next(peak, audible, STEADY_FORGETTING),
                audible * 2.0 * maps.mean.of(bank) / ceilings.of(bank),
                audible * (maps.contrast.of(bank).ln() / 2.0 + 1.0),
                audible,
                size,
                frequency,
                2.0 / sounding,
                is_line,
            ]
        })
    }
}
