//! What a run shows the window, and what the window asks of the run.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use crate::app::meter::Level;
use crate::array::{Bearing, MicSet};
use crate::gcc::GccPlan;
use crate::locate::DirectionMap;
use crate::output::Timeline;
use crate::{Array, Estimator, Sector, Source, Steer};

/// What stays the same through a run.
pub(super) struct Setup {
    pub input: String,
    pub array: Array,
    pub gcc: GccPlan,
    /// The rate that the plan's bins and lags count in, which a high band raises.
    pub rate_hz: f32,
    /// Whether the correlations are the input of a user's network.
    pub has_own_network: bool,
    pub live: bool,
    /// The length of a recording that can be wound.
    pub duration_s: Option<f64>,
}

#[derive(Clone, Default)]
pub(super) struct Snapshot {
    /// `None` until the run has started.
    pub setup: Option<Arc<Setup>>,
    pub time_s: f64,
    pub sources: Vec<Source>,
    pub map: DirectionMap,
    pub timeline: Timeline,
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
    pub recording: bool,
    pub logging: bool,
    pub playing: bool,
    /// Where the beam points, while it runs.
    pub beam: Option<Bearing>,
    /// How far the array has turned. The window shows the array's frame.
    pub yaw_deg: f32,
}

/// The controls' positions. The run follows them.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Settings {
    pub threshold: f32,
    pub estimator: Estimator,
    pub only_speech: bool,
    pub ignore: Vec<Sector>,
    /// A recording waits; live input goes on, and only the picture stands still.
    pub paused: bool,
    pub looping: bool,
    pub speed: f32,
    pub steer: Steer,
    /// Whose correlations are being looked at.
    pub pairs: Range<usize>,
}

pub(super) enum Request {
    Follow(Settings),
    Seek(f64),
    /// Into this file, or no more.
    Record(Option<PathBuf>),
    Log(Option<PathBuf>),
    Listen(bool),
}

/// What the run tells the window.
#[derive(Clone, Debug)]
pub(super) enum Report {
    Note(String),
    Error(String),
    /// A seek has made the beam hold the direction of the source that it followed.
    Steered(Steer),
}
