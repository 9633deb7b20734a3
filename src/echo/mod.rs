//! Cancels the echo of the device's own loudspeaker in all microphones, from a reference of what it plays.
//!
//! Until a reference sounds and its echo has been found, the microphones are left exactly as they are.
//! The constants were chosen on simulated rooms like those of `recipe.echo`.

mod block;
mod change;
mod comfort;
mod delay;
mod drift;
mod filter;
mod line;
mod residual;
mod search;
mod subtraction;
mod watch;

use arrayvec::ArrayVec;

use crate::array::MAX_MICS;
use crate::dsp::RATE_HZ;
use block::{BLOCK, Block, BlockFft, CHUNKS, TINY};
use change::ChangeDetector;
pub(crate) use comfort::ComfortNoise;
use delay::{EARLIEST, LAG_BLOCKS};
use drift::Drift;
pub(crate) use drift::HANDOVER_S;
use filter::{Filter, PARTITIONS};
use line::DelayLine;
pub(crate) use residual::{Left, Removed, Residual, may_be_echo};
use search::{Clues, NewEcho, Search};
use subtraction::Subtraction;
pub(crate) use watch::Troubles;
use watch::Watch;

/// The paths begin this many samples, 5 ms, before the strongest arrival.
const MARGIN: f64 = 80.0;
/// The delays that the references can be read at. Below the last, reading needs their next step.
const SHORTEST_DELAY: f64 = -(EARLIEST as f64) - MARGIN;
const LONGEST_DELAY: f64 = ((LAG_BLOCKS + 1) * BLOCK) as f64;
const LOOKS_AHEAD: f64 = 16.0;
/// The steps for which a sound of the reference can still be heard.
const RINGING_STEPS: u64 = (LAG_BLOCKS + PARTITIONS) as u64;
/// A filter converges sooner if it overrates the gain of new paths by this much.
const BOLDNESS: f32 = 2.0;
/// The forgetting factor of the powers before and after cancelling, for a step: 0.8 s.
const REPORT_FORGETTING: f32 = 0.98;

/// How the cancelling goes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct EchoState {
    /// How much quieter the microphones have lately become, while there is an echo.
    pub removed_db: Option<f32>,
    /// How long after the reference the echo comes, once it has been found.
    pub lag_s: Option<f32>,
    /// How much that has grown, as the clocks have drifted.
    pub slip_s: f64,
    /// How long ago the echo was found.
    pub age_s: Option<f32>,
    pub troubles: Troubles,
}

pub(crate) struct EchoCanceller {
    fft: BlockFft,
    line: DelayLine,
    watch: Watch,
    search: Search,
    drift: Drift,
    filter: Filter,
    detector: ChangeDetector,
    mics: Vec<Subtraction>,
    references: usize,
    /// The step that is cancelled next.
    step: u64,
    looks_ahead: bool,
    /// Whether the filter has the references up to the last step.
    is_running: bool,
    /// The microphones' recent power before and after cancelling.
    before: f32,
    after: f32,
}

impl EchoCanceller {
    pub fn new(mics: usize, references: usize) -> Self {
        Self {
            fft: BlockFft::new(),
            line: DelayLine::new(references, RINGING_STEPS as usize + 4),
            watch: Watch::default(),
            search: Search::new(),
            drift: Drift::default(),
            filter: Filter::new(mics, references),
            detector: ChangeDetector::new(mics),
            mics: vec![Subtraction::default(); mics],
            references,
            step: 0,
            looks_ahead: false,
            is_running: false,
            before: 0.0,
            after: 0.0,
        }
    }

    pub fn reset(&mut self) {
        self.line.reset();
        self.search.reset();
        (self.watch, self.drift, self.step, self.looks_ahead, self.is_running) = Default::default();
        self.mics.fill(Subtraction::default());
    }

