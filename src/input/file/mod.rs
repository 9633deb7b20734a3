//! Recordings, streamed in constant memory. A file's contents decide how it is read, not its name.

mod consecutive;
mod framing;
mod layout;
mod mono;
mod order;
mod packets;
mod pcm;
mod recording;
mod source;
#[cfg(test)]
mod tests;
mod wav;

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};

use crate::error::{Result, refuse};
use crate::input::Format;
use crate::text::count;
use consecutive::{Consecutive, Opener};
use framing::Framing;
pub(crate) use layout::{Layout, Stored};
use mono::MonoFiles;
use packets::Packets;
use pcm::Pcm;
pub(crate) use recording::Recording;
use source::Source;
use wav::Dialect;
pub(crate) use wav::REFERENCES_CHUNK;

impl Recording {
    /// One file, a mono file for each channel, or files of all channels that follow each other.
    /// With `raw` they have no header.
    pub fn open_all(paths: &[PathBuf], raw: Option<Stored>) -> Result<Self> {
        let renumbered = order::renumbered(paths);
        let (paths, first) = match renumbered.as_deref().unwrap_or(paths) {
            [] => refuse!("there is no recording; name a file"),
            [only] => return Self::open(only, raw),
            several => (several, Self::open(&several[0], raw)?),
        };
        let mut seen = HashSet::new();
        if let Some(path) =
            paths.iter().find(|&path| !seen.insert(path.canonicalize().unwrap_or(path.clone())))
        {
            refuse!("{} is given twice; name each file once", path.display());
        }
        let names = paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ");
        let mut remarks = Vec::from_iter(
            renumbered
                .is_some()
                .then(|| format!("the files are taken in the order of their numbers: {names}")),
        );
        let (first_name, format) = (first.name.clone(), first.format);
        if format.channels > 1 {
            remarks.push(format!("the {} files are read one after another, as one recording", paths.len()));
        }
        let others = paths[1..].iter().map(|path| Self::open(path, raw));
        let parts = [Ok(first)].into_iter().chain(others).map(|part| {
            let mut part = part?;
            remarks.append(&mut part.remarks);
            part.check_fits(&first_name, format).map(|()| part)
        });
        let mut whole = if format.channels == 1 {
            MonoFiles::open(&names, parts.collect::<Result<_>>()?)?
        } else {
            let waiting =
                parts.zip(paths).map(|(part, path)| part.map(|part| part.until_its_turn(path, raw)));
            Consecutive::open(&names, format, waiting.collect::<Result<VecDeque<_>>>()?)
        };
        whole.remarks = remarks;
        Ok(whole)
    }

    /// A file, or standard input for `-`. It has at least one sample.
    pub fn open(path: &Path, raw: Option<Stored>) -> Result<Self> {
        let name = if path == Path::new("-") { "standard input".into() } else { path.display().to_string() };
        Self::recognise(&name, Source::open(path)?, raw).map_err(|error| error.about(&name))
    }

    pub fn embedded(name: &str, bytes: &'static [u8]) -> Result<Self> {
        Self::recognise(name, Source::Stream(Box::new(bytes)), None)
    }

    fn recognise(name: &str, mut source: Source, raw: Option<Stored>) -> Result<Self> {
        let magic = source.peek(0, 12)?;
        match (raw, Dialect::of(&magic), Framing::of(&magic)) {
            _ if magic.is_empty() => refuse!("it is empty; name a WAV or FLAC recording"),
            (Some(stored), None, None) => Pcm::open_raw(name, source, stored),
            (Some(_), ..) => refuse!("it has a header of its own; leave out --raw"),
            (None, Some(dialect), _) => Pcm::open_wav(name, source, dialect),
            (None, None, framing) => match framing.or(Framing::of_bare(&magic)) {
                Some(framing) => Packets::open(name, source, framing),
                None => refuse!(
                    "this is neither WAV nor FLAC, nor another format that is read; convert it with sox or ffmpeg, \
                     or if it has no header use --raw"
                ),
            },
        }
    }

    /// Refuses a part that cannot be of the same recording as the `first`, which has `format`.
    fn check_fits(&self, first: &str, format: Format) -> Result<()> {
        let (name, own) = (&self.name, self.format);
        if own.channels != format.channels {
            refuse!(
                "{name} has {} and {first} has {}; give a mono file for each channel, or files that all have every channel",
                count(own.channels, "channel"),
                format.channels
            );
        }
        if own.rate_hz != format.rate_hz {
            refuse!(
                "{name} is at {} Hz and {first} at {} Hz; the files must be of one recording",
                own.rate_hz,
                format.rate_hz
            );
        }
        if own.channels > 1 && own != format {
            refuse!("{name} has another sample format than {first}; the files must be of one recording");
        }
        Ok(())
    }

    /// Closes it, unless it is a pipe and so could not be opened again.
    fn until_its_turn(self, path: &Path, raw: Option<Stored>) -> (Option<u64>, Opener) {
        let (len, path) = (self.len, path.to_owned());
        (
            len,
            if path.is_file() {
                Box::new(move || Self::open(&path, raw))
            } else {
                Box::new(move || Ok(self))
            },
        )
    }
}
