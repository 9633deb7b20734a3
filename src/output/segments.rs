//! `--segments`: a file for each segment, with a margin at either end.

use std::path::{Path, PathBuf};

use super::destination::{Mode, create_folder};
use super::sink::{Outbox, Sink};
use super::wav::{MONO, WavWriter};
use crate::beam::SourceAudio;
use crate::dsp::RATE_HZ;
use crate::error::Result;
use crate::event::Event;
use crate::pipeline::Hop;
use crate::track::LONGEST_LEAD_S;

/// The faint first and last sounds of a word lie outside what the locator hears. With these margins a
/// recogniser makes a fifth fewer errors in noise.
const MARGIN_S: f64 = 0.15;
/// A start or an end is told late, so this many samples are held back. That leaves a hop to spare.
const HELD: usize = ((LONGEST_LEAD_S + MARGIN_S as f32 + 0.1) * RATE_HZ as f32) as usize;

/// The newest audio of one source, and the file of its segment while there is one.
struct Voice {
    id: u64,
    held: Vec<f32>,
    /// The number of the first held sample, counted from the start of the input.
    first: u64,
    writer: Option<WavWriter>,
}

pub(crate) struct SegmentFiles {
    folder: PathBuf,
    mode: Mode,
    voices: Vec<Voice>,
}

impl SegmentFiles {
    pub fn create(folder: &Path, mode: Mode) -> Result<Self> {
        create_folder(folder)?;
        Ok(Self { folder: folder.to_owned(), mode, voices: Vec::new() })
    }

    fn voice(&mut self, id: u64) -> &mut Voice {
        let place = self.voices.iter().position(|voice| voice.id == id).unwrap_or(self.voices.len());
        if place == self.voices.len() {
            self.voices.push(Voice { id, held: Vec::with_capacity(3 * HELD), first: 0, writer: None });
        }
        &mut self.voices[place]
    }

    /// Acts on the event at `index` of the outbox.
    fn follow(&mut self, index: usize, outbox: &mut Outbox) -> Result<()> {
        match outbox.events[index] {
            Event::SegmentStart { id, start_s, .. } => {
                let path = self.folder.join(format!("{start_s:010.3}-{id}.wav"));
                let writer = outbox.tolerate(self.mode, WavWriter::create_new(&path, self.mode))?;
                self.voice(id).begin(MONO.len(start_s - MARGIN_S), writer);
            }
            Event::SegmentEnd { id, end_s, .. } => {
                let voice = self.voice(id);
                voice.release(MONO.len(end_s + MARGIN_S).min(voice.end()));
                let writer = voice.writer.take();
                if let Event::SegmentEnd { path, .. } = &mut outbox.events[index] {
                    *path = writer.as_ref().map(|writer| writer.name().to_owned());
                }
                writer.into_iter().for_each(|writer| writer.close(outbox));
            }
            Event::SourceForgotten { id } => self.voices.retain(|voice| voice.id != id),
            Event::Reset => self.voices.clear(),
            _ => {}
        }
        Ok(())
    }
}

impl Voice {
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

    fn begin(&mut self, start: u64, mut writer: Option<WavWriter>) {
        self.release(start);
        writer.iter_mut().for_each(|writer| writer.push_silence(self.first - start));
        self.writer = writer;
    }

    /// Writes or drops all before the sample numbered `end`. Where it has no audio, that is silence.
    fn release(&mut self, end: u64) {
        let len = end.saturating_sub(self.first);
        let released = self.held.drain(..len.min(self.held.len() as u64) as usize);
        if let Some(writer) = &mut self.writer {
            writer.push_mono(released.as_slice());
            writer.push_silence(len - released.len() as u64);
        }
        self.first += len;
    }
}

impl Sink for SegmentFiles {
    fn take(&mut self, hop: &Hop, outbox: &mut Outbox) -> Result<()> {
        hop.source_audio().for_each(|audio| self.voice(audio.id).push(audio));
        (0..outbox.events.len()).try_for_each(|index| self.follow(index, outbox))?;
        for voice in &mut self.voices {
            voice.release(voice.end().saturating_sub(HELD as u64));
        }
        let mut writers = self.voices.iter_mut().flat_map(|voice| &mut voice.writer);
        if hop.has_estimate() { Ok(()) } else { writers.try_for_each(|writer| writer.flush(outbox)) }
    }
}