    /// Takes the next step of the references.
    pub fn play<'a>(&mut self, references: impl Iterator<Item = &'a Block> + Clone) {
        let step = self.line.steps;
        self.line.push(references.clone());
        self.watch.take(step, references, &self.line.mix(step as i64));
    }

    /// The steps by which the microphones must wait for the references: one, from when an echo has
    /// come too soon after its reference to be predicted, and else none.
    pub fn lookahead_steps(&self) -> u64 {
        self.looks_ahead.into()
    }

    /// Takes the echo out of the microphones' next step, and says what it took out, if anything.
    pub fn cancel(&mut self, blocks: &mut [&mut Block]) -> Option<Removed> {
        let (step, was_running) = (self.step, std::mem::take(&mut self.is_running));
        self.step += 1;
        if self.watch.last_sound.is_none_or(|last| last + RINGING_STEPS < step) {
            self.drift.coast();
            self.mics.fill(Subtraction::default());
            return None;
        }
        let heard: ArrayVec<Block, MAX_MICS> =
            self.mics.iter_mut().zip(&*blocks).map(|(mic, block)| mic.hear(block)).collect();
        let is_new = self.look_for_echo(step, &heard);
        self.search.found?;

        self.drift.delay = self.drift.delay.clamp(SHORTEST_DELAY, LONGEST_DELAY);
        self.looks_ahead |= self.drift.delay < LOOKS_AHEAD;
        self.is_running = step + self.lookahead_steps() < self.line.steps;
        self.is_running.then(|| {
            self.feed_filter(step, if was_running && !is_new { 1 } else { PARTITIONS });
            self.subtract(blocks, &heard);
            let changes = self.learn();
            let shares: ArrayVec<f32, MAX_MICS> = self.mics.iter().map(|mic| mic.share).collect();
            Removed::of(&self.filter, &shares, &changes)
        })
    }

    pub fn state(&self) -> EchoState {
        EchoState {
            removed_db: self.is_running.then(|| 10.0 * ((self.before + TINY) / (self.after + TINY)).log10()),
            lag_s: self.search.found.map(|_| (self.drift.delay + MARGIN) as f32 / RATE_HZ as f32),
            slip_s: self.drift.slip / f64::from(RATE_HZ),
            age_s: self.search.found.map(|found| (self.step - found) as f32 * BLOCK as f32 / RATE_HZ as f32),
            troubles: self.watch.troubles,
        }
    }

    /// Returns whether there is a new echo, for which the filter has started anew.
    fn look_for_echo(&mut self, step: u64, heard: &[Block]) -> bool {
        let played = [step as i64 - 1, step as i64].map(|step| self.line.mix(step));
        let (lag, helps) = (self.drift.delay + MARGIN, self.after < 0.9 * self.before);
        let new =
            self.search.take(&mut self.fft, Clues { step, played, heard, mics: &self.mics, lag, helps });
        self.watch.note_echo(self.search.found.is_some());
        let Some(NewEcho { lag, power_gain }) = new else { return false };
        tracing::debug!(step, lag, power_gain, "found an echo");
        self.filter.restart(BOLDNESS * power_gain);
        self.drift.restart(lag - MARGIN);
        self.detector.reset();
        self.mics.iter_mut().for_each(Subtraction::restart);
        (self.before, self.after) = (0.0, 0.0);
        true
    }

    /// Gives the filter this `count` of the references' steps, up to `last_step`.
    fn feed_filter(&mut self, last_step: u64, count: usize) {
        for step in (0..count as i64).rev().map(|age| last_step as i64 - age) {
            let blocks =
                |reference| [step - 1, step].map(|step| self.line.read(reference, step, self.drift.delay));
            self.filter.push((0..self.references).map(blocks).map(|blocks| self.fft.forward(blocks)));
        }
    }

    fn subtract(&mut self, blocks: &mut [&mut Block], heard: &[Block]) {
        (self.before, self.after) = (REPORT_FORGETTING * self.before, REPORT_FORGETTING * self.after);
        for (mic, (subtraction, block)) in self.mics.iter_mut().zip(blocks).enumerate() {
            let echo = self.filter.estimate(&mut self.fft, mic, &heard[mic]);
            let [before, after] = subtraction.subtract(block, &heard[mic], echo);
            (self.before, self.after) = (self.before + before, self.after + after);
        }
    }

    /// Returns, for each chunk of bins, the part of their power by which the paths have just changed.
    fn learn(&mut self) -> [f32; CHUNKS] {
        self.filter.adapt(&mut self.fft);
        let timing = self.detector.take(&self.filter);
        let changes = self.detector.changes().inspect(|changes| {
            self.filter.doubt(changes);
            self.drift.doubt();
        });
        self.drift.follow(timing);
        changes.unwrap_or_default()
    }
}
