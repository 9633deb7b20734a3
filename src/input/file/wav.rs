//! The header of a WAV file: plain, extensible, RF64 or BW64.
//!
//! It is read here because no crate takes all that recorders write, and from a pipe too.

use std::io::{self, Read};

use crate::array::MAX_REFERENCES;
use crate::error::{Error, Result, refuse};
use crate::input::{Encoding, Format};

/// In a recording of ours, this chunk has the number of reference channels that were added, in 16 bits.
pub(crate) const REFERENCES_CHUNK: &[u8; 4] = b"refc";
const PCM: u16 = 1;
const FLOAT: u16 = 3;
const EXTENSIBLE: u16 = 0xFFFE;

pub(super) struct Header {
    pub format: Format,
    /// `None` if the recorder never came back to fill it in.
    pub data_bytes: Option<u64>,
    /// Where the samples begin.
    pub data_at: u64,
}

pub(super) fn is_wav(magic: &[u8]) -> bool {
    matches!(magic.get(..4), Some(b"RIFF" | b"RF64" | b"BW64")) && magic.get(8..12) == Some(b"WAVE")
}

/// Leaves `source`, which must pass [`is_wav`], at the first sample.
pub(super) fn read_header(source: &mut impl Read) -> Result<Header> {
    skip(source, 12)?;
    let (mut position, mut described, mut long_data_bytes, mut references) = (12, None::<Format>, None, 0);
    loop {
        let mut head = [0; 8];
        source.read_exact(&mut head).map_err(cut_short)?;
        let size = u32::from_le_bytes(field(&head, 4));
        position += 8;
        if head.starts_with(b"data") {
            let Some(format) = described else {
                refuse!(
                    "the WAV file does not say its format before its samples; convert it with sox or ffmpeg"
                );
            };
            if references > MAX_REFERENCES.min(format.channels - 1) {
                refuse!(
                    "the WAV file calls {references} of its channels references, and is damaged; convert it with sox"
                );
            }
            let format = Format { references, ..format };
            let data_bytes = if size == u32::MAX { long_data_bytes } else { Some(size.into()) };
            let data_bytes = data_bytes.filter(|&bytes| bytes > 0);
            return Ok(Header { format, data_bytes, data_at: position });
        }
        // Chunks are padded to an even length. Only their first bytes matter here.
        let padded = u64::from(size).next_multiple_of(2);
        let mut body = [0; 40];
        let kept = padded.min(body.len() as u64);
        source.read_exact(&mut body[..kept as usize]).map_err(cut_short)?;
        skip(source, padded - kept)?;
        position += padded;
        if head.starts_with(b"fmt ") {
            described = Some(describe(&body)?);
        } else if head.starts_with(REFERENCES_CHUNK) {
            references = u16::from_le_bytes(field(&body, 0)).into();
        } else if head.starts_with(b"ds64") {
            long_data_bytes = Some(u64::from_le_bytes(field(&body, 8)));
        }
    }
}

fn describe(body: &[u8; 40]) -> Result<Format> {
    let short = |at| u16::from_le_bytes(field(body, at));
    let tag = if short(0) == EXTENSIBLE { short(24) } else { short(0) };
    let (channels, rate_hz) = (usize::from(short(2)), u32::from_le_bytes(field(body, 4)));
    let (stride, bits) = (usize::from(short(12)), usize::from(short(14)));
    let bytes =
        if stride > 0 && stride.is_multiple_of(channels) { stride / channels } else { bits.div_ceil(8) };
    let encoding = match (tag, bytes) {
        (PCM, 1) => Encoding::U8,
        (PCM, 2) => Encoding::S16,
        (PCM, 3) => Encoding::S24,
        (PCM, 4) => Encoding::S32,
        (FLOAT, 4) => Encoding::F32,
        (FLOAT, 8) => Encoding::F64,
        _ => refuse!(
            "the WAV file holds neither PCM nor float samples (format {tag:#x}, {bits} bits); convert it with sox or ffmpeg"
        ),
    };
    Format::new(rate_hz, channels, encoding).checked()
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|index| bytes[at + index])
}

fn skip(source: &mut impl Read, bytes: u64) -> Result<()> {
    io::copy(&mut source.take(bytes), &mut io::sink()).map(drop).map_err(cut_short)
}

fn cut_short(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => {
            Error::Input("the WAV file ends before its first sample; record or copy it again".into())
        }
        _ => Error::System(format!("reading failed: {error}")),
    }
}
