//! `--split`: a beam and a file for each tracked source.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use super::outputs::{AudioRole, Outputs};
use crate::array::Array;
use crate::beam::{BeamOptions, Beamformer, Steer};
use crate::error::{Error, Result};
use crate::locate::{MEMORY_S, Source};
use crate::output::Moment;
use crate::stream::Format;

/// A source is reported a moment after it begins, so its beam starts this far back.
const PRE_ROLL_S: f64 = 0.4;

/// One source's file. Its pauses are silence, so a place in it is a time in the log.
struct Voice {
    id: u64,
    /// Only while the source is reported.
    beam: Option<Beamformer>,
    start_s: f64,
    /// Samples in the file.
    written: u64,
}

impl Voice {
    fn end_s(&self) -> f64 {
        self.start_s + self.written as f64 / f64::from(Beamformer::RATE_HZ)
    }

    fn write(&mut self, audio: &mut Vec<f32>, outputs: &mut Outputs) {
        outputs.write_mono(AudioRole::Source(self.id), audio);
        self.written += audio.len() as u64;
        audio.clear();
    }
}

pub(super) struct Splitter {
    folder: PathBuf,
    array: Array,
    format: Format,
    options: BeamOptions,
    /// The last `PRE_ROLL_S` of the input.
    recent: VecDeque<f32>,
    voices: Vec<Voice>,
    audio: Vec<f32>,
}

/// Whether a file of this name could be written into the folder.
pub(crate) fn is_source_file(name: &str) -> bool {
    name.strip_prefix("source-")
        .and_then(|rest| rest.strip_suffix(".wav"))
        .is_some_and(|id| id.parse::<u64>().is_ok())
}

impl Splitter {
    pub fn new(folder: &Path, array: &Array, format: Format, options: &BeamOptions) -> Result<Self> {
        std::fs::create_dir_all(folder)
            .map_err(|error| Error::Input(format!("cannot make the folder {}: {error}", folder.display())))?;
        let (folder, array, options) = (folder.to_owned(), array.clone(), options.clone());
        Ok(Self {
            folder,
            array,
            format,
            options,
            recent: VecDeque::new(),
            voices: Vec::new(),
            audio: Vec::new(),
        })
    }

    pub fn hear(&mut self, samples: &[f32], outputs: &mut Outputs) -> Result<()> {
        self.recent.extend(samples);
        self.recent.drain(
            ..self.recent.len().saturating_sub(self.format.len(PRE_ROLL_S) as usize * self.format.channels),
        );
        for voice in &mut self.voices {
            if let Some(beam) = &mut voice.beam {
                beam.process(samples, &mut self.audio)?;
                voice.write(&mut self.audio, outputs);
            }
        }
        Ok(())
    }

    pub fn follow(&mut self, now: Moment, sources: &[Source], outputs: &mut Outputs) -> Result<()> {
        let (format, channels) = (self.format, self.format.channels);
        let oldest_s = now.time_s - format.seconds((self.recent.len() / channels) as u64);
        for &Source { id, .. } in sources {
            if self.voices.iter().all(|voice| voice.id != id) {
                outputs.start_audio_or_warn(
                    AudioRole::Source(id),
                    &self.folder.join(format!("source-{id}.wav")),
                    now,
                    oldest_s,
                )?;
                self.voices.push(Voice { id, beam: None, start_s: oldest_s, written: 0 });
            }
        }
        for voice in &mut self.voices {
            let sounds = sources.iter().any(|source| source.id == voice.id);
            if let Some(beam) = voice.beam.take_if(|_| !sounds) {
                beam.finish(&mut self.audio)?;
            } else if let Some(beam) = &mut voice.beam {
                beam.follow(sources);
            } else if sounds {
                let options = BeamOptions { steer: Steer::Source(voice.id), ..self.options.clone() };
                let pause_s = oldest_s - voice.end_s();
                let beam =
                    voice.beam.insert(Beamformer::new(&self.array, format.rate_hz, channels, &options)?);
                beam.follow(sources);
                self.audio.resize((pause_s * f64::from(Beamformer::RATE_HZ)).round() as usize, 0.0);
                // After a short pause, part of the pre-roll is in the file already.
                let written = (format.len(-pause_s) as usize * channels).min(self.recent.len());
                beam.process(&self.recent.make_contiguous()[written..], &mut self.audio)?;
            }
            voice.write(&mut self.audio, outputs);
        }
        // By then the tracker has forgotten the source, and its id will not come back.
        for voice in
            self.voices.extract_if(.., |voice| now.time_s - voice.end_s() > f64::from(MEMORY_S) + 1.0)
        {
            outputs.retire(AudioRole::Source(voice.id));
        }
        Ok(())
    }

    pub fn finish(mut self, now: Moment, outputs: &mut Outputs) -> Result<()> {
        self.follow(now, &[], outputs)
    }
}
