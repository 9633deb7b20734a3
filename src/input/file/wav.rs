//! The header of a WAV file: plain, extensible, big-endian (RIFX), RF64, BW64 or Wave64.
//!
//! It is read here because no crate takes all that recorders write, and from a pipe too.

use std::io::{self, Read};

use super::layout::{Layout, Stored};
use super::source::reading;
use crate::array::MAX_REFERENCES;
use crate::error::{Error, Result, refuse};
use crate::input::Encoding;

/// In a recording of ours, this chunk has the number of reference channels that were added, in 16 bits.
pub(crate) const REFERENCES_CHUNK: &[u8; 4] = b"refc";
const PCM: u64 = 1;
const FLOAT: u64 = 3;
const A_LAW: u64 = 6;
const MU_LAW: u64 = 7;
const EXTENSIBLE: u64 = 0xFFFE;
/// No chunk after the samples is this long. Samples that happen to spell a name mostly claim more.
const MAX_TRAILING_CHUNK_BYTES: u64 = 1 << 26;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Riff,
    /// Its numbers and samples are big-endian.
    Rifx,
    /// A chunk's name is a GUID that begins like RIFF's, and its size has 64 bits and counts the head too.
    Wave64,
}

pub(super) struct Header {
    pub stored: Stored,
    pub references: usize,
    /// `None` if it says that the length is not known.
    pub data_bytes: Option<u64>,
}

/// What lies beyond the length that a header gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Beyond {
    /// There may be chunks and tags.
    NoAudio,
    Samples,
    AnotherFile,
}

impl Dialect {
    /// That of a file that begins with `magic`, if it is a WAV file.
    pub fn of(magic: &[u8]) -> Option<Self> {
        match (magic.get(..4)?, magic.get(8..12)?) {
            (b"RIFF" | b"RF64" | b"BW64", b"WAVE") => Some(Self::Riff),
            (b"RIFX", b"WAVE") => Some(Self::Rifx),
            (b"riff", b"\xA5\xD6\x28\xDB") => Some(Self::Wave64),
            _ => None,
        }
    }

    fn number(self, bytes: &[u8]) -> u64 {
        let append = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        if self == Self::Rifx { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) }
    }

    /// The bytes that follow a chunk of this size.
    fn padding(self, size: u64) -> u64 {
        size.wrapping_neg() % if self == Self::Wave64 { 8 } else { 2 }
    }

    /// The next chunk's name, and the size of its body if that is given.
    fn read_head(self, source: &mut impl Read) -> io::Result<([u8; 4], Option<u64>)> {
        let mut head = [0; 24];
        let size = if self == Self::Wave64 {
            source.read_exact(&mut head)?;
            self.number(&head[16..]).checked_sub(24).filter(|&size| size < 1 << 62)
        } else {
            source.read_exact(&mut head[..8])?;
            Some(self.number(&head[4..8])).filter(|&size| size != u64::from(u32::MAX))
        };
        Ok((std::array::from_fn(|index| head[index]), size))
    }

    /// Judges the `next` bytes after `data_bytes` of samples. Not every writer pads those.
    pub fn beyond(self, data_bytes: u64, next: &[u8]) -> Beyond {
        let starts = [next, next.get(self.padding(data_bytes) as usize..).unwrap_or(next)];
        let is_tag =
            |bytes: &[u8]| [&b"ID3"[..], b"TAG", b"APETAGEX"].iter().any(|tag| bytes.starts_with(tag));
        let is_chunk = |mut bytes: &[u8]| {
            self.read_head(&mut bytes).is_ok_and(|(name, size)| {
                let is_named = name.iter().all(|byte| (b' '..=b'z').contains(byte));
                (is_named || self == Self::Wave64) && size.is_some_and(|size| size < MAX_TRAILING_CHUNK_BYTES)
            })
        };
        if starts.into_iter().any(|bytes| Self::of(bytes).is_some()) {
            Beyond::AnotherFile
        } else if starts[1].len() < 8 || starts.into_iter().any(|bytes| is_tag(bytes) || is_chunk(bytes)) {
            Beyond::NoAudio
        } else {
            Beyond::Samples
        }
    }

    /// Leaves `source` at the first sample.
    pub fn read_header(self, source: &mut impl Read) -> Result<Header> {
        skip(source, if self == Self::Wave64 { 40 } else { 12 })?;
        let (mut described, mut long_data_bytes, mut references) = (None, None, 0);
        let data_bytes = loop {
            let (name, size) = self.read_head(source).map_err(cut_short)?;
            if &name == b"data" {
                break size.or(long_data_bytes);
            }
            // Only a chunk's first bytes matter here.
            let (size, mut body) = (size.unwrap_or(0), [0; 40]);
            let kept = size.min(body.len() as u64);
            source.read_exact(&mut body[..kept as usize]).map_err(cut_short)?;
            skip(source, size - kept + self.padding(size))?;
            match &name {
                b"fmt " => described = Some(self.describe(&body)?),
                b"ds64" => long_data_bytes = Some(self.number(&body[8..16])),
                REFERENCES_CHUNK => references = self.number(&body[..2]) as usize,
                _ => {}
            }
        };
        let Some(stored) = described else {
            refuse!("the WAV file does not say its format before its samples; convert it with sox or ffmpeg");
        };
        if references > MAX_REFERENCES.min(stored.channels.saturating_sub(1)) {
            refuse!(
                "the WAV file calls {references} of its channels references, and is damaged; convert it with sox"
            );
        }
        Ok(Header { stored, references, data_bytes })
    }

    fn describe(self, body: &[u8; 40]) -> Result<Stored> {
        let short = |at: usize| self.number(&body[at..at + 2]);
        let tag = if short(0) == EXTENSIBLE { short(24) } else { short(0) };
        let (channels, stride, bits) = (short(2), short(12), short(14));
        let bytes =
            if stride > 0 && stride.is_multiple_of(channels) { stride / channels } else { bits.div_ceil(8) };
        let linear = if self == Self::Rifx { Layout::BigEndian } else { Layout::Plain };
        let layout = match (tag, bytes) {
            (PCM, 1) => linear(Encoding::U8),
            (PCM, 2) => linear(Encoding::S16),
            (PCM, 3) => linear(Encoding::S24),
            (PCM, 4) if bits == 24 && self != Self::Rifx => Layout::Padded24,
            (PCM, 4) => linear(Encoding::S32),
            (FLOAT, 4) => linear(Encoding::F32),
            (FLOAT, 8) => linear(Encoding::F64),
            (A_LAW, 1) => Layout::ALaw,
            (MU_LAW, 1) => Layout::MuLaw,
            _ => refuse!(
                "the WAV file's samples are not PCM, float, A-law or µ-law (format {tag:#x}, {bits} bits); \
                 convert it with sox or ffmpeg"
            ),
        };
        Ok(Stored { rate_hz: self.number(&body[4..8]) as u32, channels: channels as usize, layout })
    }
}

fn skip(source: &mut impl Read, bytes: u64) -> Result<()> {
    io::copy(&mut source.take(bytes), &mut io::sink()).map(drop).map_err(cut_short)
}

fn cut_short(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => {
            Error::Input("the WAV file ends before its first sample; record or copy it again".into())
        }
        _ => reading(error),
    }
}
