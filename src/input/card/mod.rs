//! Sound cards, through cpal and ALSA.

mod callback;
mod capture;
mod cards;
mod choose;
mod probe;
mod relay;
mod stream;

pub(crate) use capture::ReadyCard;
pub(crate) use cards::{Card, Kind, PLUGINS, card_id, inputs, plugin};

use crate::error::{Error, Result};

/// ALSA prints a line for every name that it fails to open. This diverts those of the calling
/// thread into a buffer, and drops the one before.
fn silence_alsa() {
    let _ = alsa::Output::local_error_handler();
}

pub(crate) fn host() -> Result<cpal::Host> {
    silence_alsa();
    cpal::host_from_id(cpal::HostId::Alsa).map_err(unavailable)
}

pub(crate) fn unavailable(error: cpal::Error) -> Error {
    Error::System(format!("the sound cards cannot be listed: {error}"))
}
