//! A running capture stream: through cpal, or through ALSA itself for a device that cpal does not list.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::Instant;

use alsa::pcm::PCM;
use cpal::traits::{DeviceTrait, StreamTrait};
use cpal::{BufferSize, ErrorKind, StreamConfig};
use crossbeam_channel::{Receiver, Sender, bounded};
use rustix::io::Errno;

use super::callback::Callback;
use super::choose::Choice;
use super::probe::{OpenError, open_configured};
use crate::error::{Error, Result};

/// How long ALSA's thread waits for audio before it looks whether it should end.
const WAIT_MS: u32 = 100;

/// It captures until it is dropped.
pub(super) struct Stream {
    _cpal: Option<cpal::Stream>,
    _alsa: Option<Reader>,
    /// Gets a message when the stream has failed for good.
    pub failed: Receiver<()>,
}

impl Stream {
    pub fn start(choice: &Choice, callback: Callback) -> Result<Self> {
        let (fail, failed) = bounded(1);
        Ok(match &choice.alias.device {
            Some(device) => {
                Self { _cpal: Some(start_cpal(device, choice, callback, fail)?), _alsa: None, failed }
            }
            None => Self { _cpal: None, _alsa: Some(Reader::start(choice, callback, fail)?), failed },
        })
    }
}

fn start_cpal(
    device: &cpal::Device,
    choice: &Choice,
    mut callback: Callback,
    fail: Sender<()>,
) -> Result<cpal::Stream> {
    let (Choice { card, settings, .. }, heartbeat) = (choice, Arc::clone(&callback.heartbeat));
    // A dead stream calls this without pause until it is dropped, so it only raises flags.
    let on_error = move |error: cpal::Error| match error.kind() {
        ErrorKind::Xrun => heartbeat.overrun.store(true, Relaxed),
        _ => drop(fail.try_send(())),
    };
    let on_audio = move |data: &cpal::Data, _: &_| callback.deliver(data.bytes(), Instant::now());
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
    fn start(choice: &Choice, mut callback: Callback, fail: Sender<()>) -> Result<Self> {
        let pcm =
            open_configured(&choice.alias.id, &choice.settings).and_then(|pcm| pcm.start().map(|()| pcm));
        let pcm = pcm.map_err(|error| OpenError::from(error).error(&choice.card.id))?;
        let should_end = Arc::new(AtomicBool::new(false));
        let own_flag = Arc::clone(&should_end);
        let thread = std::thread::spawn(move || {
            let mut bytes = vec![0; callback.block_len * callback.format.stride()];
            while !own_flag.load(Relaxed) {
                if read_period(&pcm, &mut bytes, &mut callback).is_err() {
                    let _ = fail.try_send(());
                    return;
                }
            }
        });
        Ok(Self { should_end, thread: Some(thread) })
    }
}

/// Delivers the next period, if that comes soon. After an overrun it starts the card again.
fn read_period(pcm: &PCM, bytes: &mut [u8], callback: &mut Callback) -> alsa::Result<()> {
    let read = pcm
        .wait(Some(WAIT_MS))
        .and_then(|is_ready| if is_ready { pcm.io_bytes().readi(bytes) } else { Ok(0) });
    match read.map_err(|error| (Errno::from_raw_os_error(error.errno().abs()), error)) {
        Ok(0) | Err((Errno::AGAIN | Errno::INTR, _)) => {}
        Ok(len) => callback.deliver(&bytes[..len * callback.format.stride()], Instant::now()),
        Err((Errno::PIPE, _)) => {
            callback.heartbeat.overrun.store(true, Relaxed);
            pcm.prepare().and_then(|()| pcm.start())?;
        }
        Err((_, error)) => return Err(error),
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
