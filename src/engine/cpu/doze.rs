//! Passes over the hops of a quiet room, in which the network would find nothing.
//!
//! While the network finds nothing, this learns each bin's amplitude and its spread. A source that begins
//! moves some band by several of those spreads before the network would find it, and that wakes the engine.
//! One hop of a steady noise is like another, so the network's memory is then as if it had heard them all.

use crate::engine::emphasis::{Bins, USED_BINS};
use crate::model::{ANSWERS, FRAMES_PER_HOP, ZONES};

/// The room is quiet after so many hops, 2 s, in which nothing was found and nothing changed much.
const QUIET_HOPS: u32 = 42;
/// The first of those tell too little of the spreads to judge by.
const LEARNING_HOPS: u32 = 12;
/// The running means reach back over so many hops at most.
const REMEMBERED_HOPS: u32 = 128;
/// A slight change keeps the engine awake for so many hops, in which a faint source can gather its score.
const WAKING_HOPS: u32 = 4;
/// Every so many hops run anyway, for a sound that gains a direction and no level.
const LOOK_EVERY: u32 = 20;

/// Rumble is never steady, and lies below the model's band.
const LOWEST_BIN: usize = 3;
/// The least and the most that a bin's standard deviation is taken to be, as parts of its mean. A steady noise has the
/// most if all microphones hear it alike.
const SPREADS: [f32; 2] = [0.03, 0.3];
/// The window makes neighbouring bins move together, which multiplies the variance of their sum by this.
const OVERLAP: f32 = 1.9;
/// The bands' widths in bins, each with the standard deviations that are a slight change. Steady noise passes
/// one of them in about one hop of a hundred.
const BANDS: [(usize, f32); 4] = [(2, 4.4), (8, 4.2), (32, 3.8), (USED_BINS, 3.2)];
/// A change that is this many times a slight one is not chance, and the room is learned anew.
const MUCH: f32 = 1.6;

pub(super) struct Doze {
    /// The hops that have been learned from, and those that must still run.
    quiet_hops: u32,
    waking_hops: u32,
    means: [f32; USED_BINS],
    variances: [f32; USED_BINS],
}

impl Default for Doze {
    fn default() -> Self {
        Self { quiet_hops: 0, waking_hops: 0, means: [0.0; USED_BINS], variances: [0.0; USED_BINS] }
    }
}

impl Doze {
    /// Takes the next hop, and says whether it can be passed over.
    #[inline(always)]
    pub fn passes_over(&mut self, frames: &[Bins; FRAMES_PER_HOP]) -> bool {
        let change = self.learn(frames);
        self.quiet_hops = self.quiet_hops.checked_add(1).unwrap_or(REMEMBERED_HOPS);
        if change > MUCH && self.quiet_hops > LEARNING_HOPS {
            self.quiet_hops = 0;
        }
        self.waking_hops = if change > 1.0 { WAKING_HOPS } else { self.waking_hops.saturating_sub(1) };
        self.quiet_hops > QUIET_HOPS && self.waking_hops == 0 && !self.quiet_hops.is_multiple_of(LOOK_EVERY)
    }

    /// Takes the network's `answers` for a hop that ran. It stays awake if any exceeds half of `faintest_score`.
    pub fn heed(&mut self, answers: &[f32], faintest_score: f32) {
        let logit = (faintest_score / (2.0 - faintest_score)).ln();
        if answers.chunks(ANSWERS).any(|answers| answers[..ZONES].iter().any(|&presence| presence > logit)) {
            self.quiet_hops = 0;
        }
    }

    /// Returns how far the hop is from those before, where 1 is a slight change.
    #[inline(always)]
    fn learn(&mut self, frames: &[Bins; FRAMES_PER_HOP]) -> f32 {
        let (rate, mut deviations) =
            (1.0 / (self.quiet_hops.min(REMEMBERED_HOPS) + 1) as f32, [0.0; USED_BINS]);
        for (bin, deviation) in deviations.iter_mut().enumerate() {
            let amplitude = frames.iter().map(|frame| frame.powers[bin]).sum::<f32>().sqrt();
            let (mean, variance) = (self.means[bin], self.variances[bin]);
            let (rise, spread) =
                (amplitude - mean, variance.sqrt().max(SPREADS[0] * mean).min(SPREADS[1] * mean));
            *deviation = rise / (spread + f32::MIN_POSITIVE);
            self.means[bin] = (1.0 - rate) * mean + rate * amplitude;
            self.variances[bin] = (1.0 - rate) * (variance + rate * rise * rise);
        }
        deviations[..LOWEST_BIN].fill(0.0);
        let (mut sums, mut summed, mut change) = (&mut deviations[..], 1, 0.0f32);
        for (width, slight) in BANDS {
            while summed < width {
                let half = sums.len() / 2;
                (0..half).for_each(|band| sums[band] = sums[2 * band] + sums[2 * band + 1]);
                (sums, summed) = (&mut sums[..half], 2 * summed);
            }
            let furthest = sums.iter().fold(0.0f32, |most, sum| most.max(sum.abs()));
            change = change.max(furthest / (slight * (OVERLAP * width as f32).sqrt()));
        }
        change
    }
}

