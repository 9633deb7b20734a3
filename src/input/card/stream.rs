//! A running capture stream.
//!
//! cpal fixes the card's buffer at two periods, which on a Jetson's I2S input can be under 3 ms. So ALSA
//! is read directly if the card has a larger buffer, and also if cpal does not list the device.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use alsa::pcm::{PCM, State};
use alsa::poll::{self, Descriptors, Flags, pollfd};
use cpal::traits::{DeviceTrait, StreamTrait};
use cpal::{BufferSize, ErrorKind, StreamConfig};
use rustix::io::Errno;

use super::callback::Callback;
use super::choose::Choice;
use super::probe::{Buffer, OpenError, Settings, open_configured};
use crate::error::{Error, Result};

/// How long ALSA's thread waits for audio before it looks whether it should end.
const WAIT_MS: i32 = 100;

/// It captures until it is dropped.
pub(super) struct Stream {
    _cpal: Option<cpal::Stream>,
    _alsa: Option<Reader>,
}

impl Stream {
    pub fn start(choice: &Choice, mut callback: Callback) -> Result<Self> {
        // A thread that reads from a sound server polls, and with priority it would starve that server.
        callback.wants_priority = choice.settings.buffer != Buffer::InServer;
        Ok(match choice.alias.device.as_ref().filter(|_| choice.settings.buffer != Buffer::Larger) {
            Some(device) => Self { _cpal: Some(start_cpal(device, choice, callback)?), _alsa: None },
            None => Self { _cpal: None, _alsa: Some(Reader::start(choice, callback)?) },
        })
    }
}

fn start_cpal(device: &cpal::Device, choice: &Choice, mut callback: Callback) -> Result<cpal::Stream> {
    let (Choice { card, settings, .. }, alarms) = (choice, Arc::clone(&callback.alarms));
    let on_error = move |error: cpal::Error| match error.kind() {
        ErrorKind::Xrun => alarms.overrun.store(true, Relaxed),
        _ => {
            alarms.failure.store(true, Relaxed);
            // A dead stream calls this without pause until it is dropped, and may have real-time priority.
            std::thread::sleep(Duration::from_millis(10));
        }
    };
    let on_audio = move |data: &cpal::Data, _: &_| callback.take(data.bytes(), Instant::now());
    let config = StreamConfig {
        channels: settings.channels as u16,
        sample_rate: settings.rate_hz,
        buffer_size: BufferSize::Fixed(settings.period_len),
    };
    let built = device.build_input_stream_raw(config, settings.sample_format, on_audio, on_error, None);
    built.and_then(|stream| stream.play().map(|()| stream)).map_err(|error| match error.kind() {
        ErrorKind::DeviceBusy => OpenError::Busy.error(&card.id),
        ErrorKind::PermissionDenied => OpenError::Forbidden.error(&card.id),
        ErrorKind::DeviceNotAvailable => OpenError::Missing.error(&card.id),
        _ => Error::System(format!("{} does not start: {error}", card.id)),
    })
}

/// The thread that reads from ALSA.
struct Reader {
    should_end: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Reader {
    fn start(choice: &Choice, mut callback: Callback) -> Result<Self> {
        let start = |pcm: PCM| pcm.start().and_then(|()| pcm.get()).map(|descriptors| (pcm, descriptors));
        let started = open_configured(&choice.alias.id, &choice.settings).and_then(start);
        let (pcm, mut descriptors) =
            started.map_err(|error| OpenError::from(error).error(&choice.card.id))?;
        let should_end = Arc::new(AtomicBool::new(false));
        let (own_flag, settings) = (Arc::clone(&should_end), choice.settings);
        let thread = std::thread::spawn(move || {
            let mut bytes = vec![0; pcm.frames_to_bytes(settings.period_len.into()) as usize];
            while !own_flag.load(Relaxed) {
                if read_period(&pcm, &mut descriptors, &settings, &mut bytes, &mut callback).is_err() {
                    return callback.alarms.failure.store(true, Relaxed);
                }
            }
        });
        Ok(Self { should_end, thread: Some(thread) })
    }
}

/// Delivers the next period, if that comes soon. After an overrun it starts the card again.
fn read_period(
    pcm: &PCM,
    descriptors: &mut [pollfd],
    settings: &Settings,
    bytes: &mut [u8],
    callback: &mut Callback,
) -> alsa::Result<()> {
    let read = pcm.avail_update().and_then(|waiting| match waiting >= settings.period_len.into() {
        true => pcm.io_bytes().readi(bytes),
        false => wait(pcm, descriptors).map(|()| 0),
    });
    match read.map_err(|error| (Errno::from_raw_os_error(error.errno().abs()), error)) {
        Ok(0) | Err((Errno::AGAIN | Errno::INTR, _)) => {}
        Ok(len) => {
            // After a hold-up, newer samples are still waiting in the card's buffer.
            let waiting =
                Duration::from_secs(pcm.avail_update().unwrap_or(0).max(0) as u64) / settings.rate_hz;
            callback.take(&bytes[..pcm.frames_to_bytes(len as _) as usize], Instant::now() - waiting);
        }
        Err((Errno::PIPE, _)) => {
            callback.alarms.overrun.store(true, Relaxed);
            pcm.prepare().and_then(|()| pcm.start())?;
        }
        Err((_, error)) => return Err(error),
    }
    Ok(())
}

/// ALSA's own wait never ends on a device that has hung up.
fn wait(pcm: &PCM, descriptors: &mut [pollfd]) -> alsa::Result<()> {
    if poll::poll(descriptors, WAIT_MS)? > 0
        && pcm.revents(descriptors)?.intersects(Flags::ERR | Flags::HUP | Flags::NVAL)
    {
        let errno = if pcm.state() == State::XRun { Errno::PIPE } else { Errno::NODEV };
        return Err(alsa::Error::new("poll", errno.raw_os_error()));
    }
    Ok(())
}

impl Drop for Reader {
    /// A card opens only once at a time, so it must be closed before it is tried again.
    fn drop(&mut self) {
        self.should_end.store(true, Relaxed);
        self.thread.take().map(JoinHandle::join);
    }
}
