//! What a run leaves behind: the log, audio files, a plot and the summary.

mod event;
mod guard;
mod log;
mod log_file;
mod odas;
mod plot;
mod spool;
mod summary;
mod trail;
mod wav;

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use crate::error::{Error, Result};
pub(crate) use event::{Event, Moment};
pub(crate) use guard::{check_outputs, check_writable};
pub(crate) use log::Log;
pub(crate) use log_file::Rotation;
pub(crate) use odas::OdasSender;
pub(crate) use plot::Plot;
pub(crate) use spool::News;
pub(crate) use summary::{Summary, describe_direction};
pub(crate) use trail::Trail;
pub(crate) use wav::WavWriter;
#[cfg(feature = "window")]
pub(crate) use {plot::write_png, trail::colour_of};

/// How an output treats what was there before, and a disk that cannot keep up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// It replaces an earlier file, waits for the disk, and fails with it.
    Replay,
    /// It keeps an earlier file, and drops and counts what the disk does not take.
    Live,
}

/// Replaces the file at `path`, or opens standard output for `-`.
pub(crate) fn create(path: &Path) -> Result<File> {
    open(path, File::options().write(true).create(true).truncate(true))
        .map_err(|error| Error::opening(path, &error))
}

/// Opens `path`, or standard output for `-`, without std's buffer.
fn open(path: &Path, options: &std::fs::OpenOptions) -> io::Result<File> {
    if path == Path::new("-") {
        Ok(io::stdout().as_fd().try_clone_to_owned()?.into())
    } else {
        options.open(path)
    }
}

/// Whether `file`, opened from `path`, is ours to seek in and to cut.
fn is_own_file(path: &Path, file: &File) -> Result<bool> {
    Ok(path != Path::new("-") && file.metadata().map_err(|error| Error::opening(path, &error))?.is_file())
}
