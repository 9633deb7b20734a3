//! The beam network's input: ratios of powers in each band, as `recipe/beam/features.py` defines them.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{Basis, LearnedFilter};
use crate::beam::analysis::Analysis;
use crate::beam::bands::{
    Spectrum, band_means, band_widths, compress, per_band, per_bin, per_bin_of, power, ratio, unexplained,
};
use crate::model::beam::{BAND_INPUTS, BANDS, CONTEXT};

type Row = [f32; BANDS];

/// Fills `filter.input` for the wave at `target`. `context` is the activity network's output.
#[simd]
pub(super) fn fill<S: Simd>(
    _: S,
    filter: &mut LearnedFilter,
    analysis: &Analysis,
    target: usize,
    interferers: &[usize],
    context: [f32; CONTEXT],
) {
    let Basis { superdirective, differences: [delay_and_sum, nulling], earlier } = &filter.basis;
    let (wave, levels, mics) = (&analysis.waves[target], &analysis.levels, analysis.live_mics());
    let (beam, whitened) = (band_means(&power(superdirective)), band_means(&analysis.whitened_power));
    let (explained, rival) = (band_means(&wave.explained), band_means(&analysis.strongest_of(interferers)));
    let share: Row = per_band(|band| ratio(explained[band], whitened[band]));
    let kept_gain = per_bin(|bin| filter.null_steering.array_gain[bin] / wave.array_gain[bin]);
    let (array_gain, kept_gain) = (band_means(&wave.array_gain), band_means(&kept_gain));
    let mut per_width = [0.0; BANDS];
    per_width.iter_mut().zip(band_widths()).for_each(|(slot, width)| *slot = 1.0 / width as f32);

    let [[a, b], [c, d], [e, f]] = [
        coherence(delay_and_sum, superdirective, &beam),
        coherence(nulling, superdirective, &beam),
        coherence(earlier, superdirective, &beam),
    ];
    let rows: [Row; BAND_INPUTS - CONTEXT] = [
        against(&beam, &levels.power),
        against(&power_of_sum(delay_and_sum, superdirective), &levels.power),
        against(&power_of_sum(nulling, superdirective), &levels.power),
        per_band(|band| 2.0 * share[band] - 1.0),
        per_band(|band| unexplained(share[band])),
        per_band(|band| 2.0 * ratio(rival[band], whitened[band]) - 1.0),
        per_band(|band| compress(ratio(whitened[band], mics * levels.power[band]))),
        levels.rise,
        levels.slow_rise,
        levels.tilt,
        per_band(|band| compress(array_gain[band])),
        per_band(|band| compress(kept_gain[band])),
        per_band(|band| 2.0 * band as f32 / (BANDS - 1) as f32 - 1.0),
        per_width,
        [2.0 / mics; BANDS],
        a,
        b,
        c,
        d,
        e,
        f,
    ];
    for (band, input) in filter.input.iter_mut().enumerate() {
        input.iter_mut().zip(&rows).for_each(|(input, row)| *input = row[band]);
        input[rows.len()..].copy_from_slice(&context);
    }
}

#[inline(always)]
fn against(part: &Row, whole: &Row) -> Row {
    per_band(|band| compress(ratio(part[band], whole[band])))
}

#[inline(always)]
fn power_of_sum(a: &Spectrum, b: &Spectrum) -> Row {
    band_means(&per_bin_of(a, b, |a, b| (a[0] + b[0]).powi(2) + (a[1] + b[1]).powi(2)))
}

/// The real and the imaginary part of the cross-power of `signal` and `beam`, against their powers.
#[inline(always)]
fn coherence(signal: &Spectrum, beam: &Spectrum, beam_power: &Row) -> [Row; 2] {
    let own_power = band_means(&power(signal));
    let re = band_means(&per_bin_of(signal, beam, |a, b| a[0] * b[0] + a[1] * b[1]));
    let im = band_means(&per_bin_of(signal, beam, |a, b| a[1] * b[0] - a[0] * b[1]));
    let scale: Row = per_band(|band| ratio(3.0, own_power[band] + beam_power[band]));
    [per_band(|band| re[band] * scale[band]), per_band(|band| im[band] * scale[band])]
}
