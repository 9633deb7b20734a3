//! The ways in which files keep uncompressed samples, and how each becomes an [`Encoding`].

use crate::error::Result;
use crate::input::{Encoding, Format};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    Plain(Encoding),
    BigEndian(Encoding),
    /// The two logarithmic scales of ITU-T G.711.
    ALaw,
    MuLaw,
    /// 24 bits low in four bytes, which is ALSA's `S24_LE`. The top byte may hold anything.
    Low24,
    /// 24 bits at one end of four bytes. `arecord` puts them low and a few editors high, under the same header.
    Padded24,
}

/// All that must be known to read samples that have no header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stored {
    pub rate_hz: u32,
    pub channels: usize,
    pub layout: Layout,
}

impl Stored {
    /// That of the samples once they are converted.
    pub(super) fn format(self) -> Result<Format> {
        let encoding = match self.layout {
            Layout::Plain(encoding) | Layout::BigEndian(encoding) => encoding,
            Layout::ALaw | Layout::MuLaw => Encoding::S16,
            Layout::Low24 | Layout::Padded24 => Encoding::S32,
        };
        Format::new(self.rate_hz, self.channels, encoding).checked()
    }
}

impl Layout {
    /// Of one sample in the file.
    pub(super) fn bytes(self) -> usize {
        match self {
            Self::Plain(encoding) | Self::BigEndian(encoding) => encoding.bytes(),
            Self::ALaw | Self::MuLaw => 1,
            Self::Low24 | Self::Padded24 => 4,
        }
    }

    /// Converts whole samples in place. `Padded24` becomes another layout once they show which end it is.
    pub(super) fn convert(&mut self, bytes: &mut Vec<u8>) {
        if *self == Self::Padded24 {
            let words = bytes.as_chunks::<4>().0;
            let fits_low = |&[_, _, sign, top]: &[u8; 4]| top == 0 || top == 0xFF && sign >= 0x80;
            if words.iter().any(|word| word[0] != 0) {
                *self = Self::Low24;
            } else if !words.iter().all(fits_low) {
                *self = Self::Plain(Encoding::S32);
            }
        }
        match *self {
            Self::Plain(_) => {}
            Self::BigEndian(encoding) => bytes.chunks_exact_mut(encoding.bytes()).for_each(<[u8]>::reverse),
            Self::ALaw => expand(bytes, a_law),
            Self::MuLaw => expand(bytes, mu_law),
            Self::Low24 | Self::Padded24 => {
                for word in bytes.as_chunks_mut().0 {
                    *word = (u32::from_le_bytes(*word) << 8).to_le_bytes();
                }
            }
        }
    }
}

fn expand(bytes: &mut Vec<u8>, law: fn(u8) -> i16) {
    *bytes = bytes.iter().flat_map(|&code| law(code).to_le_bytes()).collect();
}

/// A code is a sign, three bits of segment and four of step, with every other bit inverted.
fn a_law(code: u8) -> i16 {
    let code = i16::from(code ^ 0x55);
    let (segment, step) = (code >> 4 & 7, code & 15);
    let size = if segment == 0 { 16 * step + 8 } else { (16 * step + 264) << (segment - 1) };
    if code >= 128 { size } else { -size }
}

/// The same fields, with every bit inverted.
fn mu_law(code: u8) -> i16 {
    let code = i16::from(!code);
    let size = ((8 * (code & 15) + 132) << (code >> 4 & 7)) - 132;
    if code >= 128 { -size } else { size }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_laws_give_the_levels_of_g711() {
        assert_eq!([0xD5, 0x55, 0xC5, 0xAA, 0x2A].map(a_law), [8, -8, 264, 32256, -32256]);
        assert_eq!([0xFF, 0xFE, 0xEF, 0x80, 0x00].map(mu_law), [0, 8, 132, 32124, -32124]);
    }

    #[test]
    fn padded_samples_keep_their_level_at_either_end_and_under_any_top_byte() {
        let levels = [0, 0x12_3456, -0x12_3456, -64i32];
        let stored: [fn(i32) -> i32; 4] =
            [|level| level, |level| level & 0xFF_FFFF, |level| level | 0x5A << 24, |level| level << 8];
        for store in stored {
            let mut bytes = bytemuck::cast_slice(&levels.map(store)).to_vec();
            let mut layout = Layout::Padded24;
            layout.convert(&mut bytes);
            assert_eq!(bytes, bytemuck::cast_slice::<i32, u8>(&levels.map(|level| level << 8)));
        }
    }
}
