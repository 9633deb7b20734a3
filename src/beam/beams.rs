//! All beams of a pipeline, which share one analysis: the main one, and one on each source that sounds.

use super::frames::{Analysis, FRAME, STEP};
use super::options::{BeamOptions, Steer};
use super::single::Beam;
use crate::array::{Array, Bearing};
use crate::dsp::RATE_HZ;
use crate::event::Event;
use crate::ingest::{Ingest, Position};
use crate::track::{MAX_SOURCES, Source};

/// A source is reported a moment after it begins, so its beam starts this far back: 0.4 s.
const PRE_ROLL_STEPS: u64 = 25;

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
    /// It has one while it is reported.
    beam: Option<Beam>,
    /// The step at which its last beam ended.
    stopped_at: u64,
    /// What has not been handed out yet, and when that starts.
    audio: Vec<f32>,
    start_s: f64,
    is_forgotten: bool,
}

pub(crate) struct Beams {
    array: Array,
    options: BeamOptions,
    analysis: Analysis,
    main: Option<Beam>,
    main_audio: Vec<f32>,
    hears_sources: bool,
    voices: Vec<Voice>,
    /// Beams that wait for a source.
    spare: Vec<Beam>,
    /// The time of the sample numbered 0.
    origin_s: f64,
}

impl Beams {
    /// How far before the newest hop it reads the ingest's audio.
    pub const PAST_STEPS: usize = PRE_ROLL_STEPS as usize + FRAME / STEP;

    /// No beam runs until `configure` asks for one.
    pub fn new(array: &Array) -> Self {
        Self {
            array: array.clone(),
            options: BeamOptions::default(),
            analysis: Analysis::new(array.mics().len()),
            main: None,
            main_audio: Vec::with_capacity(2 * FRAME),
            hears_sources: false,
            voices: Vec::new(),
            spare: Vec::new(),
            origin_s: 0.0,
        }
    }

    /// From `now` on the main beam runs if `main` says so, and the sources' beams if `sources` does.
    pub fn configure(
        &mut self,
        ingest: &Ingest,
        now: Position,
        options: &BeamOptions,
        main: bool,
        sources: bool,
    ) {
        self.main.take_if(|_| !main);
        if main && self.main.is_none() {
            self.main.insert(Beam::new(&self.array, options)).reset(now.steps, options.steer);
        } else if let Some(beam) = self.main.as_mut().filter(|_| options.steer != self.options.steer) {
            beam.target.steer(options.steer);
        }
        if sources && !self.hears_sources {
            self.spare.resize_with(MAX_SOURCES, || Beam::new(&self.array, options));
        }
        (self.options, self.hears_sources) = (options.clone(), sources);
        if !sources {
            self.stop_voices(ingest, now.steps, now.steps * STEP as u64, |_| true);
        }
        let voices = self.voices.iter_mut().flat_map(|voice| &mut voice.beam);
        voices.chain(&mut self.main).chain(&mut self.spare).for_each(|beam| beam.filter.configure(options));
    }

    /// Runs every beam up to `now`, a step at a time, so that they share each analysis.
    pub fn advance(&mut self, ingest: &Ingest, now: Position) {
        let voices = self.voices.iter().flat_map(|voice| &voice.beam);
        let Some(first_step) = voices.chain(&self.main).map(Beam::next_step).min() else { return };
        for steps in first_step + 1..=now.steps {
            if let Some(beam) = &mut self.main {
                beam.advance(ingest, &mut self.analysis, steps, &mut self.main_audio);
            }
            self.voices
                .iter_mut()
                .for_each(|voice| voice.advance(ingest, &mut self.analysis, steps, self.origin_s));
        }
    }

