//! What `demo`, `live` and `replay` are asked to do, and how that becomes a session.

use std::path::{Path, PathBuf};

use super::args::{ArrayArgs, LiveArgs, RunArgs};
use crate::error::{Error, Result};
use crate::input::Recording;
use crate::model::HOP_S;
use crate::output::check_outputs;
use crate::session::{AudioRole, Session, is_source_file};
use crate::sound::Capture;
use crate::stream::Feed;
use crate::{Array, Backend};

/// Hops that go to the GPU together when nobody waits for each.
const BATCH_HOPS: usize = 32;
pub(super) const DEMO_ARRAY: &str = "respeaker-4mic-hat";
const DEMO_SCENE: &[u8] = include_bytes!("../../assets/demo/scene.flac");
const DEMO_STORY: &str =
    "A simulated room with three talkers: at 60°, at 170°, and walking from 250° to 330°.";

#[derive(Clone)]
pub(super) enum Input {
    Demo,
    Replay(PathBuf, ArrayArgs),
    Live(LiveArgs, ArrayArgs),
}

#[derive(Clone)]
pub(super) struct Job {
    pub input: Input,
    pub run: RunArgs,
    pub plot: Option<PathBuf>,
}

pub(super) struct Started {
    pub session: Session,
    /// What it listens to and what it runs on, a sentence each.
    pub greeting: Vec<String>,
    /// Live input lasts as long as this.
    pub _capture: Option<Capture>,
}

impl Job {
    pub fn new(input: Input, run: RunArgs) -> Self {
        Self { input, run, plot: None }
    }

    pub fn array_args(&self) -> Option<&ArrayArgs> {
        match &self.input {
            Input::Demo => None,
            Input::Replay(_, array) | Input::Live(_, array) => Some(array),
        }
    }

    /// Whether its input can be read again, from any place.
    pub fn can_be_wound(&self) -> bool {
        matches!(&self.input, Input::Demo) || matches!(&self.input, Input::Replay(file, _) if file.is_file())
    }

    /// Its recording from a place on, a hop at a time.
    pub fn recording_from(&self, position: u64) -> Result<Feed> {
        Ok(in_blocks(self.recording()?.skip(position)?, 1))
    }

    fn recording(&self) -> Result<Recording> {
        match &self.input {
            Input::Replay(file, _) => Recording::open(file),
            _ => demo_recording(),
        }
    }

    /// Each file that it writes, with its flag.
    pub fn outputs(&self) -> Vec<(&str, &Path)> {
        let record = if let Input::Live(live, _) = &self.input { live.record.as_deref() } else { None };
        let named = [
            ("--log", self.run.log.as_deref()),
            ("--record", record),
            ("--plot", self.plot.as_deref()),
            ("--beam", self.run.beam.beam.as_deref()),
        ];
        named.into_iter().filter_map(|(flag, path)| Some((flag, path?))).collect()
    }

    /// Those that `--split` could replace.
    fn source_files(&self) -> Vec<PathBuf> {
        let entries = self.run.beam.split.iter().flat_map(std::fs::read_dir).flatten().flatten();
        entries
            .filter(|entry| entry.file_name().to_str().is_some_and(is_source_file))
            .map(|entry| entry.path())
            .collect()
    }

    fn inputs(&self) -> Vec<&Path> {
        let own: &[&Path] = match &self.input {
            Input::Demo => &[],
            Input::Replay(file, array) => &[file, &array.array],
            Input::Live(_, array) => &[&array.array],
        };
        own.iter().copied().chain(self.run.model.as_deref()).collect()
    }

    /// No output is touched until all the input has proved sound. A `paced` recording will be
    /// played at its own speed, a hop at a time.
    pub fn start(&self, paced: bool) -> Result<Started> {
        let (mut outputs, source_files) = (self.outputs(), self.source_files());
        outputs.extend(source_files.iter().map(|path| ("--split", path.as_path())));
        check_outputs(&self.inputs(), &outputs, self.run.beam.split.as_deref())?;
        let live = matches!(self.input, Input::Live(..));
        let options = self.run.options(if paced || live { 1 } else { BATCH_HOPS })?;

        let (mut greeting, mut card) = (Vec::new(), None);
        let (array, feed) = match &self.input {
            Input::Demo => {
                greeting.push(DEMO_STORY.to_owned());
                (Array::preset(DEMO_ARRAY)?, in_blocks(self.recording()?, options.batch_hops))
            }
            Input::Replay(_, array) => (array.load()?, in_blocks(self.recording()?, options.batch_hops)),
            Input::Live(live, array) => {
                let array = array.load()?;
                let (found, feed) = Capture::find(&array, live.device.as_deref())?;
                greeting.push(format!("Listening to {}.", found.description));
                card = Some(found);
                (array, feed)
            }
        };
        let mut session =
            Session::new(feed, &array, &options, self.run.beam.options()).map_err(|error| match error {
                Error::Gpu(cause) => {
                    Error::Gpu(format!("{cause}; use --backend auto or cpu to run without a GPU"))
                }
                other => other,
            })?;
        let since =
            session.locator.gpu_failure().map_or(String::new(), |failure| format!(", since {failure}"));
        let article = if session.locator.backend() == Backend::Cpu { "the " } else { "" };
        greeting.push(format!("Running on {article}{}{since}.", session.locator.processor()));
        // Only now, since loading the kernels can take longer than the queue lasts.
        let capture = card.map(|card| card.start()).transpose()?;

        let live = if let Input::Live(live, _) = &self.input { live } else { &LiveArgs::default() };
        let (now, beam) = (session.now(), &self.run.beam);
        session.listener.play(beam.play.as_deref(), &mut session.outputs)?;
        if let Some(folder) = &beam.split {
            session.listener.split_into(folder)?;
        }
        if let Some(path) = &self.run.log {
            session.outputs.start_log(path, live.rotation(), now)?;
        }
        if let Some(path) = &live.record {
            session.outputs.start_audio(AudioRole::Recording, path, now, 0.0)?;
        }
        if let Some(path) = &beam.beam {
            session.listener.write_to(path, &mut session.outputs, now)?;
        }
        if let Some(duration_s) = live.duration {
            session.stop_after(duration_s);
        }
        Ok(Started { session, greeting, _capture: capture })
    }
}

pub(super) fn demo_recording() -> Result<Recording> {
    Recording::embedded("demo", DEMO_SCENE)
}

fn in_blocks(recording: Recording, hops: usize) -> Feed {
    let block_len = recording.format.len(hops as f64 * f64::from(HOP_S));
    recording.into_feed(block_len as usize)
}
