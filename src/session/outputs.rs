//! A session's files, and the things that a person should be told.

use std::fmt;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use crate::beam::Beamformer;
use crate::error::Result;
use crate::locate::Source;
use crate::output::{Event, Log, Mode, Moment, News, OdasSender, Rotation, WavWriter};
use crate::stream::{Encoding, Format};

const MONO: Format = Format { rate_hz: Beamformer::RATE_HZ, channels: 1, encoding: Encoding::S16 };

#[derive(Clone, Debug)]
pub(crate) enum Notice {
    Event(f64, Event),
    Warning(String),
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Event(time_s, event) => write!(f, "at {time_s:.1} s: {event}"),
            Self::Warning(text) => write!(f, "warning: {text}"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AudioRole {
    /// All channels, as they came.
    Recording,
    Beam,
    /// The beam on the source with this id.
    Source(u64),
}

struct AudioFile {
    role: AudioRole,
    /// The name that was asked for, from which later files get theirs.
    wanted: PathBuf,
    writer: WavWriter,
}

pub(crate) struct Outputs {
    mode: Mode,
    format: Format,
    start: Event,
    log: Option<Log>,
    odas: Option<OdasSender>,
    audio: Vec<AudioFile>,
    /// Files that have been retired, each with the thread that returns the seconds it lost.
    closing: Vec<(String, JoinHandle<Result<f64>>)>,
    /// For the owner to take after each step.
    pub notices: Vec<Notice>,
}

impl Outputs {
    pub fn new(mode: Mode, format: Format, start: Event) -> Self {
        Self {
            mode,
            format,
            start,
            log: None,
            odas: None,
            audio: Vec::new(),
            closing: Vec::new(),
            notices: Vec::new(),
        }
    }

    pub fn is_live(&self) -> bool {
        self.mode == Mode::Live
    }

    pub fn is_logging(&self) -> bool {
        self.log.is_some()
    }

    pub fn has(&self, role: AudioRole) -> bool {
        self.audio.iter().any(|file| file.role == role)
    }

    pub fn start_log(&mut self, path: &Path, rotation: Option<Rotation>, now: Moment) -> Result<()> {
        self.log = Some(Log::open(path, self.mode, rotation, now, &self.start)?);
        Ok(())
    }

    pub fn start_odas(&mut self, address: &str) {
        self.odas = Some(OdasSender::start(address.to_owned(), self.mode));
    }

    /// Marks in the log that the time and the ids begin anew.
    pub fn restart(&mut self, now: Moment, start: Event) {
        self.log_only(now, &start);
        self.start = start;
    }

    /// The file's first sample will be that of `start_s`. It takes over from one with the same role.
    pub fn start_audio(&mut self, role: AudioRole, wanted: &Path, now: Moment, start_s: f64) -> Result<()> {
        let format = if role == AudioRole::Recording { self.format } else { MONO };
        let bare = role == AudioRole::Beam && wanted == Path::new("-");
        let writer = WavWriter::create(wanted, self.mode, format, bare)?;
        self.retire(role);
        let path = writer.name().to_owned();
        self.audio.push(AudioFile { role, wanted: wanted.to_owned(), writer });
        self.event(
            now,
            match role {
                AudioRole::Recording => Event::Recording { path },
                AudioRole::Beam => Event::Beam { path },
                AudioRole::Source(id) => {
                    Event::SourceFile { id, path, start_s: (start_s * 1e6).round() / 1e6 }
                }
            },
        );
        Ok(())
    }

    /// In the middle of a live run, a file that cannot be made is no reason to stop.
    pub fn start_audio_or_warn(
        &mut self,
        role: AudioRole,
        wanted: &Path,
        now: Moment,
        start_s: f64,
    ) -> Result<()> {
        match self.start_audio(role, wanted, now, start_s) {
            Err(error) if self.is_live() => self.warn(error.to_string()),
            other => other?,
        }
        Ok(())
    }

    /// After a gap that is too long to fill, the recording and the beam go on in new files.
    pub fn continue_in_new_files(&mut self, now: Moment) -> Result<()> {
        for role in [AudioRole::Recording, AudioRole::Beam] {
            let file = self.audio.iter().find(|file| file.role == role && file.writer.is_file());
            if let Some(wanted) = file.map(|file| file.wanted.clone()) {
                self.start_audio_or_warn(role, &wanted, now, now.time_s)?;
            }
        }
        Ok(())
    }

    fn writer(&mut self, role: AudioRole) -> Option<&mut WavWriter> {
        self.audio.iter_mut().find(|file| file.role == role).map(|file| &mut file.writer)
    }

    pub fn record(&mut self, bytes: &[u8]) {
        self.writer(AudioRole::Recording).into_iter().for_each(|writer| writer.push(bytes));
    }

    /// Samples beyond full scale are held at it.
    pub fn write_mono(&mut self, role: AudioRole, samples: &[f32]) {
        if let Some(writer) = self.writer(role) {
            samples.iter().for_each(|sample| writer.push(&((sample * 32768.0).round() as i16).to_le_bytes()));
        }
    }

    pub fn estimate(&mut self, moment: Moment, sources: &[Source]) {
        self.log.iter_mut().for_each(|log| log.estimate(moment, sources));
        self.odas.iter_mut().for_each(|odas| odas.send(sources));
    }

    pub fn event(&mut self, moment: Moment, event: Event) {
        self.log_only(moment, &event);
        self.notices.push(Notice::Event(moment.time_s, event));
    }

    pub fn log_only(&mut self, moment: Moment, event: &Event) {
        self.log.iter_mut().for_each(|log| log.event(moment, event));
    }

    pub fn warn(&mut self, text: String) {
        self.notices.push(Notice::Warning(text));
    }

    /// Sends everything on its way. Returns false if the reader of a pipe has gone.
    pub fn flush(&mut self, now: Moment) -> Result<bool> {
        self.collect_closed(now, false)?;
        let mut open = true;
        for index in 0..self.audio.len() {
            let writer = &mut self.audio[index].writer;
            if let Some(news) = writer.flush()? {
                let (path, format) = (writer.name().to_owned(), writer.format);
                open &= self.tell(now, &path, news, |bytes| Event::RecordingLost {
                    path: path.clone(),
                    lost_s: format.seconds_in(bytes),
                });
            }
        }
        if let Some(log) = &mut self.log
            && let Some(news) = log.flush()?
        {
            let name = log.name().to_owned();
            open &= self.tell(now, &name, news, |lines| Event::LogLost { lines });
        }
        Ok(open)
    }

    fn tell(&mut self, now: Moment, name: &str, news: News, loss: impl Fn(u64) -> Event) -> bool {
        match news {
            News::Losing(cause) => {
                self.warn(format!("cannot write {name}: {cause}; going on, and counting what is lost"))
            }
            News::Recovered(lost) => self.event(now, loss(lost)),
            News::Closed => return false,
        }
        true
    }

    /// Ends a file.
    pub fn retire(&mut self, role: AudioRole) {
        let Some(place) = self.audio.iter().position(|file| file.role == role) else { return };
        let writer = self.audio.remove(place).writer;
        // Its last bytes may have to wait for the disk, and the sound must not.
        self.closing.push((writer.name().to_owned(), std::thread::spawn(move || writer.finish())));
    }

    /// Tells of what the retired files lost: those that are closed, or with `wait` all.
    fn collect_closed(&mut self, now: Moment, wait: bool) -> Result<()> {
        let mut outcome = Ok(());
        while let Some(place) = self.closing.iter().position(|(_, thread)| wait || thread.is_finished()) {
            let (path, thread) = self.closing.remove(place);
            match thread.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload)) {
                Ok(lost_s) if lost_s > 0.0 => self.event(now, Event::RecordingLost { path, lost_s }),
                other => outcome = outcome.and(other.map(drop)),
            }
        }
        outcome
    }

    pub fn finish_log(&mut self, now: Moment) -> Result<()> {
        let Some(mut log) = self.log.take() else { return Ok(()) };
        log.event(now, &Event::End);
        let lines = log.finish()?;
        if lines > 0 {
            self.event(now, Event::LogLost { lines });
        }
        Ok(())
    }

    /// Finishes every file, even after one has failed.
    pub fn finish(&mut self, now: Moment) -> Result<()> {
        if let Some(odas) = self.odas.take() {
            odas.finish();
        }
        while let Some(file) = self.audio.last() {
            self.retire(file.role);
        }
        let closed = self.collect_closed(now, true);
        self.finish_log(now).and(closed)
    }
}
