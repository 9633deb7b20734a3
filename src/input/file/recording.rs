//! A recording that is open, whatever decodes it.

use crate::error::Result;
use crate::event::Event;
use crate::input::{Encoding, Feed, Format, Message, feed};
use crate::text::count;

pub(super) trait Decoder: Send {
    /// Replaces `bytes` with up to `len` samples per channel; none at the end.
    fn read(&mut self, len: usize, bytes: &mut Vec<u8>) -> Result<()>;

    /// Passes over as many of `len` samples per channel as it can without reading them, and says how many.
    fn seek(&mut self, _len: u64) -> Result<u64> {
        Ok(0)
    }

    /// What it has found wrong so far.
    fn warnings(&self) -> Vec<String>;
}

pub(crate) struct Recording {
    pub name: String,
    pub format: Format,
    /// As far as is known before reading.
    pub len: Option<u64>,
    /// What the user should know before it is read.
    pub remarks: Vec<String>,
    /// Whether the blocks of its feed come with their samples.
    pub decodes_ahead: bool,
    decoder: Box<dyn Decoder>,
    /// Samples that were NaN or infinite.
    unusable: usize,
}

impl Recording {
    pub(super) fn new(name: &str, format: Format, len: Option<u64>, decoder: impl Decoder + 'static) -> Self {
        let decoder = Box::new(decoder);
        Self {
            name: name.to_owned(),
            format,
            len,
            remarks: Vec::new(),
            decodes_ahead: false,
            decoder,
            unusable: 0,
        }
    }

    /// Passes over the first `len` samples per channel.
    pub fn skip(mut self, len: u64) -> Result<Self> {
        let (mut left, mut bytes) = (len - self.decoder.seek(len)?, vec![0]);
        while left > 0 && !bytes.is_empty() {
            self.read(left.min(4096) as usize, &mut bytes)?;
            left -= (bytes.len() / self.format.stride()) as u64;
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
            self.remarks.drain(..).try_for_each(warn)?;
            for mut block in &inlet.empty {
                match self.read(block_len, &mut block.bytes) {
                    Err(error) => return send(Message::Failed(error)),
                    Ok(()) if block.bytes.is_empty() => break,
                    Ok(()) if self.decodes_ahead => {
                        self.format.encoding.decode(&block.bytes, &mut block.samples)
                    }
                    Ok(()) => {}
                }
                send(Message::Audio(block))?;
            }
            self.warnings().into_iter().try_for_each(warn)
        });
        feed
    }

    /// Replaces `bytes` with up to `len` samples per channel; none at the end.
    pub fn read(&mut self, len: usize, bytes: &mut Vec<u8>) -> Result<()> {
        self.decoder.read(len, bytes)?;
        self.unusable += match self.format.encoding {
            Encoding::F32 => {
                bytes.as_chunks().0.iter().filter(|&&bytes| !f32::from_le_bytes(bytes).is_finite()).count()
            }
            Encoding::F64 => {
                bytes.as_chunks().0.iter().filter(|&&bytes| !f64::from_le_bytes(bytes).is_finite()).count()
            }
            _ => 0,
        };
        Ok(())
    }

    /// What the user should know about it, once all of it has been read.
    pub fn warnings(&self) -> Vec<String> {
        let unusable =
            format!("{} has {} of NaN or infinity, taken as 0", self.name, count(self.unusable, "sample"));
        self.decoder.warnings().into_iter().chain((self.unusable > 0).then_some(unusable)).collect()
    }

    /// For a recording that becomes a part of another, which counts the unusable samples itself.
    pub(super) fn into_decoder(self) -> Box<dyn Decoder> {
        self.decoder
    }
}

/// The warning for a file that has another length than its header gives.
pub(super) fn length_warning(name: &str, found_s: f64, promised_s: f64) -> String {
    if found_s < promised_s {
        format!(
            "{name} is cut short or damaged: it has {found_s:.2} s of the {promised_s:.2} s that its header gives"
        )
    } else {
        format!(
            "{name} is longer than the {promised_s:.2} s that its header gives; all its {found_s:.2} s were read"
        )
    }
}
