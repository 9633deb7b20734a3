//! The command line.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};

use crate::error::{Error, Result};
use crate::{Array, Backend, Estimator, Model, Options};

/// Finds where sounds come from, with a microphone array.
#[derive(Parser)]
#[command(name = "pinna", version, max_term_width = 100)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Play a built-in, simulated scene
    Demo {
        #[command(flatten)]
        run: RunArgs,
    },
    /// Find the sources in a recording
    Replay {
        /// A WAV or FLAC file, or - for standard input
        file: PathBuf,
        #[command(flatten)]
        array: ArrayArgs,
        #[command(flatten)]
        run: RunArgs,
    },
    /// List the preset arrays, or print one as an array file
    Arrays {
        /// The preset to print
        name: Option<String>,
    },
}

#[derive(Args, Clone)]
pub(super) struct ArrayArgs {
    /// A preset's name (see `pinna arrays`) or an array file
    #[arg(long, value_name = "PRESET|FILE")]
    pub array: PathBuf,
    /// Turn the array counter-clockwise about z, in place of its file's rotation_deg
    #[arg(long, value_name = "DEG", allow_negative_numbers = true)]
    pub rotate: Option<f32>,
    /// In m/s, in place of the array file's value or 343
    #[arg(long, value_name = "M/S")]
    pub speed_of_sound: Option<f32>,
}

impl ArrayArgs {
    pub fn load(&self) -> Result<Array> {
        let mut array = match self.array.to_str() {
            Some(name) if !self.array.is_file() && !name.contains(['/', '.']) => Array::preset(name)?,
            _ => Array::load(&self.array)?,
        };
        if let Some(rotation_deg) = self.rotate {
            array = array.with_rotation_deg(rotation_deg)?;
        }
        self.speed_of_sound.into_iter().try_fold(array, Array::with_speed_of_sound_m_s)
    }
}

#[derive(Args, Clone)]
pub(super) struct RunArgs {
    /// Stay in the terminal
    #[arg(long)]
    pub headless: bool,
    /// Write every estimate as JSON Lines; - is standard output
    #[arg(long, value_name = "FILE|-")]
    pub log: Option<PathBuf>,
    /// Where the filter bank and the network run; auto takes CUDA when it works
    #[arg(long, default_value = "auto", value_parser = named(&[("auto", Backend::Auto), ("cuda", Backend::Cuda), ("cpu", Backend::Cpu)]))]
    pub backend: Backend,
    /// The trained network, or classical SRP-PHAT
    #[arg(long, default_value = "cnn", value_parser = named(&[("cnn", Estimator::Cnn), ("srp", Estimator::Srp)]))]
    pub estimator: Estimator,
    /// A model to use in place of the embedded one
    #[arg(long, value_name = "FILE")]
    pub model: Option<PathBuf>,
    /// The confidence, from 0 to 1, at which a source is first reported
    #[arg(long, value_name = "P", default_value_t = Options::default().threshold)]
    pub threshold: f32,
}

impl RunArgs {
    pub fn options(&self, batch_hops: usize) -> Result<Options> {
        let model = self.model.as_ref().map_or_else(|| Ok(Model::default()), Model::load)?;
        Ok(Options {
            backend: self.backend,
            estimator: self.estimator,
            model,
            threshold: self.threshold,
            batch_hops,
        })
    }

    /// Each file that the run writes, with its flag.
    pub fn outputs(&self) -> Vec<(&str, &Path)> {
        self.log.iter().map(|path| ("--log", path.as_path())).collect()
    }
}

/// A choice by name, which keeps clap out of the library's own types.
fn named<T: Copy + Send + Sync + 'static>(choices: &'static [(&str, T)]) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|(name, _)| name)).try_map(|chosen| {
        let found = choices.iter().find(|(name, _)| *name == chosen);
        found.map(|&(_, value)| value).ok_or(Error::Input(chosen))
    })
}
