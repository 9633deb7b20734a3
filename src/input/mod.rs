//! Where audio comes from: recordings and sound cards, each as a feed of blocks.

pub(crate) mod card;
mod feed;
pub(crate) mod file;
mod format;
mod reference;
mod supply;
pub(crate) mod yaw;

use std::path::Path;

use crate::array::{Array, MAX_REFERENCES};
use crate::error::{Result, refuse};
use crate::text::count;
use card::ReadyCard;
use feed::Feed;
pub(crate) use feed::{Block, Gap, GapCause, Message};
use file::Recording;
pub(crate) use format::{Encoding, Format};
pub(crate) use supply::Supply;

/// A recording or a sound card that is open, for a [`Session`](crate::Session) to read.
pub struct Input {
    origin: Origin,
    reference: Option<Origin>,
}

enum Origin {
    Recording(Box<Recording>),
    Card(Box<ReadyCard>),
}

impl Input {
    /// A WAV, FLAC, AIFF or CAF file, or standard input for `-`. A lossy one is read with a warning.
    pub fn recording(path: impl AsRef<Path>) -> Result<Self> {
        Recording::open(path.as_ref(), None).map(Self::of)
    }

    /// The sound card of `array`. `device` is an id or part of a name, as `pinna devices` lists
    /// them; without it, the card is found from the array. Capture starts with the session.
    pub fn card(array: &Array, device: Option<&str>) -> Result<Self> {
        ReadyCard::find(array, device).map(|card| Self::from(Origin::Card(Box::new(card))))
    }

    /// Adds what the device's own loudspeaker plays, so that its echo is cancelled. That is a recording
    /// of one or two channels at any rate, or for a sound card also another input, such as a sound
    /// server's monitor. Its channels follow the input's own, and replace the array's references.
    pub fn with_reference(self, file_or_device: impl AsRef<Path>) -> Result<Self> {
        let path = file_or_device.as_ref();
        let reference = match (&self.origin, path.to_str()) {
            (Origin::Card(_), Some(device)) if !path.exists() && device != "-" && !device.contains('/') => {
                Origin::Card(Box::new(ReadyCard::find_reference(device, self.rate_hz())?))
            }
            _ => Origin::Recording(Box::new(Recording::open(path, None)?)),
        };
        if self.format().references > 0 {
            refuse!("{} has its reference already; give no other", self.name());
        }
        let channels = reference.format().channels;
        if channels > MAX_REFERENCES {
            refuse!("the reference {} has {}; give one or two", path.display(), count(channels, "channel"));
        }
        let input = Self { reference: Some(reference), ..self };
        input.format().checked().map(|_| input)
    }

    /// The file's name or the card's id.
    pub fn name(&self) -> &str {
        match &self.origin {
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
        Self::from(Origin::Recording(Box::new(recording)))
    }

    fn from(origin: Origin) -> Self {
        Self { origin, reference: None }
    }

    pub(crate) fn format(&self) -> Format {
        let (own, added) =
            (self.origin.format(), self.reference.as_ref().map_or(0, |other| other.format().channels));
        Format { channels: own.channels + added, references: own.references + added, ..own }
    }

    /// The length of a recording that is no pipe.
    pub(crate) fn len(&self) -> Option<u64> {
        if let Origin::Recording(recording) = &self.origin { recording.len } else { None }
    }

    pub(crate) fn has_separate_reference(&self) -> bool {
        self.reference.is_some()
    }

    /// Which card it is and how it will be opened, if it is a card.
    pub(crate) fn card_description(&self) -> Option<&str> {
        if let Origin::Card(card) = &self.origin { Some(&card.description) } else { None }
    }

    /// Passes over the first `len` samples per channel of a recording, and as much of its reference.
    pub(crate) fn skip(self, len: u64) -> Result<Self> {
        let seconds = self.format().seconds(len);
        let reference = self.reference.map(|reference| reference.skip(seconds)).transpose()?;
        Ok(Self { origin: self.origin.skip(seconds)?, reference })
    }

    /// Has a recording decoded on the thread that reads it, unless its blocks are to get a reference's channels.
    pub(crate) fn decode_ahead(&mut self) {
        if let Origin::Recording(recording) = &mut self.origin {
            recording.decodes_ahead = self.reference.is_none();
        }
    }

    /// Starts the flow of audio. A recording comes in blocks of `block_len`, and a card in its own.
    pub(crate) fn start(self, block_len: usize) -> Result<Supply> {
        let format = self.format();
        tracing::debug!(name = self.name(), ?format, "starting the input");
        let reference = self.reference.map(|reference| reference.start(block_len)).transpose()?;
        Supply::new(self.origin.start(block_len)?, reference, format)
    }
}

impl Origin {
    fn format(&self) -> Format {
        match self {
            Self::Recording(recording) => recording.format,
            Self::Card(card) => card.feed.format,
        }
    }

    fn skip(self, seconds: f64) -> Result<Self> {
        let len = self.format().len(seconds);
        match self {
            Self::Recording(recording) => Ok(Self::Recording(Box::new(recording.skip(len)?))),
            card => Ok(card),
        }
    }

    fn start(self, block_len: usize) -> Result<Feed> {
        match self {
            Self::Recording(recording) => Ok(recording.into_feed(block_len)),
            Self::Card(card) => card.start(),
        }
    }
}
