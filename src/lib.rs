//! Real-time sound localization and beamforming for microphone arrays, on CUDA or the CPU.
//!
//! Describe the microphones with an [`Array`]. A [`Pipeline`] takes their samples and gives a [`Hop`]
//! every 48 ms, with the sources, the events and the audio of its beams. A [`Session`] feeds one from
//! a recording or a sound card. [`Locator`], [`Beamformer`] and [`FilterBank`] are parts of that on their own.
//!
//! Lengths are metres in the array's own right-handed frame. Azimuth is counter-clockwise from +x,
//! elevation is up from the xy plane, and channels count from 0.

// What only the window uses is still checked by the default build.
#![cfg_attr(not(feature = "window"), allow(dead_code))]

#[cfg(feature = "bench")]
#[doc(hidden)]
#[path = "bench.rs"]
pub mod __bench;
mod app;
mod array;
mod beam;
mod check;
mod dsp;
mod echo;
mod engine;
mod error;
mod event;
mod files;
mod filter_bank;
mod gcc;
mod ingest;
mod input;
mod locate;
mod model;
mod onnx;
mod output;
mod pipeline;
#[cfg(feature = "python")]
mod python;
mod rounding;
mod session;
mod sky;
mod table_row;
mod text;
mod track;
mod workers;

#[doc(hidden)]
pub use app::main as __main;
pub use array::{Array, Cone, Mic};
pub use beam::{BeamMethod, BeamOptions, BeamTarget, SourceAudio, Steer};
pub use engine::Backend;
pub use error::{Error, Result};
pub use event::{Event, Outage};
pub use filter_bank::{FilterBank, FilterBankOptions};
pub use gcc::FeatureOptions;
pub use input::Input;
pub use locate::{DirectionMap, Estimator, Options, Sector};
pub use model::Model;
pub use onnx::{OnnxNetwork, OnnxOptions, OnnxOutput};
pub use pipeline::{Beamformer, Estimate, Hop, Locator, Pipeline, PipelineOptions};
pub use session::Session;
pub use track::Source;

/// The manual's examples are tests too.
#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Manual;
