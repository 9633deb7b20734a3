//! Writes WAV files that are whole after every write, and turn into RF64 past 4 GB.

use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::destination::{Destination, Mode, can_rewrite_start};
use super::sink::Outbox;
use super::spool::{Spool, Writer};
use crate::dsp::RATE_HZ;
use crate::error::Result;
use crate::event::Event;
use crate::input::file::REFERENCES_CHUNK;
use crate::input::{Encoding, Format};

/// The format of every beam's file.
pub(super) const MONO: Format = Format::new(RATE_HZ, 1, Encoding::S16);
/// The rest of an extensible header's GUID, after the two bytes of the samples' format.
const GUID_END: &[u8] = b"\0\0\0\0\x10\0\x80\0\0\xAA\0\x38\x9B\x71";
/// Microphones belong to no loudspeakers, but `flac` takes a file only with the mask that it gives so many
/// channels itself. These keep the channels' order.
const CHANNEL_MASKS: [u32; 9] = [0, 0, 0, 0x7, 0x33, 0x607, 0x60F, 0x70F, 0x63F];
/// Audio that can wait for a slow disk, in each of the spool's buffers.
const SPOOL_S: f64 = 6.0;
/// The buffers are at least this large, so that a beam can wait two minutes for the reader of a pipe.
const SPOOL_BYTES: usize = 4 << 20;

/// A sample in the format [`MONO`]. One beyond full scale is held at it.
pub(super) fn mono_bytes(sample: f32) -> [u8; 2] {
    ((sample * 32768.0).round() as i16).to_le_bytes()
}

/// Whether a file that begins with `head` is a beam of ours. No other program writes its first chunk alike.
pub(crate) fn is_beam_file(head: &[u8]) -> bool {
    let data_bytes =
        head.get(28..).and_then(<[u8]>::first_chunk).map(|&bytes| u64::from_le_bytes(bytes) % (1 << 62));
    [data_bytes, None].into_iter().any(|data_bytes| head.starts_with(&header(MONO, data_bytes)))
}

pub(super) struct WavWriter {
    pub format: Format,
    is_live_file: bool,
    spool: Spool,
}

impl WavWriter {
    /// Only a replay replaces a file. A pipe gets no header if it is `bare`.
    pub fn create(path: &Path, mode: Mode, format: Format, bare: bool) -> Result<Self> {
        Destination::create(path, mode == Mode::Replay).map(|opened| Self::new(opened, mode, format, bare))
    }

    /// A [`MONO`] file that replaces none, whatever the mode.
    pub fn create_new(path: &Path, mode: Mode) -> Result<Self> {
        Destination::create(path, false).map(|opened| Self::new(opened, mode, MONO, false))
    }

    fn new((destination, name): (Destination, String), mode: Mode, format: Format, bare: bool) -> Self {
        let is_live_file = mode == Mode::Live && destination.is_file();
        let capacity = if mode == Mode::Live {
            SPOOL_BYTES.max(format.len(SPOOL_S) as usize * format.stride())
        } else {
            0
        };
        let file = WavFile {
            destination,
            path: name.clone().into(),
            format,
            data_bytes: 0,
            begun: bare,
            can_rewrite: false,
        };
        let path = name.clone();
        let loss = move |bytes| Event::RecordingLost { path: path.clone(), lost_s: format.seconds_in(bytes) };
        Self { format, is_live_file, spool: Spool::new(name, mode, capacity, file, loss) }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.spool.push(bytes);
    }

    /// For a [`MONO`] file.
    pub fn push_mono(&mut self, samples: &[f32]) {
        samples.iter().for_each(|&sample| self.push(&mono_bytes(sample)));
    }

    /// For a [`MONO`] file.
    pub fn push_silence(&mut self, len: u64) {
        self.spool.push_zeros(len * MONO.stride() as u64);
    }

    /// Whether it is a regular file of a live run, and so can be followed by another.
    pub fn is_live_file(&self) -> bool {
        self.is_live_file
    }

    /// Whether a live run's file has been moved or deleted since this was last asked.
    pub fn was_displaced(&self) -> bool {
        self.spool.was_displaced()
    }

    pub fn has_lost_its_reader(&self) -> bool {
        self.spool.has_lost_its_reader()
    }

    /// The name that it got.
    pub fn name(&self) -> &str {
        self.spool.name()
    }

    pub fn flush(&mut self, outbox: &mut Outbox) -> Result<()> {
        outbox.flush(&mut self.spool)
    }

    pub fn close(self, outbox: &mut Outbox) {
        outbox.close(self.spool);
    }
}

struct WavFile {
    destination: Destination,
    path: PathBuf,
    format: Format,
    data_bytes: u64,
    /// Whether a stream has had its header, and whether that can be corrected, as after a shell's `>`.
    begun: bool,
    can_rewrite: bool,
}

