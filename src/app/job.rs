//! What `demo`, `live` and `replay` are asked to do, and how that becomes a run.

use std::path::{Path, PathBuf};

use super::args::{ArrayArgs, FileArgs, LiveArgs, RunArgs};
use super::output_checks::{check_contents, check_outputs, check_writable};
use super::run::Run;
use super::terminal::say;
use crate::error::{Error, Result, refuse};
use crate::files::{STDIN, input_path};
use crate::input::file::Recording;
use crate::input::yaw::YawFeed;
use crate::output::{
    Announcer, BeamFile, Log, MapFile, OdasSender, Plot, Recorder, Rttm, SegmentFiles, Splitter, VirtualMic,
    is_source_file, resolve,
};
use crate::pipeline::OwnNetwork;
use crate::text::count;
use crate::{Array, Backend, Event, Input, PipelineOptions, Session};

/// Hops that go to the GPU together when nobody waits for each.
const BATCH_HOPS: usize = 64;
pub(super) const DEMO_ARRAY: &str = "respeaker-4mic-hat";
const DEMO_SCENE: &[u8] = include_bytes!("../../assets/demo/scene.flac");
const DEMO_STORY: &str =
    "A simulated room with three talkers: at 60°, at 170°, and walking from 250° to 330°.";

#[derive(Clone)]
pub(super) enum JobInput {
    Demo,
    Replay(FileArgs, ArrayArgs),
    Live(LiveArgs, ArrayArgs),
}

#[derive(Clone)]
pub(super) struct Job {
    pub input: JobInput,
    pub run: RunArgs,
    pub plot: Option<PathBuf>,
    pub map: Option<PathBuf>,
}

impl Job {
    pub fn new(input: JobInput, run: RunArgs) -> Self {
        Self { input, run, plot: None, map: None }
    }

    pub fn wants_mean_sky(&self) -> bool {
        self.plot.is_some() || self.map.is_some()
    }

    pub fn array(&self) -> Result<Array> {
        self.array_args().map_or_else(|| Array::preset(DEMO_ARRAY), ArrayArgs::load)
    }

    /// The same input with another array. A replay leaves the files that it has written alone.
    pub fn with_array(&self, array: ArrayArgs) -> Self {
        let RunArgs { reference, yaw, .. } = self.run.clone();
        match self.input.clone() {
            JobInput::Live(live, _) => Self::new(JobInput::Live(live, array), self.run.clone()),
            JobInput::Replay(files, _) => Self::new(
                JobInput::Replay(files, array),
                RunArgs { reference, yaw, ..self.run.without_outputs() },
            ),
            JobInput::Demo => self.clone(),
        }
    }

    pub fn array_args(&self) -> Option<&ArrayArgs> {
        match &self.input {
            JobInput::Demo => None,
            JobInput::Replay(_, array) | JobInput::Live(_, array) => Some(array),
        }
    }

    /// Whether its input can be read again, from any place.
    pub fn can_be_wound(&self) -> bool {
        let mut files = self.recordings().iter().chain(&self.run.reference).chain(&self.run.yaw);
        !matches!(self.input, JobInput::Live(..)) && files.all(|file| file.is_file())
    }

    /// Its recording from a place on.
    pub fn recording_from(&self, position: u64) -> Result<Input> {
        self.with_reference(Input::of(self.recording()?))?.skip(position)
    }

    fn with_reference(&self, input: Input) -> Result<Input> {
        self.run.reference.iter().try_fold(input, Input::with_reference)
    }

    fn recording(&self) -> Result<Recording> {
        match &self.input {
            JobInput::Replay(input, _) => input.open(),
            _ => demo_recording(),
        }
    }

