//! Everything in the log that is not an estimate.

use std::fmt;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::array::Shape;
use crate::locate::{Backend, Estimator, Locator, Sector};
use crate::stream::{Format, Outage};

const LOG_FORMAT: u32 = 1;

/// When something happened.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    /// In seconds of input.
    pub time_s: f64,
    /// Only live input has it.
    pub utc: Option<Timestamp>,
}

impl Moment {
    pub fn later(self, seconds: f64) -> Self {
        let utc = self.utc.and_then(|utc| utc.checked_add(SignedDuration::from_secs_f64(seconds)).ok());
        Self { time_s: self.time_s + seconds, utc }
    }
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum Event {
    Start(Box<Start>),
    Overrun { lost_s: f64 },
    QueueFull { lost_s: f64 },
    DeviceLost { cause: Outage },
    DeviceBack { lost_s: f64 },
    GpuFault { message: String },
    MicDead { channel: usize },
    MicBack { channel: usize },
    Recording { path: String },
    Beam { path: String },
    SourceFile { id: u64, path: String, start_s: f64 },
    RecordingLost { path: String, lost_s: f64 },
    LogLost { lines: u64 },
    End,
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start(_) => write!(f, "started"),
            Self::Overrun { lost_s } => write!(f, "the sound card overran, and {lost_s:.2} s were lost"),
            Self::QueueFull { lost_s } => write!(f, "processing fell behind, and {lost_s:.2} s were dropped"),
            Self::DeviceLost { cause: Outage::Disconnected } => {
                write!(f, "the sound card is gone; waiting for it")
            }
            Self::DeviceLost { cause: Outage::Stalled } => {
                write!(f, "the sound card has stalled; reopening it")
            }
            Self::DeviceBack { lost_s } => write!(f, "the sound card is back after {lost_s:.1} s"),
            Self::GpuFault { message } => write!(f, "{message}; going on with the CPU"),
            Self::MicDead { channel } => {
                write!(f, "the microphone on channel {channel} is dead, and is left out")
            }
            Self::MicBack { channel } => write!(f, "the microphone on channel {channel} is back"),
            Self::Recording { path } => write!(f, "recording to {path}"),
            Self::Beam { path } => write!(f, "writing the beam to {path}"),
            Self::SourceFile { id, path, .. } => write!(f, "writing source {id} to {path}"),
            Self::RecordingLost { path, lost_s } => write!(f, "{lost_s:.2} s are missing from {path}"),
            Self::LogLost { lines } => write!(f, "{lines} lines are missing from the log"),
            Self::End => write!(f, "ended"),
        }
    }
}

/// All that is needed to make sense of the lines that follow.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Start {
    format: u32,
    version: &'static str,
    input: String,
    sample_rate_hz: u32,
    channels: usize,
    array: ArrayFields,
    backend: Backend,
    processor: String,
    estimator: Estimator,
    model: String,
    threshold: f32,
    only_speech: bool,
    ignore: Vec<Sector>,
}

#[derive(Clone, Debug, Serialize)]
struct ArrayFields {
    name: String,
    shape: Shape,
    rotation_deg: f32,
    speed_of_sound_m_s: f32,
    mics: Vec<MicFields>,
}

#[derive(Clone, Debug, Serialize)]
struct MicFields {
    channel: usize,
    position_m: [f32; 3],
}

impl Event {
    pub fn start(input: &str, format: Format, locator: &Locator) -> Self {
        let (array, options) = (locator.array(), locator.options());
        let mics =
            array.mics().iter().map(|mic| MicFields { channel: mic.channel, position_m: mic.position_m });
        Self::Start(Box::new(Start {
            format: LOG_FORMAT,
            version: env!("CARGO_PKG_VERSION"),
            input: input.to_owned(),
            sample_rate_hz: format.rate_hz,
            channels: format.channels,
            array: ArrayFields {
                name: array.name().to_owned(),
                shape: array.frame().shape,
                rotation_deg: array.rotation_deg(),
                speed_of_sound_m_s: array.speed_of_sound_m_s(),
                mics: mics.collect(),
            },
            backend: locator.backend(),
            processor: locator.device().to_owned(),
            estimator: options.estimator,
            model: options.model.name().to_owned(),
            threshold: options.threshold,
            only_speech: options.only_speech,
            ignore: options.ignore.clone(),
        }))
    }
}
