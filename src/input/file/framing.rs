//! Tells the formats that Symphonia reads by their first bytes, and hands each over as it needs it.

use std::io::Read;

use symphonia::core::io::{MediaSource, ReadOnlySource};

use super::source::Source;
use crate::error::{Result, refuse};

/// An ID3v1 tag at the end of a FLAC file would be taken for a part of its last frame.
const END_TAG_BYTES: u64 = 128;
/// More than this after the end of an AIFF file is no tag or padding.
const MAX_TAG_BYTES: u64 = 1 << 14;

/// How a file begins. The library would search on for a format, and find one in any noise.
#[derive(Clone, Copy)]
pub(super) enum Framing {
    /// Frames, one after another.
    Stream,
    /// Its index may lie at the end.
    Mp4,
    Aiff,
    Caf,
}

impl Framing {
    pub fn of(magic: &[u8]) -> Option<Self> {
        match (magic.get(..4)?, magic.get(4..8)?) {
            (b"fLaC" | b"OggS" | [b'I', b'D', b'3', 2..=4], _) => Some(Self::Stream),
            (b"FORM", _) => Some(Self::Aiff),
            (b"caff", _) => Some(Self::Caf),
            (_, b"ftyp") => Some(Self::Mp4),
            _ => None,
        }
    }

    /// For MP3 and AAC with no tag. So few bits mark them that raw samples can begin alike.
    pub fn of_bare(magic: &[u8]) -> Option<Self> {
        matches!(magic, [0xFF, 0xFA | 0xFB | 0xF0..=0xF3 | 0xF9 | 0xE2 | 0xE3, 0x10..0xF0, ..])
            .then_some(Self::Stream)
    }
}

/// The library reads a file that it can seek in to its end first, and then refuses one that is cut short.
pub(super) fn media(mut source: Source, framing: Framing) -> Result<Box<dyn MediaSource>> {
    let beyond_aiff = if matches!(framing, Framing::Aiff) { bytes_beyond_aiff(&mut source)? } else { None };
    if let Some(bytes @ MAX_TAG_BYTES..) = beyond_aiff {
        refuse!(
            "it has {bytes} bytes beyond the length that its header gives, as when a recorder is killed; \
             cut off its header, and convert the rest as raw big-endian samples with sox"
        );
    }
    let tag_at = source.bytes_left()?.and_then(|bytes| bytes.checked_sub(END_TAG_BYTES));
    let end = match tag_at {
        Some(at) if source.peek(at, 3)? == b"TAG" => at,
        _ => u64::MAX,
    };
    Ok(match (source, framing) {
        (Source::File(file), Framing::Aiff) if beyond_aiff.is_some() => Box::new(file),
        (Source::File(file), Framing::Mp4 | Framing::Caf) => Box::new(file),
        (Source::Stream(_), Framing::Caf) => {
            refuse!("CAF cannot be read from a pipe; name its file, or pipe WAV")
        }
        (source, _) => Box::new(ReadOnlySource::new(source.take(end))),
    })
}

/// How much longer an AIFF file is than its header gives. One that is shorter, or a stream, has `None`.
fn bytes_beyond_aiff(source: &mut Source) -> Result<Option<u64>> {
    let stated = source.peek(4, 4)?.first_chunk().map_or(0, |&size| u32::from_be_bytes(size));
    Ok(source.bytes_left()?.and_then(|bytes| bytes.checked_sub(8 + u64::from(stated))))
}