impl WavFile {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Destination::File(file) = &self.destination else { return self.stream(bytes) };
        let grown = self.data_bytes + bytes.len() as u64;
        let header = header(self.format, Some(grown));
        let end = header.len() as u64 + self.data_bytes;
        // The samples go first, so that the header never promises what is not there.
        let written = file.write_all_at(bytes, end).and_then(|()| file.write_all_at(&header, 0));
        match written {
            Ok(()) => self.data_bytes = grown,
            Err(_) => file.set_len(end)?,
        }
        written
    }

    fn stream(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut stream = self.destination.file()?;
        if !self.begun {
            self.can_rewrite = can_rewrite_start(stream);
            stream.write_all(&header(self.format, None))?;
            self.begun = true;
        }
        stream.write_all(bytes)?;
        self.data_bytes += bytes.len() as u64;
        if self.can_rewrite {
            stream.write_all_at(&header(self.format, Some(self.data_bytes)), 0)
        } else {
            Ok(())
        }
    }
}

impl Writer for WavFile {
    fn begin(&mut self) -> io::Result<()> {
        self.append(&[])
    }

    fn write(&mut self, bytes: &[u8]) -> Result<(), (usize, io::Error)> {
        self.append(bytes).map_err(|error| (0, error))
    }

    fn tend(&mut self) -> bool {
        self.destination.is_displaced(&self.path)
    }
}

/// Until the sizes outgrow 32 bits, the chunk that would hold them is marked as junk.
fn header(format: Format, data_bytes: Option<u64>) -> Vec<u8> {
    let (chunks, data) = (format_chunks(format), data_bytes.unwrap_or(0));
    let riff = 48 + chunks.len() as u64 + data;
    let long = riff >= u32::MAX.into();
    let short = |size: u64| if long || data_bytes.is_none() { u32::MAX } else { size as u32 }.to_le_bytes();
    let fields: [&[u8]; 12] = [
        if long { b"RF64" } else { b"RIFF" },
        &short(riff),
        b"WAVE",
        if long { b"ds64" } else { b"JUNK" },
        &28u32.to_le_bytes(),
        &riff.to_le_bytes(),
        &data.to_le_bytes(),
        &(data / format.stride() as u64).to_le_bytes(),
        &0u32.to_le_bytes(),
        &chunks,
        b"data",
        &short(data),
    ];
    fields.concat()
}

/// More than two channels need the extensible form.
fn format_chunks(format: Format) -> Vec<u8> {
    let chunk = |name: &[u8], body: &[u8]| [name, &(body.len() as u32).to_le_bytes(), body].concat();
    let tag: u16 = if matches!(format.encoding, Encoding::F32 | Encoding::F64) { 3 } else { 1 };
    let (stride, bits, is_extensible) =
        (format.stride() as u16, 8 * format.encoding.bytes() as u16, format.channels > 2);
    let fields: [&[u8]; 11] = [
        &if is_extensible { 0xFFFE } else { tag }.to_le_bytes(),
        &(format.channels as u16).to_le_bytes(),
        &format.rate_hz.to_le_bytes(),
        &(format.rate_hz * u32::from(stride)).to_le_bytes(),
        &stride.to_le_bytes(),
        &bits.to_le_bytes(),
        &22u16.to_le_bytes(),
        &bits.to_le_bytes(),
        &CHANNEL_MASKS.get(format.channels).unwrap_or(&0).to_le_bytes(),
        &tag.to_le_bytes(),
        GUID_END,
    ];
    let mut chunks = chunk(b"fmt ", &fields[..if is_extensible { 11 } else { 6 }].concat());
    if format.references > 0 {
        chunks.extend(chunk(REFERENCES_CHUNK, &(format.references as u16).to_le_bytes()));
    }
    chunks
}

#[cfg(test)]
mod tests {
    use std::fs::File;

    use super::*;
    use crate::input::file::Recording;

    #[test]
    fn a_file_that_passes_four_gigabytes_reads_back_at_its_full_length() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("long.wav");
        let format = Format::new(48000, 8, Encoding::S32);
        // All before this write is a hole, which takes no room.
        let (destination, data_bytes) = (Destination::File(File::create(&path).unwrap()), (1 << 32) - 3200);
        let mut file =
            WavFile { destination, path: path.clone(), format, data_bytes, begun: false, can_rewrite: false };
        for (magic, len) in [(b"RIFF", (1 << 27) - 50), (b"RF64", 1 << 27), (b"RF64", (1 << 27) + 50)] {
            file.write(&[7; 1600]).unwrap();
            let mut start = [0; 4];
            File::open(&path).unwrap().read_exact_at(&mut start, 0).unwrap();
            let recording = Recording::open(&path, None).unwrap();
            assert_eq!((&start, recording.format, recording.len), (magic, format, Some(len)));
        }
    }
}
