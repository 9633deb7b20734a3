//! Samples as bytes, one after another.

use std::io::{self, Read};

/// Reads whole samples of all channels for as long as there are any.
pub(super) struct PcmReader<R> {
    pub source: R,
    stride: usize,
    /// What the last read had beyond its whole samples.
    carried: Vec<u8>,
}

impl<R: Read> PcmReader<R> {
    pub fn new(source: R, stride: usize) -> Self {
        Self { source, stride, carried: Vec::new() }
    }

    /// Replaces `bytes` with up to `len` samples per channel. A pipe is not waited on once it has
    /// given some.
    pub fn read(&mut self, len: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
        let mut filled = self.carried.len();
        bytes.resize(len * self.stride, 0);
        bytes[..filled].copy_from_slice(&self.carried);
        while filled < self.stride {
            match self.source.read(&mut bytes[filled..]) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        let whole = filled / self.stride * self.stride;
        bytes[whole..filled].clone_into(&mut self.carried);
        bytes.truncate(whole);
        Ok(())
    }
}
