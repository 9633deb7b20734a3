//! What every engine takes and gives.

use std::any::Any;
use std::ops::Range;

use num_complex::Complex32;

use crate::error::Result;
use crate::ingest::Frames;
use crate::model::{ANSWERS, AZIMUTHS, DIRECTIONS};
use crate::workers::Workers;

/// Calls alternate between `submit` and `collect`, and the caller does other work in between.
pub(crate) trait Engine: Send {
    /// The most hops that a batch may have.
    fn max_hops(&self) -> usize;

    /// Starts on the hops that follow those of the last batch. A GPU returns at once.
    fn submit(&mut self, batch: Batch<'_>) -> Result<()>;

    /// Waits for the batch that was submitted last.
    fn collect(&mut self) -> Result<BatchOutput<'_>>;

    /// Forgets all that it has heard, and drops a batch that has not been collected.
    fn reset(&mut self) -> Result<()>;

    /// The GPU's name, or the CPU's vector instructions.
    fn device(&self) -> &str;
}

/// The filter bank of either engine on its own.
pub(crate) trait FilterBankEngine: Any + Send {
    /// Appends the correlations of whole cross-power spectra to `out`, as `[spectrum][bank][lag]`.
    fn apply(&mut self, cross: &[Complex32], out: &mut Vec<f32>) -> Result<()>;
}

/// A user's own network on either engine, with the filter bank before it.
pub(crate) trait OnnxEngine: Send {
    /// Takes a frame as `[mic][bin]`, and gives all outputs one after another.
    fn run(&mut self, spectra: &[Complex32]) -> Result<Vec<f32>>;

    /// This `part` of the newest frame's features, which lie as `[pair][bank][lag]`.
    fn features(&self, part: Range<usize>) -> Result<Vec<f32>>;
}

/// A stack of layers on either engine. Each of its users has a slot with memories of its own.
pub(crate) trait Network: Send {
    /// Takes the next frame of the user in `slot`. Both sides are `[position][channel]`.
    fn run(&mut self, slot: usize, input: &[f32], output: &mut [f32]) -> Result<()>;

    /// Clears the memories of `slot`.
    fn reset(&mut self, slot: usize) -> Result<()>;
}

/// The frames of whole hops that go to an engine together.
#[derive(Clone, Copy)]
pub(crate) struct Batch<'a> {
    pub frames: Frames<'a>,
    /// For each hop, by how many of the grid's azimuths the array has turned. The votes are moved on by
    /// that many, so the network's memory and its answers stay with the world.
    pub rolls: &'a [u32],
    /// Nobody asks for a peak below this score, so an engine may pass over hops that can have none. With 0 every
    /// hop runs.
    pub faintest_score: f32,
    /// The threads that made the spectra, and may help to move them.
    pub workers: &'a Workers,
}

impl Batch<'_> {
    pub fn hops(&self) -> usize {
        self.rolls.len()
    }
}

/// An engine's results for one batch.
#[derive(Clone, Copy)]
pub(crate) struct BatchOutput<'a> {
    /// `[hop][azimuth][answer]`
    pub network: &'a [f32],
    /// `[hop][direction]`
    pub srp: &'a [f32],
}

/// An engine's results for one hop.
#[derive(Clone, Copy)]
pub(crate) struct HopOutput<'a> {
    pub network: &'a [[f32; ANSWERS]; AZIMUTHS],
    /// SRP-PHAT less its mean over the directions: near 1 for a lone source in a free field.
    pub srp: &'a [f32; DIRECTIONS],
}

impl<'a> BatchOutput<'a> {
    pub fn hops(&self) -> usize {
        self.srp.len() / DIRECTIONS
    }

    /// The part for the hop at this place in the batch.
    pub fn hop(&self, place: usize) -> HopOutput<'a> {
        HopOutput {
            network: &self.network.as_chunks().0.as_chunks().0[place],
            srp: &self.srp.as_chunks().0[place],
        }
    }
}
