//! Audio on its way from the thread that gets it to the thread that works on it.
//!
//! A fixed set of buffers goes round through two bounded channels, so nothing is allocated.

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::Format;
use crate::error::Error;
use crate::event::Event;

/// Messages other than audio that can wait in the channel.
const EVENTS: usize = 8;

#[derive(Default)]
pub(crate) struct Block {
    /// Whole samples of all channels.
    pub bytes: Vec<u8>,
    /// The same decoded, if the thread that read them has done that. Otherwise it is empty.
    pub samples: Vec<f32>,
    /// What is missing before it.
    pub gap: Option<Gap>,
    /// When a sound card delivered it.
    pub arrived: Option<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Gap {
    pub cause: GapCause,
    pub len: u64,
}

/// The graver causes come later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum GapCause {
    QueueFull,
    Overrun,
    Reopened,
}

pub(crate) enum Message {
    Audio(Block),
    Event(Event),
    /// The input ends, and not well.
    Failed(Error),
}

/// The end that audio goes into. The input ends when all its clones are gone.
#[derive(Clone)]
pub(super) struct Inlet {
    pub messages: Sender<Message>,
    pub empty: Receiver<Block>,
}

/// The end that audio comes out of.
pub(crate) struct Feed {
    pub name: String,
    pub format: Format,
    /// The length of the whole input, if it is known.
    pub len: Option<u64>,
    /// The most that one block holds.
    pub block_len: usize,
    /// A sound card is captured until this is dropped. Nothing is ever sent on it.
    pub(super) capture: Option<Sender<()>>,
    messages: Receiver<Message>,
    empty: Sender<Block>,
}

pub(super) fn channel(name: &str, format: Format, blocks: usize, block_len: usize) -> (Inlet, Feed) {
    let (message_sender, messages) = bounded(blocks + EVENTS);
    let (empty, empty_receiver) = bounded(blocks);
    let feed = Feed { name: name.to_owned(), format, len: None, block_len, capture: None, messages, empty };
    let block = || Block { bytes: Vec::with_capacity(block_len * format.stride()), ..Block::default() };
    (0..blocks).for_each(|_| feed.recycle(block()));
    (Inlet { messages: message_sender, empty: empty_receiver }, feed)
}

impl Feed {
    pub fn is_live(&self) -> bool {
        self.capture.is_some()
    }

    pub fn next(&self, patience: Duration) -> Result<Message, RecvTimeoutError> {
        self.messages.recv_timeout(patience)
    }

    pub fn recycle(&self, mut block: Block) {
        block.bytes.clear();
        // This fails only when the input has ended, and then the buffer is not needed.
        let _ = self.empty.try_send(block);
    }
}
