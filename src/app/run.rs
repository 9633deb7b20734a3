//! A session and its sinks: what the terminal and the window both drive.

use std::time::Instant;

use arrayvec::ArrayVec;

use super::meter::Meter;
use crate::error::Result;
use crate::event::Event;
use crate::input::Input;
use crate::locate::DirectionMap;
use crate::output::{Mode, Sinks, Speaker, Summary};
use crate::pipeline::Hop;
use crate::session::Session;
use crate::track::{MAX_SOURCES, Source};

pub(super) struct Run {
    pub session: Session,
    pub sinks: Sinks,
    pub meter: Meter,
    pub newest: Newest,
    /// Whether it goes on when the reader of a pipe has gone, since it has files to complete.
    outlasts_pipes: bool,
}

/// What a person who watches is shown of the hops.
#[derive(Default)]
pub(super) struct Newest {
    /// The sources and the map of the newest estimate.
    pub sources: ArrayVec<Source, MAX_SOURCES>,
    pub map: DirectionMap,
    /// How often audio has been lost.
    pub drops: u64,
}

impl Newest {
    fn take(&mut self, hop: &Hop) {
        for event in hop.events() {
            match event {
                Event::Overrun { .. } | Event::QueueFull { .. } | Event::DeviceBack { .. } => self.drops += 1,
                Event::DeviceLost { .. } | Event::Reset => (self.sources, self.map) = Default::default(),
                _ => {}
            }
        }
        if hop.has_estimate() {
            self.sources = hop.sources().iter().copied().collect();
            self.map = hop.map().copied().unwrap_or_default();
        }
    }
}

impl Run {
    pub fn new(session: Session, outlasts_pipes: bool) -> Self {
        let mut sinks = Sinks::default();
        sinks.add(Summary::default());
        let meter = Meter::new(session.pipeline().channel_map().len());
        Self { session, sinks, meter, newest: Newest::default(), outlasts_pipes }
    }

    pub fn mode(&self) -> Mode {
        if self.session.supply().is_live() { Mode::Live } else { Mode::Replay }
    }

    pub fn time_s(&self) -> f64 {
        self.session.pipeline().time_s()
    }

    /// Adds a loudspeaker. The pipeline must be giving the beam's audio.
    pub fn play_through(&mut self, output: &str) -> Result<()> {
        self.sinks.add(Speaker::open(output)?);
        if self.mode() == Mode::Live {
            self.sinks.note(Event::warning("a loudspeaker near the array will howl; use headphones"));
        }
        Ok(())
    }

    /// Deals with the next block or event of the input, if it comes soon. Returns false at the end.
    pub fn step(&mut self) -> Result<bool> {
        if !self.session.receive()? {
            return Ok(false);
        }
        let began = Instant::now();
        while self.session.advance()? {
            let hop = self.session.hop();
            self.newest.take(&hop);
            self.sinks.take(&hop)?;
        }
        self.flush()?;
        self.meter.add(&self.session, began.elapsed());
        Ok(self.outlasts_pipes || !self.sinks.has_lost_a_reader())
    }

    /// Hands the sinks what has happened since the last hop, such as a change of settings.
    pub fn flush(&mut self) -> Result<()> {
        let hop = self.session.flush();
        self.newest.take(&hop);
        self.sinks.take(&hop)
    }

    /// Goes on with `input`, which is the same recording from `position` on.
    pub fn seek(&mut self, input: Input, position: u64) -> Result<()> {
        self.sinks.take(&self.session.finish())?;
        self.session.seek(input, position)?;
        self.flush()
    }

    /// Ends the audio and the log, and waits for the files to be written.
    pub fn finish(&mut self) -> Result<()> {
        self.sinks.finish(&self.session.finish())
    }

    pub fn summary(&self) -> String {
        self.sinks.get::<Summary>().map(Summary::to_string).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::{Encoding, Format, file::Recording};
    use crate::output::{BeamFile, Log, Recorder, Splitter};
    use crate::{Array, Backend, PipelineOptions};

    #[test]
    fn a_steady_live_hop_allocates_nothing_though_it_logs_records_beams_and_splits() {
        // The same bursts of noise on all channels: a source overhead.
        let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(3));
        let instant = |n: usize| [rng.u8(..), rng.u8(..2 + 20 * (n / 5760 % 2) as u8)].repeat(4);
        let path = |name| folder.path().join(name);
        std::fs::write(path("in"), (0..3 * 48000).flat_map(instant).collect::<Vec<u8>>()).unwrap();

        let format = Format::new(48000, 4, Encoding::S16);
        let input = Input::of(Recording::open(&path("in"), Some(format)).unwrap());
        let mut options =
            PipelineOptions { beam_audio: true, source_audio: true, maps: true, ..Default::default() };
        options.locate.backend = Backend::Cpu;
        let mut run = Run::new(
            Session::new(input, &Array::preset("respeaker-4mic-hat").unwrap(), &options).unwrap(),
            false,
        );
        run.sinks.add(Log::open(&path("log.jsonl"), Mode::Live, None, &run.session).unwrap());
        run.sinks.add(Recorder::create(&path("raw.wav"), Mode::Live, format).unwrap());
        run.sinks.add(BeamFile::create(&path("beam.wav"), Mode::Live).unwrap());
        run.sinks.add(Splitter::create(&path("voices"), Mode::Live).unwrap());

        let mut steps = |count| (0..count).for_each(|_| assert!(run.step().unwrap()));
        steps(20);
        assert_eq!(allocation_counter::measure(|| steps(40)).count_total, 0);
        assert!(run.newest.sources.len() == 1 && path("voices/source-1.wav").exists());
    }
}
