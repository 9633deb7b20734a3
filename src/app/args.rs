//! The command line.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};

use super::beam_args::BeamArgs;
use super::network_args::{FeatureArgs, NetworkArgs};
use crate::error::{Error, Result, refuse};
use crate::input::Encoding;
use crate::input::file::{Layout, Recording, Stored};
use crate::output::Rotation;
use crate::{Array, Backend, Cone, Estimator, Model, Options, Sector};

/// Finds where sounds come from, with a microphone array. With no command it opens its window.
#[derive(Parser)]
#[command(name = "pinna", version, max_term_width = 100)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Print diagnostics for a bug report; twice, also for each hop
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Play a built-in, simulated scene
    Demo {
        #[command(flatten)]
        run: RunArgs,
    },
    /// Listen to a microphone array
    Live {
        #[command(flatten)]
        array: ArrayArgs,
        #[command(flatten)]
        live: LiveArgs,
        #[command(flatten)]
        run: RunArgs,
    },
    /// Find the sources in a recording
    Replay {
        #[command(flatten)]
        input: FileArgs,
        #[command(flatten)]
        array: ArrayArgs,
        /// Draw the timeline, the mean direction map and the sky map; this opens no window
        #[arg(long, value_name = "FILE.png")]
        plot: Option<PathBuf>,
        /// Save the mean sky map as float32 of 91 elevations by 180 azimuths; this opens no window
        #[arg(long, value_name = "FILE.npy")]
        map: Option<PathBuf>,
        #[command(flatten)]
        run: RunArgs,
    },
    /// Test that the microphones are alive, and wired as the array file says
    ///
    /// Without a recording it listens for five seconds; talk near the array meanwhile. The status is 0 if all is well, 1 for a fault, and 3
    /// for too little sound to judge. A corrected array file goes to standard output.
    Check {
        #[command(flatten)]
        input: FileArgs,
        #[command(flatten)]
        array: ArrayArgs,
        /// The sound card: an id or part of a name (see `pinna devices`)
        #[arg(long, conflicts_with = "files")]
        device: Option<String>,
        /// What the device's own loudspeaker plays, where no channel has it: a file, or live also an input
        #[arg(long, value_name = "FILE|DEVICE")]
        reference: Option<PathBuf>,
        /// The azimuth that the sound comes from, which shows a turned or mirrored array
        #[arg(long, value_name = "AZ", allow_negative_numbers = true)]
        expect: Option<f32>,
    },
    /// Write the filter-bank GCC-PHAT of a recording or a sound card as a NumPy file
    Features(FeaturesArgs),
    /// Describe the GPU and the sound cards, and run a self-test
    Doctor,
    /// For packages: print the man page, or a shell's completions
    #[command(hide = true)]
    Generate {
        #[arg(value_parser = ["man", "bash", "zsh", "fish"])]
        what: String,
    },
    /// List the sound inputs
    Devices,
    /// List the preset arrays, or print one as an array file
    Arrays {
        /// The preset to print
        name: Option<String>,
    },
}

#[derive(Args)]
pub(super) struct FeaturesArgs {
    #[command(flatten)]
    pub input: FileArgs,
    /// Where float32 of shape (frames, pairs, banks, lags) goes
    #[arg(long, value_name = "FILE.npy|-")]
    pub out: PathBuf,
    /// Use this array's microphones, in its order; left out, all channels
    #[arg(long, value_name = "PRESET|FILE")]
    pub array: Option<PathBuf>,
    /// Listen to this sound card in place of a recording: an id or part of a name (see `pinna devices`)
    #[arg(long, conflicts_with = "files", requires = "array")]
    pub device: Option<String>,
    /// Stop listening after this many seconds
    #[arg(long, value_name = "S", value_parser = positive, requires = "device")]
    pub duration: Option<f64>,
    #[command(flatten)]
    pub features: FeatureArgs,
    /// Where the filter bank runs
    #[arg(long, default_value = "auto", value_parser = named(Backend::NAMES))]
    pub backend: Backend,
}

#[derive(Args, Clone)]
pub(super) struct FileArgs {
    /// A recording (WAV, FLAC, AIFF, CAF, …), its consecutive parts, a mono file for each channel, or - for standard input
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The files have no header, and hold such samples; s24le has three bytes, and ALSA's S24_LE is s24-32le
    #[arg(long, value_name = "ENCODING", requires_all = ["rate", "channels"], value_parser = named(LAYOUTS))]
    raw: Option<Layout>,
    /// The sample rate of --raw input
    #[arg(long, value_name = "HZ", requires = "raw")]
    rate: Option<u32>,
    /// The channels in each --raw file
    #[arg(long, value_name = "N", requires = "raw")]
    channels: Option<usize>,
}

