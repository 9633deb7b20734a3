//! The beams: all microphones in, the sound from each wanted direction out.
//!
//! ```text
//! ingest ─► analysis ─► a wave for each known source ─► activity ─► turns ─► main beam
//!                                       └─► a filter, learned or classical, for each target ─► synthesis
//! ```

mod activity;
mod analysis;
mod bands;
mod beams;
mod echo_gate;
mod learned;
mod levels;
mod main_beam;
mod mvdr;
mod networks;
mod noise_covariance;
mod options;
#[cfg(test)]
mod parity_tests;
mod past_turns;
mod single;
mod synthesis;
mod turns;
mod voices;
mod wave;

pub(crate) use beams::{Beams, Wanted};
pub use main_beam::BeamTarget;
pub(crate) use main_beam::BeamTargets;
pub use options::{BeamMethod, BeamOptions, Steer};
pub(crate) use synthesis::FRAME;
pub use voices::SourceAudio;
