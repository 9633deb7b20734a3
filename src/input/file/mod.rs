//! Recordings, streamed in constant memory.

mod flac;
mod mono;
mod pcm;
#[cfg(test)]
mod tests;
mod wav;

use std::fs::File;
use std::io::{self, Cursor, IsTerminal, Read, Seek, Take};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result, refuse};
use crate::event::Event;
use crate::input::{Block, Encoding, Feed, Format, Message, feed};
use crate::text::count;
use flac::Flac;
use mono::MonoFiles;
use pcm::PcmReader;
pub(crate) use wav::REFERENCES_CHUNK;

type Bytes = Box<dyn Read + Send>;

enum Decoder {
    Pcm(PcmReader<Take<Bytes>>),
    Flac(Box<Flac<Bytes>>),
    Mono(MonoFiles),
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
    /// Samples that were NaN or infinite.
    unusable: usize,
    /// For the user, about how it was opened.
    pub remark: Option<String>,
}

impl Recording {
    /// One file with all channels, or a mono file for each. With `raw` they have no header.
    pub fn open_all(paths: &[PathBuf], raw: Option<Format>) -> Result<Self> {
        let open = |path: &PathBuf| Self::open(path, raw);
        let renumbered = mono::renumbered(paths);
        let parts = match renumbered.as_deref().unwrap_or(paths) {
            [] => refuse!("there is no recording; name a file"),
            [only] => return open(only),
            several => several.iter().map(open).collect::<Result<Vec<_>>>()?,
        };
        let names = parts.iter().map(|part| part.name.as_str()).collect::<Vec<_>>().join(", ");
        let remark =
            renumbered.map(|_| format!("the files are taken in the order of their numbers: {names}"));
        let files = MonoFiles::new(parts)?;
        Ok(Self { remark, ..Self::of(names, files.format, files.len, files.len, Decoder::Mono(files)) })
    }

    /// A file, or standard input for `-`. Its contents decide how it is read, not its name.
    pub fn open(path: &Path, raw: Option<Format>) -> Result<Self> {
        if path == Path::new("-") {
            if io::stdin().is_terminal() {
                refuse!("standard input is a terminal; pipe a recording in, or name a file");
            }
            return Self::new("standard input", Box::new(io::stdin()), None, raw);
        }
        let opening = |error| Error::opening(path, &error);
        let file = File::open(path).map_err(opening)?;
        let metadata = file.metadata().map_err(opening)?;
        if metadata.is_dir() {
            return Err(opening(io::ErrorKind::IsADirectory.into()));
        }
        let twin = metadata.is_file().then(|| file.try_clone()).transpose().map_err(opening)?;
        let file_bytes = twin.as_ref().map(|_| metadata.len());
        let recording = Self::new(&path.display().to_string(), Box::new(file), file_bytes, raw)?;
        // Without a header, the bytes that were looked at are samples and still to be read.
        Ok(Self { file: twin.filter(|_| raw.is_none()), ..recording })
    }

    pub fn embedded(name: &str, bytes: &'static [u8]) -> Result<Self> {
        Self::new(name, Box::new(bytes), Some(bytes.len() as u64), None)
    }

    fn of(name: String, format: Format, len: Option<u64>, promised: Option<u64>, decoder: Decoder) -> Self {
        Self { name, format, len, promised, delivered: 0, decoder, file: None, unusable: 0, remark: None }
    }

    fn new(name: &str, source: Bytes, file_bytes: Option<u64>, raw: Option<Format>) -> Result<Self> {
        Self::recognise(name.to_owned(), source, file_bytes, raw).map_err(|error| error.about(name))
    }

