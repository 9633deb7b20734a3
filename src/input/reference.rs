//! Adds a separate reference to the microphones' blocks, as further channels at their rate.
//!
//! The echo canceller finds the exact delay itself. This only keeps it within the canceller's reach:
//! by the times at which two cards deliver, and by taking over the drift that the canceller measures.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crossbeam_channel::RecvTimeoutError;
use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{
    Adjustable, Async, FixedAsync, Resampler, SincInterpolationParameters, SincInterpolationType,
    WindowFunction,
};

use super::{Block, Feed, Format, Message};
use crate::array::MAX_REFERENCES;
use crate::echo::HANDOVER_S;
use crate::error::{Error, Result};
use crate::event::Event;

/// The reference is taken this far ahead, so that it precedes its echo though two cards deliver unevenly.
const LEAD_S: f64 = 0.024;
/// Two cards are put in step again when they are out by the first of these on average, or by the second at once.
const SLACK_S: f64 = 0.02;
const MOST_SLACK_S: f64 = 0.15;
/// Live microphones wait this long for the reference, and then go on without.
const PATIENCE: Duration = Duration::from_millis(100);
/// A reference that has given nothing for this long is lost.
const LOST_S: f64 = 1.0;
/// The resampler gives this many samples at a time, and runs fast or slow by this part at most.
const CHUNK: usize = 64;
const MOST_DRIFT: f64 = 0.002;
/// The length of its filter, in samples of the slower rate.
const TAPS: usize = 96;

pub(super) struct Reference {
    feed: Feed,
    /// The microphones' format with the reference's channels after theirs.
    format: Format,
    resampler: Async<f32>,
    /// All interleaved: the newest block, what waits for the resampler, and what that has given.
    decoded: Vec<f32>,
    waiting: Vec<f32>,
    ready: VecDeque<f32>,
    /// The samples per channel that are still to be dropped from `ready`.
    to_drop: usize,
    /// When a card delivered the last of `waiting`, and by how much it is too far ahead on average.
    arrived: Option<Instant>,
    ahead_s: Option<f64>,
    /// For how long silence has stood in for it.
    missing_s: f64,
    has_been_lost: bool,
    /// What it has to tell.
    pub messages: VecDeque<Message>,
}

impl Reference {
    pub fn new(feed: Feed, format: Format) -> Result<Self> {
        let ratio = f64::from(format.rate_hz) / f64::from(feed.format.rate_hz);
        // What the filter took off the top of the band could not be cancelled.
        let taps = (TAPS as f64 / ratio.min(1.0)) as usize;
        let filter = SincInterpolationParameters::new(taps, WindowFunction::BlackmanHarris2)
            .f_cutoff(1.0)
            .interpolation(SincInterpolationType::Linear)
            .oversampling_factor(256);
        let resampler = Async::new_sinc(
            ratio,
            1.0 + 2.0 * MOST_DRIFT,
            &filter,
            CHUNK,
            format.references,
            FixedAsync::Output,
        )
        .map_err(|error| Error::System(format!("cannot resample {}: {error}", feed.name)))?;
        Ok(Self {
            to_drop: resampler.output_delay() + format.len(LEAD_S) as usize,
            decoded: Vec::new(),
            waiting: Vec::new(),
            ready: VecDeque::new(),
            arrived: None,
            ahead_s: None,
            missing_s: 0.0,
            has_been_lost: false,
            messages: VecDeque::new(),
            feed,
            format,
            resampler,
        })
    }

    /// Takes the time by which the echo has drifted away from the reference so far.
    pub fn follow(&mut self, slip_s: f64) {
        let stretch = 1.0 + (slip_s / HANDOVER_S).clamp(-MOST_DRIFT, MOST_DRIFT);
        self.resampler.set_resample_ratio_relative(stretch, false).expect("it was made for this range");
    }

    /// Widens a block of the microphones' channels by its own.
    pub fn add_to(&mut self, block: &mut Block) {
        let Format { references, encoding, .. } = self.format;
        let (stride, own_stride) =
            (self.format.stride(), self.format.stride() - references * encoding.bytes());
        let len = block.bytes.len() / own_stride;
        match block.arrived.filter(|_| self.feed.is_live()) {
            Some(arrived) => self.keep_in_step(arrived, self.format.seconds(len as u64)),
            None => self.to_drop += block.gap.map_or(0, |gap| gap.len as usize),
        }
        self.fill(len, if block.arrived.is_some() { PATIENCE } else { Duration::MAX });

        block.bytes.resize(len * stride, 0);
        for instant in (0..len).rev() {
            block.bytes.copy_within(instant * own_stride..(instant + 1) * own_stride, instant * stride);
        }
        let slots = block
            .bytes
            .chunks_exact_mut(stride)
            .flat_map(|bytes| bytes[own_stride..].chunks_exact_mut(encoding.bytes()));
        slots
            .zip(self.ready.drain(..len * references))
            .for_each(|(slot, sample)| encoding.encode(sample, slot));
    }

