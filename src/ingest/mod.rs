//! The microphones at 16 kHz: picked from the input, resampled, calibrated, cleared of echo, framed and
//! watched for faults, once for every later stage.
//!
//! Time is counted in *steps* of 256 samples. Frame n ends with step n + 1, and a hop is three frames.

mod band;
mod calibration;
mod cancelling;
mod envelope;
mod health;
mod listening;
mod mixing;
mod moved_band;
mod outside;
mod raw_frames;
mod resamplers;
mod ring;
mod slots;
mod spectra;
#[cfg(test)]
mod tests;
mod tone;

use std::ops::Range;

use crate::array::{Array, MicSet};
use crate::dsp::{RATE_HZ, Resampler, check_rate};
use crate::echo::{EchoState, Left};
use crate::error::{Result, refuse};
use crate::model::{FRAME_STEP, FRAMES_PER_HOP};
use crate::workers::Workers;
pub(crate) use band::Band;
use calibration::Calibration;
use cancelling::Cancelling;
use listening::Listening;
use resamplers::Resamplers;
use ring::Ring;
pub(crate) use slots::Slots;
use spectra::Spectra;
pub(crate) use spectra::{BinPowers, Frames};
pub(crate) use tone::Tone;
use tone::ToneWatch;

/// How much of the past an [`Ingest`] keeps, and how much it takes at once.
#[derive(Clone, Copy)]
pub(crate) struct Capacity {
    /// One call of [`Ingest::take`] completes at most this many hops.
    pub batch_hops: usize,
    /// Spectra stay for this many hops before those of the newest batch.
    pub past_hops: usize,
    /// Audio stays for this many steps before that of the two newest batches.
    pub past_steps: usize,
    /// The threads that share a batch. They change no result.
    pub threads: usize,
}

impl Default for Capacity {
    fn default() -> Self {
        Self { batch_hops: 1, past_hops: 0, past_steps: 4, threads: 1 }
    }
}

/// A point in the input.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Position {
    /// The steps that are complete.
    pub steps: u64,
    /// The samples per channel that have been taken, at the input's own rate.
    pub input_len: u64,
    /// The microphones that count as dead here.
    pub dead_mics: MicSet,
    /// Those that have proved to be copies or mixes of others.
    pub mixed_mics: MicSet,
    /// The steps that were complete when any microphone last gave more than a constant.
    pub sounded_steps: u64,
    /// The integral over all frames so far of the microphones' mean square, without their offsets, in seconds.
    pub energy: f64,
    /// That of the loudest of the newest hop's frames, within the band in use.
    pub loudness: f32,
    pub echo: EchoState,
    /// The frequency of the first strong sound outside the band in use.
    pub outside_hz: Option<f32>,
    /// As of the last whole hop.
    pub tone: Option<Tone>,
}

pub(crate) struct Ingest {
    rate_hz: u32,
    channels: usize,
    /// The places among the input's channels of each microphone, and of each reference.
    channel_map: Vec<usize>,
    reference_map: Vec<usize>,
    resamplers: Resamplers,
    calibration: Calibration,
    ring: Ring,
    /// There is none without a reference.
    cancelling: Option<Box<Cancelling>>,
    spectra: Spectra,
    listening: Listening,
    tones: ToneWatch,
    workers: Workers,
    /// Where each of the ring's steps ended.
    step_ends: Vec<Position>,
    now: Position,
}

