//! `--rttm`: who spoke when, in NIST's Rich Transcription Time Marked format, which diarization tools read.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::destination::{Destination, Mode};
use super::sink::{Outbox, Sink};
use super::spool::{Spool, Writer};
use crate::error::Result;
use crate::event::Event;
use crate::pipeline::Hop;

/// About a thousand lines can wait for a slow disk.
const SPOOL_BYTES: usize = 64 << 10;

pub(crate) struct Rttm {
    /// There is none after a reset, when the times and the ids begin anew.
    spool: Option<Spool>,
    /// What the format calls the file id: one word.
    recording: String,
    is_loss_told: bool,
}

impl Rttm {
    /// `input` names the recording or the sound card. Only a replay replaces a file.
    pub fn create(path: &Path, mode: Mode, input: &Path) -> Result<Self> {
        let (destination, name) = Destination::create(path, mode == Mode::Replay)?;
        let (own_name, lines) = (name.clone(), Lines { destination, path: name.clone().into() });
        let loss = move |lines| Event::warning(format_args!("{lines} lines are missing from {own_name}"));
        let recording = input
            .file_stem()
            .unwrap_or(input.as_os_str())
            .to_string_lossy()
            .replace(char::is_whitespace, "_");
        Ok(Self {
            spool: Some(Spool::new(name, mode, SPOOL_BYTES, lines, loss)),
            recording,
            is_loss_told: false,
        })
    }
}

impl Sink for Rttm {
    fn take(&mut self, hop: &Hop, outbox: &mut Outbox) -> Result<()> {
        if let Some(spool) = self.spool.take_if(|_| outbox.events.contains(&Event::Reset)) {
            outbox.events.push(Event::warning("the file of --rttm ends here, since the ids begin anew"));
            outbox.close(spool);
        }
        let Some(spool) = &mut self.spool else { return Ok(()) };
        if spool.was_displaced() && !std::mem::replace(&mut self.is_loss_told, true) {
            outbox
                .events
                .push(Event::warning(format_args!("{} was deleted, and cannot be made again", spool.name())));
        }
        for event in &outbox.events {
            if let &Event::SegmentEnd { id, start_s, end_s, speech: 0.5.., .. } = event {
                let (recording, duration_s) = (&self.recording, end_s - start_s);
                spool.push(
                    format!("SPEAKER {recording} 1 {start_s:.3} {duration_s:.3} <NA> <NA> {id} <NA> <NA>\n")
                        .as_bytes(),
                );
            }
        }
        if hop.has_estimate() { Ok(()) } else { outbox.flush(spool) }
    }

    fn finish(self: Box<Self>, _: &Hop, outbox: &mut Outbox) -> Result<()> {
        self.spool.into_iter().for_each(|spool| outbox.close(spool));
        Ok(())
    }
}

struct Lines {
    destination: Destination,
    path: PathBuf,
}

impl Writer for Lines {
    fn begin(&mut self) -> io::Result<()> {
        self.destination.file().map(drop)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<(), (usize, io::Error)> {
        self.destination.file().and_then(|mut file| file.write_all(bytes)).map_err(|error| (0, error))
    }

    fn tend(&mut self) -> bool {
        self.destination.follow(&self.path).is_err()
    }

    fn count(&self) -> fn(&[u8]) -> usize {
        |bytes| bytes.iter().filter(|&&byte| byte == b'\n').count()
    }
}