    /// Drops samples or puts silence in, if the two cards' blocks have got out of step.
    fn keep_in_step(&mut self, mics_arrived: Instant, block_s: f64) {
        while self.receive(Duration::ZERO) {}
        let Some(arrived) = self.arrived else { return };
        let later_s = (arrived - mics_arrived).as_secs_f64() - (mics_arrived - arrived).as_secs_f64();
        if later_s < -LOST_S {
            return self.start_anew();
        }
        let in_hand = self.ready.len() / self.format.references + self.resampler.output_delay();
        let in_hand_s = self.feed.format.seconds((self.waiting.len() / self.format.references) as u64)
            + self.format.seconds(in_hand as u64)
            - self.format.seconds(self.to_drop as u64);
        let ahead_s = later_s - in_hand_s + block_s - LEAD_S;
        let mean_s = self.ahead_s.map(|mean_s| mean_s + block_s.min(1.0) * (ahead_s - mean_s));
        let error_s = mean_s.filter(|_| ahead_s.abs() < MOST_SLACK_S).unwrap_or(ahead_s);
        self.ahead_s = mean_s.filter(|_| error_s.abs() < SLACK_S);
        if self.ahead_s.is_none() {
            tracing::debug!(error_s, "putting the reference in step");
            let len = self.format.len(error_s.abs()) as usize;
            if error_s < 0.0 {
                self.to_drop += len;
            } else {
                (0..len * self.format.references).for_each(|_| self.ready.push_front(0.0));
            }
            self.ahead_s = Some(0.0);
        }
    }

    /// Makes `len` samples per channel ready. Silence stands in for those that do not come.
    fn fill(&mut self, len: usize, patience: Duration) {
        let channels = self.format.references;
        loop {
            let dropped = self.to_drop.min(self.ready.len() / channels);
            self.ready.drain(..dropped * channels);
            self.to_drop -= dropped;
            let needed = self.resampler.input_frames_next();
            if self.ready.len() >= len * channels {
                return;
            } else if self.waiting.len() >= needed * channels {
                self.resample(needed);
            } else if !self.receive(if self.missing_s > 0.0 { Duration::ZERO } else { patience }) {
                break;
            }
        }
        self.missing_s += self.format.seconds((len - self.ready.len() / channels) as u64);
        self.ready.resize(len * channels, 0.0);
        if self.feed.is_live() {
            self.start_anew();
        }
        if self.missing_s > LOST_S && !std::mem::replace(&mut self.has_been_lost, true) {
            let name = &self.feed.name;
            let warning =
                format!("the reference {name} gives no more audio, so no echo is cancelled meanwhile");
            self.messages.push_back(Message::Event(Event::warning(warning)));
        }
    }

    fn resample(&mut self, input_len: usize) {
        const SIZED: &str = "the buffers were sized for this resampler";
        let (channels, mut chunk) = (self.format.references, [0.0; CHUNK * MAX_REFERENCES]);
        let input = InterleavedSlice::new(&self.waiting, channels, input_len).expect(SIZED);
        let mut output = InterleavedSlice::new_mut(&mut chunk, channels, CHUNK).expect(SIZED);
        self.resampler.process_into_buffer(&input, &mut output, None).expect(SIZED);
        self.waiting.drain(..input_len * channels);
        self.ready.extend(&chunk[..CHUNK * channels]);
    }

    /// Takes the next message of its feed, and says whether one came.
    fn receive(&mut self, patience: Duration) -> bool {
        match self.feed.next(patience) {
            Ok(Message::Audio(block)) => {
                if block.gap.is_some() {
                    self.start_anew();
                }
                self.feed.format.encoding.decode(&block.bytes, &mut self.decoded);
                self.waiting
                    .extend(self.decoded.iter().map(|&sample| if sample.is_finite() { sample } else { 0.0 }));
                (self.arrived, self.missing_s) = (block.arrived, 0.0);
                self.feed.recycle(block);
            }
            // That its card has gone shows as missing audio, and is not the microphones' outage.
            Ok(Message::Event(Event::DeviceLost { .. })) => {}
            Ok(message) => self.messages.push_back(message),
            Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => return false,
        }
        true
    }

    /// Forgets a card's audio and timing, since there is a gap after them.
    fn start_anew(&mut self) {
        self.waiting.clear();
        (self.arrived, self.ahead_s, self.to_drop) = (None, None, 0);
    }
}
