//! The activity network's input: how well one direction explains a frame, against the others.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::analysis::Analysis;
use super::bands::{BINS, Pyramid, at};
use super::levels::{compress, ratio, unexplained};
use crate::dsp::complex_simd::Real;
use crate::model::beam::ACTIVITY_FEATURES;

/// The features for the wave at `target`: eight for each band, and then one for the array.
#[simd]
pub(super) fn features<S: Simd>(simd: S, analysis: &Analysis, target: usize) -> [f32; ACTIVITY_FEATURES] {
    let Analysis { whitened_power, activity_levels: levels, .. } = analysis;
    let (wave, interferers, mut pyramid) =
        (&analysis.waves[target], analysis.interferers(target), Pyramid::EMPTY);
    let (mut shares, mut rival_shares) = ([0.0; BINS], [0.0; BINS]);
    for (chunk, (share, rival_share)) in
        shares.as_chunks_mut().0.iter_mut().zip(rival_shares.as_chunks_mut().0).enumerate()
    {
        let per_whole = ratio(Real::splat(simd, 1.0), at(simd, whitened_power, chunk));
        (at(simd, &wave.explained, chunk) * per_whole).store_array(share);
        (analysis.strongest_of(simd, &interferers, chunk) * per_whole).store_array(rival_share);
    }
    let mut means = [Real::splat(simd, 0.0); 4];
    for (means, bins) in means.iter_mut().zip([&shares, &rival_shares, &wave.explained, whitened_power]) {
        *means = at(simd, &pyramid.activity_bands(simd, |chunk| at(simd, bins, chunk)), 0);
    }
    let [share, rival_share, explained, whitened] = means;
    let lead = pyramid.activity_bands(simd, |chunk| {
        (at(simd, &shares, chunk) - at(simd, &rival_shares, chunk)).max(0.0) * 4.0
    });
    let beam = pyramid.activity_bands(simd, |chunk| wave.output[chunk].load(simd).power());
    let rows = [
        (share * 4.0 - 1.0).to_array(),
        (rival_share * 4.0 - 1.0).to_array(),
        lead,
        (unexplained(ratio(explained, whitened)) * 2.0).to_array(),
        (compress(ratio(at(simd, &beam, 0), at(simd, &levels.power, 0))) * 2.0).to_array(),
        levels.rise,
        levels.tilt,
        pyramid.activity_bands(simd, |chunk| at(simd, &wave.array_gain, chunk).recip() * 2.0),
    ];
    let mut features = [1.0 / analysis.live_mics(); ACTIVITY_FEATURES];
    for (band, features) in features.as_chunks_mut::<8>().0.iter_mut().enumerate() {
        features.iter_mut().zip(&rows).for_each(|(feature, row)| *feature = row[band]);
    }
    features
}
