//! A file that only ever grows by whole lines, and is set aside when it gets too large. It follows its
//! name when another program rotates, empties or deletes it.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::destination::{Destination, Mode};
use super::spool::Writer;
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rotation {
    pub max_bytes: u64,
    /// Older files, from `name.1`, the newest, on.
    pub keep: u32,
}

/// What every file begins with. The thread that writes shares it with the one that logs.
#[derive(Clone)]
pub(super) struct Header(Arc<Mutex<Vec<u8>>>);

impl Header {
    pub fn new(line: Vec<u8>) -> Self {
        Self(Arc::new(Mutex::new(line)))
    }

    pub fn replace(&self, line: Vec<u8>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = line;
    }

    fn line(&self) -> Vec<u8> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

pub(super) struct LogFile {
    path: PathBuf,
    destination: Destination,
    /// `None` for a pipe or a device.
    len: Option<u64>,
    /// The file ends in half a line, which is not ours to cut.
    torn: bool,
    header: Header,
    header_is_due: bool,
    rotation: Option<Rotation>,
    /// Why it could not follow its name, which fails the next write.
    failure: Option<io::Error>,
}

impl LogFile {
    /// With `repeat_header`, a file that is appended to gets the header too.
    pub fn open(
        path: &Path,
        mode: Mode,
        header: Header,
        repeat_header: bool,
        rotation: Option<Rotation>,
    ) -> Result<Self> {
        let opening = |error| Error::opening(path, &error);
        let destination =
            Destination::open(path, OpenOptions::new().create(true).append(true)).map_err(opening)?;
        let (mut len, mut last) = (None, [b'\n']);
        if let Destination::File(file) = &destination {
            if mode == Mode::Replay {
                file.set_len(0).map_err(opening)?;
            }
            len = Some(file.metadata().map_err(opening)?.len());
        }
        if let Some(end) = len.and_then(|len| len.checked_sub(1)) {
            File::open(path).and_then(|file| file.read_exact_at(&mut last, end)).map_err(opening)?;
        }
        let header_is_due = repeat_header || len.unwrap_or(0) == 0;
        let torn = last != [b'\n'];
        Ok(Self {
            path: path.to_owned(),
            destination,
            len,
            torn,
            header,
            header_is_due,
            rotation,
            failure: None,
        })
    }

    /// Writes all of `lines` or none.
    fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        let mut file = self.destination.file()?;
        let outcome = file.write_all(lines);
        if let Some(len) = &mut self.len {
            // Asked anew, since another program may have emptied the file.
            let end = file.metadata()?.len();
            *len = if outcome.is_ok() { end } else { end.min(*len) };
            if outcome.is_err() {
                file.set_len(*len)?;
            }
        }
        outcome
    }

    fn follow_its_name(&mut self) -> io::Result<()> {
        let Some(len) = &mut self.len else { return Ok(()) };
        self.destination.follow(&self.path)?;
        *len = self.destination.file()?.metadata()?.len();
        self.header_is_due |= *len == 0;
        self.begin()
    }

    fn rotate(&mut self, keep: u32) -> io::Result<()> {
        let older = |age: u32| {
            let mut name = self.path.clone().into_os_string();
            name.push(if age == 0 { String::new() } else { format!(".{age}") });
            PathBuf::from(name)
        };
        // Only up to the first free name, so that a rotation which failed halfway loses no file.
        let oldest = (0..keep).find(|&age| !older(age).exists()).unwrap_or(keep);
        (0..oldest).rev().try_for_each(|age| fs::rename(older(age), older(age + 1)))?;
        self.destination = Destination::File(OpenOptions::new().create(true).append(true).open(&self.path)?);
        (self.len, self.header_is_due) = (Some(0), true);
        self.begin()
    }

    /// Writes as many of `lines` as the file has room for, at least one, and says how many bytes.
    fn write_some(&mut self, lines: &[u8]) -> io::Result<usize> {
        self.begin()?;
        let mut end = lines.len();
        if let (Some(len), Some(Rotation { max_bytes, keep })) = (self.len, self.rotation) {
            let fitting = &lines[..lines.len().min(max_bytes.saturating_sub(len) as usize)];
            let line_end =
                |bytes: &[u8]| bytes.iter().position(|&byte| byte == b'\n').map_or(lines.len(), |at| at + 1);
            end = match fitting.iter().rposition(|&byte| byte == b'\n') {
                Some(last) => last + 1,
                None => self.rotate(keep).map(|()| line_end(lines))?,
            };
        }
        self.append(&lines[..end]).map(|()| end)
    }
}

impl Writer for LogFile {
    fn begin(&mut self) -> io::Result<()> {
        if self.torn {
            self.append(b"\n")?;
            self.torn = false;
        }
        if self.header_is_due {
            self.append(&self.header.line())?;
            self.header_is_due = false;
        }
        Ok(())
    }

    fn write(&mut self, lines: &[u8]) -> Result<(), (usize, io::Error)> {
        if let Some(error) = self.failure.take() {
            return Err((0, error));
        }
        let mut done = 0;
        while done < lines.len() {
            done += self.write_some(&lines[done..]).map_err(|error| (done, error))?;
        }
        Ok(())
    }

    fn tend(&mut self) -> bool {
        self.failure = self.follow_its_name().err();
        false
    }

    fn count(&self) -> fn(&[u8]) -> usize {
        |lines| lines.iter().filter(|&&byte| byte == b'\n').count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rotation_keeps_whole_lines_the_header_and_the_newest_files() {
        let folder = tempfile::tempdir().unwrap();
        let rotation = Some(Rotation { max_bytes: 10, keep: 2 });
        let mut log = LogFile::open(
            &folder.path().join("log"),
            Mode::Live,
            Header::new(b"H\n".to_vec()),
            true,
            rotation,
        )
        .unwrap();
        log.write(b"aaa\nbbb\nccc\nddd\neee\n").unwrap();
        log.write(b"fff\nggg\n").unwrap();
        let read = |name| fs::read_to_string(folder.path().join(name)).ok();
        let expected = [Some("H\nggg\n"), Some("H\neee\nfff\n"), Some("H\nccc\nddd\n"), None];
        assert_eq!(["log", "log.1", "log.2", "log.3"].map(read), expected.map(|text| text.map(String::from)));
    }
}