    /// Each file that it writes, with its flag.
    pub fn outputs(&self) -> Vec<(&str, &Path)> {
        let record = if let JobInput::Live(live, _) = &self.input { live.record.as_deref() } else { None };
        let named = [
            ("--log", self.run.log.as_deref()),
            ("--rttm", self.run.rttm.as_deref()),
            ("--record", record),
            ("--plot", self.plot.as_deref()),
            ("--map", self.map.as_deref()),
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

    fn recordings(&self) -> &[PathBuf] {
        if let JobInput::Replay(input, _) = &self.input { &input.files } else { &[] }
    }

    fn inputs(&self) -> Vec<&Path> {
        self.recordings()
            .iter()
            .chain(self.array_args().map(|args| &args.array))
            .chain(&self.run.model)
            .chain(&self.run.network.network)
            .chain(&self.run.reference)
            .chain(&self.run.yaw)
            .map(PathBuf::as_path)
            .collect()
    }

    fn check_files(&self, live: bool, source_files: &[PathBuf]) -> Result<()> {
        let (mut outputs, split) = (self.outputs(), self.run.beam.split.as_deref().map(resolve));
        let is_splits = |path: &Path| {
            let path = resolve(path);
            path.parent() == split.as_deref()
                && path.file_name().and_then(|name| name.to_str()).is_some_and(is_source_file)
        };
        if let Some((flag, path)) = outputs.iter().find(|(_, path)| is_splits(path)) {
            refuse!("{flag} {} is a name that --split uses; choose another", path.display());
        }
        outputs.extend(source_files.iter().map(|path| ("--split", path.as_path())));
        check_outputs(&self.inputs(), &outputs, &self.run.beam.folders())?;
        // A live run adds to its log, and touches no other file that is there.
        outputs.retain(|&(flag, _)| !live || flag == "--log");
        outputs.iter().try_for_each(|&(flag, path)| check_contents(flag, path, self.recordings().len()))?;
        if live { Ok(()) } else { check_writable(&outputs) }
    }

    /// No output is touched until all the input has proved sound. A `paced` recording will be
    /// played at its own speed, a hop at a time. It also returns what it has said of the input.
    pub fn start(&self, paced: bool) -> Result<(Run, Option<String>)> {
        let live = if let JobInput::Live(live, _) = &self.input { Some(live) } else { None };
        let (source_files, beam) = (self.source_files(), &self.run.beam);
        self.check_files(live.is_some(), &source_files)?;
        let options = PipelineOptions {
            locate: self.run.options(if paced || live.is_some() { 1 } else { BATCH_HOPS })?,
            beam: beam.options()?,
            beam_audio: beam.beam.is_some() || beam.is_heard(),
            source_audio: !beam.folders().is_empty(),
            maps: self.plot.is_some(),
            echo_cancel: !self.run.no_echo_cancel,
        };
        let array = self.array()?;
        let is_stdin = |path: &PathBuf| input_path(path) == Path::new(STDIN);
        if self.run.yaw.iter().any(is_stdin)
            && self.recordings().iter().chain(&self.run.reference).any(is_stdin)
        {
            refuse!(
                "--yaw and the audio cannot both come from standard input; give one as a file or a named pipe"
            );
        }
        let yaw = self.run.yaw.as_ref().map(|path| YawFeed::open(path, live.is_some())).transpose()?;
        let input = match live {
            Some(live) => Input::card(&array, live.device.as_deref())?,
            None => Input::of(self.recording()?),
        };
        let input = self.with_reference(input)?;
        let story = matches!(self.input, JobInput::Demo).then(|| DEMO_STORY.to_owned());
        let story = input.card_description().map(|card| format!("Listening to {card}.")).or(story);
        let mut session = Session::new(input, &array, &options).map_err(|error| match error {
            Error::Gpu(cause) => {
                Error::Gpu(format!("{cause}; use --backend auto or cpu to run without a GPU"))
            }
            other => other,
        })?;
        session.pipeline_mut().set_sky(self.wants_mean_sky());
        live.and_then(|live| live.duration).into_iter().for_each(|seconds| session.stop_after(seconds));

        let mut run = Run::new(session, self.outputs().len() > 1 || options.source_audio);
        run.yaw = yaw;
        self.add_sinks(&mut run, live.unwrap_or(&LiveArgs::default()))?;
        if let Some(folder) = beam.split.as_ref().filter(|_| !source_files.is_empty()) {
            let folder = folder.display();
            run.sinks.note(Event::warning(format_args!(
                "{folder} has files of an earlier run; the log tells which are of this one"
            )));
        }
        let pipeline = run.session.pipeline();
        let since = pipeline.gpu_failure().map_or(String::new(), |failure| format!(", since {failure}"));
        let article = if pipeline.backend() == Backend::Cpu { "the " } else { "" };
        story.iter().for_each(say);
        say(format_args!("Running on {article}{}{since}.", pipeline.processor()));
        if let Some(OwnNetwork { name, gcc, engine, .. }) = pipeline.own_network() {
            let (pairs, banks, lags) = (count(gcc.pairs.len(), "pair"), gcc.banks.len(), gcc.pairs[0].lags());
            say(format_args!(
                "Running {name} on {}, with {pairs} of {banks} banks × {lags} lags.",
                engine.backend().place()
            ));
        }
        run.flush()?;
        Ok((run, story))
    }

    /// Those that can fail without having touched a file come first.
    fn add_sinks(&self, run: &mut Run, live: &LiveArgs) -> Result<()> {
        let (beam, mode, format) = (&self.run.beam, run.mode(), run.session.supply().format);
        if let Some(output) = &beam.play {
            run.play_through(output)?;
        }
        let Run { sinks, session, .. } = run;
        sinks.add(Announcer(say));
        sinks.add_if(&beam.virtual_mic, |name| VirtualMic::create(name))?;
        sinks.add_if(&beam.split, |folder| Splitter::create(folder, mode))?;
        sinks.add_if(&beam.segments, |folder| SegmentFiles::create(folder, mode))?;
        sinks.add_if(&self.run.rttm, |path| Rttm::create(path, mode, Path::new(session.supply().name())))?;
        sinks.add_if(&self.run.log, |path| {
            Log::open(path, mode, live.rotation(), session, self.run.yaw.is_some())
        })?;
        sinks.add_if(&live.record, |path| Recorder::create(path, mode, format))?;
        sinks.add_if(&beam.beam, |path| BeamFile::create(path, mode))?;
        sinks.add_if(&self.plot, |path| Plot::create(path, session))?;
        sinks.add_if(&self.map, |path| MapFile::create(path, session.pipeline().array()))?;
        sinks.add_if(&self.run.odas, |address| Ok(OdasSender::start(address.clone(), mode)))
    }
}

pub(super) fn demo_recording() -> Result<Recording> {
    Recording::embedded("demo", DEMO_SCENE)
}
