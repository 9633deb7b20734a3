//! Signal processing that knows nothing of arrays, sources or devices.

mod channels;
pub(crate) mod complex_simd;
mod decimate;
mod resample;
mod split_fft;
mod sums;
mod transform;
pub(crate) mod vector_math;

use crate::error::{Result, refuse};
pub(crate) use channels::{pick, usable};
pub(crate) use resample::Resampler;
pub(crate) use split_fft::SplitFft;
pub(crate) use sums::{sum_of, total_power};
pub(crate) use transform::{OFFSET_BINS, Transform, hann};

/// The rate at which everything after the resampler works.
pub(crate) const RATE_HZ: u32 = 16000;

/// Refuses an input rate that the resampler does not take.
pub(crate) fn check_rate(rate_hz: u32) -> Result<()> {
    if !(8000..=192_000).contains(&rate_hz) {
        refuse!("the sample rate is {rate_hz} Hz; it must be from 8000 to 192000 Hz");
    }
    Ok(())
}

/// The coherence of a diffuse field between two points that are `phase` radians of the wave apart.
pub(crate) fn sinc(phase: f32) -> f32 {
    if phase == 0.0 { 1.0 } else { phase.sin() / phase }
}
