//! Recordings, streamed in constant memory.

mod flac;
mod pcm;
mod wav;

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use crate::array::MAX_CHANNELS;
use crate::error::{Error, Result, refuse};
use crate::front::check_rate;
use flac::Flac;
use pcm::PcmReader;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Format {
    pub rate_hz: u32,
    pub channels: usize,
}

impl Format {
    fn check(self) -> Result<()> {
        if !(1..=MAX_CHANNELS).contains(&self.channels) {
            refuse!("there are {} channels; 1 to {MAX_CHANNELS} can be read", self.channels);
        }
        check_rate(self.rate_hz)
    }

    /// The duration of `len` samples per channel.
    pub fn seconds(self, len: u64) -> f64 {
        len as f64 / f64::from(self.rate_hz)
    }
}

type Bytes = Box<dyn Read + Send>;

enum Decoder {
    Pcm(PcmReader<Bytes>),
    Flac(Box<Flac<Bytes>>),
}

pub(crate) struct Recording {
    pub name: String,
    pub format: Format,
    /// In samples per channel, as far as is known before reading.
    pub len: Option<u64>,
    /// The length that the header gave.
    promised: Option<u64>,
    delivered: u64,
    decoder: Decoder,
}

impl Recording {
    /// A file, or standard input for `-`. Its contents decide how it is read, not its name.
    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Self::new("standard input", Box::new(io::stdin()), None);
        }
        let opening = |error| Error::opening(path, &error);
        let file = File::open(path).map_err(opening)?;
        let metadata = file.metadata().map_err(opening)?;
        if metadata.is_dir() {
            return Err(opening(io::ErrorKind::IsADirectory.into()));
        }
        Self::new(&path.display().to_string(), Box::new(file), metadata.is_file().then_some(metadata.len()))
    }

    pub fn embedded(name: &str, bytes: &'static [u8]) -> Result<Self> {
        Self::new(name, Box::new(bytes), Some(bytes.len() as u64))
    }

    fn new(name: &str, source: Bytes, file_bytes: Option<u64>) -> Result<Self> {
        Self::recognise(name.to_owned(), source, file_bytes).map_err(|error| error.about(name))
    }

    fn recognise(name: String, mut source: Bytes, file_bytes: Option<u64>) -> Result<Self> {
        let mut magic = Vec::new();
        source.by_ref().take(12).read_to_end(&mut magic).map_err(reading)?;
        let mut source: Bytes = Box::new(Cursor::new(magic.clone()).chain(source));
        if magic.starts_with(b"fLaC") {
            let flac = Box::new(Flac::new(source)?);
            let (format, len) = (flac.format, flac.len);
            return Ok(Self { name, format, len, promised: len, delivered: 0, decoder: Decoder::Flac(flac) });
        }
        if magic.is_empty() {
            refuse!("it is empty; name a WAV or FLAC recording");
        }
        if !wav::is_wav(&magic) {
            refuse!("this is neither WAV nor FLAC; convert it with sox or ffmpeg");
        }
        let wav::Header { format, encoding, data_bytes, data_at } = wav::read_header(&mut source)?;
        // A program that writes to a pipe cannot know the length, and puts down a large guess.
        let data_bytes = data_bytes.filter(|&bytes| file_bytes.is_some() || bytes < 1 << 30);
        let stride = (format.channels * encoding.bytes()) as u64;
        let present = file_bytes.map(|bytes| bytes.saturating_sub(data_at));
        let len = present.into_iter().chain(data_bytes).min().map(|bytes| bytes / stride);
        if len == Some(0) {
            refuse!("the WAV file has a header but no samples; record it again");
        }
        let samples = Box::new(source.take(data_bytes.unwrap_or(u64::MAX)));
        let decoder = Decoder::Pcm(PcmReader::new(samples, encoding, format.channels));
        Ok(Self {
            name,
            format,
            len,
            promised: data_bytes.map(|bytes| bytes / stride),
            delivered: 0,
            decoder,
        })
    }

    /// Puts up to `len` samples per channel into `samples`, interleaved; none at the end.
    pub fn read(&mut self, len: usize, samples: &mut Vec<f32>) -> Result<()> {
        samples.clear();
        match &mut self.decoder {
            Decoder::Pcm(pcm) => pcm.read(len, samples).map_err(|error| reading(error).about(&self.name))?,
            Decoder::Flac(flac) => flac.read(len, samples),
        }
        self.delivered += (samples.len() / self.format.channels) as u64;
        Ok(())
    }

    /// What the user should know about it, once all of it has been read.
    pub fn warning(&self) -> Option<String> {
        let (name, read_s) = (&self.name, self.format.seconds(self.delivered));
        match self.promised {
            Some(promised) if promised > self.delivered => Some(format!(
                "{name} is cut short or damaged: it has {read_s:.2} s of the {:.2} s that its header gives",
                self.format.seconds(promised)
            )),
            None if self.len.is_some() => Some(format!(
                "{name} gives no length, as when a recorder is killed; all its {read_s:.2} s were read"
            )),
            _ => None,
        }
    }
}

fn reading(error: io::Error) -> Error {
    Error::System(format!("reading failed: {error}"))
}
