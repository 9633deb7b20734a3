//! `--segments`: a file for each segment.

use std::path::{Path, PathBuf};

use super::cutter::{Cutter, Tape};
use super::destination::{Mode, create_folder};
use super::sink::{Outbox, Sink};
use super::wav::WavWriter;
use crate::error::Result;
use crate::event::Event;
use crate::pipeline::Hop;

pub(crate) struct SegmentFiles {
    folder: PathBuf,
    mode: Mode,
    cutter: Cutter<WavWriter>,
}

impl SegmentFiles {
    pub fn create(folder: &Path, mode: Mode) -> Result<Self> {
        create_folder(folder)?;
        Ok(Self { folder: folder.to_owned(), mode, cutter: Cutter::new() })
    }

    /// Acts on the event at `index` of the outbox.
    fn follow(&mut self, index: usize, outbox: &mut Outbox) -> Result<()> {
        match &mut outbox.events[index] {
            &mut Event::SegmentStart { id, start_s, .. } => {
                let path = self.folder.join(format!("{start_s:010.3}-{id}.wav"));
                let writer = outbox.tolerate(self.mode, WavWriter::create_new(&path, self.mode))?;
                self.cutter.begin(id, start_s, writer);
            }
            Event::SegmentEnd { id, end_s, path, .. } => {
                let writer = self.cutter.end(*id, *end_s);
                *path = writer.as_ref().map(|writer| writer.name().to_owned());
                writer.into_iter().for_each(|writer| writer.close(outbox));
            }
            other => self.cutter.forget(other),
        }
        Ok(())
    }
}

impl Tape for WavWriter {
    fn push_audio(&mut self, samples: &[f32]) {
        self.push_mono(samples);
    }

    fn push_silence(&mut self, len: u64) {
        WavWriter::push_silence(self, len);
    }
}

impl Sink for SegmentFiles {
    fn take(&mut self, hop: &Hop, outbox: &mut Outbox) -> Result<()> {
        self.cutter.hear(hop);
        (0..outbox.events.len()).try_for_each(|index| self.follow(index, outbox))?;
        self.cutter.release();
        if hop.has_estimate() {
            Ok(())
        } else {
            self.cutter.tapes().try_for_each(|writer| writer.flush(outbox))
        }
    }

    fn finish(self: Box<Self>, _: &Hop, outbox: &mut Outbox) -> Result<()> {
        self.cutter.end_all().for_each(|writer| writer.close(outbox));
        Ok(())
    }
}
