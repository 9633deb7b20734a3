//! Everything that happens besides the estimates. It is the one way in which the user is told something.

use std::fmt;

use serde::Serialize;

use crate::array::Cone;
use crate::locate::{Estimator, Sector};
use crate::rounding::{logged_azimuth, logged_elevation, rounded};

/// Something that happened in a [`Hop`](crate::Hop).
///
/// It serialises as its line in the log does, without `t`, and displays as a sentence.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's sentence names its fields")]
pub enum Event {
    /// The source `id` is reported from this hop on: for the first time, or after a pause.
    #[non_exhaustive]
    SourceStarted { id: u64 },
    /// The source `id` is no longer reported, and may come back.
    #[non_exhaustive]
    SourceStopped { id: u64 },
    /// The source `id` will not come back.
    #[non_exhaustive]
    SourceForgotten { id: u64 },
    /// The source `id` began to sound at `start_s`, which is up to a second ago.
    #[non_exhaustive]
    SegmentStart {
        id: u64,
        start_s: f64,
        #[serde(serialize_with = "logged_azimuth")]
        azimuth_deg: Option<f32>,
        #[serde(serialize_with = "logged_elevation")]
        elevation_deg: Option<f32>,
        #[serde(serialize_with = "logged_azimuth", skip_serializing_if = "Option::is_none")]
        world_azimuth_deg: Option<f32>,
    },
    /// The source `id` sounded from `start_s` to `end_s`, with no pause of 0.3 s. `speech` is the probability
    /// that it spoke, and `level_dbfs` the microphones' level meanwhile. Only the program gives a `path`.
    #[non_exhaustive]
    SegmentEnd {
        id: u64,
        start_s: f64,
        end_s: f64,
        #[serde(serialize_with = "logged_azimuth")]
        azimuth_deg: Option<f32>,
        #[serde(serialize_with = "logged_elevation")]
        elevation_deg: Option<f32>,
        #[serde(serialize_with = "logged_azimuth", skip_serializing_if = "Option::is_none")]
        world_azimuth_deg: Option<f32>,
        speech: f32,
        level_dbfs: f32,
        #[serde(skip_serializing_if = "Option::is_none")]
        path: Option<String>,
    },
    /// Your own network gave this `output` for the frame whose last sample is that of `time_s`.
    #[non_exhaustive]
    Network {
        #[serde(skip)]
        time_s: f64,
        output: Vec<f32>,
    },
    /// The microphone on `channel` is dead, and is left out.
    #[non_exhaustive]
    MicDead { channel: usize },
    /// The microphone on `channel` is used again.
    #[non_exhaustive]
    MicBack { channel: usize },
    /// The microphones on `channels` are copies or mixes of others, so the directions are wrong.
    #[non_exhaustive]
    ChannelsMixed { channels: Vec<usize> },
    /// The card's channels all come `by` slots later than the array says, and that is undone.
    #[non_exhaustive]
    SlotsShifted { by: usize },
    /// No microphone has given anything but a constant for a second, as when the card is muted.
    InputSilent,
    /// The microphones give sound again.
    InputBack,
    /// The GPU failed as `message` says. If it was `survived`, the CPU has taken over.
    #[non_exhaustive]
    GpuFault {
        message: String,
        #[serde(skip)]
        survived: bool,
    },
    /// These options hold from here on.
    #[non_exhaustive]
    Settings {
        estimator: Estimator,
        threshold: f32,
        only_speech: bool,
        ignore: Vec<Sector>,
        within: Vec<Cone>,
        band_hz: Option<[f32; 2]>,
    },
    /// All that was heard is forgotten, and the ids begin anew.
    Reset,
    /// The sound card lost `lost_s` of audio, which end here.
    #[non_exhaustive]
    Overrun { lost_s: f64 },
    /// Live audio came faster than it was taken, and `lost_s` were dropped.
    #[non_exhaustive]
    QueueFull { lost_s: f64 },
    /// The sound card gives no more audio, and is tried again until it does.
    #[non_exhaustive]
    DeviceLost { cause: Outage },
    /// The sound card is back after `lost_s`.
    #[non_exhaustive]
    DeviceBack { lost_s: f64 },
    /// Something that a person should know, such as that a recording is cut short.
    #[non_exhaustive]
    Warning { message: String },

