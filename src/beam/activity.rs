//! The activity network's input: how well one direction explains a frame, against the others.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::analysis::Analysis;
use super::bands::{activity_band_means as means, compress, per_band, per_bin, power, ratio, unexplained};
use crate::model::beam::{ACTIVITY_BANDS, ACTIVITY_FEATURES};

/// The features for the wave at `target`: eight for each band, and then one for the array.
#[simd]
pub(super) fn features<S: Simd>(_: S, analysis: &Analysis, target: usize) -> [f32; ACTIVITY_FEATURES] {
    let Analysis { whitened_power, activity_levels: levels, .. } = analysis;
    let (wave, rival) = (&analysis.waves[target], analysis.strongest_of(&analysis.interferers(target)));
    let share = per_bin(|bin| ratio(wave.explained[bin], whitened_power[bin]));
    let rival_share = per_bin(|bin| ratio(rival[bin], whitened_power[bin]));
    let (explained, whitened, beam) =
        (means(&wave.explained), means(whitened_power), means(&power(&wave.output)));
    let rows: [[f32; ACTIVITY_BANDS]; 8] = [
        means(&share).map(|share| 4.0 * share - 1.0),
        means(&rival_share).map(|share| 4.0 * share - 1.0),
        means(&per_bin(|bin| 4.0 * (share[bin] - rival_share[bin]).max(0.0))),
        per_band(|band| 2.0 * unexplained(ratio(explained[band], whitened[band]))),
        per_band(|band| 2.0 * compress(ratio(beam[band], levels.power[band]))),
        levels.rise,
        levels.tilt,
        means(&per_bin(|bin| 2.0 / wave.array_gain[bin])),
    ];
    let mut features = [1.0 / analysis.live_mics(); ACTIVITY_FEATURES];
    for (band, features) in features.as_chunks_mut::<8>().0.iter_mut().enumerate() {
        features.iter_mut().zip(&rows).for_each(|(feature, row)| *feature = row[band]);
    }
    features
}
