//! Keeps a card's stream running: watches it, and opens it again when it fails or falls silent.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cpal::SampleFormat;
use crossbeam_channel::{Receiver, bounded, select};

use super::callback::{Callback, Heartbeat};
use super::cards::{Card, inputs, plugin};
use super::choose::{Choice, choose, choose_reference};
use super::probe::{Settings, abilities};
use super::stream::Stream;
use crate::array::Array;
use crate::error::Result;
use crate::event::{Event, Outage};
use crate::input::feed::Inlet;
use crate::input::{Encoding, Feed, Format, Message, feed};

/// Audio that can wait for the thread that works on it.
const QUEUE_S: f64 = 2.0;
const TICK: Duration = Duration::from_millis(250);
/// Ticks without a callback that make a stall. Counting ticks rather than time means that a
/// process which was itself stopped for a while does not blame the card.
const STALL_TICKS: u32 = 4;
const RETRY: Duration = Duration::from_millis(500);

/// A card that is ready to start.
pub(crate) struct ReadyCard {
    /// Which card it is, and how it will be opened.
    pub description: String,
    pub feed: Feed,
    watcher: Watcher,
}

impl ReadyCard {
    /// It captures until the feed is dropped.
    pub fn start(self) -> Result<Feed> {
        let Self { feed, watcher, .. } = self;
        let stream = watcher.open()?;
        std::thread::spawn(move || watcher.run(stream));
        Ok(feed)
    }

    /// `device` is an id or part of a name. Without it, the card is found from the array.
    pub fn find(array: &Array, device: Option<&str>) -> Result<Self> {
        Ok(Self::of(choose(array, device)?, array.sample_rate_hz))
    }

    /// The input that carries a reference, at `rate_hz` if it has that.
    pub fn find_reference(device: &str, rate_hz: u32) -> Result<Self> {
        Ok(Self::of(choose_reference(device, rate_hz)?, None))
    }

    fn of(choice: Choice, asked_hz: Option<u32>) -> Self {
        let Settings { rate_hz, channels, sample_format, period_len } = choice.settings;
        let encoding = match sample_format {
            SampleFormat::U8 => Encoding::U8,
            SampleFormat::I16 => Encoding::S16,
            SampleFormat::F32 => Encoding::F32,
            SampleFormat::F64 => Encoding::F64,
            _ => Encoding::S32,
        };
        let (format, block_len) = (Format::new(rate_hz, channels, encoding), period_len as usize);
        let blocks = (format.len(QUEUE_S) as usize / block_len).max(4);
        let (inlet, mut feed) = feed::channel(&choice.card.id, format, blocks, block_len);

        let mut description =
            format!("{} ({}), {channels} channels at {rate_hz} Hz", choice.card.id, choice.card.name);
        if let Some(asked_hz) = asked_hz.filter(|&asked_hz| asked_hz != rate_hz) {
            description += &format!(", since it does not have the array's {asked_hz} Hz");
        }
        let (running, stop) = bounded(0);
        feed.capture = Some(running);
        let watcher = Watcher { choice, inlet, heartbeat: Heartbeat::new(), format, block_len, stop };
        Self { description, feed, watcher }
    }
}

struct Watcher {
    choice: Choice,
    inlet: Inlet,
    heartbeat: Arc<Heartbeat>,
    format: Format,
    block_len: usize,
    stop: Receiver<()>,
}

impl Watcher {
    fn run(mut self, mut stream: Stream) -> Option<()> {
        loop {
            let outage = self.watch(stream)?;
            tracing::debug!(card = self.choice.card.id, ?outage, "the capture stream has failed");
            // A card that opens and stays silent is still the same outage.
            if !self.heartbeat.reopened.swap(true, Relaxed) {
                self.inlet.messages.send(Message::Event(Event::DeviceLost { cause: outage })).ok()?;
            }
            stream = loop {
                self.stop.recv_timeout(RETRY).err().filter(|error| error.is_timeout())?;
                if let Some(stream) = self.reopen() {
                    break stream;
                }
            };
        }
    }

    /// Returns, and closes the stream, when it has failed; or with `None` when capture is to stop.
    fn watch(&self, stream: Stream) -> Option<Outage> {
        let (mut beat, mut quiet_ticks) = (self.heartbeat.beat(), 0);
        while quiet_ticks < STALL_TICKS {
            select! {
                recv(self.stop) -> _ => return None,
                recv(stream.failed) -> _ => return Some(Outage::Disconnected),
                default(TICK) => {}
            }
            let before = std::mem::replace(&mut beat, self.heartbeat.beat());
            quiet_ticks = if beat == before { quiet_ticks + 1 } else { 0 };
        }
        Some(Outage::Stalled)
    }

    /// A card that was plugged in again may have another number, so it is looked up by its id.
    fn reopen(&mut self) -> Option<Stream> {
        let id = &self.choice.card.id;
        let card = Card::of_server(id).or_else(|| inputs().ok()?.into_iter().find(|card| card.id == *id))?;
        self.choice.alias = card.alias(plugin(&self.choice.alias.id))?.clone();
        let Format { rate_hz, channels, .. } = self.format;
        // Other firmware may have come back, and ALSA would make do with the nearest settings.
        let abilities = abilities(&card.source(Some(&self.choice.alias)).id, Some(rate_hz)).ok()?;
        (abilities.channels.contains(&channels) && abilities.rates_hz.contains(&rate_hz))
            .then(|| self.open().ok())?
    }

    fn open(&self) -> Result<Stream> {
        let Choice { alias, settings, .. } = &self.choice;
        tracing::debug!(alias = alias.id, ?settings, "opening a capture stream");
        let callback = Callback {
            inlet: self.inlet.clone(),
            heartbeat: Arc::clone(&self.heartbeat),
            format: self.format,
            block_len: self.block_len,
            low_aligned: settings.sample_format == SampleFormat::I24,
            cause: None,
        };
        Stream::start(&self.choice, callback)
    }
}
