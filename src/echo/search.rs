//! Decides whether the microphones have an echo of the reference, and when its delay has jumped.

use super::block::{BLOCK, Block, BlockFft, TINY, mean_square};
use super::delay::{Arrival, DelayFinder, LAG_BLOCKS};
use super::subtraction::{FORGETTING, Subtraction};

/// Unrelated sounds reach a clarity of 7, and an echo passes this within a few steps.
const CLEAR: f32 = 8.0;
/// An arrival this many samples from where it was is another one.
const JUMP: f64 = 8.0;
/// The filter fails if it leaves this part of a microphone's power, once it has had so many steps.
const FAILING: f32 = 0.8;
const FIRST_STEPS: u64 = 16;
/// If it adds to that power, the delay may have jumped. The search then starts afresh, at most so often,
/// and for half as many steps it looks in each.
const BROKEN: f32 = 1.05;
const FRESH_STEPS: u64 = 64;
/// Otherwise, while there is an echo, it looks only once in this many steps.
const STEPS_PER_LOOK: u64 = 8;
/// The echo has gone after this many looks at a loud reference have found none, with nothing being removed.
const MISSES: u32 = 12;

/// What the canceller has of one step.
pub(super) struct Clues<'a> {
    pub step: u64,
    /// The sum of the references in the step before and in this one, and each microphone's block.
    pub played: [Block; 2],
    pub heard: &'a [Block],
    pub mics: &'a [Subtraction],
    /// The lag that the filter is at, and whether it has lately removed anything.
    pub lag: f64,
    pub helps: bool,
}

/// An echo for which the filter must start anew.
pub(super) struct NewEcho {
    pub lag: f64,
    /// The microphones' power against the reference's, which the paths' gain cannot exceed.
    pub power_gain: f32,
}

pub(super) struct Search {
    finder: DelayFinder,
    /// The step in which the echo was found, while there is one.
    pub found: Option<u64>,
    /// The step in which it last started afresh.
    refreshed: u64,
    misses: u32,
    /// The loudest microphone, which is the one that it listens to.
    lead: usize,
    /// The reference's recent power, now and in each step before.
    played_powers: [f32; LAG_BLOCKS],
}

impl Search {
    pub fn new() -> Self {
        let played_powers = [0.0; LAG_BLOCKS];
        Self { finder: DelayFinder::new(), found: None, refreshed: 0, misses: 0, lead: 0, played_powers }
    }

    pub fn reset(&mut self) {
        self.finder.reset();
        (self.found, self.refreshed, self.misses, self.lead) = Default::default();
        self.played_powers.fill(0.0);
    }

    pub fn take(&mut self, fft: &mut BlockFft, clues: Clues) -> Option<NewEcho> {
        let Clues { step, mics, .. } = clues;
        let loudest = (0..mics.len()).max_by(|&a, &b| mics[a].power.total_cmp(&mics[b].power));
        self.lead = loudest.filter(|&mic| mics[mic].power > 2.0 * mics[self.lead].power).unwrap_or(self.lead);
        let (lead, played_power) = (mics[self.lead], mean_square(&clues.played[1]));
        self.played_powers.rotate_right(1);
        self.played_powers[0] = FORGETTING * self.played_powers[1] + (1.0 - FORGETTING) * played_power;
        self.finder.take(fft, clues.played, clues.heard[self.lead]);

        if self.found.is_some() {
            if lead.error_power > BROKEN * lead.power && step > self.refreshed + FRESH_STEPS {
                self.finder.forget();
                self.refreshed = step;
            }
            if step > self.refreshed + FRESH_STEPS / 2 && !step.is_multiple_of(STEPS_PER_LOOK) {
                return None;
            }
        }
        let Arrival { lag, clarity } = self.finder.arrival(fft);
        let is_elsewhere = (lag as f64 - clues.lag).abs() > JUMP;
        let has_jumped =
            |found| is_elsewhere && step > found + FIRST_STEPS && lead.error_power > FAILING * lead.power;
        if clarity > CLEAR && self.found.is_none_or(has_jumped) {
            (self.found, self.misses) = (Some(step), 0);
            let power_then = self.played_powers[lag.max(0) as usize / BLOCK];
            return Some(NewEcho { lag: lag as f64, power_gain: lead.power / (power_then + TINY) });
        }
        let is_missed = clarity <= CLEAR && is_elsewhere && !clues.helps;
        self.misses = if is_missed {
            self.misses.saturating_add((played_power > self.played_powers[0]).into())
        } else {
            0
        };
        self.found.take_if(|_| self.misses >= MISSES);
        None
    }
}