const LAYOUTS: &[(&str, Layout)] = &[
    ("u8", Layout::Plain(Encoding::U8)),
    ("s16le", Layout::Plain(Encoding::S16)),
    ("s24le", Layout::Plain(Encoding::S24)),
    ("s24-32le", Layout::Low24),
    ("s32le", Layout::Plain(Encoding::S32)),
    ("f32le", Layout::Plain(Encoding::F32)),
    ("f64le", Layout::Plain(Encoding::F64)),
    ("alaw", Layout::ALaw),
    ("mulaw", Layout::MuLaw),
];

impl FileArgs {
    pub fn of(file: PathBuf) -> Self {
        Self { files: vec![file], raw: None, rate: None, channels: None }
    }

    pub fn open(&self) -> Result<Recording> {
        let raw = || Some(Stored { rate_hz: self.rate?, channels: self.channels?, layout: self.raw? });
        Recording::open_all(&self.files, raw())
    }
}

#[derive(Args, Clone)]
pub(super) struct ArrayArgs {
    /// A preset's name (see `pinna arrays`), an array file, an ODAS .cfg, an Acoular .xml or a table of coordinates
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
    pub fn of(array: PathBuf) -> Self {
        Self { array, rotate: None, speed_of_sound: None }
    }

    pub fn load(&self) -> Result<Array> {
        self.rotate
            .into_iter()
            .try_fold(Array::named(&self.array, self.speed_of_sound)?, Array::with_rotation_deg)
    }
}

#[derive(Args, Clone, Default)]
pub(super) struct LiveArgs {
    /// The sound card: an id or part of a name (see `pinna devices`); left out, it is found from the array
    #[arg(long)]
    pub device: Option<String>,
    /// Keep all channels as WAV; if raw.wav exists, it writes raw-2.wav
    #[arg(long, value_name = "FILE|-")]
    pub record: Option<PathBuf>,
    /// Stop after this many seconds
    #[arg(long, value_name = "S", value_parser = positive)]
    pub duration: Option<f64>,
    /// Begin a new log file at this size; the older ones become FILE.1, FILE.2, …
    #[arg(long, value_name = "MB", value_parser = positive, requires = "log")]
    pub log_max_mb: Option<f64>,
    /// How many older log files to keep
    #[arg(long, value_name = "N", default_value_t = 5, requires = "log_max_mb", value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub log_keep: u32,
}

impl LiveArgs {
    pub fn rotation(&self) -> Option<Rotation> {
        self.log_max_mb.map(|megabytes| Rotation { max_bytes: (megabytes * 1e6) as u64, keep: self.log_keep })
    }
}

#[derive(Args, Clone)]
pub(super) struct RunArgs {
    /// Open no window
    #[arg(long)]
    pub headless: bool,
    /// Write every estimate as JSON Lines, or as CSV if the name ends in .csv; - is standard output
    #[arg(long, value_name = "FILE|-")]
    pub log: Option<PathBuf>,
    /// Where the filter bank and the network run; auto takes CUDA when it works
    #[arg(long, default_value = "auto", value_parser = named(Backend::NAMES))]
    pub backend: Backend,
    /// The trained network, or classical SRP-PHAT
    #[arg(long, default_value = "cnn", value_parser = named(Estimator::NAMES))]
    pub estimator: Estimator,
    /// A model to use in place of the embedded one
    #[arg(long, value_name = "FILE")]
    pub model: Option<PathBuf>,
    /// Find sources only by their sound between these frequencies, up to half the input's rate [default: 100,7600]
    #[arg(long, value_name = "LO,HI", value_parser = band, allow_hyphen_values = true)]
    pub band: Option<[f32; 2]>,
    /// Rows of t,yaw_deg, or a log that has them: how far the array has turned counter-clockwise
    #[arg(long, value_name = "FILE|-")]
    pub yaw: Option<PathBuf>,
    /// The confidence, from 0 to 1, at which a source is first reported
    #[arg(long, value_name = "P", default_value_t = Options::default().threshold)]
    pub threshold: f32,
    /// Report talkers only, and no machines or music
    #[arg(long = "only", value_name = "KIND", value_parser = named(&[("speech", true)]))]
    pub only_speech: Option<bool>,
    /// Report nothing in a sector around this azimuth, 30° wide unless given; can be repeated
    #[arg(long, value_name = "AZ[,WIDTH]", value_parser = sector, allow_hyphen_values = true)]
    pub ignore: Vec<Sector>,
    /// Report only what is up to RADIUS degrees from this direction; can be repeated
    #[arg(long, value_name = "AZ,EL,RADIUS", value_parser = cone, allow_hyphen_values = true)]
    pub within: Vec<Cone>,
    /// How long a silent source keeps its id
    #[arg(long, value_name = "S", default_value_t = Options::default().memory_s, allow_negative_numbers = true)]
    pub memory: f32,
    /// What the device's own loudspeaker plays, where no channel has it: a file, or live also an input
    #[arg(long, value_name = "FILE|DEVICE")]
    pub reference: Option<PathBuf>,
    /// Leave the echo of the device's own loudspeaker in
    #[arg(long)]
    pub no_echo_cancel: bool,
    /// Write who spoke when, as RTTM
    #[arg(long, value_name = "FILE|-")]
    pub rttm: Option<PathBuf>,
    /// Send the tracks over TCP in ODAS's format
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    pub odas: Option<String>,
    #[command(flatten)]
    pub beam: BeamArgs,
    #[command(flatten)]
    pub network: NetworkArgs,
}

