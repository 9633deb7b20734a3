//! A session and its sinks: what the terminal and the window both drive.

use std::time::Instant;

use arrayvec::ArrayVec;

use super::meter::Meter;
use crate::error::Result;
use crate::event::Event;
use crate::input::Input;
use crate::input::yaw::{Due, YawFeed};
use crate::locate::DirectionMap;
use crate::output::{Mode, Recorder, Sinks, Speaker, Summary};
use crate::pipeline::Hop;
use crate::session::Session;
use crate::track::{MAX_SOURCES, Source};

pub(super) struct Run {
    pub session: Session,
    pub sinks: Sinks,
    pub meter: Meter,
    pub newest: Newest,
    pub yaw: Option<YawFeed>,
    /// Whether the block in hand still waits for its yaw, and whether a bad row has been told of.
    awaits_yaw: bool,
    has_told_of_yaw: bool,
    has_several_outputs: bool,
    /// How many of the readers that have gone it has told of.
    readers_told: usize,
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
    pub fn new(session: Session, has_several_outputs: bool) -> Self {
        let mut sinks = Sinks::default();
        sinks.add(Summary::default());
        let meter = Meter::new(session.pipeline().channel_map().len());
        Self {
            session,
            sinks,
            meter,
            newest: Newest::default(),
            yaw: None,
            awaits_yaw: false,
            has_told_of_yaw: false,
            has_several_outputs,
            readers_told: 0,
        }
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
        if !self.awaits_yaw && !self.session.receive()? {
            return Ok(false);
        }
        self.awaits_yaw = !self.take_yaw()?;
        if self.awaits_yaw {
            return Ok(true);
        }
        let began = Instant::now();
        while self.session.advance()? {
            let hop = self.session.hop();
            self.newest.take(&hop);
            self.sinks.take(&hop)?;
        }
        self.flush()?;
        self.meter.add(&self.session, began.elapsed());
        Ok(self.sinks.unread().is_empty() || self.outlasts_its_readers())
    }

    /// Gives the pipeline the yaw for the block in hand, and says whether that is all. A live run
    /// passes over bad rows.
    fn take_yaw(&mut self) -> Result<bool> {
        let (mode, until_s) = (self.mode(), self.session.block_end_s());
        while let Some(feed) = &mut self.yaw {
            let given = match feed.next(until_s) {
                Ok(Due::Yaw { time_s, yaw_deg }) => self.session.pipeline_mut().set_yaw(time_s, yaw_deg),
                Ok(Due::Nothing) => break,
                Ok(Due::Later) => return Ok(false),
                Err(error) => Err(error),
            };
            match given {
                Err(error) if mode == Mode::Replay => return Err(error),
                Err(error) if !std::mem::replace(&mut self.has_told_of_yaw, true) => {
                    self.sinks.note(Event::warning(format_args!("{error}; such rows are passed over")));
                }
                _ => {}
            }
        }
        Ok(true)
    }

    /// When the reader of a pipe has gone, a replay completes its files, and a live run its recording.
    /// A run with no other output ends quietly, as any filter does.
    fn outlasts_its_readers(&mut self) -> bool {
        let is_recording =
            self.sinks.get::<Recorder>().is_some_and(|recorder| !recorder.has_lost_its_reader());
        let goes_on = is_recording || self.has_several_outputs && self.mode() == Mode::Replay;
        if let Some(name) =
            self.sinks.unread().get(self.readers_told).filter(|_| goes_on || self.has_several_outputs)
        {
            let name = if name == "-" { "standard output" } else { name };
            let outcome = if goes_on { "the other outputs go on" } else { "the run ends" };
            self.sinks.note(Event::warning(format!("the reader of {name} has gone; {outcome}")));
            self.readers_told += 1;
        }
        goes_on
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
        (self.yaw, self.awaits_yaw) = (self.yaw.as_ref().map(YawFeed::rewound).transpose()?, false);
        self.flush()
    }

    /// Ends the audio and the log, and waits for the files to be written. A run `is_interrupted` if
    /// a fault or a person has ended it before its input.
    pub fn finish(&mut self, is_interrupted: bool) -> Result<()> {
        self.sinks.finish(&self.session.finish(), is_interrupted)
    }

    pub fn summary(&self) -> String {
        let summary = self.sinks.get::<Summary>().map(Summary::to_string).unwrap_or_default();
        if !self.sinks.is_interrupted() {
            return summary;
        }
        let supply = self.session.supply();
        let of_all =
            supply.len().map_or(String::new(), |len| format!(" of {:.1} s", supply.format.seconds(len)));
        format!("Interrupted at {:.1} s{of_all}; the rest was not read.\n{summary}", self.time_s())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    use super::*;
    use crate::input::file::{Layout, Recording, Stored};
    use crate::input::{Encoding, Format};
    use crate::output::{BeamFile, Log, Splitter};
    use crate::{Array, Backend, PipelineOptions};

    #[test]
    fn a_steady_live_hop_allocates_nothing_though_it_logs_records_beams_and_splits() {
        // Bursts of noise that reach one side of the square before the other.
        let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(3));
        let sample = |n: usize| [rng.u8(..), rng.u8(..2 + 20 * (n / 5760 % 2) as u8)];
        let noise = Vec::from_iter((0..4 * 48000).map(sample));
        let instant = |span: &[[u8; 2]]| [span[0], span[0], span[7], span[7]].concat();
        let path = |name| folder.path().join(name);
        let (bytes, (pipe, mut card)) =
            (Vec::from_iter(noise.windows(8).flat_map(instant)), std::io::pipe().unwrap());
        card.write_all(&bytes[..800]).unwrap();

        let format = Format::new(48000, 4, Encoding::S16);
        let stored = Stored { rate_hz: 48000, channels: 4, layout: Layout::Plain(Encoding::S16) };
        let input = Input::of(
            Recording::open(format!("/dev/fd/{}", pipe.as_raw_fd()).as_ref(), Some(stored)).unwrap(),
        );
        let mut options =
            PipelineOptions { beam_audio: true, source_audio: true, maps: true, ..Default::default() };
        options.locate.backend = Backend::Cpu;
        let mut run = Run::new(
            Session::new(input, &Array::preset("respeaker-4mic-hat").unwrap(), &options).unwrap(),
            false,
        );
        run.sinks.add(Log::open(&path("log.jsonl"), Mode::Live, None, &run.session, false).unwrap());
        run.sinks.add(Recorder::create(&path("raw.wav"), Mode::Live, format).unwrap());
        run.sinks.add(BeamFile::create(&path("beam.wav"), Mode::Live).unwrap());
        run.sinks.add(Splitter::create(&path("voices"), Mode::Live).unwrap());

        // A channel allocates at its first wait, which a card brings about at once.
        (0..4).for_each(|_| assert!(run.step().unwrap()));
        std::thread::spawn(move || card.write_all(&bytes[800..]));
        let mut run_until = |end_s| {
            while run.time_s() < end_s {
                assert!(run.step().unwrap());
            }
        };
        run_until(1.44);
        assert_eq!(allocation_counter::measure(|| run_until(3.36)).count_total, 0);
        assert!(run.newest.sources.len() == 1 && path("voices/source-1.wav").exists());
    }
}