    fn recognise(
        name: String,
        mut source: Bytes,
        file_bytes: Option<u64>,
        raw: Option<Format>,
    ) -> Result<Self> {
        let mut magic = Vec::new();
        source.by_ref().take(12).read_to_end(&mut magic).map_err(reading)?;
        let mut source: Bytes = Box::new(Cursor::new(magic.clone()).chain(source));
        let (is_wav, is_flac) = (wav::is_wav(&magic), magic.starts_with(b"fLaC"));
        let wav::Header { format, data_bytes, data_at } = match raw {
            _ if magic.is_empty() => refuse!("it is empty; name a WAV or FLAC recording"),
            Some(_) if is_wav || is_flac => refuse!("it has a header of its own; leave out --raw"),
            Some(format) => wav::Header { format: format.checked()?, data_bytes: file_bytes, data_at: 0 },
            None if is_wav => wav::read_header(&mut source)?,
            None if is_flac => {
                let flac = Box::new(Flac::new(source)?);
                return Ok(Self::of(name, flac.format, flac.len, flac.len, Decoder::Flac(flac)));
            }
            None => refuse!(
                "this is neither WAV nor FLAC; convert it with sox or ffmpeg, or if it has no header use --raw"
            ),
        };
        // A program that writes to a pipe cannot know the length, and puts down a large guess.
        let data_bytes = data_bytes.filter(|&bytes| file_bytes.is_some() || bytes < 1 << 30);
        let stride = format.stride() as u64;
        let present = file_bytes.map(|bytes| bytes.saturating_sub(data_at));
        let len = present.into_iter().chain(data_bytes).min().map(|bytes| bytes / stride);
        if len == Some(0) {
            refuse!("it has no samples; record it again");
        }
        let decoder =
            Decoder::Pcm(PcmReader::new(source.take(data_bytes.unwrap_or(u64::MAX)), format.stride()));
        Ok(Self::of(name, format, len, data_bytes.map(|bytes| bytes / stride), decoder))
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
        let (inlet, mut feed) = feed::channel(&self.name, self.format, 2, block_len);
        feed.len = self.len;
        std::thread::spawn(move || {
            let send = |message| inlet.messages.send(message).ok();
            let warn = |text| send(Message::Event(Event::warning(text)));
            self.remark.take().into_iter().try_for_each(warn)?;
            for mut bytes in &inlet.empty {
                match self.read(block_len, &mut bytes) {
                    Err(error) => return send(Message::Failed(error)),
                    Ok(()) if bytes.is_empty() => break,
                    Ok(()) => send(Message::Audio(Block { bytes, gap: None, arrived: None }))?,
                }
            }
            self.warnings().into_iter().try_for_each(warn)
        });
        feed
    }

    /// Replaces `bytes` with up to `len` samples per channel; none at the end.
    pub fn read(&mut self, len: usize, bytes: &mut Vec<u8>) -> Result<()> {
        match &mut self.decoder {
            Decoder::Pcm(pcm) => pcm.read(len, bytes).map_err(|error| reading(error).about(&self.name))?,
            Decoder::Flac(flac) => flac.read(len, bytes),
            Decoder::Mono(files) => files.read(len, bytes)?,
        }
        self.unusable += match self.format.encoding {
            Encoding::F32 => {
                bytes.as_chunks().0.iter().filter(|&&bytes| !f32::from_le_bytes(bytes).is_finite()).count()
            }
            Encoding::F64 => {
                bytes.as_chunks().0.iter().filter(|&&bytes| !f64::from_le_bytes(bytes).is_finite()).count()
            }
            _ => 0,
        };
        self.delivered += (bytes.len() / self.format.stride()) as u64;
        Ok(())
    }

    /// What the user should know about it, once all of it has been read.
    pub fn warnings(&self) -> Vec<String> {
        let unusable =
            format!("{} has {} of NaN or infinity, taken as 0", self.name, count(self.unusable, "sample"));
        let lengths: Vec<_> = match &self.decoder {
            Decoder::Mono(files) => files
                .parts
                .iter()
                .filter(|part| part.len != part.promised)
                .filter_map(Self::length_warning)
                .collect(),
            _ => self.length_warning().into_iter().collect(),
        };
        lengths.into_iter().chain((self.unusable > 0).then_some(unusable)).collect()
    }

    fn length_warning(&self) -> Option<String> {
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
