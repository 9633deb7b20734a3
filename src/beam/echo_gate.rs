//! Turns a beam down in the bins where what is left of the loudspeaker's echo outweighs the rest.

use super::bands::{BINS, PerBin, SILENT_POWER, Spectrum};
use crate::dsp::complex_simd::LANES;
use crate::ingest::Ingest;

/// The beam's frame holds three of the locator's. These are their parts in its power, the newest first.
const SHARES: [f32; 3] = [1.0 / 3.0, 4.0 / 3.0, 1.0 / 3.0];
/// How many times that echo is subtracted while it is alone, and beside other sound. Then the beam has
/// removed most of it, and subtracting more would cost the talker.
const ALONE: f32 = 3.0;
const IN_DOUBLE_TALK: f32 = 0.1;
/// No bin is turned down by more than 30 dB.
const FLOOR: f32 = 0.03;

/// `spectrum` is of the frame that ends with `step`, and `heard` is the microphones' mean power in that.
pub(super) fn apply(spectrum: &mut Spectrum, heard: &PerBin, ingest: &Ingest, step: u64) {
    let Some(newest) = ingest.echo_left(step) else { return };
    let strength = ALONE * (IN_DOUBLE_TALK / ALONE).powf(newest.near_end);
    let mut echo = [0.0; BINS / 2];
    for (share, step) in SHARES.into_iter().zip((0..=step).rev()) {
        let Some(left) = ingest.echo_left(step) else { continue };
        echo.iter_mut().zip(&left.powers).for_each(|(sum, power)| *sum += strength * share * power);
    }
    let echo: PerBin = bytemuck::cast(echo.map(|power| [power; 2]));
    let gains: PerBin = std::array::from_fn(|bin| (1.0 - echo[bin] / (heard[bin] + SILENT_POWER)).max(FLOOR));
    for (chunk, gains) in spectrum.iter_mut().zip(gains.as_chunks::<LANES>().0) {
        for part in [&mut chunk.re, &mut chunk.im] {
            part.iter_mut().zip(gains).for_each(|(part, gain)| *part *= gain);
        }
    }
}
