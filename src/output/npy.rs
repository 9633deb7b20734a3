//! A NumPy file of float32 that grows by frames.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use super::destination::can_rewrite_start;

pub(crate) struct Npy {
    file: File,
    frame_shape: Vec<usize>,
    /// The frames that the first header gave, if their number was known.
    promised: Option<u64>,
    values: u64,
    can_rewrite: bool,
}

impl Npy {
    /// Where the number of `frames` is not known, a pipe's header says -1.
    pub fn new(file: File, frames: Option<u64>, frame_shape: &[usize]) -> io::Result<Self> {
        let frame_shape = frame_shape.to_vec();
        let npy =
            Self { can_rewrite: can_rewrite_start(&file), file, frame_shape, promised: frames, values: 0 };
        (&npy.file).write_all(&npy.header(if npy.can_rewrite { Some(0) } else { frames })).map(|()| npy)
    }

    /// A file is whole after each call, so that it survives a power cut.
    pub fn write(&mut self, values: &[f32]) -> io::Result<()> {
        self.file.write_all(bytemuck::cast_slice(values))?;
        self.values += values.len() as u64;
        if self.can_rewrite { self.file.write_all_at(&self.header(Some(self.frames())), 0) } else { Ok(()) }
    }

    /// Fails if the header cannot be corrected, and the input had another length than was thought.
    pub fn finish(&self) -> io::Result<()> {
        match (self.promised, self.frames()) {
            (Some(promised), frames) if promised != frames && !self.can_rewrite => {
                Err(io::Error::other(format!(
                    "its header gives {promised} frames, but the run was interrupted or its input ended after {frames}; \
                 give --out a file, whose header can be corrected"
                )))
            }
            _ => Ok(()),
        }
    }

    pub fn frames(&self) -> u64 {
        self.values / self.frame_shape.iter().product::<usize>() as u64
    }

    pub fn shape(&self) -> String {
        self.shape_with(Some(self.frames()))
    }

    fn shape_with(&self, frames: Option<u64>) -> String {
        let lens = Vec::from_iter(self.frame_shape.iter().map(usize::to_string));
        format!("({}, {})", frames.map_or(-1, i128::from), lens.join(", "))
    }

    /// Always 128 bytes, so that it can be written again.
    fn header(&self, frames: Option<u64>) -> Vec<u8> {
        let fields =
            format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {}, }}", self.shape_with(frames));
        [b"\x93NUMPY\x01\x00\x76\x00", format!("{fields:117}\n").as_bytes()].concat()
    }
}