impl Ingest {
    /// For interleaved input of `channels` channels at `rate_hz`.
    pub fn new(array: &Array, rate_hz: u32, channels: usize, capacity: Capacity) -> Result<Self> {
        check_rate(rate_hz).and_then(|()| array.check_size())?;
        let channel_map = array.channel_map(channels)?;
        let Capacity { batch_hops, past_hops, past_steps, threads } = capacity;
        let references = array.reference_map(channels)?;
        let (mics, picked) = (channel_map.len(), [&channel_map, references].concat());
        // The unfinished hop, the canceller's look-ahead and the padding at the end need room too.
        let steps = past_steps + 2 * (batch_hops + 1) * FRAMES_PER_HOP + 1;
        Ok(Self {
            resamplers: Resamplers::new(rate_hz, channels, &picked, steps, threads)?,
            calibration: Calibration::new(array.mics()),
            ring: Ring::new(picked.len(), steps),
            cancelling: (!references.is_empty())
                .then(|| Box::new(Cancelling::new(array, references.len(), steps))),
            spectra: Spectra::new(rate_hz, mics, batch_hops, past_hops, threads),
            listening: Listening::default(),
            tones: ToneWatch::new(array.crossing_s()),
            workers: Workers::new(threads)?,
            step_ends: vec![Position::default(); steps],
            now: Position::default(),
            rate_hz,
            channels,
            channel_map,
            reference_map: references.to_vec(),
        })
    }

    /// From here on its spectra hold only `band`. Its audio stays whole.
    pub fn listen_to(&mut self, band: Band, array: &Array) {
        self.listening = Listening::new(band, array, self.rate_hz, self.channels, &self.channel_map);
        self.tones = ToneWatch::new(array.crossing_s() * band.scale);
    }

    /// Takes from `samples` until a batch is complete or they run out.
    pub fn take(&mut self, samples: &mut &[f32]) -> Result<()> {
        if !samples.len().is_multiple_of(self.channels) {
            refuse!("a block of {} samples does not divide into {} channels", samples.len(), self.channels);
        }
        let (first_frame, all) = (self.now.steps.saturating_sub(1), *samples);
        let steps = self.fill(samples, self.spectra.batch_end(first_frame) + 1);
        let Self { channels, ring, cancelling, spectra, listening, tones, workers, step_ends, now, .. } =
            self;
        spectra.transform(ring, first_frame..steps.saturating_sub(1), workers);
        let mut taken = &all[..all.len() - samples.len()];
        while now.steps < steps {
            let slot = (now.steps % step_ends.len() as u64) as usize;
            let (of_step, rest) =
                taken.split_at((step_ends[slot].input_len - now.input_len) as usize * *channels);
            listening.push(of_step, now.steps);
            (taken, now.input_len) = (rest, step_ends[slot].input_len);
            if let Some(frame) = now.steps.checked_sub(1) {
                (now.dead_mics, now.mixed_mics) = (spectra.examine(frame), spectra.mixed());
                let whole = spectra.mean_square(frame);
                cancelling.iter_mut().for_each(|cancelling| cancelling.hide_residual(spectra, frame));
                let mean_square = listening.narrow(spectra, frame, now.dead_mics).unwrap_or(whole);
                now.energy += f64::from(mean_square) * FRAME_STEP as f64 / f64::from(RATE_HZ);
                let of_earlier_frames =
                    if frame.is_multiple_of(FRAMES_PER_HOP as u64) { 0.0 } else { now.loudness };
                now.loudness = spectra.loudness(frame).max(of_earlier_frames);
                now.outside_hz = listening.outside_hz;
                if now.steps.is_multiple_of(FRAMES_PER_HOP as u64) {
                    now.tone = tones.hear(spectra.of_frame(frame), &spectra.mean_powers(frame));
                }
            }
            (now.steps, now.echo) = (now.steps + 1, step_ends[slot].echo);
            now.sounded_steps = now.sounded_steps.max(step_ends[slot].sounded_steps);
            step_ends[slot] = *now;
        }
        listening.push(taken, now.steps);
        now.input_len += (taken.len() / *channels) as u64;
        Ok(())
    }

