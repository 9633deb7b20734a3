//! The learned beam. Three fixed beams on the target stand in for the microphones, and for each band
//! of each frame a network gives a mask and a complex mix of them. `assets/model/beam.md` describes it.

mod features;
mod null_steering;

use std::array::from_fn;

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::analysis::Analysis;
use super::bands::{BINS, Spectrum, spread};
use super::networks::{Listener, Networks};
use crate::dsp::complex_simd::{ComplexX16, Real, StoredX16, inner};
use crate::dsp::vector_math::sigmoid;
use crate::model::beam::{BAND_INPUTS, BAND_OUTPUTS, BANDS};
use null_steering::NullSteering;

/// While the target is active, this part of the output is the null-steering beam as it is. It fills
/// the holes that a mask leaves in a voice, which a recogniser minds more than a little noise.
const LINEAR_SHARE: f32 = 0.15;

/// The signals that the output is a mix of.
#[derive(Default)]
struct Basis {
    superdirective: Spectrum,
    /// What the delay-and-sum beam and the null-steering beam have beyond the superdirective one.
    differences: [Spectrum; 2],
    /// The superdirective beam of the frame before, turned by the phase through which each bin advances in a step.
    earlier: Spectrum,
}

pub(super) struct LearnedFilter {
    null_steering: NullSteering,
    basis: Basis,
    input: [[f32; BAND_INPUTS]; BANDS],
    output: [[f32; BAND_OUTPUTS]; BANDS],
}

impl LearnedFilter {
    pub fn new(mics: usize) -> Self {
        Self {
            null_steering: NullSteering::new(mics),
            basis: Basis::default(),
            input: [[0.0; BAND_INPUTS]; BANDS],
            output: [[0.0; BAND_OUTPUTS]; BANDS],
        }
    }

    pub fn reset(&mut self) {
        self.basis.superdirective = Spectrum::default();
    }

    /// The sound of the wave at `target` in the frame in hand. `slot` is this beam's in the networks.
    pub fn run(
        &mut self,
        analysis: &Analysis,
        target: usize,
        networks: &mut Networks,
        slot: usize,
        out: &mut Spectrum,
    ) {
        let (level, interferers) = (analysis.level, analysis.interferers(target));
        let context = networks.activity(Listener::Beam(slot), analysis, target);
        self.null_steering.follow(analysis, target, &interferers);
        dispatch!(level, simd => form_basis(simd, self, analysis, target));
        dispatch!(level, simd => features::fill(simd, self, analysis, target, &interferers, context));
        if networks.beam(slot, self.input.as_flattened(), self.output.as_flattened_mut()) {
            dispatch!(level, simd => mix(simd, self, context[0], out));
        } else {
            *out = Spectrum::default();
        }
    }
}

#[simd]
fn form_basis<S: Simd>(simd: S, own: &mut LearnedFilter, analysis: &Analysis, target: usize) {
    let Basis { superdirective, differences: [delay_and_sum, nulling], earlier } = &mut own.basis;
    let (wave, mics) = (&analysis.waves[target], analysis.mics());
    let per_mic = SimdBase::splat(simd, 1.0 / analysis.live_mics());
    // A step is a quarter of a frame, so bin k advances by k quarter turns.
    let advance = StoredX16 {
        re: std::array::from_fn(|lane| [1.0, 0.0, -1.0, 0.0][lane % 4]),
        im: std::array::from_fn(|lane| [0.0, 1.0, 0.0, -1.0][lane % 4]),
    };
    for (chunk, output) in wave.output.iter().enumerate() {
        let (part, beam) = (chunk * mics..(chunk + 1) * mics, output.load(simd));
        let aligned = inner(simd, &wave.steering[part.clone()], &analysis.matched[part.clone()]);
        delay_and_sum[chunk] = (aligned.scale(per_mic) - beam).store();
        nulling[chunk] =
            (inner(simd, &own.null_steering.weights[part.clone()], &analysis.whitened[part]) - beam).store();
        earlier[chunk] = (advance.load(simd) * superdirective[chunk].load(simd)).store();
        superdirective[chunk] = *output;
    }
}

/// A band's first output is a mask over everything, and its second corrects the superdirective
/// beam's gain. The pairs after them are the complex coefficients of the other signals.
#[simd]
fn mix<S: Simd>(simd: S, own: &LearnedFilter, activity: f32, out: &mut Spectrum) {
    let (mut masks, mut by_bin) =
        (own.output.each_ref().map(|output| output[0]), [[0.0; BINS]; BAND_OUTPUTS]);
    for masks in masks.as_chunks_mut().0 {
        sigmoid(Real::load_array(simd, *masks)).store_array(masks);
    }
    // The superdirective beam's coefficient is real.
    by_bin[0] = spread(&from_fn(|band| masks[band] * (1.0 + own.output[band][1])));
    for (part, bins) in by_bin.iter_mut().enumerate().skip(2) {
        *bins = spread(&from_fn(|band| masks[band] * own.output[band][part]));
    }
    let Basis { superdirective, differences: [delay_and_sum, nulling], earlier } = &own.basis;
    let floor = SimdBase::splat(simd, LINEAR_SHARE * activity);
    for (chunk, out) in out.iter_mut().enumerate() {
        let mut sum = ComplexX16::zero(simd);
        for ([re, im], signal) in
            by_bin.as_chunks().0.iter().zip([superdirective, delay_and_sum, nulling, earlier])
        {
            let coefficient = StoredX16 { re: re.as_chunks().0[chunk], im: im.as_chunks().0[chunk] };
            sum = sum + coefficient.load(simd) * signal[chunk].load(simd);
        }
        let linear = superdirective[chunk].load(simd) + nulling[chunk].load(simd);
        *out = (sum + (linear - sum).scale(floor)).store();
    }
}
