//! `--record` and `--beam`: audio files that run the length of the input.

use std::path::{Path, PathBuf};

use super::destination::Mode;
use super::sink::{Outbox, Sink};
use super::wav::{MONO, WavWriter};
use crate::error::Result;
use crate::event::Event;
use crate::input::Format;
use crate::pipeline::Hop;

/// All channels, as they came.
pub(crate) struct Recorder(AudioFile);

impl Recorder {
    pub fn create(path: &Path, mode: Mode, format: Format) -> Result<Self> {
        AudioFile::create(path, mode, format, false, |path| Event::Recording { path }).map(Self)
    }

    pub fn has_lost_its_reader(&self) -> bool {
        self.0.writer.has_lost_its_reader()
    }
}

impl Sink for Recorder {
    fn take(&mut self, hop: &Hop, outbox: &mut Outbox) -> Result<()> {
        self.0.take(hop, outbox, |writer| writer.push(hop.input))
    }

    fn finish(self: Box<Self>, _: &Hop, outbox: &mut Outbox) -> Result<()> {
        self.0.writer.close(outbox);
        Ok(())
    }
}

/// The main beam. Standard output gets its samples with no header.
pub(crate) struct BeamFile(AudioFile);

impl BeamFile {
    pub fn create(path: &Path, mode: Mode) -> Result<Self> {
        AudioFile::create(path, mode, MONO, path == Path::new("-"), |path| Event::Beam { path }).map(Self)
    }
}

impl Sink for BeamFile {
    fn take(&mut self, hop: &Hop, outbox: &mut Outbox) -> Result<()> {
        self.0.take(hop, outbox, |writer| writer.push_mono(hop.beam()))
    }

    fn finish(self: Box<Self>, _: &Hop, outbox: &mut Outbox) -> Result<()> {
        self.0.writer.close(outbox);
        Ok(())
    }
}

struct AudioFile {
    /// The name that was asked for, from which later files get theirs.
    wanted: PathBuf,
    writer: WavWriter,
    /// Makes the event that says where a file begins.
    begins: fn(String) -> Event,
    has_begun: bool,
    /// Whether it has said that the next file cannot be made.
    is_failure_told: bool,
}

impl AudioFile {
    fn create(
        path: &Path,
        mode: Mode,
        format: Format,
        bare: bool,
        begins: fn(String) -> Event,
    ) -> Result<Self> {
        let writer = WavWriter::create(path, mode, format, bare)?;
        Ok(Self { wanted: path.to_owned(), writer, begins, has_begun: false, is_failure_told: false })
    }

    fn take(&mut self, hop: &Hop, outbox: &mut Outbox, push: impl FnOnce(&mut WavWriter)) -> Result<()> {
        // After a gap that was too long to fill, or when its file is gone, live audio goes on in a new one.
        if (hop.follows_skip || self.writer.was_displaced()) && self.writer.is_live_file() {
            match WavWriter::create(&self.wanted, Mode::Live, self.writer.format, false) {
                Ok(next) => {
                    std::mem::replace(&mut self.writer, next).close(outbox);
                    (self.has_begun, self.is_failure_told) = (false, false);
                }
                Err(_) if std::mem::replace(&mut self.is_failure_told, true) => {}
                Err(error) => outbox.events.push(Event::warning(error)),
            }
        }
        if !std::mem::replace(&mut self.has_begun, true) {
            outbox.events.push((self.begins)(self.writer.name().to_owned()));
        }
        push(&mut self.writer);
        if hop.has_estimate() { Ok(()) } else { self.writer.flush(outbox) }
    }
}
