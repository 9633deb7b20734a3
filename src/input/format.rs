//! How audio lies in bytes: interleaved, little-endian samples.

use crate::array::MAX_CHANNELS;
use crate::dsp::check_rate;
use crate::error::{Result, refuse};

/// Fewer valid bits are aligned to the top, so 24-in-32 is `S32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    U8,
    S16,
    S24,
    S32,
    F32,
    F64,
}

impl Encoding {
    pub fn bytes(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::S16 => 2,
            Self::S24 => 3,
            Self::S32 | Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    /// Every byte of silence.
    pub fn silence(self) -> u8 {
        if self == Self::U8 { 128 } else { 0 }
    }

    /// Replaces `out` with the samples in `bytes`, with full scale at ±1.
    pub fn decode(self, bytes: &[u8], out: &mut Vec<f32>) {
        out.resize(bytes.len() / self.bytes(), 0.0);
        self.decode_into(bytes, out);
    }

    /// The same, where `out` has just room for them.
    pub fn decode_into(self, bytes: &[u8], out: &mut [f32]) {
        fn each<const N: usize>(bytes: &[u8], out: &mut [f32], sample: impl Fn([u8; N]) -> f32) {
            out.iter_mut().zip(bytes.as_chunks().0).for_each(|(slot, &bytes)| *slot = sample(bytes));
        }
        let from_i32 = |bytes| i32::from_le_bytes(bytes) as f32 / 2_147_483_648.0;
        match self {
            Self::U8 => each(bytes, out, |[byte]| (f32::from(byte) - 128.0) / 128.0),
            Self::S16 => each(bytes, out, |bytes| f32::from(i16::from_le_bytes(bytes)) / 32768.0),
            Self::S24 => each(bytes, out, |[low, middle, high]| from_i32([0, low, middle, high])),
            Self::S32 => each(bytes, out, from_i32),
            Self::F32 => each(bytes, out, f32::from_le_bytes),
            Self::F64 => each(bytes, out, |bytes| f64::from_le_bytes(bytes) as f32),
        }
    }

    /// Writes one sample to its `bytes`. In integers, one beyond full scale is held at it.
    pub fn encode(self, sample: f32, bytes: &mut [u8]) {
        match self {
            Self::F32 => bytes.copy_from_slice(&sample.to_le_bytes()),
            Self::F64 => bytes.copy_from_slice(&f64::from(sample).to_le_bytes()),
            _ => {
                let full_scale = f64::from(1u32 << (8 * self.bytes() - 1));
                let level =
                    (f64::from(sample) * full_scale).round().clamp(-full_scale, full_scale - 1.0) as i32;
                bytes.copy_from_slice(&(level + i32::from(self.silence())).to_le_bytes()[..self.bytes()]);
            }
        }
    }
}

/// A *len* of audio is always in samples per channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Format {
    pub rate_hz: u32,
    pub channels: usize,
    pub encoding: Encoding,
    /// This many of the last channels are not the device's own, but a reference that was added to them.
    pub references: usize,
}

impl Format {
    pub const fn new(rate_hz: u32, channels: usize, encoding: Encoding) -> Self {
        Self { rate_hz, channels, encoding, references: 0 }
    }

    pub fn checked(self) -> Result<Self> {
        if !(1..=MAX_CHANNELS).contains(&self.channels) {
            refuse!("there are {} channels; 1 to {MAX_CHANNELS} can be read", self.channels);
        }
        check_rate(self.rate_hz).map(|()| self)
    }

    /// The bytes of one sample of every channel.
    pub fn stride(self) -> usize {
        self.channels * self.encoding.bytes()
    }

    pub fn seconds(self, len: u64) -> f64 {
        len as f64 / f64::from(self.rate_hz)
    }

    pub fn seconds_in(self, bytes: u64) -> f64 {
        self.seconds(bytes / self.stride() as u64)
    }

    pub fn len(self, seconds: f64) -> u64 {
        (seconds * f64::from(self.rate_hz)).round() as u64
    }
}
