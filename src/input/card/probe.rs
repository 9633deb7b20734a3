//! What an input can really deliver.
//!
//! This asks ALSA directly. cpal lists nothing for a card that has only packed 24-bit samples, and
//! believes ALSA's `plug`, which claims every rate and number of channels and makes up the rest.

use alsa::pcm::{Access, Format, HwParams, PCM};
use cpal::SampleFormat;

use super::Card;
use crate::array::MAX_CHANNELS;
use crate::error::Error;

const RATES_HZ: [u32; 13] =
    [8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000, 88200, 96000, 176_400, 192_000];
/// The largest buffer that is asked for. Its size adds no delay, since each period is read as it comes.
const BUFFER_S: f32 = 2.0;
/// Those that the callback takes, the best first.
const FORMATS: [(Format, SampleFormat); 6] = [
    (Format::S32LE, SampleFormat::I32),
    (Format::S24LE, SampleFormat::I24),
    (Format::FloatLE, SampleFormat::F32),
    (Format::S16LE, SampleFormat::I16),
    (Format::Float64LE, SampleFormat::F64),
    (Format::U8, SampleFormat::U8),
];

pub(crate) struct Abilities {
    pub channels: Vec<usize>,
    pub rates_hz: Vec<u32>,
}

/// What an input offers at one rate and number of channels.
pub(super) struct Offer {
    /// `None` if its samples need converting, as packed 24-bit ones do.
    pub format: Option<SampleFormat>,
    /// The nearest period to the one asked for.
    pub period_len: u32,
    pub buffer: Buffer,
}

/// The most audio that can wait for the thread that reads an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Buffer {
    TwoPeriods,
    Larger,
    /// A sound server keeps seconds of it.
    InServer,
}

/// How a card is run.
#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    pub rate_hz: u32,
    pub channels: usize,
    pub sample_format: SampleFormat,
    pub period_len: u32,
    pub buffer: Buffer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OpenError {
    Busy,
    Forbidden,
    Missing,
    Other(i32),
}

impl From<alsa::Error> for OpenError {
    fn from(error: alsa::Error) -> Self {
        const ENXIO: i32 = 6;
        const ENODEV: i32 = 19;
        let errno = error.errno().abs();
        match std::io::Error::from_raw_os_error(errno).kind() {
            std::io::ErrorKind::ResourceBusy | std::io::ErrorKind::WouldBlock => Self::Busy,
            std::io::ErrorKind::PermissionDenied => Self::Forbidden,
            std::io::ErrorKind::NotFound | std::io::ErrorKind::ConnectionRefused => Self::Missing,
            _ if errno == ENXIO || errno == ENODEV => Self::Missing,
            _ => Self::Other(errno),
        }
    }
}

impl OpenError {
    pub fn in_brief(self) -> &'static str {
        match self {
            Self::Busy => "busy",
            Self::Forbidden => "no permission",
            Self::Missing => "not connected",
            Self::Other(_) => "does not open",
        }
    }

    pub fn error(self, id: &str) -> Error {
        Error::System(match self {
            Self::Busy => format!(
                "{id} is busy: another program has it open, often PulseAudio or PipeWire; `fuser -v /dev/snd/*` \
                 names it. Close that program, or set the card's profile to Off in the sound settings"
            ),
            Self::Forbidden => {
                format!("no permission to open {id}; run `sudo usermod -aG audio $USER`, and log in again")
            }
            Self::Missing => format!("{id} is not connected; plug it in, and see `pinna devices`"),
            Self::Other(errno) => format!(
                "{id} does not open: {}; see whether `arecord -D {id}` works",
                std::io::Error::from_raw_os_error(errno)
            ),
        })
    }
}

impl Card {
    pub fn abilities(&self) -> Result<Abilities, OpenError> {
        abilities(&self.source(None).id, None)
    }
}

