//! Sound cards, through cpal and ALSA.

mod capture;
mod cards;
mod choose;
mod intake;
mod probe;

pub(crate) use capture::Capture;
pub(crate) use cards::{Card, Kind, inputs};

/// ALSA prints a line for every name that it fails to open. This diverts those of the calling
/// thread into a buffer, and drops the one before.
fn hush_alsa() {
    let _ = alsa::Output::local_error_handler();
}
