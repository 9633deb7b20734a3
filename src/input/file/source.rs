//! Where a recording's bytes come from, and a look at them that takes none away.

use std::fs::File;
use std::io::{self, Cursor, IsTerminal, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::error::{Error, Result, refuse};

pub(super) enum Source {
    /// A regular file.
    File(File),
    /// A pipe, a device or memory, which is read once from its start to its end.
    Stream(Box<dyn Read + Send + Sync>),
}

impl Source {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            if io::stdin().is_terminal() {
                refuse!("standard input is a terminal; pipe a recording in, or name a file");
            }
            return Ok(Self::Stream(Box::new(io::stdin())));
        }
        let opening = |error| Error::opening(path, &error);
        let file = File::open(path).map_err(opening)?;
        match file.metadata().map_err(opening)?.file_type() {
            kind if kind.is_dir() => Err(opening(io::ErrorKind::IsADirectory.into())),
            kind if kind.is_file() => Ok(Self::File(file)),
            _ => Ok(Self::Stream(Box::new(file))),
        }
    }

    /// How many bytes a file has from here on.
    pub fn bytes_left(&self) -> Result<Option<u64>> {
        let Self::File(file) = self else { return Ok(None) };
        let (end, here) = (file.metadata().map_err(reading)?.len(), position(file)?);
        Ok(Some(end.saturating_sub(here)))
    }

    /// Up to `count` bytes, which begin `ahead` of here. All that a stream is looked ahead in stays in memory.
    pub fn peek(&mut self, ahead: u64, count: u64) -> Result<Vec<u8>> {
        let left = self.bytes_left()?.unwrap_or(u64::MAX).saturating_sub(ahead);
        match self {
            Self::File(_) if left == 0 => Ok(Vec::new()),
            Self::File(file) => {
                let mut bytes = vec![0; count.min(left) as usize];
                file.read_exact_at(&mut bytes, position(file)? + ahead).map_err(reading)?;
                Ok(bytes)
            }
            Self::Stream(stream) => {
                let mut bytes = Vec::new();
                stream.take(ahead + count).read_to_end(&mut bytes).map_err(reading)?;
                let rest = std::mem::replace(stream, Box::new(io::empty()));
                *stream = Box::new(Cursor::new(bytes.clone()).chain(rest));
                Ok(bytes.split_off(bytes.len().min(ahead as usize)))
            }
        }
    }
}

impl Read for Source {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::File(file) => file.read(bytes),
            Self::Stream(stream) => stream.read(bytes),
        }
    }
}

fn position(mut file: &File) -> Result<u64> {
    file.stream_position().map_err(reading)
}

pub(super) fn reading(error: io::Error) -> Error {
    Error::System(format!("reading failed: {error}"))
}