/// `also_hz` is tried beside the usual rates.
pub(super) fn abilities(id: &str, also_hz: Option<u32>) -> Result<Abilities, OpenError> {
    let pcm = open(id)?;
    let any = unconverted(&pcm)?;
    let limits_hz = [any.get_rate_min()?, any.get_rate_max()?];
    let mut rates_hz: Vec<u32> = RATES_HZ.into_iter().chain(limits_hz).chain(also_hz).collect();
    rates_hz.retain(|&rate_hz| (8000..=192_000).contains(&rate_hz) && any.test_rate(rate_hz).is_ok());
    rates_hz.sort_unstable();
    rates_hz.dedup();

    let mut channels: Vec<usize> =
        (1..=MAX_CHANNELS).filter(|&count| any.test_channels(count as u32).is_ok()).collect();
    let is_plug = describe(&pcm)?.starts_with("Plug PCM");
    // A card opens only once at a time.
    drop(any);
    drop(pcm);
    if is_plug {
        let real = channels_behind_plug(id, 1)?..=channels_behind_plug(id, MAX_CHANNELS)?;
        channels.retain(|count| real.contains(count));
    }
    Ok(Abilities { channels, rates_hz })
}

/// `None` if the input does not have this rate with this many channels.
pub(super) fn offer(
    id: &str,
    rate_hz: u32,
    channels: usize,
    period_len: u32,
) -> Result<Option<Offer>, OpenError> {
    let pcm = open(id)?;
    let params = unconverted(&pcm)?;
    if params.set_channels(channels as u32).is_err() || params.test_rate(rate_hz).is_err() {
        return Ok(None);
    }
    params.set_rate(rate_hz, alsa::ValueOr::Nearest)?;
    let best = FORMATS.into_iter().find(|&(format, _)| params.test_format(format).is_ok());
    best.map(|(format, _)| params.set_format(format)).transpose()?;
    let buffer_len = params.get_buffer_size_max()?;
    let longest = params.get_period_size_max()?.min(buffer_len / 2);
    let period_len = (period_len as alsa::pcm::Frames).min(longest).max(params.get_period_size_min()?);
    let description = describe(&pcm)?;
    let is_server = ["PulseAudio", "PipeWire"].iter().any(|server| description.contains(server));
    Ok(Some(Offer {
        format: best.map(|(_, format)| format),
        period_len: period_len as u32,
        buffer: match is_server {
            true => Buffer::InServer,
            false if buffer_len >= 3 * period_len => Buffer::Larger,
            false => Buffer::TwoPeriods,
        },
    }))
}

/// Opens an input with these settings, and a buffer of up to `BUFFER_S`.
pub(super) fn open_configured(id: &str, settings: &Settings) -> alsa::Result<PCM> {
    let pcm = open(id)?;
    {
        let params = unconverted(&pcm)?;
        params.set_channels(settings.channels as u32)?;
        params.set_rate(settings.rate_hz, alsa::ValueOr::Nearest)?;
        if let Some(&(format, _)) = FORMATS.iter().find(|(_, own)| *own == settings.sample_format) {
            params.set_format(format)?;
        }
        params.set_period_size_near(settings.period_len.into(), alsa::ValueOr::Nearest)?;
        params.set_buffer_size_near((BUFFER_S * settings.rate_hz as f32) as alsa::pcm::Frames)?;
        pcm.hw_params(&params)?;
    }
    Ok(pcm)
}

fn open(id: &str) -> alsa::Result<PCM> {
    PCM::new(id, alsa::Direction::Capture, true)
}

fn unconverted(pcm: &PCM) -> alsa::Result<HwParams<'_>> {
    let params = HwParams::any(pcm)?;
    params.set_rate_resample(false)?;
    params.set_access(Access::RWInterleaved)?;
    Ok(params)
}

fn describe(pcm: &PCM) -> alsa::Result<String> {
    let mut output = alsa::Output::buffer_open()?;
    pcm.dump(&mut output)?;
    Ok(output.to_string())
}

/// The channels that the hardware runs with when a `plug` is asked for `asked`. Its description
/// lists each stage's set-up, the hardware's last.
fn channels_behind_plug(id: &str, asked: usize) -> alsa::Result<usize> {
    let pcm = open(id)?;
    let params = unconverted(&pcm)?;
    let granted = params.set_channels_near(asked as u32)?;
    pcm.hw_params(&params)?;
    let description = describe(&pcm)?;
    let stated =
        |line: &str| line.trim().strip_prefix("channels")?.trim_start_matches([' ', ':']).parse().ok();
    Ok(description.lines().rev().find_map(stated).unwrap_or(granted as usize))
}
