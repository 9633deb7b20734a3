//! One recording in several files that follow each other, as field recorders split a long take.

use std::collections::VecDeque;

use super::recording::{Decoder, Recording};
use crate::error::{Result, refuse};
use crate::input::Format;

/// A part that is opened only in its turn, since there may be more of them than can be open at once.
pub(super) type Opener = Box<dyn FnOnce() -> Result<Recording> + Send>;

pub(super) struct Consecutive {
    format: Format,
    current: Option<Box<dyn Decoder>>,
    /// Those that have not begun, each with its length.
    waiting: VecDeque<(Option<u64>, Opener)>,
    /// Those of the parts that have ended.
    warnings: Vec<String>,
}

impl Consecutive {
    pub fn open(name: &str, format: Format, waiting: VecDeque<(Option<u64>, Opener)>) -> Recording {
        let len = waiting.iter().try_fold(0, |sum: u64, (len, _)| sum.checked_add((*len)?));
        Recording::new(name, format, len, Self { format, current: None, waiting, warnings: Vec::new() })
    }
}

impl Decoder for Consecutive {
    fn read(&mut self, len: usize, bytes: &mut Vec<u8>) -> Result<()> {
        bytes.clear();
        loop {
            if let Some(current) = &mut self.current {
                current.read(len, bytes)?;
                if !bytes.is_empty() {
                    return Ok(());
                }
            }
            self.warnings.extend(self.current.take().iter().flat_map(|ended| ended.warnings()));
            let Some((_, open)) = self.waiting.pop_front() else { return Ok(()) };
            let part = open()?;
            if part.format != self.format {
                refuse!("{} was replaced while the files before it were read; run again", part.name);
            }
            self.current = Some(part.into_decoder());
        }
    }

    fn seek(&mut self, len: u64) -> Result<u64> {
        let mut passed = 0;
        while let Some(&(Some(part_len), _)) = self.waiting.front()
            && part_len <= len - passed
        {
            self.waiting.pop_front();
            passed += part_len;
        }
        Ok(passed)
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }
}