#[cfg(test)]
mod tests {
    use std::f32::consts::TAU;

    use super::*;
    use crate::engine::cpu::CpuEngine;
    use crate::engine::{Batch, Engine, Plan};
    use crate::ingest::{Capacity, Ingest};
    use crate::locate::sigmoid;
    use crate::{Array, Mic, Model};

    const FAINTEST: f32 = 0.3;
    /// The hop in which the sound begins, and that many more follow.
    const ONSET: usize = 150;
    const HOP_LEN: usize = 768;

    /// For each hop, the highest score and whether it ran. A `sound` joins the microphones' hiss of this height.
    fn heard(hiss: f32, sound: &dyn Fn(usize) -> f32, faintest_score: f32) -> Vec<(f32, bool)> {
        // The sound comes along the x axis, and takes two samples from one microphone to the next.
        let places = [(0.0, 0.0), (0.043, 0.043), (0.086, 0.0), (0.043, -0.043)];
        let array =
            Array::new(places.iter().enumerate().map(|(mic, &(x, y))| Mic::new(mic, [x, y, 0.0]))).unwrap();
        let (mut rng, start) = (fastrand::Rng::with_seed(1), ONSET * HOP_LEN + 400);
        let instant = |n: usize| {
            [4, 2, 0, 2].map(|lag| hiss * (rng.f32() - 0.5) + n.checked_sub(start + lag).map_or(0.0, sound))
        };
        let samples = Vec::from_iter((0..2 * ONSET * HOP_LEN).flat_map(instant));

        let mut engine = CpuEngine::new(&Plan::new(&array, &Model::default()).unwrap(), 1);
        let (mut ingest, mut rest) =
            (Ingest::new(&array, 16_000, 4, Capacity::default()).unwrap(), &samples[..]);
        let hop = |hop: u64| {
            ingest.take(&mut rest).unwrap();
            let frames = ingest.frames(hop..hop + 1);
            engine.submit(Batch { frames, rolls: &[0], faintest_score, workers: ingest.workers() }).unwrap();
            let output = engine.collect().unwrap().hop(0);
            let highest =
                output.network.iter().flat_map(|answers| &answers[..ZONES]).fold(f32::MIN, |a, &b| a.max(b));
            (sigmoid(highest), output.srp.iter().any(|&power| power != 0.0))
        };
        (0..2 * ONSET as u64 - 1).map(hop).collect()
    }

    fn noise(n: usize) -> f32 {
        fastrand::Rng::with_seed(n as u64).f32() - 0.5
    }

    #[test]
    fn few_hops_of_a_quiet_room_run() {
        let ran = |faintest_score| {
            heard(1e-3, &|_| 0.0, faintest_score)[60..].iter().filter(|(_, ran)| *ran).count()
        };
        assert!(ran(FAINTEST) < 40, "{} of 239", ran(FAINTEST));
        assert_eq!(ran(0.0), 239);
    }

    #[test]
    fn a_sound_is_found_as_soon_as_ever_and_is_not_dozed_off_from() {
        let sounds: [(f32, &dyn Fn(usize) -> f32); 5] = [
            (1.0, &|n| 10.0 * noise(n)),
            (1.0, &|n| 0.7 * noise(n)),
            (1.0, &|n| n as f32 / 48e3 * noise(n)),
            (1.0, &|n| (1..12).map(|k| 0.2 * (TAU * (k * n % 80) as f32 / 80.0).sin()).sum()),
            (0.0, &|n| 1e-6 * noise(n)),
        ];
        for (index, (hiss, sound)) in sounds.into_iter().enumerate() {
            let [dozing, awake] = [FAINTEST, 0.0].map(|faintest_score| heard(hiss, sound, faintest_score));
            let first = |hops: &[(f32, bool)]| hops.iter().position(|&(score, _)| score > FAINTEST).unwrap();
            assert!(
                first(&dozing) <= first(&awake),
                "sound {index}: {} and {}",
                first(&dozing),
                first(&awake)
            );
            assert!(
                dozing.iter().zip(&awake).all(|(&(_, ran), &(score, _))| ran || score < FAINTEST),
                "sound {index}"
            );
        }
    }
}
