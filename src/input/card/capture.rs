//! Keeps a card's stream running: watches it, and opens it again when it fails or falls silent.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use cpal::SampleFormat;
use crossbeam_channel::{Receiver, bounded};

use super::callback::{self, Captured};
use super::cards::{Card, inputs, plugin};
use super::choose::{Choice, choose, choose_reference};
use super::probe::{Settings, abilities};
use super::relay::Relay;
use super::silence_alsa;
use super::stream::Stream;
use crate::array::Array;
use crate::error::{Error, Result};
use crate::event::{Event, Outage};
use crate::input::{Encoding, Feed, Format, GapCause, Message, feed};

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
        let (outcome, opened) = bounded(1);
        std::thread::spawn(move || {
            silence_alsa();
            match watcher.open() {
                Ok(running) => outcome.send(Ok(())).ok().and_then(|()| watcher.run(running)),
                Err(error) => outcome.send(Err(error)).ok(),
            }
        });
        opened.recv().map_err(|_| Error::System(format!("{} does not start", feed.name)))??;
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
        let Settings { rate_hz, channels, sample_format, period_len, .. } = choice.settings;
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
        let relay = Relay::new(inlet, format, block_len, sample_format == SampleFormat::I24);
        let watcher = Watcher { choice, relay, blocks, is_lost: false, stop };
        Self { description, feed, watcher }
    }
}

struct Watcher {
    choice: Choice,
    relay: Relay,
    /// How many periods the feed holds.
    blocks: usize,
    /// Whether the card has been told as lost, and has given nothing since.
    is_lost: bool,
    stop: Receiver<()>,
}

struct Running {
    _stream: Stream,
    captured: Captured,
}

impl Watcher {
    fn run(mut self, mut running: Running) -> Option<()> {
        loop {
            let outage = self.watch(running)?;
            tracing::debug!(card = self.choice.card.id, ?outage, "the capture stream has failed");
            // A card that opens and stays silent is still the same outage.
            if !std::mem::replace(&mut self.is_lost, true) {
                self.relay.inlet.messages.send(Message::Event(Event::DeviceLost { cause: outage })).ok()?;
            }
            running = loop {
                self.stop.recv_timeout(RETRY).err().filter(|error| error.is_timeout())?;
                if let Some(running) = self.reopen() {
                    break running;
                }
            };
        }
    }

    /// Relays the audio. Returns, and closes the stream, when it has failed; or with `None` when
    /// capture is to stop.
    fn watch(&mut self, mut running: Running) -> Option<Outage> {
        let (mut bytes, mut quiet_ticks, mut next_tick) = (Vec::new(), 0, Instant::now() + TICK);
        while quiet_ticks < STALL_TICKS {
            std::thread::park_timeout(next_tick.saturating_duration_since(Instant::now()));
            self.stop.try_recv().err().filter(|error| error.is_empty())?;
            if Instant::now() >= next_tick {
                (quiet_ticks, next_tick) = (quiet_ticks + 1, Instant::now() + TICK);
            }
            while let Some(piece) = running.captured.next(&mut bytes) {
                let reopened = std::mem::take(&mut self.is_lost).then_some(GapCause::Reopened);
                let loss = reopened.or(piece.follows_overrun.then_some(GapCause::Overrun));
                self.relay.deliver(&bytes, piece.ended, loss);
                (quiet_ticks, next_tick) = (0, Instant::now() + TICK);
            }
            if running.captured.alarms.failure.load(Relaxed) {
                return Some(Outage::Disconnected);
            }
        }
        Some(Outage::Stalled)
    }

    /// A card that was plugged in again may have another number, so it is looked up by its id.
    fn reopen(&mut self) -> Option<Running> {
        let id = &self.choice.card.id;
        let card = Card::of_server(id).or_else(|| inputs().ok()?.into_iter().find(|card| card.id == *id))?;
        self.choice.alias = card.alias(plugin(&self.choice.alias.id))?.clone();
        let Format { rate_hz, channels, .. } = self.relay.format;
        // Other firmware may have come back, and ALSA would make do with the nearest settings.
        let abilities = abilities(&card.source(Some(&self.choice.alias)).id, Some(rate_hz)).ok()?;
        (abilities.channels.contains(&channels) && abilities.rates_hz.contains(&rate_hz))
            .then(|| self.open().ok())?
    }

    fn open(&self) -> Result<Running> {
        let Choice { alias, settings, .. } = &self.choice;
        tracing::debug!(alias = alias.id, ?settings, "opening a capture stream");
        let (callback, captured) =
            callback::ring(self.blocks, self.relay.block_len * self.relay.format.stride());
        Ok(Running { _stream: Stream::start(&self.choice, callback)?, captured })
    }
}
