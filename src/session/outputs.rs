//! A session's files, and the things that a person should be told.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::locate::Source;
use crate::output::{Event, Log, Mode, Moment, News, Rotation, WavWriter};
use crate::stream::Format;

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

struct Recording {
    /// The name that was asked for, from which later files get theirs.
    path: PathBuf,
    writer: WavWriter,
}

pub(crate) struct Outputs {
    mode: Mode,
    format: Format,
    start: Event,
    log: Option<Log>,
    recording: Option<Recording>,
    /// For the owner to take after each step.
    pub notices: Vec<Notice>,
}

impl Outputs {
    pub fn new(mode: Mode, format: Format, start: Event) -> Self {
        Self { mode, format, start, log: None, recording: None, notices: Vec::new() }
    }

    pub fn start_log(&mut self, path: &Path, rotation: Option<Rotation>, now: Moment) -> Result<()> {
        self.log = Some(Log::open(path, self.mode, rotation, now, &self.start)?);
        Ok(())
    }

    /// Marks in the log that the time and the ids begin anew.
    pub fn restart(&mut self, now: Moment, start: Event) {
        self.log.iter_mut().for_each(|log| log.event(now, &start));
        self.start = start;
    }

    pub fn is_logging(&self) -> bool {
        self.log.is_some()
    }

    pub fn is_recording(&self) -> bool {
        self.recording.is_some()
    }

    pub fn start_recording(&mut self, path: &Path, now: Moment) -> Result<()> {
        let writer = WavWriter::create(path, self.mode, self.format)?;
        self.event(now, Event::Recording { path: writer.path.display().to_string() });
        self.recording = Some(Recording { path: path.to_owned(), writer });
        Ok(())
    }

    /// If no new file can be made, it goes on in the old one.
    pub fn continue_recording_in_a_new_file(&mut self, now: Moment) {
        let Some(old) = self.recording.take_if(|recording| recording.writer.path.is_file()) else { return };
        match self.start_recording(&old.path, now) {
            // Its last bytes may have to wait for the disk, and the sound must not.
            Ok(()) => drop(std::thread::spawn(move || old.writer.finish())),
            Err(error) => {
                self.warn(error.to_string());
                self.recording = Some(old);
            }
        }
    }

    pub fn record(&mut self, bytes: &[u8]) {
        if let Some(recording) = &mut self.recording {
            recording.writer.push(bytes);
        }
    }

    pub fn estimate(&mut self, moment: Moment, sources: &[Source]) {
        if let Some(log) = &mut self.log {
            log.estimate(moment, sources);
        }
    }

    pub fn event(&mut self, moment: Moment, event: Event) {
        if let Some(log) = &mut self.log {
            log.event(moment, &event);
        }
        self.notices.push(Notice::Event(moment.time_s, event));
    }

    pub fn warn(&mut self, text: String) {
        self.notices.push(Notice::Warning(text));
    }

    /// Sends everything on its way. Returns false if the reader of a pipe has gone.
    pub fn flush(&mut self, now: Moment) -> Result<bool> {
        let mut open = true;
        if let Some(Recording { writer, .. }) = &mut self.recording
            && let Some(news) = writer.flush()?
        {
            let (name, format) = (writer.name().to_owned(), self.format);
            open &= self
                .tell(now, &name, news, |bytes| Event::RecordingLost { lost_s: format.seconds_in(bytes) });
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

    pub fn finish(&mut self, now: Moment) -> Result<()> {
        let recorded = self.finish_recording(now);
        self.finish_log(now).and(recorded)
    }

    pub fn finish_recording(&mut self, now: Moment) -> Result<()> {
        let lost_s = self.recording.take().map_or(Ok(0.0), |recording| recording.writer.finish())?;
        if lost_s > 0.0 {
            self.event(now, Event::RecordingLost { lost_s });
        }
        Ok(())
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
}
