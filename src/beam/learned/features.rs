//! The beam network's input: ratios of powers in each band, as `recipe/beam/features.py` defines them.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{Basis, LearnedFilter};
use crate::beam::analysis::Analysis;
use crate::beam::bands::{PER_WIDTH, Pyramid, Spectrum, at};
use crate::beam::levels::{compress, ratio, unexplained};
use crate::dsp::complex_simd::{LANES, Real};
use crate::model::beam::{BAND_INPUTS, BANDS, CONTEXT};

type Row = [f32; BANDS];

/// Fills `filter.input` for the wave at `target`. `context` is the activity network's output.
#[simd]
pub(super) fn fill<S: Simd>(
    simd: S,
    filter: &mut LearnedFilter,
    analysis: &Analysis,
    target: usize,
    interferers: &[usize],
    context: [f32; CONTEXT],
) {
    let Basis { superdirective, differences: [delay_and_sum, nulling], earlier } = &filter.basis;
    let (wave, levels, mics) = (&analysis.waves[target], &analysis.levels, analysis.live_mics());
    let mut pyramid = Pyramid::EMPTY;
    let beam = pyramid.bands(simd, |chunk| superdirective[chunk].load(simd).power());
    let rival = pyramid.bands(simd, |chunk| analysis.strongest_of(simd, interferers, chunk));
    let kept_gain = pyramid.bands(simd, |chunk| {
        at(simd, &filter.null_steering.array_gain, chunk) / at(simd, &wave.array_gain, chunk)
    });
    let whitened = pyramid.bands(simd, |chunk| at(simd, &analysis.whitened_power, chunk));
    let explained = pyramid.bands(simd, |chunk| at(simd, &wave.explained, chunk));
    let array_gain = pyramid.bands(simd, |chunk| at(simd, &wave.array_gain, chunk));
    let [summed, a, b] = beside_the_beam(simd, &mut pyramid, delay_and_sum, superdirective, &beam);
    let [nulled, c, d] = beside_the_beam(simd, &mut pyramid, nulling, superdirective, &beam);
    let [_, e, f] = beside_the_beam(simd, &mut pyramid, earlier, superdirective, &beam);

    for (chunk, inputs) in filter.input.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        let of = |row: &Row| at(simd, row, chunk);
        let (power, share) = (of(&levels.power), ratio(of(&explained), of(&whitened)));
        let rows: [Real<S>; BAND_INPUTS - CONTEXT] = [
            compress(ratio(of(&beam), power)),
            compress(ratio(of(&summed), power)),
            compress(ratio(of(&nulled), power)),
            share * 2.0 - 1.0,
            unexplained(share),
            ratio(of(&rival), of(&whitened)) * 2.0 - 1.0,
            compress(ratio(of(&whitened), power * mics)),
            of(&levels.rise),
            of(&levels.slow_rise),
            of(&levels.tilt),
            compress(of(&array_gain)),
            compress(of(&kept_gain)),
            Real::from_fn(simd, |lane| (chunk * LANES + lane) as f32) * (2.0 / (BANDS - 1) as f32) - 1.0,
            of(&PER_WIDTH),
            Real::splat(simd, 2.0 / mics),
            of(&a),
            of(&b),
            of(&c),
            of(&d),
            of(&e),
            of(&f),
        ];
        for (lane, input) in inputs.iter_mut().enumerate() {
            input.iter_mut().zip(&rows).for_each(|(input, row)| *input = row[lane]);
            input[rows.len()..].copy_from_slice(&context);
        }
    }
}

/// The power of the sum of `signal` and `beam`, and then the parts of their cross-power against their powers.
#[simd]
fn beside_the_beam<S: Simd>(
    simd: S,
    pyramid: &mut Pyramid,
    signal: &Spectrum,
    beam: &Spectrum,
    beam_power: &Row,
) -> [Row; 3] {
    let (signal, beam) = (|chunk: usize| signal[chunk].load(simd), |chunk: usize| beam[chunk].load(simd));
    let own_power = pyramid.bands(simd, |chunk| signal(chunk).power());
    let mut rows = [
        pyramid.bands(simd, |chunk| (signal(chunk) + beam(chunk)).power()),
        pyramid.bands(simd, |chunk| (signal(chunk) * beam(chunk).conj()).re),
        pyramid.bands(simd, |chunk| (signal(chunk) * beam(chunk).conj()).im),
    ];
    for chunk in 0..BANDS / LANES {
        let scale = ratio(Real::splat(simd, 3.0), at(simd, &own_power, chunk) + at(simd, beam_power, chunk));
        for part in &mut rows[1..] {
            (at(simd, part, chunk) * scale).store_array(&mut part.as_chunks_mut().0[chunk]);
        }
    }
    rows
}
