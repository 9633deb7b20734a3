//! Follows the peaks from hop to hop as sources, and owns the life cycle of their ids.

mod backdrop;
mod climb;
mod evidence;
mod history;
mod known;
mod motion;
mod running_mean;
mod segments;
mod source;
#[cfg(test)]
mod tests;
#[allow(clippy::module_inception, reason = "a track is the field's own term")]
mod track;
mod tracker;

pub(crate) use history::{LONGEST_LEAD_S, Observation};
pub(crate) use known::{KnownSource, KnownSources, MAX_TRACKS};
pub use source::Source;
pub(crate) use source::{LoggedSource, MAX_SOURCES};
pub(crate) use tracker::Tracker;
pub(crate) use tracker::faintest_score;
