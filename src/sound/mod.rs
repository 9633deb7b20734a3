//! Sound cards, through cpal and ALSA.

mod capture;
mod cards;
mod choose;
mod intake;
mod playout;
mod probe;
mod speaker;

pub(crate) use capture::Capture;
pub(crate) use cards::{Card, Kind, inputs};
pub(crate) use speaker::Speaker;

/// ALSA prints a line for every name that it fails to open. This diverts those of the calling
/// thread into a buffer, and drops the one before.
fn hush_alsa() {
    let _ = alsa::Output::local_error_handler();
}