    // The program's outputs raise the rest, so a library's user never gets them.
    #[doc(hidden)]
    Recording { path: String },
    #[doc(hidden)]
    Beam { path: String },
    #[doc(hidden)]
    SourceFile { id: u64, path: String, start_s: f64 },
    #[doc(hidden)]
    RecordingLost { path: String, lost_s: f64 },
    #[doc(hidden)]
    LogLost { lines: u64 },
}

/// Why a sound card gives no more audio.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outage {
    /// It was unplugged, or its sound server ended.
    Disconnected,
    /// It has given nothing for a second.
    Stalled,
}

impl Event {
    pub(crate) fn warning(message: impl fmt::Display) -> Self {
        Self::Warning { message: message.to_string() }
    }

    /// Its `t` in the log, when that of its hop is `hop_s`.
    pub(crate) fn logged_time_s(&self, hop_s: f64) -> f64 {
        if let &Self::Network { time_s, .. } = self { rounded(time_s, 6) } else { hop_s }
    }

    /// Whether it only repeats what the estimates show, so that the log leaves it out.
    pub(crate) fn is_life_cycle(&self) -> bool {
        matches!(self, Self::SourceStarted { .. } | Self::SourceStopped { .. } | Self::SourceForgotten { .. })
    }

    /// The line for a person who watches the run, if it deserves one.
    pub(crate) fn announcement(&self, time_s: f64) -> Option<String> {
        match self {
            Self::Warning { .. } | Self::ChannelsMixed { .. } => Some(format!("warning: {self}")),
            // A fault that ends the run is told as its error.
            Self::Settings { .. } | Self::Reset | Self::GpuFault { survived: false, .. } => None,
            Self::SegmentStart { .. } | Self::SegmentEnd { .. } | Self::Network { .. } => None,
            _ => (!self.is_life_cycle()).then(|| format!("at {time_s:.1} s: {self}")),
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SourceStarted { id } => write!(f, "source {id} sounds"),
            Self::SourceStopped { id } => write!(f, "source {id} has stopped"),
            Self::SourceForgotten { id } => write!(f, "source {id} is forgotten"),
            Self::SegmentStart { id, start_s, .. } => write!(f, "source {id} began at {start_s:.2} s"),
            Self::SegmentEnd { id, start_s, end_s, .. } => {
                write!(f, "source {id} sounded from {start_s:.2} to {end_s:.2} s")
            }
            Self::Network { output, .. } => write!(f, "the network gives {output:?}"),
            Self::MicDead { channel } => {
                write!(f, "the microphone on channel {channel} is dead, and is left out")
            }
            Self::MicBack { channel } => write!(f, "the microphone on channel {channel} is back"),
            Self::ChannelsMixed { channels } => write!(
                f,
                "the channels {channels:?} are copies or mixes of others, so the directions are wrong; a sound server \
                 does that, so use the card itself, or give it a profile with all its channels"
            ),
            Self::SlotsShifted { by: 0 } => write!(f, "the card's slots are no longer shifted"),
            Self::SlotsShifted { by } => write!(f, "the card's slots are shifted by {by}, which is undone"),
            Self::InputSilent => {
                write!(
                    f,
                    "all microphones are silent; see the card's mute button, and its switches in `alsamixer`"
                )
            }
            Self::InputBack => write!(f, "the microphones sound again"),
            Self::GpuFault { message, survived: true } => write!(f, "{message}; going on with the CPU"),
            Self::GpuFault { message, .. } | Self::Warning { message } => f.write_str(message),
            Self::Settings { .. } => write!(f, "the settings have changed"),
            Self::Reset => write!(f, "the ids begin anew"),
            Self::Overrun { lost_s } => write!(f, "the sound card overran, and {lost_s:.2} s were lost"),
            Self::QueueFull { lost_s } => write!(f, "processing fell behind, and {lost_s:.2} s were dropped"),
            Self::DeviceLost { cause: Outage::Disconnected } => {
                write!(f, "the sound card is gone; waiting for it")
            }
            Self::DeviceLost { cause: Outage::Stalled } => {
                write!(f, "the sound card has stalled; reopening it")
            }
            Self::DeviceBack { lost_s } => write!(f, "the sound card is back after {lost_s:.1} s"),
            Self::Recording { path } => write!(f, "recording to {path}"),
            Self::Beam { path } => write!(f, "writing the beam to {path}"),
            Self::SourceFile { id, path, .. } => write!(f, "writing source {id} to {path}"),
            Self::RecordingLost { path, lost_s } => write!(f, "{lost_s:.2} s are missing from {path}"),
            Self::LogLost { lines } => write!(f, "{lines} lines are missing from the log"),
        }
    }
}