    /// Takes the estimate that ends `now`, and its events.
    pub fn follow(&mut self, ingest: &Ingest, now: Position, sources: &[Source], events: &[Event]) {
        self.main.iter_mut().for_each(|beam| beam.target.follow(sources));
        if !self.hears_sources {
            return;
        }
        let has_stopped = |id| sources.iter().all(|source| source.id != id);
        self.stop_voices(ingest, now.steps, now.steps * STEP as u64, has_stopped);
        for voice in &mut self.voices {
            voice.is_forgotten |= events.contains(&Event::SourceForgotten { id: voice.id });
        }
        for &Source { id, .. } in sources {
            let known = self.voices.iter().position(|voice| voice.id == id);
            let place = known.unwrap_or(self.voices.len());
            self.voices.extend(known.is_none().then(|| Voice::new(id)));
            let voice = &mut self.voices[place];
            if voice.beam.is_none()
                && let Some(mut beam) = self.spare.pop()
            {
                // After a short pause, part of the pre-roll has been given already.
                beam.reset(now.steps.saturating_sub(PRE_ROLL_STEPS).max(voice.stopped_at), Steer::Source(id));
                voice.beam = Some(beam);
            }
            voice.beam.iter_mut().for_each(|beam| beam.target.follow(sources));
            voice.advance(ingest, &mut self.analysis, now.steps, self.origin_s);
        }
    }

    /// Ends every beam with the input, which ends `now`.
    pub fn finish(&mut self, ingest: &Ingest, now: Position) {
        let end = ingest.len_at(now);
        if let Some(beam) = &mut self.main {
            beam.finish(ingest, &mut self.analysis, u64::MAX, end, &mut self.main_audio);
        }
        self.stop_voices(ingest, u64::MAX, end, |_| true);
    }

    pub fn reset(&mut self, steer: Steer) {
        (self.options.steer, self.origin_s) = (steer, 0.0);
        self.analysis.reset();
        self.main.iter_mut().for_each(|beam| beam.reset(0, steer));
        self.spare.extend(self.voices.drain(..).flat_map(|voice| voice.beam));
        self.main_audio.clear();
    }

    /// Says when the sample numbered 0 was, after the clock has been moved.
    pub fn set_origin(&mut self, origin_s: f64) {
        self.origin_s = origin_s;
    }

    /// Where the main beam points, if it runs and points anywhere.
    pub fn bearing(&self) -> Option<Bearing> {
        self.main.as_ref()?.target.bearing()
    }

    pub fn main_audio(&self) -> &[f32] {
        &self.main_audio
    }

    pub fn source_audio(&self) -> impl Iterator<Item = SourceAudio<'_>> {
        let with_audio = self.voices.iter().filter(|voice| !voice.audio.is_empty());
        with_audio.map(|voice| SourceAudio { id: voice.id, start_s: voice.start_s, samples: &voice.audio })
    }

    /// Drops the audio that has been handed out.
    pub fn clear_audio(&mut self) {
        self.main_audio.clear();
        self.voices.retain(|voice| !voice.is_forgotten);
        self.voices.iter_mut().for_each(|voice| voice.audio.clear());
    }

    fn stop_voices(&mut self, ingest: &Ingest, steps: u64, end: u64, has_stopped: impl Fn(u64) -> bool) {
        for voice in self.voices.iter_mut().filter(|voice| has_stopped(voice.id)) {
            voice.date_audio(self.origin_s);
            if let Some(mut beam) = voice.beam.take() {
                beam.finish(ingest, &mut self.analysis, steps, end, &mut voice.audio);
                voice.stopped_at = steps;
                self.spare.push(beam);
            }
        }
    }
}

impl Voice {
    fn new(id: u64) -> Self {
        let audio = Vec::with_capacity(Beams::PAST_STEPS * STEP);
        Self { id, beam: None, stopped_at: 0, audio, start_s: 0.0, is_forgotten: false }
    }

    fn advance(&mut self, ingest: &Ingest, analysis: &mut Analysis, steps: u64, origin_s: f64) {
        self.date_audio(origin_s);
        self.beam.iter_mut().for_each(|beam| beam.advance(ingest, analysis, steps, &mut self.audio));
    }

    /// Notes when the audio starts, before its first samples are added.
    fn date_audio(&mut self, origin_s: f64) {
        if let Some(beam) = self.beam.as_ref().filter(|_| self.audio.is_empty()) {
            self.start_s = origin_s + beam.next_sample() as f64 / f64::from(RATE_HZ);
        }
    }
}
