//! Samples that lie one after another, in a WAV file or with no header.

use std::io::{self, Read, Seek};

use super::layout::{Layout, Stored};
use super::recording::{Decoder, Recording, length_warning};
use super::source::{Source, reading};
use super::wav::{Beyond, Dialect};
use crate::error::{Result, refuse};
use crate::input::Format;

/// A program that writes to a pipe cannot know the length, and puts down a guess above this.
const GUESSED_BYTES: u64 = 1 << 30;

/// What a header says of the length.
struct Promise {
    dialect: Dialect,
    bytes: u64,
    /// `None` until that has been looked at.
    beyond: Option<Beyond>,
}

pub(super) struct Pcm {
    name: String,
    source: Source,
    format: Format,
    layout: Layout,
    promise: Option<Promise>,
    /// The bytes that have been read, and those that may be in all.
    done: u64,
    limit: u64,
    /// The bytes of samples that there are, which a stream shows only at its end.
    found: Option<u64>,
    /// What the last read had beyond its whole samples.
    carried: Vec<u8>,
}

impl Pcm {
    pub fn open_raw(name: &str, source: Source, stored: Stored) -> Result<Recording> {
        Self::open(name, source, stored.format()?, stored.layout, None)
    }

    pub fn open_wav(name: &str, mut source: Source, dialect: Dialect) -> Result<Recording> {
        let header = dialect.read_header(&mut source)?;
        let format = Format { references: header.references, ..header.stored.format()? };
        let bytes = match source {
            Source::File(_) => header.data_bytes.or(Some(0)),
            Source::Stream(_) => header.data_bytes.filter(|bytes| *bytes < GUESSED_BYTES),
        };
        let promise = bytes.map(|bytes| Promise { dialect, bytes, beyond: None });
        Self::open(name, source, format, header.stored.layout, promise)
    }

    fn open(
        name: &str,
        source: Source,
        format: Format,
        layout: Layout,
        promise: Option<Promise>,
    ) -> Result<Recording> {
        let (name, promised) = (name.to_owned(), promise.as_ref().map(|promise| promise.bytes));
        let limit = promised.unwrap_or(u64::MAX);
        let mut pcm =
            Self { name, source, format, layout, promise, done: 0, limit, found: None, carried: Vec::new() };
        let present = pcm.source.bytes_left()?;
        if present.is_some() || limit == 0 {
            pcm.look_beyond()?;
        }
        if let Some(present) = present {
            pcm.limit = pcm.limit.min(present);
            pcm.found = Some(pcm.limit);
        }
        let stride = pcm.stride() as u64;
        if pcm.limit < stride || (pcm.source.peek(0, stride)?.len() as u64) < stride {
            refuse!("it has no samples; record it again");
        }
        let len = pcm.found.or(promised.filter(|&bytes| bytes > 0)).map(|bytes| bytes / stride);
        Ok(Recording::new(&pcm.name.clone(), format, len, pcm))
    }

    /// The bytes in the file of one sample of every channel.
    fn stride(&self) -> usize {
        self.format.channels * self.layout.bytes()
    }

    /// Lifts the limit if samples follow it. A killed recorder leaves an early length, and 32 bits wrap at 4 GiB.
    fn look_beyond(&mut self) -> Result<()> {
        if let Some(promise) = self.promise.as_mut().filter(|promise| promise.beyond.is_none()) {
            let next = self.source.peek(promise.bytes - self.done, 32)?;
            if *promise.beyond.insert(promise.dialect.beyond(promise.bytes, &next)) == Beyond::Samples {
                self.limit = u64::MAX;
            }
        }
        Ok(())
    }

    fn read_some(&mut self, bytes: &mut [u8]) -> Result<usize> {
        if self.done == self.limit {
            self.look_beyond()?;
        }
        let count = loop {
            match self.source.by_ref().take(self.limit - self.done).read(bytes) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                other => break other.map_err(reading)?,
            }
        };
        self.done += count as u64;
        if count == 0 {
            self.found = Some(self.done);
        }
        Ok(count)
    }
}

impl Decoder for Pcm {
    /// A pipe is not waited on once it has given some.
    fn read(&mut self, len: usize, bytes: &mut Vec<u8>) -> Result<()> {
        let (stride, mut filled) = (self.stride(), self.carried.len());
        bytes.resize(len * stride, 0);
        bytes[..filled].copy_from_slice(&self.carried);
        while filled < stride {
            match self.read_some(&mut bytes[filled..]).map_err(|error| error.about(&self.name))? {
                0 => break,
                count => filled += count,
            }
        }
        let whole = filled / stride * stride;
        bytes[whole..filled].clone_into(&mut self.carried);
        bytes.truncate(whole);
        self.layout.convert(bytes);
        Ok(())
    }

    fn seek(&mut self, len: u64) -> Result<u64> {
        let stride = self.stride() as u64;
        let Source::File(file) = &mut self.source else { return Ok(0) };
        let len = len.min((self.limit - self.done) / stride);
        file.seek_relative((len * stride) as i64).map_err(reading)?;
        self.done += len * stride;
        Ok(len)
    }

    fn warnings(&self) -> Vec<String> {
        let (Some(promise), Some(found)) = (&self.promise, self.found) else { return Vec::new() };
        let [found_s, promised_s] =
            [found, promise.bytes].map(|bytes| self.format.seconds(bytes / self.stride() as u64));
        let name = &self.name;
        Vec::from_iter(if promise.beyond == Some(Beyond::AnotherFile) {
            Some(format!(
                "{name} has another WAV file after its {found_s:.2} s, which was not read; name the files one by one"
            ))
        } else if promise.bytes == 0 {
            matches!(self.source, Source::File(_)).then(|| {
                format!(
                    "{name} gives no length, as when a recorder is killed; all its {found_s:.2} s were read"
                )
            })
        } else {
            (found_s != promised_s).then(|| length_warning(name, found_s, promised_s))
        })
    }
}
