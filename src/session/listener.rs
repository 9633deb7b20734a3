//! The beam of a session, and where its sound goes.

use std::path::Path;

use super::outputs::{AudioRole, Outputs};
use super::splitter::Splitter;
use crate::array::{Array, Bearing};
use crate::beam::{BeamOptions, Beamformer, Steer};
use crate::error::Result;
use crate::locate::Source;
use crate::output::Moment;
use crate::sound::Speaker;
use crate::stream::Format;

pub(crate) struct Listener {
    array: Array,
    format: Format,
    options: BeamOptions,
    /// Only while a file or a loudspeaker takes its sound.
    beam: Option<Beamformer>,
    speaker: Option<Speaker>,
    splitter: Option<Splitter>,
    audio: Vec<f32>,
}

impl Listener {
    pub fn new(array: &Array, format: Format, options: BeamOptions) -> Self {
        let audio = Vec::with_capacity(Beamformer::RATE_HZ as usize);
        Self { array: array.clone(), format, options, beam: None, speaker: None, splitter: None, audio }
    }

    /// `-` gives raw samples.
    pub fn write_to(&mut self, path: &Path, outputs: &mut Outputs, now: Moment) -> Result<()> {
        self.start()?;
        outputs.start_audio(AudioRole::Beam, path, now, now.time_s)
    }

    /// Through the output with this name, or no longer.
    pub fn play(&mut self, output: Option<&str>, outputs: &mut Outputs) -> Result<()> {
        self.speaker = None;
        self.speaker = output.map(Speaker::open).transpose()?;
        if self.speaker.is_none() {
            self.beam.take_if(|_| !outputs.has(AudioRole::Beam));
            return Ok(());
        }
        if outputs.is_live() {
            outputs.warn("a loudspeaker near the array will howl; use headphones".into());
        }
        self.start()
    }

    pub fn is_playing(&self) -> bool {
        self.speaker.is_some()
    }

    pub fn split_into(&mut self, folder: &Path) -> Result<()> {
        self.splitter = Some(Splitter::new(folder, &self.array, self.format, &self.options)?);
        Ok(())
    }

    pub fn steer(&mut self, steer: Steer) -> Result<()> {
        self.options.steer = steer.checked()?;
        self.beam.as_mut().map_or(Ok(()), |beam| beam.steer(steer))
    }

    /// Where the beam points, if it runs and points anywhere.
    pub fn bearing(&self) -> Option<Bearing> {
        self.beam.as_ref()?.bearing()
    }

    fn start(&mut self) -> Result<()> {
        if self.beam.is_none() {
            self.beam =
                Some(Beamformer::new(&self.array, self.format.rate_hz, self.format.channels, &self.options)?);
        }
        Ok(())
    }

    pub fn hear(&mut self, samples: &[f32], outputs: &mut Outputs) -> Result<()> {
        if let Some(beam) = &mut self.beam {
            beam.process(samples, &mut self.audio)?;
            self.deliver(outputs);
        }
        self.splitter.as_mut().map_or(Ok(()), |splitter| splitter.hear(samples, outputs))
    }

    /// Takes the estimate of the sound that it has just heard.
    pub fn follow(&mut self, now: Moment, sources: &[Source], outputs: &mut Outputs) -> Result<()> {
        self.beam.iter_mut().for_each(|beam| beam.follow(sources));
        self.splitter.as_mut().map_or(Ok(()), |splitter| splitter.follow(now, sources, outputs))
    }

    /// Ends the sources' files, as when their ids are about to begin anew.
    /// Returns whether there were any to end.
    pub fn stop_splitting(&mut self, now: Moment, outputs: &mut Outputs) -> Result<bool> {
        self.splitter.take().map_or(Ok(false), |splitter| splitter.finish(now, outputs).map(|()| true))
    }

    pub fn finish(&mut self, now: Moment, outputs: &mut Outputs) -> Result<()> {
        if let Some(beam) = self.beam.take() {
            beam.finish(&mut self.audio)?;
            self.deliver(outputs);
        }
        if let Some(speaker) = self.speaker.take() {
            speaker.drain();
        }
        self.stop_splitting(now, outputs).map(drop)
    }

    fn deliver(&mut self, outputs: &mut Outputs) {
        outputs.write_mono(AudioRole::Beam, &self.audio);
        if let Some(warning) = self.speaker.as_mut().and_then(|speaker| speaker.play(&self.audio)) {
            outputs.warn(warning);
        }
        self.audio.clear();
    }
}
