//! Follows the peaks from hop to hop as sources, and owns the life cycle of their ids.

mod evidence;
mod motion;
mod source;
#[allow(clippy::module_inception, reason = "a track is the field's own term")]
mod track;
mod tracker;

pub use source::Source;
pub(crate) use source::{LoggedSource, MAX_SOURCES, rounded};
#[cfg(feature = "window")]
pub(crate) use tracker::faintest_score;
pub(crate) use tracker::{MAX_TRACKS, Tracker};
