//! One mono file for each channel.

use super::recording::{Decoder, Recording};
use crate::error::{Result, refuse};
use crate::input::{Encoding, Format};

/// Recorders that were stopped together end within this of each other.
const SLACK_S: f64 = 0.1;

pub(super) struct MonoFiles {
    parts: Vec<Part>,
    format: Format,
    /// The shortest length that is known beforehand, which ends them all.
    end: u64,
    delivered: u64,
    bytes: Vec<u8>,
    samples: Vec<f32>,
}

struct Part {
    name: String,
    encoding: Encoding,
    decoder: Box<dyn Decoder>,
    delivered: u64,
}

impl MonoFiles {
    /// There are at least two `parts`, of one channel and one rate.
    pub fn open(name: &str, parts: Vec<Recording>) -> Result<Recording> {
        let format = Format::new(parts[0].format.rate_hz, parts.len(), Encoding::F32).checked()?;
        let known = || parts.iter().filter_map(|part| Some((part.len?, &part.name)));
        if let (Some((shortest, short)), Some((longest, long))) = (known().min(), known().max())
            && format.seconds(longest - shortest) > SLACK_S
        {
            let [short_s, long_s] = [shortest, longest].map(|len| format.seconds(len));
            refuse!(
                "{short} is {short_s:.2} s long and {long} is {long_s:.2} s; the files must be of one recording"
            );
        }
        let len = known().map(|(len, _)| len).min();
        let part = |part: Recording| Part {
            name: part.name.clone(),
            encoding: part.format.encoding,
            decoder: part.into_decoder(),
            delivered: 0,
        };
        let (parts, end) = (parts.into_iter().map(part).collect(), len.unwrap_or(u64::MAX));
        let files = Self { parts, format, end, delivered: 0, bytes: Vec::new(), samples: Vec::new() };
        Ok(Recording::new(name, format, len, files))
    }
}

impl Decoder for MonoFiles {
    /// A file that ends early gives silence, so that only its own microphone is lost.
    fn read(&mut self, len: usize, out: &mut Vec<u8>) -> Result<()> {
        let (len, mut longest) = ((len as u64).min(self.end - self.delivered) as usize, 0);
        out.clear();
        out.resize(len * self.format.stride(), 0);
        for (channel, part) in self.parts.iter_mut().enumerate() {
            let mut slots = out.as_chunks_mut().0.iter_mut().skip(channel).step_by(self.format.channels);
            let mut filled = 0;
            while filled < len {
                part.decoder.read(len - filled, &mut self.bytes)?;
                part.encoding.decode(&self.bytes, &mut self.samples);
                if self.samples.is_empty() {
                    break;
                }
                self.samples.iter().zip(&mut slots).for_each(|(sample, slot)| *slot = sample.to_le_bytes());
                filled += self.samples.len();
            }
            part.delivered += filled as u64;
            longest = longest.max(filled);
        }
        self.delivered += longest as u64;
        out.truncate(longest * self.format.stride());
        Ok(())
    }

    fn warnings(&self) -> Vec<String> {
        let of_part = |part: &Part| {
            let [end_s, early_s] =
                [part.delivered, self.delivered - part.delivered].map(|len| self.format.seconds(len));
            let early = (early_s > SLACK_S).then(|| {
                format!("{} ends at {end_s:.2} s, and the other files went on without it", part.name)
            });
            part.decoder.warnings().into_iter().chain(early)
        };
        self.parts.iter().flat_map(of_part).collect()
    }
}
