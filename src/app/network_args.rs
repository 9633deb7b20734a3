//! The part of the command line that is about the feature tensor, and a user's own network on it.

use std::path::PathBuf;

use clap::Args;

use super::args::{named, numbers};
use crate::error::{Result, refuse};
use crate::{FeatureOptions, OnnxNetwork, OnnxOptions, OnnxOutput};

#[derive(Args, Clone, Default, PartialEq)]
pub(super) struct FeatureArgs {
    /// Samples in a frame [default: 4096]
    #[arg(long)]
    fft: Option<usize>,
    /// Samples from one frame to the next [default: half the FFT]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    hop: Option<u32>,
    /// Mel banks [default: 40, or those of a network's input]
    #[arg(long)]
    banks: Option<usize>,
    /// Where the lowest bank begins [default: 100]
    #[arg(long, value_name = "HZ")]
    fmin: Option<f32>,
    /// Where the highest bank ends [default: half the rate]
    #[arg(long, value_name = "HZ")]
    fmax: Option<f32>,
    /// The lags run from minus this to this [default: 60, or what fills a network's input]
    #[arg(long, value_name = "SAMPLES")]
    max_lag: Option<f64>,
    /// From one lag to the next; it may be a fraction [default: 1]
    #[arg(long, value_name = "SAMPLES")]
    lag_step: Option<f64>,
    /// Added to |C| before dividing by it; any value but 0 makes the result depend on the gain [default: 0]
    #[arg(long)]
    eps: Option<f32>,
}

impl FeatureArgs {
    pub fn options(&self) -> FeatureOptions {
        let usual = FeatureOptions::default();
        FeatureOptions {
            fft: self.fft.unwrap_or(usual.fft),
            hop: self.hop.map(|hop| hop as usize),
            banks: self.banks,
            fmin_hz: self.fmin.unwrap_or(usual.fmin_hz),
            fmax_hz: self.fmax,
            max_lag: self.max_lag,
            lag_step: self.lag_step.unwrap_or(usual.lag_step),
            eps: self.eps.unwrap_or(usual.eps),
        }
    }
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Your own network")]
pub(super) struct NetworkArgs {
    /// Run this network on each frame of what `pinna features` writes, and log its output
    #[arg(long, value_name = "FILE.onnx")]
    pub network: Option<PathBuf>,
    /// A map from 0 to 1, or classes that sum to 1, over azimuth give the directions in place of pinna's network
    #[arg(long, value_name = "KIND", default_value = "raw", value_parser = named(OnnxOutput::NAMES), requires = "network")]
    network_output: OnnxOutput,
    /// The first value's azimuth, the step, and how many values are azimuths [default: all, once round from 0]
    #[arg(long, value_name = "FIRST,STEP[,COUNT]", value_parser = azimuths, allow_hyphen_values = true, requires = "network_output")]
    network_azimuths: Option<(f32, f32, Option<usize>)>,
    #[command(flatten)]
    features: FeatureArgs,
}

impl NetworkArgs {
    pub fn load(&self) -> Result<Option<OnnxNetwork>> {
        if self.network.is_none() && self.features != FeatureArgs::default() {
            refuse!(
                "--fft, --banks and the other flags of the features are for a network of your own; give --network too"
            );
        }
        let mut options = OnnxOptions {
            features: self.features.options(),
            output: self.network_output,
            ..OnnxOptions::default()
        };
        if let Some((first_deg, step_deg, count)) = self.network_azimuths {
            (options.first_azimuth_deg, options.azimuth_step_deg, options.azimuths) =
                (first_deg, Some(step_deg), count);
        }
        self.network.as_ref().map(|path| OnnxNetwork::load(path, &options)).transpose()
    }
}

fn azimuths(text: &str) -> Result<(f32, f32, Option<usize>)> {
    match numbers(text).as_deref() {
        Some(&[first_deg, step_deg]) => Ok((first_deg, step_deg, None)),
        Some(&[first_deg, step_deg, count]) if count.fract() == 0.0 => {
            Ok((first_deg, step_deg, Some(count as usize)))
        }
        _ => refuse!("give a first azimuth and a step, such as -180,5, or with a count, such as 0,10,19"),
    }
}
