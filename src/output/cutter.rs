//! Cuts the beam on each source into its segments, with a margin at either end.

use super::wav::MONO;
use crate::beam::SourceAudio;
use crate::dsp::RATE_HZ;
use crate::event::Event;
use crate::pipeline::Hop;
use crate::track::LONGEST_LEAD_S;

/// The faint first and last sounds of a word lie outside what the locator hears. With these margins a
/// recogniser makes a fifth fewer errors in noise.
const MARGIN_S: f64 = 0.15;
/// A start or an end is told late, so this many samples are held back. That leaves a hop to spare.
const HELD: usize = ((LONGEST_LEAD_S + MARGIN_S as f32 + 0.1) * RATE_HZ as f32) as usize;

/// Where the audio of one segment goes.
pub(crate) trait Tape {
    fn push_audio(&mut self, samples: &[f32]);

    fn push_silence(&mut self, len: u64);
}

/// For each hop, its user calls `hear`, acts on each event, and then calls `release`.
pub(crate) struct Cutter<T> {
    voices: Vec<Voice<T>>,
}

/// The newest audio of one source, and the tape of its segment while there is one.
struct Voice<T> {
    id: u64,
    held: Vec<f32>,
    /// The number of the first held sample, counted from the start of the input.
    first: u64,
    tape: Option<T>,
}

impl<T: Tape> Cutter<T> {
    pub fn new() -> Self {
        Self { voices: Vec::new() }
    }

    pub fn hear(&mut self, hop: &Hop) {
        hop.source_audio().for_each(|audio| self.voice(audio.id).push(audio));
    }

    /// Without a tape, the segment is dropped.
    pub fn begin(&mut self, id: u64, start_s: f64, mut tape: Option<T>) {
        let (voice, start) = (self.voice(id), MONO.len(start_s - MARGIN_S));
        voice.release(start);
        tape.iter_mut().for_each(|tape| tape.push_silence(voice.first - start));
        voice.tape = tape;
    }

    /// Completes the segment's tape, and gives it back.
    pub fn end(&mut self, id: u64, end_s: f64) -> Option<T> {
        let voice = self.voice(id);
        voice.release(MONO.len(end_s + MARGIN_S).min(voice.end()));
        voice.tape.take()
    }

    /// Completes every tape with all the audio that there is, and gives them back.
    pub fn end_all(self) -> impl Iterator<Item = T> {
        self.voices.into_iter().filter_map(|mut voice| {
            voice.release(voice.end());
            voice.tape
        })
    }

    /// Drops the sources that `event` says will not come back, if it says so of any.
    pub fn forget(&mut self, event: &Event) {
        match *event {
            Event::SourceForgotten { id } => self.voices.retain(|voice| voice.id != id),
            Event::Reset => self.voices.clear(),
            _ => {}
        }
    }

    /// Passes on the audio that no later event can concern.
    pub fn release(&mut self) {
        for voice in &mut self.voices {
            voice.release(voice.end().saturating_sub(HELD as u64));
        }
    }

    /// The tapes of the segments that have begun and not ended.
    pub fn tapes(&mut self) -> impl Iterator<Item = &mut T> {
        self.voices.iter_mut().flat_map(|voice| &mut voice.tape)
    }

    fn voice(&mut self, id: u64) -> &mut Voice<T> {
        let place = self.voices.iter().position(|voice| voice.id == id).unwrap_or(self.voices.len());
        if place == self.voices.len() {
            self.voices.push(Voice { id, held: Vec::with_capacity(3 * HELD), first: 0, tape: None });
        }
        &mut self.voices[place]
    }
}

impl<T: Tape> Voice<T> {
    /// The number of the sample after the last that it has.
    fn end(&self) -> u64 {
        self.first + self.held.len() as u64
    }

    fn push(&mut self, audio: SourceAudio) {
        let (first, end) = (MONO.len(audio.start_s), self.end());
        // After a pause, what is held may still lie within a segment or after its end.
        match first.saturating_sub(end) {
            pause if pause > HELD as u64 => self.release(first),
            pause => self.held.resize(self.held.len() + pause as usize, 0.0),
        }
        self.held.extend(audio.samples);
    }

    /// Writes or drops all before the sample numbered `end`. Where it has no audio, that is silence.
    fn release(&mut self, end: u64) {
        let len = end.saturating_sub(self.first);
        let released = self.held.drain(..len.min(self.held.len() as u64) as usize);
        if let Some(tape) = &mut self.tape {
            tape.push_audio(released.as_slice());
            tape.push_silence(len - released.len() as u64);
        }
        self.first += len;
    }
}
