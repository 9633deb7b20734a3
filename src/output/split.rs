//! `--split`: a file for each tracked source. Its pauses are silence, so a place in it is a time in the log.

use std::path::{Path, PathBuf};

use super::destination::{Mode, create_folder};
use super::sink::{Outbox, Sink};
use super::wav::{MONO, WavWriter};
use crate::beam::SourceAudio;
use crate::error::Result;
use crate::event::Event;
use crate::pipeline::Hop;
use crate::rounding::rounded;

/// One source's file, which stays open for as long as the id can come back.
struct SourceFile {
    id: u64,
    /// A live run goes on without a file that could not be made.
    writer: Option<WavWriter>,
    start_s: f64,
    /// The samples in it.
    len: u64,
}

pub(crate) struct Splitter {
    folder: PathBuf,
    mode: Mode,
    files: Vec<SourceFile>,
    /// After a reset the ids are other sources', which must not get these files' names.
    has_ended: bool,
}

/// Whether a file of this name could be written into the folder.
pub(crate) fn is_source_file(name: &str) -> bool {
    name.strip_prefix("source-")
        .and_then(|rest| rest.strip_suffix(".wav"))
        .is_some_and(|id| id.parse::<u64>().is_ok())
}

impl Splitter {
    pub fn create(folder: &Path, mode: Mode) -> Result<Self> {
        create_folder(folder)?;
        Ok(Self { folder: folder.to_owned(), mode, files: Vec::new(), has_ended: false })
    }

    fn write(&mut self, audio: SourceAudio, outbox: &mut Outbox) -> Result<()> {
        let SourceAudio { id, start_s, samples } = audio;
        if self.files.iter().all(|file| file.id != id) {
            let path = self.folder.join(format!("source-{id}.wav"));
            let writer = outbox.tolerate(self.mode, WavWriter::create(&path, self.mode, MONO, false))?;
            let path = writer.as_ref().map(|writer| writer.name().to_owned());
            outbox.events.extend(path.map(|path| Event::SourceFile {
                id,
                path,
                start_s: rounded(start_s, 6),
            }));
            self.files.push(SourceFile { id, writer, start_s, len: 0 });
        }
        for file in self.files.iter_mut().filter(|file| file.id == id) {
            let pause = MONO.len(start_s - file.start_s).saturating_sub(file.len);
            if let Some(writer) = &mut file.writer {
                writer.push_silence(pause);
                writer.push_mono(samples);
            }
            file.len += pause + samples.len() as u64;
        }
        Ok(())
    }

    fn close(&mut self, outbox: &mut Outbox, is_over: impl Fn(u64, &[Event]) -> bool) {
        while let Some(place) = self.files.iter().position(|file| is_over(file.id, &outbox.events)) {
            self.files.remove(place).writer.into_iter().for_each(|writer| writer.close(outbox));
        }
    }
}

impl Sink for Splitter {
    fn take(&mut self, hop: &Hop, outbox: &mut Outbox) -> Result<()> {
        if !self.has_ended && outbox.events.contains(&Event::Reset) {
            outbox.events.push(Event::warning("the files of --split end here, since the ids begin anew"));
            self.close(outbox, |_, _| true);
            self.has_ended = true;
        }
        if self.has_ended {
            return Ok(());
        }
        // A source whose file has been moved or deleted gets a new one with its next sound.
        let is_displaced = |file: &mut SourceFile| file.writer.as_ref().is_some_and(WavWriter::was_displaced);
        self.files
            .extract_if(.., is_displaced)
            .flat_map(|file| file.writer)
            .for_each(|writer| writer.close(outbox));
        hop.source_audio().try_for_each(|audio| self.write(audio, outbox))?;
        self.close(outbox, |id, events| events.contains(&Event::SourceForgotten { id }));
        let mut writers = self.files.iter_mut().flat_map(|file| &mut file.writer);
        if hop.has_estimate() { Ok(()) } else { writers.try_for_each(|writer| writer.flush(outbox)) }
    }

    fn finish(mut self: Box<Self>, _: &Hop, outbox: &mut Outbox) -> Result<()> {
        self.close(outbox, |_, _| true);
        Ok(())
    }
}
