//! Opens what an output's path names: a file, a device, a named pipe or standard output.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// How an output treats what was there before, and a disk that cannot keep up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// It replaces an earlier file, waits for the disk, and fails with it.
    Replay,
    /// It keeps an earlier file, and drops and counts what the disk does not take.
    Live,
}

pub(super) enum Destination {
    /// A regular file, which is ours to seek in and to cut.
    File(File),
    /// A device, standard output, or a named pipe that has a reader.
    Stream(File),
    /// A named pipe. Opening one waits for its reader, so that is left to the thread that writes.
    Unopened(PathBuf),
}

impl Destination {
    /// `-` is standard output, without std's buffer.
    pub fn open(path: &Path, options: &OpenOptions) -> io::Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::Stream(io::stdout().as_fd().try_clone_to_owned()?.into()));
        }
        if path.metadata().is_ok_and(|existing| existing.file_type().is_fifo()) {
            return Ok(Self::Unopened(path.to_owned()));
        }
        let file = options.open(path)?;
        Ok(if file.metadata()?.is_file() { Self::File(file) } else { Self::Stream(file) })
    }

    pub fn is_file(&self) -> bool {
        matches!(self, Self::File(_))
    }

    /// The open file. For a named pipe the first call waits until it has a reader.
    pub fn file(&mut self) -> io::Result<&File> {
        match self {
            Self::File(file) | Self::Stream(file) => Ok(file),
            Self::Unopened(path) => {
                *self = Self::Stream(File::options().write(true).open(path)?);
                self.file()
            }
        }
    }
}

/// Replaces the file at `path`, or opens standard output for `-`.
pub(crate) fn create(path: &Path) -> Result<File> {
    let destination = Destination::open(path, File::options().write(true).create(true).truncate(true));
    destination.and_then(|mut open| open.file()?.try_clone()).map_err(|error| Error::opening(path, &error))
}
