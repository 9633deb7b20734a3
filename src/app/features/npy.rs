//! A NumPy file of float32 that grows by frames.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use crate::output::can_rewrite_start;

pub(super) struct Npy {
    file: File,
    /// Pairs, banks and lags.
    frame_shape: [usize; 3],
    /// What the header says.
    frames: u64,
    can_rewrite: bool,
}

impl Npy {
    pub fn new(file: File, frames: u64, frame_shape: [usize; 3]) -> io::Result<Self> {
        let npy = Self { can_rewrite: can_rewrite_start(&file), file, frame_shape, frames };
        (&npy.file).write_all(&npy.header()).map(|()| npy)
    }

    pub fn write(&mut self, values: &[f32]) -> io::Result<()> {
        self.file.write_all(bytemuck::cast_slice(values))
    }

    /// Corrects the header if the input had another length than was thought.
    pub fn finish(&mut self, frames: u64) -> io::Result<()> {
        match std::mem::replace(&mut self.frames, frames) {
            promised if promised == frames => Ok(()),
            _ if self.can_rewrite => self.file.write_all_at(&self.header(), 0),
            promised => Err(io::Error::other(format!(
                "its header gives {promised} frames, but the run was interrupted or its input ended after {frames}; \
                 give --out a file, whose header can be corrected"
            ))),
        }
    }

    pub fn shape(&self) -> String {
        let (frames, [pairs, banks, lags]) = (self.frames, self.frame_shape);
        format!("({frames}, {pairs}, {banks}, {lags})")
    }

    /// Always 128 bytes, so that it can be written again.
    fn header(&self) -> Vec<u8> {
        let fields = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {}, }}", self.shape());
        [b"\x93NUMPY\x01\x00\x76\x00", format!("{fields:117}\n").as_bytes()].concat()
    }
}
