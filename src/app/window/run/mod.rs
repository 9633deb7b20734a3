//! Runs a job on its own thread for the window, which can never hold it up.

mod clips;
mod link;
mod playback;
mod player;
mod snapshot;
mod spectrogram;
mod taps;

pub(super) use clips::{Clip, TIMELINE_S};
pub(super) use player::Player;
pub(super) use snapshot::{Looking, Report, Request, Saved, Settings, Setup, Snapshot};
pub(super) use spectrogram::{COLUMN_S, COLUMNS, Heard, ROWS, STEPS_PER_DB};
