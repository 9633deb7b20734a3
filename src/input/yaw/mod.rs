//! The array's yaw from a file or a pipe, which a thread of its own reads.

mod rows;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, bounded};

use crate::error::{Error, Result, refuse};
use crate::files::input_path;
use rows::Yaw;

/// So many rows are read ahead.
const QUEUE: usize = 4096;
/// How long a replay waits for a row before its caller gets a turn, and how often a live run looks for more.
const PATIENCE: Duration = Duration::from_millis(100);
const POLL: Duration = Duration::from_millis(5);
/// A later `t` counts from 1970, and not from the start of a run.
const UNIX_S: f64 = 1e9;

pub(crate) struct YawFeed {
    path: PathBuf,
    is_live: bool,
    rows: Receiver<Result<Yaw>>,
    /// The time of the last row that was given out.
    newest_s: f64,
    /// The thread ends when this is gone.
    _owner: Arc<()>,
}

/// What a feed has for a block of audio.
pub(crate) enum Due {
    Yaw {
        time_s: f64,
        yaw_deg: f64,
    },
    /// Nothing more is needed or to be had for this block.
    Nothing,
    /// A replay has to ask again.
    Later,
}

impl YawFeed {
    /// All that a file holds is checked at once. A live run goes on to read what is added to it.
    pub fn open(path: &Path, is_live: bool) -> Result<Self> {
        let path = input_path(path);
        let opening = |error| Error::opening(path, &error);
        let kind = path.metadata().map_err(opening)?;
        if kind.is_file() || kind.is_dir() {
            check(File::open(path).map_err(opening)?, is_live)
                .map_err(|error| error.about(path.display()))?;
        }
        let ((sender, rows), owner) = (bounded(QUEUE), Arc::new(()));
        let (own_path, follows) =
            (path.to_owned(), if is_live { Arc::downgrade(&owner) } else { Weak::new() });
        // Opening a named pipe waits for its writer.
        std::thread::spawn(move || match File::open(&own_path) {
            Ok(file) => rows::read(Followed { file, follows }, |row| sender.send(row).is_ok()),
            Err(error) => _ = sender.send(Err(Error::Input(format!("cannot open it: {error}")))),
        });
        Ok(Self { path: path.to_owned(), is_live, rows, newest_s: f64::MIN, _owner: owner })
    }

    /// The same from its first row on.
    pub fn rewound(&self) -> Result<Self> {
        Self::open(&self.path, self.is_live)
    }

    /// The next yaw that the audio up to `until_s` needs. Live, a row that has no time of the run's holds from then on.
    pub fn next(&mut self, until_s: f64) -> Result<Due> {
        if self.newest_s > until_s {
            return Ok(Due::Nothing);
        }
        let row = match self.rows.recv_timeout(if self.is_live { Duration::ZERO } else { PATIENCE }) {
            Ok(row) => row,
            Err(RecvTimeoutError::Timeout) if !self.is_live => return Ok(Due::Later),
            Err(_) => return Ok(Due::Nothing),
        };
        let timed = row.and_then(|row| match row.time_s.filter(|&time_s| time_s < UNIX_S) {
            time_s if self.is_live => Ok((time_s.unwrap_or(until_s).max(self.newest_s), row.yaw_deg)),
            _ => Ok((time_of(row, self.newest_s)?, row.yaw_deg)),
        });
        let (time_s, yaw_deg) = timed.map_err(|error| error.about(self.path.display()))?;
        self.newest_s = time_s;
        Ok(Due::Yaw { time_s, yaw_deg })
    }
}

fn check(file: File, is_live: bool) -> Result<()> {
    let mut newest_s = Ok(None);
    rows::read(file, |row| {
        let last_s = newest_s.as_ref().ok().copied().flatten();
        newest_s = row.and_then(|row| match row.time_s {
            None | Some(UNIX_S..) if is_live => Ok(last_s),
            _ => time_of(row, last_s.unwrap_or(f64::MIN)).map(Some),
        });
        newest_s.is_ok()
    });
    if newest_s?.is_none() && !is_live {
        refuse!("there is no yaw in it; give rows of t,yaw_deg, or the log of a run that had --yaw");
    }
    Ok(())
}

/// The time of a row that must have one, and follows one of `last_s`.
fn time_of(Yaw { line, time_s, .. }: Yaw, last_s: f64) -> Result<f64> {
    match time_s {
        None => refuse!("line {line}: there is no time; give rows of t,yaw_deg"),
        Some(UNIX_S..) => refuse!("line {line}: t is no time in the recording; count seconds from its start"),
        Some(time_s) if time_s < last_s => refuse!(
            "line {line}: t goes back from {last_s} to {time_s}; sort the rows, or keep only one run of a log"
        ),
        Some(time_s) => Ok(time_s),
    }
}

/// A file or a pipe that does not end for as long as somebody `follows` it.
struct Followed {
    file: File,
    follows: Weak<()>,
}

impl Read for Followed {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.file.read(bytes)? {
                0 if self.follows.strong_count() > 0 => std::thread::sleep(POLL),
                len => return Ok(len),
            }
        }
    }
}
