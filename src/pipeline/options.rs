//! The choices that a pipeline offers.

use crate::beam::BeamOptions;
use crate::locate::Options;

/// Settings for a [`Pipeline`](crate::Pipeline). Start from the default and change fields.
///
/// By default it only finds the sources. Audio and maps cost time, so they are made on request.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PipelineOptions {
    /// How sources are found, and where that runs.
    pub locate: Options,
    /// How beams are formed, and where the main one points.
    pub beam: BeamOptions,
    /// Whether hops have the main beam's audio, in [`Hop::beam`](crate::Hop::beam).
    pub beam_audio: bool,
    /// Whether hops have a beam on each source, in [`Hop::source_audio`](crate::Hop::source_audio).
    pub source_audio: bool,
    /// Whether hops have a [`Hop::map`](crate::Hop::map).
    pub maps: bool,
    /// Whether the echo of the device's own loudspeaker is cancelled, if the input has a reference.
    pub echo_cancel: bool,
}

impl Default for PipelineOptions {
    fn default() -> Self {
        let (locate, beam) = Default::default();
        Self { locate, beam, beam_audio: false, source_audio: false, maps: false, echo_cancel: true }
    }
}
