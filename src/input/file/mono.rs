//! One mono file for each channel.

use std::path::{Path, PathBuf};

use super::Recording;
use crate::error::{Result, refuse};
use crate::input::{Encoding, Format};

/// Recorders that were stopped together end within this of each other.
const SLACK_S: f64 = 0.1;

pub(super) struct MonoFiles {
    pub parts: Vec<Recording>,
    pub format: Format,
    pub len: Option<u64>,
    bytes: Vec<u8>,
    samples: Vec<f32>,
}

/// A shell puts `mic10` before `mic2`. Paths in such an order are returned in that of their
/// numbers; any other order is the user's own, and gives `None`.
pub(super) fn renumbered(paths: &[PathBuf]) -> Option<Vec<PathBuf>> {
    let text = |path: &Path| path.to_string_lossy().to_lowercase();
    let is_a_shells = paths.is_sorted_by_key(|path| path.as_os_str())
        || paths.is_sorted_by_key(|path| text(path).replace(|letter: char| !letter.is_alphanumeric(), ""));
    let padded = |path: &PathBuf| {
        let letters: Vec<char> = text(path).chars().collect();
        let runs = letters.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(String::from_iter);
        runs.map(|run| {
            if run.starts_with(|letter: char| letter.is_ascii_digit()) { format!("{run:0>20}") } else { run }
        })
        .collect::<String>()
    };
    let mut by_number = paths.to_vec();
    by_number.sort_by_cached_key(padded);
    (is_a_shells && by_number != paths).then_some(by_number)
}

impl MonoFiles {
    /// There are at least two `parts`.
    pub fn new(parts: Vec<Recording>) -> Result<Self> {
        let first = &parts[0];
        for (place, part) in parts.iter().enumerate() {
            let (name, Format { rate_hz, channels, .. }) = (&part.name, part.format);
            if channels != 1 {
                refuse!(
                    "{name} has {channels} channels; give one file with all channels, or a mono file for each"
                );
            }
            if parts[..place].iter().any(|earlier| earlier.name == *name) {
                refuse!("{name} is given twice; give each channel its own file");
            }
            if rate_hz != first.format.rate_hz {
                refuse!(
                    "{name} is at {rate_hz} Hz and {} at {} Hz; the files must be of one recording",
                    first.name,
                    first.format.rate_hz
                );
            }
            if let (Some(own), Some(other)) = (part.len, first.len)
                && part.format.seconds(own.abs_diff(other)) > SLACK_S
            {
                let [own_s, other_s] = [own, other].map(|len| part.format.seconds(len));
                refuse!(
                    "{name} is {own_s:.2} s long and {} is {other_s:.2} s; the files must be of one recording",
                    first.name
                );
            }
        }
        let format = Format { channels: parts.len(), encoding: Encoding::F32, ..first.format }.checked()?;
        let len = parts.iter().map(|part| part.len).min().flatten();
        Ok(Self { parts, format, len, bytes: Vec::new(), samples: Vec::new() })
    }

    /// Replaces `out` with up to `len` samples per channel. The shortest file ends them all.
    pub fn read(&mut self, mut len: usize, out: &mut Vec<u8>) -> Result<()> {
        out.resize(len * self.format.stride(), 0);
        for (channel, part) in self.parts.iter_mut().enumerate() {
            let mut slots = out.as_chunks_mut().0.iter_mut().skip(channel).step_by(self.format.channels);
            let mut filled = 0;
            while filled < len {
                part.read(len - filled, &mut self.bytes)?;
                part.format.encoding.decode(&self.bytes, &mut self.samples);
                self.samples.iter().zip(&mut slots).for_each(|(sample, slot)| *slot = sample.to_le_bytes());
                filled += self.samples.len();
                if self.samples.is_empty() {
                    len = filled;
                }
            }
        }
        out.truncate(len * self.format.stride());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_shells_order_is_put_right() {
        let paths = |names: &str| {
            names.split(' ').map(|name| PathBuf::from(format!("mic{name}.wav"))).collect::<Vec<_>>()
        };
        for globbed in ["1 10 2 9", "10 1 2 9"] {
            assert_eq!(renumbered(&paths(globbed)), Some(paths("1 2 9 10")));
        }
        for meant in ["1 2 9 10", "2 1 10 9", "01 02 10"] {
            assert_eq!(renumbered(&paths(meant)), None);
        }
    }
}
