//! Where audio comes from: recordings and sound cards, each as a feed of blocks.

pub(crate) mod card;
mod feed;
pub(crate) mod file;
mod format;

use std::path::Path;

use crate::array::Array;
use crate::error::Result;
use card::ReadyCard;
pub(crate) use feed::{Block, Feed, Gap, GapCause, Message};
use file::Recording;
pub(crate) use format::{Encoding, Format};

/// A recording or a sound card that is open, for a [`Session`](crate::Session) to read.
pub struct Input(Origin);

enum Origin {
    Recording(Box<Recording>),
    Card(Box<ReadyCard>),
}

impl Input {
    /// A WAV or FLAC file, or standard input for `-`.
    pub fn recording(path: impl AsRef<Path>) -> Result<Self> {
        Recording::open(path.as_ref(), None).map(Self::of)
    }

    /// The sound card of `array`. `device` is an id or part of a name, as `pinna devices` lists
    /// them; without it, the card is found from the array. Capture starts with the session.
    pub fn card(array: &Array, device: Option<&str>) -> Result<Self> {
        ReadyCard::find(array, device).map(|card| Self(Origin::Card(Box::new(card))))
    }

    /// The file's name or the card's id.
    pub fn name(&self) -> &str {
        match &self.0 {
            Origin::Recording(recording) => &recording.name,
            Origin::Card(card) => &card.feed.name,
        }
    }

    /// The rate of its samples.
    pub fn rate_hz(&self) -> u32 {
        self.format().rate_hz
    }

    /// How many channels it has, whether or not they are microphones.
    pub fn channels(&self) -> usize {
        self.format().channels
    }

    pub(crate) fn of(recording: Recording) -> Self {
        Self(Origin::Recording(Box::new(recording)))
    }

    pub(crate) fn format(&self) -> Format {
        match &self.0 {
            Origin::Recording(recording) => recording.format,
            Origin::Card(card) => card.feed.format,
        }
    }

    /// Whether it is a recording whose length is known, and so no pipe.
    pub(crate) fn has_length(&self) -> bool {
        matches!(&self.0, Origin::Recording(recording) if recording.len.is_some())
    }

    /// Which card it is and how it will be opened, if it is a card.
    pub(crate) fn card_description(&self) -> Option<&str> {
        if let Origin::Card(card) = &self.0 { Some(&card.description) } else { None }
    }

    /// Starts the flow of audio. A recording comes in blocks of `block_len`, and a card in its own.
    pub(crate) fn start(self, block_len: usize) -> Result<Feed> {
        tracing::debug!(name = self.name(), format = ?self.format(), "starting the input");
        match self.0 {
            Origin::Recording(recording) => Ok(recording.into_feed(block_len)),
            Origin::Card(card) => card.start(),
        }
    }
}
