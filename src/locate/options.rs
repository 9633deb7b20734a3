//! The choices that a locator offers.

use serde::Serialize;

use crate::model::Model;

/// Where the filter bank and the network run. Both give the same directions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Backend {
    /// CUDA for as long as it works, and otherwise the CPU.
    #[default]
    Auto,
    /// The first CUDA device, or an error.
    Cuda,
    /// The calling thread.
    Cpu,
}

/// What turns the correlations into directions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Estimator {
    /// The trained network.
    #[default]
    Cnn,
    /// Classical SRP-PHAT, as a baseline and a fallback.
    Srp,
}

/// Settings for a [`Locator`](crate::Locator). Start from the default and change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Where it runs.
    pub backend: Backend,
    /// How it finds directions.
    pub estimator: Estimator,
    /// The network, and the settings of its features.
    pub model: Model,
    /// The confidence, from 0 to 1, at which a source is first reported.
    pub threshold: f32,
    /// The most hops of 48 ms that go to the GPU together, from 1 to 256. More is faster on long
    /// blocks and takes more memory; it changes neither the estimates nor their delay.
    pub batch_hops: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            backend: Backend::Auto,
            estimator: Estimator::Cnn,
            model: Model::default(),
            threshold: 0.4,
            batch_hops: 1,
        }
    }
}
