//! What a run shows the window, and what the window asks of the run.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use crossbeam_channel::Sender;

use super::clips::Clip;
use super::spectrogram::{Heard, Picture};
use crate::app::args::RunArgs;
use crate::app::job::Job;
use crate::app::meter::Level;
use crate::array::{Bearing, MicSet};
use crate::gcc::GccPlan;
use crate::ingest::Band;
use crate::input::Format;
use crate::locate::DirectionMap;
use crate::output::Timeline;
use crate::sky::Point;
use crate::{Array, Estimator, Sector, Session, Source, Steer};

/// What stays the same through a run, or until its band changes.
pub(crate) struct Setup {
    pub input: String,
    pub format: Format,
    pub array: Array,
    /// Each microphone's place among the input's channels.
    pub channel_map: Vec<usize>,
    pub band: Band,
    pub gcc: GccPlan,
    /// The rate that the plan's bins and lags count in, which a high band raises.
    pub rate_hz: f32,
    /// Whether the correlations are the input of a user's network.
    pub has_own_network: bool,
    pub live: bool,
    /// The length of a recording that can be wound.
    pub duration_s: Option<f64>,
}

impl Setup {
    pub(super) fn of(job: &Job, session: &Session) -> Self {
        let (supply, pipeline) = (session.supply(), session.pipeline());
        Self {
            input: supply.name().to_owned(),
            format: supply.format,
            array: pipeline.array().clone(),
            channel_map: pipeline.channel_map().to_vec(),
            band: pipeline.band(),
            gcc: pipeline.gcc().clone(),
            rate_hz: pipeline.gcc_rate_hz(),
            has_own_network: pipeline.own_network().is_some(),
            live: supply.is_live(),
            duration_s: supply.len().filter(|_| job.can_be_wound()).map(|len| supply.format.seconds(len)),
        }
    }
}

#[derive(Default)]
pub(crate) struct Snapshot {
    /// `None` until the run has started.
    pub setup: Option<Arc<Setup>>,
    pub time_s: f64,
    pub sources: Vec<Source>,
    pub map: DirectionMap,
    /// The lowest peak of that map that can become a source.
    pub faintest_score: f32,
    pub timeline: Option<Timeline>,
    pub clips: Vec<Clip>,
    pub spectrogram: Option<Picture>,
    /// Those since the snapshot before.
    pub sky_points: Vec<Point>,
    /// The pairs that `correlations` holds, as `[pair][bank][lag]`.
    pub pairs: Range<usize>,
    pub correlations: Vec<f32>,
    pub levels: Vec<Level>,
    pub dead_mics: MicSet,
    pub processor: String,
    pub load: f32,
    pub drops: u64,
    pub echo_removed_db: Option<f32>,
    pub device_lost: bool,
    pub ended: bool,
    pub saving: Vec<Saved>,
    pub playing: bool,
    /// Where the beam points, while it runs.
    pub beam: Option<Bearing>,
    /// How far the array has turned. The window shows the array's frame.
    pub yaw_deg: f32,
}

/// The controls' positions. The run follows them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Settings {
    pub threshold: f32,
    pub estimator: Estimator,
    pub only_speech: bool,
    pub ignore: Vec<Sector>,
    /// A recording waits; live input goes on, and only the picture stands still.
    pub paused: bool,
    pub looping: bool,
    pub speed: f32,
    pub steer: Steer,
    pub looking: Looking,
}

impl Settings {
    pub fn of(flags: &RunArgs) -> Self {
        Self {
            threshold: flags.threshold,
            estimator: flags.estimator,
            only_speech: flags.only_speech.is_some(),
            ignore: flags.ignore.clone(),
            paused: false,
            looping: false,
            speed: 1.0,
            steer: flags.beam.steer,
            looking: Looking::default(),
        }
    }
}

/// What the open views show. Nothing else is computed for them.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Looking {
    /// Those whose correlations are shown.
    pub pairs: Range<usize>,
    pub sky: bool,
    pub spectrogram: Option<Heard>,
    pub segments: bool,
}

/// What can be saved for as long as one likes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Saved {
    Channels,
    Beam,
    Segments,
    Log,
}

impl Saved {
    pub const ALL: [Self; 4] = [Self::Channels, Self::Beam, Self::Segments, Self::Log];
}

pub(crate) enum Request {
    Follow(Settings),
    Seek(f64),
    /// `None` is the model's own.
    Band(Option<[f32; 2]>),
    Save(Saved, PathBuf),
    StopSaving(Saved),
    /// Asks for the input's next seconds, as they come.
    Tap(Sender<Vec<u8>>, f64),
    Listen(bool),
}

/// What the run tells the window.
#[derive(Clone, Debug)]
pub(crate) enum Report {
    Note(String),
    Error(String),
    /// A seek has made the beam hold the direction of the source that it followed.
    Steered(Steer),
}
