//! Recordings, streamed in constant memory.

mod flac;
mod pcm;
mod wav;

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, Take};
use std::path::Path;

use crate::error::{Error, Result, refuse};
use crate::stream::{self, Block, Feed, Format, Message};
use flac::Flac;
use pcm::PcmReader;

type Bytes = Box<dyn Read + Send>;

enum Decoder {
    Pcm(PcmReader<Take<Bytes>>),
    Flac(Box<Flac<Bytes>>),
}

pub(crate) struct Recording {
    pub name: String,
    pub format: Format,
    /// As far as is known before reading.
    pub len: Option<u64>,
    /// The length that the header gave.
    promised: Option<u64>,
    delivered: u64,
    decoder: Decoder,
    /// Shares its place in the file with the decoder.
    file: Option<File>,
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
        let twin = metadata.is_file().then(|| file.try_clone()).transpose().map_err(opening)?;
        let file_bytes = twin.as_ref().map(|_| metadata.len());
        Ok(Self { file: twin, ..Self::new(&path.display().to_string(), Box::new(file), file_bytes)? })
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
            return Ok(Self {
                name,
                format,
                len,
                promised: len,
                delivered: 0,
                decoder: Decoder::Flac(flac),
                file: None,
            });
        }
        if magic.is_empty() {
            refuse!("it is empty; name a WAV or FLAC recording");
        }
        if !wav::is_wav(&magic) {
            refuse!("this is neither WAV nor FLAC; convert it with sox or ffmpeg");
        }
        let wav::Header { format, data_bytes, data_at } = wav::read_header(&mut source)?;
        // A program that writes to a pipe cannot know the length, and puts down a large guess.
        let data_bytes = data_bytes.filter(|&bytes| file_bytes.is_some() || bytes < 1 << 30);
        let stride = format.stride() as u64;
        let present = file_bytes.map(|bytes| bytes.saturating_sub(data_at));
        let len = present.into_iter().chain(data_bytes).min().map(|bytes| bytes / stride);
        if len == Some(0) {
            refuse!("the WAV file has a header but no samples; record it again");
        }
        let samples = source.take(data_bytes.unwrap_or(u64::MAX));
        let decoder = Decoder::Pcm(PcmReader::new(samples, format.stride()));
        Ok(Self {
            name,
            format,
            len,
            promised: data_bytes.map(|bytes| bytes / stride),
            delivered: 0,
            decoder,
            file: None,
        })
    }

    /// Passes over the first `len` samples per channel.
    pub fn skip(mut self, len: u64) -> Result<Self> {
        if let (Decoder::Pcm(pcm), Some(file)) = (&mut self.decoder, &mut self.file) {
            let bytes = (len * self.format.stride() as u64).min(pcm.source.limit());
            file.seek_relative(bytes as i64).map_err(reading)?;
            pcm.source.set_limit(pcm.source.limit() - bytes);
            self.delivered = len;
        }
        let mut bytes = vec![0];
        while self.delivered < len && !bytes.is_empty() {
            self.read((len - self.delivered).min(4096) as usize, &mut bytes)?;
        }
        Ok(self)
    }

    /// For one that is known to be short.
    pub fn read_all(mut self) -> Result<Vec<f32>> {
        let (mut bytes, mut samples) = (Vec::new(), Vec::new());
        self.read(self.len.unwrap_or(0) as usize, &mut bytes)?;
        self.format.encoding.decode(&bytes, &mut samples);
        Ok(samples)
    }

    /// Reads it on a thread of its own, which waits for the feed's consumer and so drops nothing.
    pub fn into_feed(mut self, block_len: usize) -> Feed {
        let (inlet, mut feed) = stream::channel(&self.name, self.format, 3, block_len);
        feed.len = self.len;
        std::thread::spawn(move || {
            for mut bytes in &inlet.empty {
                let last = match self.read(block_len, &mut bytes) {
                    Err(error) => Some(Message::Failed(error)),
                    Ok(()) if bytes.is_empty() => self.warning().map(Message::Warning),
                    Ok(()) => {
                        inlet
                            .messages
                            .send(Message::Audio(Block { bytes, gap: None, arrived: None }))
                            .ok()?;
                        continue;
                    }
                };
                return inlet.messages.send(last?).ok();
            }
            None
        });
        feed
    }

    /// Replaces `bytes` with up to `len` samples per channel; none at the end.
    fn read(&mut self, len: usize, bytes: &mut Vec<u8>) -> Result<()> {
        match &mut self.decoder {
            Decoder::Pcm(pcm) => pcm.read(len, bytes).map_err(|error| reading(error).about(&self.name))?,
            Decoder::Flac(flac) => flac.read(len, bytes),
        }
        self.delivered += (bytes.len() / self.format.stride()) as u64;
        Ok(())
    }

    /// What the user should know about it, once all of it has been read.
    fn warning(&self) -> Option<String> {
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