    /// Resamples, calibrates and cancels until `until_step` steps are complete or `samples` run out, and returns how
    /// many are. For each new one it notes the input's length, whether it sounds, and how the cancelling went.
    fn fill(&mut self, samples: &mut &[f32], until_step: u64) -> u64 {
        let Self { resamplers, calibration, ring, cancelling, workers, step_ends, .. } = self;
        let lookahead = cancelling.as_ref().map_or(0, |cancelling| cancelling.lookahead_steps());
        let (first, mut steps) = (ring.steps, self.now.steps);
        let input_lens = resamplers.fill(ring, samples, until_step + lookahead, workers);
        calibration.apply(ring, first..ring.steps);
        for (newest, &input_len) in (first..).zip(input_lens) {
            // This comes first, since the canceller makes a sound of silence while its reference plays.
            let sounds = ring.sounds(self.channel_map.len(), steps);
            let echo = cancelling.as_mut().map(|cancelling| cancelling.advance(ring, newest, steps));
            if let Some(echo) = echo.unwrap_or(Some(EchoState::default())) {
                let slot = (steps % step_ends.len() as u64) as usize;
                steps += 1;
                let sounded_steps = if sounds { steps } else { 0 };
                step_ends[slot] = Position { input_len, sounded_steps, echo, ..Position::default() };
            }
        }
        steps
    }

    /// Ends the input: what the resampler still holds goes into the ring, followed by silence.
    pub fn finish(&mut self) {
        let silence = vec![0.0; 4 * FRAME_STEP * self.rate_hz.div_ceil(RATE_HZ) as usize * self.channels];
        self.fill(&mut &silence[..], self.now.steps + 2);
    }

    /// Begins anew, as if it had just been made.
    pub fn reset(&mut self) {
        self.resamplers.reset();
        self.ring.steps = 0;
        self.cancelling.iter_mut().for_each(|cancelling| cancelling.reset());
        self.spectra.reset();
        self.listening.reset();
        self.tones.reset();
        self.now = Position::default();
    }

    pub fn rate_hz(&self) -> u32 {
        self.rate_hz
    }

    /// Its threads, which are idle between its calls.
    pub fn workers(&self) -> &Workers {
        &self.workers
    }

    /// Each microphone's place among the input's channels.
    pub fn channel_map(&self) -> &[usize] {
        &self.channel_map
    }

    pub fn reference_map(&self) -> &[usize] {
        &self.reference_map
    }

    /// The samples by which the resampler and the calibration delay the sound.
    pub fn delay(&self) -> u64 {
        (self.resamplers.delay() + self.calibration.delay()) as u64
    }

    /// The newest sample that has been taken.
    pub fn now(&self) -> Position {
        self.now
    }

    /// The hops that are complete.
    pub fn hops(&self) -> u64 {
        self.now.steps.saturating_sub(1) / FRAMES_PER_HOP as u64
    }

    /// Where a recent step ended. A step that is not complete ends now.
    pub fn end_of_step(&self, step: u64) -> Position {
        if step < self.now.steps {
            self.step_ends[(step % self.step_ends.len() as u64) as usize]
        } else {
            self.now
        }
    }

    /// Where a recent hop ended.
    pub fn end_of_hop(&self, hop: u64) -> Position {
        self.end_of_step((hop + 1) * FRAMES_PER_HOP as u64)
    }

    /// How many samples at 16 kHz the input is long at `position`.
    pub fn len_at(&self, position: Position) -> u64 {
        Resampler::output_len(self.rate_hz, position.input_len)
    }

    /// The `N` samples of `mic` that end with `step`.
    pub fn frame<const N: usize>(&self, mic: usize, step: u64) -> [f32; N] {
        self.ring.frame(mic, step)
    }

    /// The echo that is left in the locator's frame that ends with `step`,
    /// if there is an echo. A step that is not complete has that of the last one.
    pub fn echo_left(&self, step: u64) -> Option<&Left> {
        self.cancelling.as_ref()?.left_in(step.min(self.now.steps.checked_sub(1)?))
    }

    /// Those of some hops of one batch.
    pub fn frames(&self, hops: Range<u64>) -> Frames<'_> {
        self.spectra.of_hops(hops)
    }
}
