//! An input that has been started: its feed, with the channels of any separate reference added.

use std::time::Duration;

use crossbeam_channel::RecvTimeoutError;

use super::feed::{Block, Feed, Message};
use super::format::Format;
use super::reference::Reference;
use crate::error::Result;

pub(crate) struct Supply {
    /// The format of the blocks that it gives.
    pub format: Format,
    feed: Feed,
    reference: Option<Reference>,
}

impl Supply {
    pub(super) fn new(feed: Feed, reference: Option<Feed>, format: Format) -> Result<Self> {
        let reference = reference.map(|reference| Reference::new(reference, format)).transpose()?;
        Ok(Self { format, feed, reference })
    }

    pub fn name(&self) -> &str {
        &self.feed.name
    }

    /// The length of the whole input, if it is known.
    pub fn len(&self) -> Option<u64> {
        self.feed.len
    }

    /// The most that one block holds.
    pub fn block_len(&self) -> usize {
        self.feed.block_len
    }

    pub fn is_live(&self) -> bool {
        self.feed.is_live()
    }

    /// `slip_s` is how far the echo has drifted away from the reference so far.
    pub fn next(&mut self, patience: Duration, slip_s: f64) -> Result<Message, RecvTimeoutError> {
        let Some(reference) = &mut self.reference else { return self.feed.next(patience) };
        if let Some(message) = reference.messages.pop_front() {
            return Ok(message);
        }
        let mut message = self.feed.next(patience)?;
        if let Message::Audio(block) = &mut message {
            reference.follow(slip_s);
            reference.add_to(block);
        }
        Ok(message)
    }

    pub fn recycle(&self, block: Block) {
        self.feed.recycle(block);
    }
}
