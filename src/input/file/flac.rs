//! FLAC, decoded by claxon.

use std::io::Read;

use claxon::frame::Block;
use claxon::{FlacReader, FlacReaderOptions};

use crate::error::{Error, Result};
use crate::input::{Encoding, Format};

pub(super) struct Flac<R: Read> {
    reader: FlacReader<R>,
    pub format: Format,
    pub len: Option<u64>,
    block: Block,
    /// Samples per channel of `block` that have been read.
    position: u32,
}

impl<R: Read> Flac<R> {
    pub fn new(source: R) -> Result<Self> {
        let options = FlacReaderOptions { metadata_only: false, read_vorbis_comment: false };
        let reader = FlacReader::new_ext(source, options).map_err(|error| {
            Error::Input(format!("the FLAC file cannot be read ({error}); convert it to WAV"))
        })?;
        let info = reader.streaminfo();
        let encoding = if info.bits_per_sample <= 16 { Encoding::S16 } else { Encoding::S32 };
        let format = Format::new(info.sample_rate, info.channels as usize, encoding).checked()?;
        Ok(Self { reader, format, len: info.samples, block: Block::empty(), position: 0 })
    }

    /// Replaces `bytes` with up to `len` samples per channel. A damaged frame ends the audio.
    pub fn read(&mut self, len: usize, bytes: &mut Vec<u8>) {
        let unused_bits = 32 - self.reader.streaminfo().bits_per_sample;
        bytes.clear();
        for _ in 0..len {
            if self.position == self.block.duration() {
                let spent = std::mem::replace(&mut self.block, Block::empty());
                self.position = 0;
                match self.reader.blocks().read_next_or_eof(spent.into_buffer()) {
                    Ok(Some(block)) if block.channels() as usize == self.format.channels => {
                        self.block = block
                    }
                    _ => return,
                }
            }
            for channel in 0..self.block.channels() {
                let sample = self.block.sample(channel, self.position) << unused_bits;
                bytes.extend(&sample.to_le_bytes()[4 - self.format.encoding.bytes()..]);
            }
            self.position += 1;
        }
    }
}
