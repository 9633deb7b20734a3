//! FLAC, decoded by claxon.

use std::io::Read;

use claxon::frame::Block;
use claxon::{FlacReader, FlacReaderOptions};

use super::Format;
use crate::error::{Error, Result};

pub(super) struct Flac<R: Read> {
    reader: FlacReader<R>,
    pub format: Format,
    /// In samples per channel.
    pub len: Option<u64>,
    scale: f32,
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
        let format = Format { rate_hz: info.sample_rate, channels: info.channels as usize };
        format.check()?;
        let scale = 2.0 / 2f32.powi(info.bits_per_sample as i32);
        Ok(Self { reader, format, len: info.samples, scale, block: Block::empty(), position: 0 })
    }

    /// Appends up to `len` samples per channel. A damaged or missing frame ends the audio.
    pub fn read(&mut self, len: usize, out: &mut Vec<f32>) {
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
            let channels = 0..self.block.channels();
            out.extend(channels.map(|channel| self.block.sample(channel, self.position) as f32 * self.scale));
            self.position += 1;
        }
    }
}