pub(super) const SECTOR_WIDTH_DEG: f32 = 30.0;

fn sector(text: &str) -> Result<Sector> {
    match numbers(text).as_deref() {
        Some(&[azimuth_deg]) => Sector::new(azimuth_deg, SECTOR_WIDTH_DEG),
        Some(&[azimuth_deg, width_deg]) => Sector::new(azimuth_deg, width_deg),
        _ => refuse!("give an azimuth such as 90, or with a width such as 90,45"),
    }
}

fn band(text: &str) -> Result<[f32; 2]> {
    match numbers(text).as_deref() {
        Some(&[low_hz, high_hz]) => Ok([low_hz, high_hz]),
        _ => refuse!("give two frequencies in Hz, such as 8000,12000"),
    }
}

fn cone(text: &str) -> Result<Cone> {
    match numbers(text).as_deref() {
        Some(&[azimuth_deg, elevation_deg, radius_deg]) => Cone::new(azimuth_deg, elevation_deg, radius_deg),
        _ => refuse!("give an azimuth, an elevation and a radius, such as 90,20,45"),
    }
}

pub(super) fn numbers(text: &str) -> Option<Vec<f32>> {
    text.split(',').map(|number| number.trim().parse().ok()).collect()
}

impl Default for RunArgs {
    fn default() -> Self {
        let Options { backend, estimator, threshold, memory_s, .. } = Options::default();
        Self {
            headless: false,
            log: None,
            backend,
            estimator,
            model: None,
            band: None,
            yaw: None,
            threshold,
            only_speech: None,
            ignore: Vec::new(),
            within: Vec::new(),
            memory: memory_s,
            reference: None,
            no_echo_cancel: false,
            rttm: None,
            odas: None,
            beam: BeamArgs::default(),
            network: NetworkArgs::default(),
        }
    }
}

impl RunArgs {
    /// For another input, which has another reference and yaw, and must not overwrite this one's files.
    pub fn without_outputs(&self) -> Self {
        let beam = BeamArgs { beam: None, split: None, segments: None, ..self.beam.clone() };
        Self { log: None, rttm: None, reference: None, yaw: None, beam, ..self.clone() }
    }

    pub fn options(&self, batch_hops: usize) -> Result<Options> {
        let model = self.model.as_ref().map_or_else(|| Ok(Model::default()), Model::load)?;
        Ok(Options {
            backend: self.backend,
            estimator: self.estimator,
            model,
            network: self.network.load()?,
            band_hz: self.band,
            threshold: self.threshold,
            only_speech: self.only_speech.is_some(),
            ignore: self.ignore.clone(),
            within: self.within.clone(),
            memory_s: self.memory,
            batch_hops,
        })
    }
}

fn address(text: &str) -> Result<String> {
    match text.rsplit_once(':') {
        Some((host, port)) if !host.is_empty() && port.parse::<u16>().is_ok() => Ok(text.to_owned()),
        _ => refuse!("give HOST:PORT, such as localhost:9000"),
    }
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&value: &f64| value.is_finite() && value > 0.0).ok_or("give a number above 0")
}

/// A choice by name, which keeps clap out of the library's own types.
pub(super) fn named<T: Copy + Send + Sync + 'static>(
    choices: &'static [(&str, T)],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|(name, _)| name)).try_map(|chosen| {
        let found = choices.iter().find(|(name, _)| *name == chosen);
        found.map(|&(_, value)| value).ok_or(Error::Input(chosen))
    })
}
