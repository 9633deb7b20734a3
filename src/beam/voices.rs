//! A beam on each source, for as long as it is reported.

use super::analysis::Analysis;
use super::options::BeamOptions;
use super::single::{Beam, Shared};
use super::synthesis::{Cursor, FRAME};
use crate::dsp::RATE_HZ;
use crate::ingest::Ingest;
use crate::model::FRAME_STEP;
use crate::track::{KnownSource, LONGEST_LEAD_S, MAX_SOURCES};

/// A source is reported a moment after it begins, so its beam starts at least this far back: 0.4 s.
const PRE_ROLL_STEPS: u64 = 25;
/// It also starts at least this long before the source's segment.
const MARGIN_S: f32 = 0.25;
pub(super) const LONGEST_PRE_ROLL_STEPS: u64 = steps_in(LONGEST_LEAD_S + MARGIN_S);

const fn steps_in(seconds: f32) -> u64 {
    (seconds * (RATE_HZ as f32 / FRAME_STEP as f32)).ceil() as u64
}

/// The next samples of the beam on one source.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SourceAudio<'a> {
    /// The source's id.
    pub id: u64,
    /// The time of the first sample. The samples follow on from the source's last, except after a pause.
    pub start_s: f64,
    /// Mono, at 16 kHz.
    pub samples: &'a [f32],
}

/// A source that has been listened to, for as long as its id can come back.
struct Voice {
    id: u64,
    key: u64,
    /// It has one while it is reported.
    beam: Option<Beam>,
    cursor: Cursor,
    /// What has not been handed out yet, and when that starts.
    audio: Vec<f32>,
    start_s: f64,
    is_forgotten: bool,
}

#[derive(Default)]
pub(super) struct Voices {
    voices: Vec<Voice>,
    /// Beams that wait for a source. There are none until `provide` has been called.
    spare: Vec<Beam>,
    /// The time of the sample numbered 0, which a gap in the input moves.
    pub origin_s: f64,
}

impl Voices {
    /// Makes its beams, unless it has them.
    pub fn provide(&mut self, analysis: &Analysis, options: &BeamOptions) {
        if self.beams().next().is_none() {
            self.spare.extend((MAX_SOURCES..2 * MAX_SOURCES).map(|slot| Beam::new(slot, analysis, options)));
        }
    }

    pub fn reset(&mut self) {
        self.spare.extend(self.voices.drain(..).flat_map(|voice| voice.beam));
        self.origin_s = 0.0;
    }

    pub fn beams(&mut self) -> impl Iterator<Item = &mut Beam> {
        self.voices.iter_mut().flat_map(|voice| &mut voice.beam).chain(&mut self.spare)
    }

    /// Runs every beam until `steps` are complete.
    pub fn advance(&mut self, shared: &mut Shared, ingest: &Ingest, steps: u64) {
        for voice in self.voices.iter_mut().filter(|voice| voice.beam.is_some()) {
            while voice.cursor.step < steps {
                voice.run(shared, ingest, Some(voice.key), u64::MAX, self.origin_s);
            }
        }
    }

    /// Starts and stops beams for the estimate that ends when `steps` are complete. `known` has every
    /// source that the tracker remembers.
    pub fn follow(&mut self, shared: &mut Shared, ingest: &Ingest, steps: u64, known: &[KnownSource]) {
        for voice in &mut self.voices {
            let source = known.iter().find(|source| source.key == voice.key);
            voice.is_forgotten = source.is_none();
            if !source.is_some_and(|source| source.is_reported) {
                self.spare.extend(voice.stop(shared, ingest, None, steps * FRAME_STEP as u64, self.origin_s));
            }
        }
        for source in known.iter().filter(|source| source.is_reported) {
            let place =
                self.voices.iter().position(|voice| voice.key == source.key).unwrap_or(self.voices.len());
            self.voices.extend(
                source.id.filter(|_| place == self.voices.len()).map(|id| Voice::new(id, source.key)),
            );
            if let Some(voice) = self.voices.get_mut(place).filter(|voice| voice.beam.is_none())
                && let Some(beam) = self.spare.pop()
            {
                voice.beam.insert(beam).reset(shared);
                // After a short pause, part of the pre-roll has been given already.
                let pre_roll =
                    steps_in(source.segment_s + MARGIN_S).clamp(PRE_ROLL_STEPS, LONGEST_PRE_ROLL_STEPS);
                voice.cursor =
                    Cursor::at(steps.saturating_sub(pre_roll).max(voice.cursor.sample / FRAME_STEP as u64));
            }
        }
        self.advance(shared, ingest, steps);
    }

    /// Ends every beam with the input, whose last sample is the one before that numbered `end`.
    pub fn finish(&mut self, shared: &mut Shared, ingest: &Ingest, end: u64) {
        for voice in &mut self.voices {
            self.spare.extend(voice.stop(shared, ingest, Some(voice.key), end, self.origin_s));
        }
    }

    pub fn audio(&self) -> impl Iterator<Item = SourceAudio<'_>> {
        let with_audio = self.voices.iter().filter(|voice| !voice.audio.is_empty());
        with_audio.map(|voice| SourceAudio { id: voice.id, start_s: voice.start_s, samples: &voice.audio })
    }

    /// Drops the audio that has been handed out.
    pub fn clear_audio(&mut self) {
        self.voices.retain(|voice| !voice.is_forgotten);
        self.voices.iter_mut().for_each(|voice| voice.audio.clear());
    }
}

impl Voice {
    fn new(id: u64, key: u64) -> Self {
        let audio = Vec::with_capacity(LONGEST_PRE_ROLL_STEPS as usize * FRAME_STEP + FRAME);
        Self { id, key, beam: None, cursor: Cursor::default(), audio, start_s: 0.0, is_forgotten: false }
    }

    fn run(&mut self, shared: &mut Shared, ingest: &Ingest, key: Option<u64>, end: u64, origin_s: f64) {
        let Some(beam) = &mut self.beam else { return };
        if self.audio.is_empty() {
            self.start_s = origin_s + self.cursor.sample as f64 / f64::from(RATE_HZ);
        }
        let sound = beam.run(shared, ingest, self.cursor.step, key);
        self.cursor.append(&sound, ingest, end, &mut self.audio);
    }

    /// Gives its sound up to the sample numbered `end`, fading out unless it has a `key`, and lets go of its beam.
    fn stop(
        &mut self,
        shared: &mut Shared,
        ingest: &Ingest,
        key: Option<u64>,
        end: u64,
        origin_s: f64,
    ) -> Option<Beam> {
        while self.beam.is_some() && self.cursor.sample < end {
            self.run(shared, ingest, key, end, origin_s);
        }
        self.beam.take()
    }
}
