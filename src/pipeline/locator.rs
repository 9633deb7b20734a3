//! A pipeline that only finds sources, behind a callback.

use super::{Pipeline, PipelineOptions};
use crate::array::Array;
use crate::engine::Backend;
use crate::error::{Error, Result};
use crate::locate::Options;
use crate::track::Source;

/// The sources at one moment. There is an estimate every 48 ms, also when nothing sounds.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate<'a> {
    /// The time of the newest sample that it used, from the start of the input.
    pub time_s: f64,
    /// At most four, in the order of their ids.
    pub sources: &'a [Source],
}

/// Finds and follows the sound sources around an array. A [`Pipeline`] also gives events, maps and audio.
///
/// It is strictly causal, and its estimates do not depend on how the input is cut into blocks.
/// After [`new`](Self::new) it allocates nothing, unless the GPU fails or [`Options::batch_hops`] asks
/// for threads. A microphone that dies is left out until it returns.
///
/// ```
/// use pinna::{Array, Locator, Options};
///
/// let array = Array::preset("respeaker-usb-v2")?;
/// let mut locator = Locator::new(&array, 16_000, 6, &Options::default())?;
/// let one_second = vec![0.0; 6 * 16_000];
/// locator.process(&one_second, |estimate| {
///     for source in estimate.sources {
///         println!("{:.2} s: source {} at {:?}°", estimate.time_s, source.id, source.azimuth_deg);
///     }
/// })?;
/// # Ok::<(), pinna::Error>(())
/// ```
pub struct Locator(Pipeline);

impl Locator {
    /// For interleaved input of `channels` channels at `rate_hz`, from 8 to 192 kHz.
    pub fn new(array: &Array, rate_hz: u32, channels: usize, options: &Options) -> Result<Self> {
        let options = PipelineOptions { locate: options.clone(), ..PipelineOptions::default() };
        Pipeline::new(array, rate_hz, channels, &options).map(Self)
    }

    /// Takes the next block of interleaved samples, of any length and any scale, and calls
    /// `report` with each estimate that it completes. Samples that are not finite count as zero.
    pub fn process(&mut self, mut samples: &[f32], mut report: impl FnMut(Estimate<'_>)) -> Result<()> {
        while let Some(hop) = self.0.next_hop(&mut samples)? {
            report(Estimate { time_s: hop.time_s(), sources: hop.sources() });
        }
        Ok(())
    }

    /// Where it runs: never [`Backend::Auto`].
    pub fn backend(&self) -> Backend {
        self.0.backend()
    }

    /// Why [`Backend::Auto`] took the CPU, if it did: at the start, or after a fault of the GPU.
    /// The sources keep their ids through such a change.
    pub fn gpu_failure(&self) -> Option<&Error> {
        self.0.gpu_failure()
    }
}
