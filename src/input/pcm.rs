//! Samples as bytes, one after another.

use std::io::{self, Read};

/// All are little-endian. Fewer valid bits are aligned to the top, so 24-in-32 is `S32`.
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

    /// Appends the samples in `bytes` to `out`, with full scale at ±1.
    pub fn decode(self, bytes: &[u8], out: &mut Vec<f32>) {
        fn each<const N: usize>(bytes: &[u8], out: &mut Vec<f32>, sample: impl Fn([u8; N]) -> f32) {
            out.extend(bytes.as_chunks().0.iter().map(|&bytes| sample(bytes)));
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
}

/// Reads interleaved samples for as long as there are any.
pub(super) struct PcmReader<R> {
    source: R,
    encoding: Encoding,
    channels: usize,
    /// Begins with `carried` bytes that the last read had beyond its whole samples.
    bytes: Vec<u8>,
    carried: usize,
}

impl<R: Read> PcmReader<R> {
    pub fn new(source: R, encoding: Encoding, channels: usize) -> Self {
        Self { source, encoding, channels, bytes: Vec::new(), carried: 0 }
    }

    /// Appends up to `len` samples per channel. A pipe is not waited on once it has given some.
    pub fn read(&mut self, len: usize, out: &mut Vec<f32>) -> io::Result<()> {
        let stride = self.channels * self.encoding.bytes();
        self.bytes.resize(len * stride, 0);
        let mut filled = self.carried;
        while filled < stride {
            match self.source.read(&mut self.bytes[filled..]) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        let whole = filled / stride * stride;
        self.encoding.decode(&self.bytes[..whole], out);
        self.bytes.copy_within(whole..filled, 0);
        self.carried = filled - whole;
        Ok(())
    }
}
