//! Opens what an output's path names: a file, a device, a named pipe or one of our descriptors.

use std::fs::{File, OpenOptions};
use std::io::{self, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{OFlags, fcntl_getfl};

use super::place::{Place, descriptor_path};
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
    /// A device, a descriptor, or a named pipe that has a reader.
    Stream(File),
    /// A named pipe. Opening one waits for its reader, so that is left to the thread that writes.
    Unopened(PathBuf),
}

impl Destination {
    /// `options` hold for a regular file. Nothing else is ever emptied or made.
    pub fn open(path: &Path, options: &OpenOptions) -> io::Result<Self> {
        let shared = |descriptor: &dyn AsFd| descriptor.as_fd().try_clone_to_owned().map(File::from);
        match Place::of(path) {
            Place::Descriptor(Place::STDOUT) => shared(&io::stdout()).map(Self::Stream),
            Place::Descriptor(2) => shared(&io::stderr()).map(Self::Stream),
            Place::Descriptor(number) => {
                File::options().append(true).open(descriptor_path(number)).map(Self::Stream)
            }
            Place::Device => File::options().write(true).open(path).map(Self::Stream),
            Place::NamedPipe => Ok(Self::Unopened(path.to_owned())),
            Place::New(resolved) => options.open(resolved).map(Self::File),
            Place::File | Place::Folder => options.open(path).map(Self::File),
        }
    }

    /// Opens `path` for writing, and returns the name that it got. Unless it `may_replace` a file, it
    /// takes the first free one of `raw.wav`, `raw-2.wav`, `raw-3.wav`, …
    pub fn create(path: &Path, may_replace: bool) -> Result<(Self, String)> {
        let mut options = OpenOptions::new();
        options.write(true).create(true).truncate(true).create_new(!may_replace);
        let (mut number, mut own_path) = (1, path.to_owned());
        loop {
            match Self::open(&own_path, &options) {
                Ok(destination) => return Ok((destination, own_path.display().to_string())),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
                Err(error) => return Err(Error::opening(&own_path, &error)),
            }
            own_path = numbered(path, number);
        }
    }

    pub fn is_file(&self) -> bool {
        matches!(self, Self::File(_))
    }

    /// Whether it is a file that `path` no longer names, as after logrotate or `rm`.
    pub fn is_displaced(&self, path: &Path) -> bool {
        let identity = |metadata: std::fs::Metadata| (metadata.dev(), metadata.ino());
        matches!(self, Self::File(file) if file.metadata().map(identity).ok() != path.metadata().map(identity).ok())
    }

    /// Goes on at the end of the file that `path` names, or in a new one, if its own has been displaced.
    /// While that fails, a file that has only been moved is better than none.
    pub fn follow(&mut self, path: &Path) -> io::Result<()> {
        if self.is_displaced(path) {
            match File::options().create(true).append(true).open(path) {
                Ok(file) => *self = Self::File(file),
                Err(error) if self.file()?.metadata()?.nlink() == 0 => return Err(error),
                Err(_) => {}
            }
        }
        Ok(())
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

/// Whether a header that is written to `file` now can be corrected later. It cannot in a pipe, nor
/// in a file that is appended to.
pub(crate) fn can_rewrite_start(mut file: &File) -> bool {
    file.stream_position().is_ok_and(|position| position == 0)
        && fcntl_getfl(file).is_ok_and(|flags| !flags.contains(OFlags::APPEND))
}

fn numbered(path: &Path, number: u64) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{number}"));
    if let Some(extension) = path.extension() {
        name.push(".");
        name.push(extension);
    }
    path.with_file_name(name)
}

/// As [`Destination::create`], for a writer that needs no more than the open file.
pub(crate) fn create(path: &Path, may_replace: bool) -> Result<(File, String)> {
    let (mut destination, name) = Destination::create(path, may_replace)?;
    Ok((destination.file().and_then(File::try_clone).map_err(|error| Error::opening(path, &error))?, name))
}

pub(super) fn create_folder(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)
        .map_err(|error| Error::Input(format!("cannot make the folder {}: {error}", folder.display())))
}
