//! Plays the beam through a sound card.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cpal::traits::{DeviceTrait, HostTrait, StreamTrait};
use cpal::{BufferSize, ErrorKind, FromSample, SampleFormat, SizedSample, StreamConfig};
use crossbeam_channel::{Receiver, RecvTimeoutError, bounded};

use super::playout::{Playout, Tap};
use super::sink::{Outbox, Sink};
use super::wav::MONO;
use crate::error::{Error, Result, refuse};
use crate::event::Event;
use crate::input::card::{PLUGINS, card_id, host, plugin, unavailable};
use crate::pipeline::Hop;

const PERIOD_S: f32 = 0.02;
const RETRY: Duration = Duration::from_secs(2);
/// Silence that pushes the last sound through the resampler.
const END: [f32; 512] = [0.0; 512];
const FORMATS: [SampleFormat; 3] = [SampleFormat::F32, SampleFormat::I16, SampleFormat::I32];

/// It never waits for the card, and opens it again if it fails.
pub(crate) struct Speaker {
    name: String,
    /// There is none while the card is away.
    playing: Option<Playing>,
    /// The outcome of each try to open it again, from the thread that tries.
    reopening: Option<Receiver<Option<Playing>>>,
    is_absence_told: bool,
}

struct Playing {
    _stream: cpal::Stream,
    playout: Playout,
    failed: Arc<AtomicBool>,
}

impl Speaker {
    /// `name` is an id or part of a name.
    pub fn open(name: &str) -> Result<Self> {
        let playing = Some(start(&find(name)?)?);
        Ok(Self { name: name.to_owned(), playing, reopening: None, is_absence_told: false })
    }

    /// Plays `samples` at 16 kHz, and returns when they have been heard or `stop` has hung up.
    pub fn play(mut self, samples: &[f32], stop: &Receiver<()>) {
        let mut due = Instant::now();
        for chunk in samples.chunks(END.len()).chain([&END[..]; 6]) {
            self.playing.iter_mut().for_each(|playing| playing.playout.push(chunk));
            due += Duration::from_secs_f64(MONO.seconds(chunk.len() as u64));
            if stop.recv_deadline(due) != Err(RecvTimeoutError::Timeout) {
                return;
            }
        }
    }

    /// Listing and opening devices takes time, so another thread does it, until it has succeeded or
    /// nobody waits. The first try is at once: a sound server fails a stream that it finds empty.
    fn reopen(&mut self, failed: Playing) {
        let (name, (outcomes, reopening)) = (self.name.clone(), bounded(1));
        std::thread::spawn(move || {
            drop(failed);
            loop {
                let playing = find(&name).and_then(|device| start(&device)).ok();
                let is_back = playing.is_some();
                if outcomes.send(playing).is_err() || is_back {
                    break;
                }
                std::thread::sleep(RETRY);
            }
        });
        (self.reopening, self.is_absence_told) = (Some(reopening), false);
    }
}

impl Sink for Speaker {
    fn take(&mut self, hop: &Hop, outbox: &mut Outbox) -> Result<()> {
        if let Some(failed) = self.playing.take_if(|playing| playing.failed.load(Relaxed)) {
            self.reopen(failed);
        }
        if let Some(outcome) = self.reopening.as_ref().and_then(|outcomes| outcomes.try_recv().ok()) {
            self.playing = outcome;
            if self.playing.is_none() && !std::mem::replace(&mut self.is_absence_told, true) {
                outbox
                    .events
                    .push(Event::warning(format_args!("the output {} is gone; waiting for it", self.name)));
            }
        }
        self.playing.iter_mut().for_each(|playing| playing.playout.push(hop.beam()));
        Ok(())
    }

    /// Waits a moment, so that the end is heard.
    fn finish(self: Box<Self>, _: &Hop, _: &mut Outbox) -> Result<()> {
        if let Some(mut playing) = self.playing {
            playing.playout.push(&END);
            std::thread::sleep(Duration::from_secs_f32(playing.playout.waiting_s() + 2.0 * PERIOD_S));
        }
        Ok(())
    }
}

