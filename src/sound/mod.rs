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

use crate::error::{Error, Result};

fn host() -> Result<cpal::Host> {
    // ALSA prints a line for every name that it fails to open. This diverts those of the calling
    // thread into a buffer, and drops the one before.
    let _ = alsa::Output::local_error_handler();
    cpal::host_from_id(cpal::HostId::Alsa).map_err(unavailable)
}

fn unavailable(error: cpal::Error) -> Error {
    Error::System(format!("the sound cards cannot be listed: {error}"))
}
