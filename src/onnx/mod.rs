//! A user's own network as an ONNX file: what it takes, how the CPU runs it, and the steps that run it on a GPU.

mod file;
mod layout;
mod lower;
mod lower_windows;
mod program;
mod runtime;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use crate::error::{Result, refuse};
use crate::files::read_whole;
use crate::gcc::{FeatureOptions, GccPlan};
use program::View;
pub(crate) use program::{Action, Activation, Memory, Program, Reduction, RowOperation, Step, Window};
pub(crate) use runtime::Runtime;

const MAX_FILE_MB: u64 = 100;
/// A frame's line in the log has at most this many numbers.
const MAX_OUTPUTS: usize = 16_384;

/// What the output of an [`OnnxNetwork`] means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum OnnxOutput {
    /// Nothing to pinna, which only passes it on.
    #[default]
    Raw,
    /// For each azimuth, how likely a source is there, from 0 to 1. It takes the place of pinna's network.
    Map,
    /// The same for probabilities that sum to 1, as from a softmax.
    Classes,
}

impl OnnxOutput {
    /// What users call them.
    pub(crate) const NAMES: &[(&str, Self)] =
        &[("raw", Self::Raw), ("map", Self::Map), ("classes", Self::Classes)];
}

/// What an [`OnnxNetwork`] was trained on and for. Start from the default and change fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct OnnxOptions {
    /// Its input is what `pinna features` writes with these.
    pub features: FeatureOptions,
    /// Whether its output is directions.
    pub output: OnnxOutput,
    /// The azimuth of the first value, in the frame of the microphones' positions.
    pub first_azimuth_deg: f32,
    /// From one value to the next. Left out, they go once round the circle.
    pub azimuth_step_deg: Option<f32>,
    /// How many values are azimuths, if others follow, such as a class for silence.
    pub azimuths: Option<usize>,
}

/// A network of your own that runs on each frame of the feature tensor, and gives [`Event::Network`](crate::Event::Network).
///
/// Give it to a pipeline in [`Options::network`](crate::Options::network). Whether it fits the array shows there.
#[derive(Clone)]
pub struct OnnxNetwork(Arc<Loaded>);

struct Loaded {
    name: String,
    bytes: Vec<u8>,
    options: OnnxOptions,
}

impl OnnxNetwork {
    /// An ONNX file of up to 100 MB that holds its own weights, and has one input of float32.
    pub fn load(path: impl AsRef<Path>, options: &OnnxOptions) -> Result<Self> {
        let (path, options) = (path.as_ref(), *options);
        let bytes = read_whole(path, "a network", MAX_FILE_MB)?;
        file::OnnxFile::parse(&bytes).map_err(|error| error.about(path.display()))?;
        Ok(Self(Arc::new(Loaded { name: path.display().to_string(), bytes, options })))
    }

    pub(crate) fn name(&self) -> &str {
        &self.0.name
    }

    pub(crate) fn gives_directions(&self) -> bool {
        self.0.options.output != OnnxOutput::Raw
    }

    /// Fits it to an input, and tries it. It is lowered only if it `may_use_gpu`.
    pub(crate) fn fit(&self, rate_hz: u32, pairs: usize, may_use_gpu: bool) -> Result<Fitted> {
        let fit = || {
            let (mut file, mut options) = (file::OnnxFile::parse(&self.0.bytes)?, self.0.options);
            let layout = View::of_features(&file.input_shape, pairs, &mut options.features)?;
            let gcc = options.features.plan(rate_hz, pairs)?;
            file.fix_input(&layout.shape);
            let runtime = Runtime::new(&file, layout.clone())?;
            let for_silence = runtime.run(&vec![0.0; gcc.frame_len])?;
            if !(1..=MAX_OUTPUTS).contains(&for_silence.len()) {
                refuse!("its output has {} values; the limits are 1 and {MAX_OUTPUTS}", for_silence.len());
            }
            let program = may_use_gpu.then(|| lower::lower(&file, &layout)).transpose()?;
            Ok(Fitted { options, gcc, runtime: Arc::new(runtime), program, for_silence })
        };
        fit().map_err(|error| error.about(self.name()))
    }
}

/// It is equal only to its clones.
impl PartialEq for OnnxNetwork {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for OnnxNetwork {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OnnxNetwork").field(&self.0.name).field(&self.0.options).finish()
    }
}

/// A network that has proved to run on the features of one array.
pub(crate) struct Fitted {
    /// Their banks and lags are filled in.
    pub options: OnnxOptions,
    pub gcc: GccPlan,
    pub runtime: Arc<Runtime>,
    /// If it may use a GPU: its steps there, or what has no kernel.
    pub program: Option<Result<Program, String>>,
    /// Its output for features that are all zero.
    pub for_silence: Vec<f32>,
}