fn find(name: &str) -> Result<cpal::Device> {
    let host = host()?;
    let name = name.strip_prefix("alsa:").unwrap_or(name);
    if let Some(device) = host.default_output_device().filter(|_| name == "default") {
        return Ok(device);
    }
    let described = |device: cpal::Device| {
        Some((device.id().ok()?.id().to_owned(), device.description().ok()?.name().to_owned(), device))
    };
    let mut outputs: Vec<_> = host.output_devices().map_err(unavailable)?.filter_map(described).collect();
    outputs.retain(|(id, ..)| id == name || !PLUGINS.contains(&plugin(id)));
    // Of a card's aliases, `plughw` takes any format, also for a card that plays only packed 24-bit samples.
    outputs.sort_by_cached_key(|(id, _, device)| {
        (id != name || lacks_our_formats(device), plugin(id) != "plughw")
    });
    let is_called = |text: &str| text.to_lowercase().contains(&name.to_lowercase());
    match outputs
        .iter()
        .find(|(id, title, _)| card_id(id) == card_id(name) || is_called(id) || is_called(title))
    {
        Some((.., device)) => Ok(device.clone()),
        None => refuse!("no output is called \"{name}\"; `aplay -L` lists them"),
    }
}

fn lacks_our_formats(device: &cpal::Device) -> bool {
    let ranges = device.supported_output_configs();
    ranges.is_ok_and(|mut ranges| !ranges.any(|range| FORMATS.contains(&range.sample_format())))
}

fn start(device: &cpal::Device) -> Result<Playing> {
    let failure = |error: cpal::Error| {
        Error::System(format!("cannot play through {device} (`aplay -L` lists other outputs): {error}"))
    };
    let usable = device
        .supported_output_configs()
        .map_err(failure)?
        .filter(|range| FORMATS.contains(&range.sample_format()));
    let at_48_khz = usable.map(|range| {
        let rate_hz = 48000.clamp(range.min_sample_rate(), range.max_sample_rate());
        range.with_sample_rate(rate_hz)
    });
    let best =
        at_48_khz.min_by_key(|config| (config.sample_rate().abs_diff(48000), config.channels().abs_diff(2)));
    let best = best.ok_or_else(|| failure(ErrorKind::UnsupportedConfig.into()))?;
    let period_len = (PERIOD_S * best.sample_rate() as f32) as u32;
    let buffer_size = match *best.buffer_size() {
        cpal::SupportedBufferSize::Range { min, max } => BufferSize::Fixed(period_len.max(min).min(max)),
        cpal::SupportedBufferSize::Unknown => BufferSize::Default,
    };
    let config = StreamConfig { buffer_size, ..best.config() };

    let ((playout, tap), failed) = (Playout::new(config.sample_rate)?, Arc::new(AtomicBool::new(false)));
    let stream = match best.sample_format() {
        SampleFormat::I16 => build::<i16>(device, config, tap, Arc::clone(&failed)),
        SampleFormat::I32 => build::<i32>(device, config, tap, Arc::clone(&failed)),
        _ => build::<f32>(device, config, tap, Arc::clone(&failed)),
    };
    let stream = stream.and_then(|stream| stream.play().map(|()| stream)).map_err(failure)?;
    Ok(Playing { _stream: stream, playout, failed })
}

fn build<T: SizedSample + FromSample<f32>>(
    device: &cpal::Device,
    config: StreamConfig,
    mut tap: Tap,
    failed: Arc<AtomicBool>,
) -> Result<cpal::Stream, cpal::Error> {
    let channels = config.channels.into();
    let on_audio = move |out: &mut [T], _: &_| {
        out.chunks_mut(channels).for_each(|instant| instant.fill(T::from_sample(tap.next())))
    };
    let on_error = move |error: cpal::Error| {
        if error.kind() != ErrorKind::Xrun {
            failed.store(true, Relaxed);
            // A dead stream calls this without pause until it is dropped.
            std::thread::sleep(Duration::from_millis(10));
        }
    };
    device.build_output_stream(config, on_audio, on_error, None)
}
