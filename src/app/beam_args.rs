//! The part of the command line that is about the beam.

use std::path::{Path, PathBuf};

use clap::Args;

use super::args::{named, numbers};
use crate::error::{Result, refuse};
use crate::output::microphone_name;
use crate::{BeamMethod, BeamOptions, Steer};

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "The beam")]
pub(super) struct BeamArgs {
    /// Write the beam as 16 kHz mono WAV; - is raw 16-bit samples on standard output
    #[arg(long, value_name = "FILE|-")]
    pub beam: Option<PathBuf>,
    /// Play the beam through this output, or the default one; use headphones with live input
    #[arg(long, value_name = "DEVICE", num_args = 0..=1, default_missing_value = "default")]
    pub play: Option<String>,
    /// Offer the beam to other programs as a PulseAudio or PipeWire input
    #[arg(long, value_name = "NAME", value_parser = microphone_name)]
    pub virtual_mic: Option<String>,
    /// Write each tracked source to DIR/source-ID.wav
    #[arg(long, value_name = "DIR")]
    pub split: Option<PathBuf>,
    /// Write each stretch of a source's sound to DIR/START-ID.wav
    #[arg(long, value_name = "DIR")]
    pub segments: Option<PathBuf>,
    /// Hold a direction in degrees, follow whoever has the floor, or pass all talkers at once
    #[arg(long, value_name = "AZ[,EL]|track|talkers", default_value = "track", value_parser = steer, allow_hyphen_values = true)]
    pub steer: Steer,
    /// Delay the beam by up to 1000 ms, so that it is already aimed at a turn's first sound
    #[arg(long, value_name = "MS", default_value_t = 0.0, allow_negative_numbers = true)]
    pub lookahead: f32,
    /// How the microphones are combined [default: learned, or mvdr with --no-post-filter]
    #[arg(long, value_parser = named(BeamMethod::NAMES))]
    pub beamformer: Option<BeamMethod>,
    /// Keep the beam linear, with no gain that turns down what is not the target
    #[arg(long)]
    pub no_post_filter: bool,
}

impl BeamArgs {
    pub fn options(&self) -> Result<BeamOptions> {
        if self.no_post_filter && self.beamformer == Some(BeamMethod::Learned) {
            refuse!(
                "the learned beam is never linear; leave out --no-post-filter, or choose another --beamformer"
            );
        }
        Ok(BeamOptions {
            method: self.beamformer.unwrap_or_default(),
            post_filter: !self.no_post_filter,
            steer: self.steer,
            lookahead_ms: self.lookahead,
        })
    }

    /// Whether somebody hears the main beam as it is made, so that a recording must go at its own speed.
    pub fn is_heard(&self) -> bool {
        self.play.is_some() || self.virtual_mic.is_some()
    }

    /// Where the window plays sound.
    pub fn output(&self) -> &str {
        self.play.as_deref().unwrap_or("default")
    }

    /// The folders that get files of each source's audio.
    pub fn folders(&self) -> Vec<&Path> {
        [&self.split, &self.segments].into_iter().filter_map(Option::as_deref).collect()
    }
}

fn steer(text: &str) -> Result<Steer> {
    if let Some(&(_, steer)) = Steer::NAMES.iter().find(|(name, _)| text.eq_ignore_ascii_case(name)) {
        return Ok(steer);
    }
    match numbers(text).as_deref() {
        Some(&[azimuth_deg]) => Steer::Toward { azimuth_deg, elevation_deg: None }.checked(),
        Some(&[azimuth_deg, elevation]) => {
            Steer::Toward { azimuth_deg, elevation_deg: Some(elevation) }.checked()
        }
        _ => refuse!("give an azimuth such as 90, with an elevation such as 90,20, or track or talkers"),
    }
}
