//! The beams: all microphones in, the sound from each wanted direction out.

mod band;
mod beams;
mod filter;
mod frames;
mod noise_covariance;
mod options;
mod single;
mod target;

pub(crate) use beams::Beams;
pub use beams::SourceAudio;
pub(crate) use frames::FRAME;
pub use options::{BeamMethod, BeamOptions, Steer};
