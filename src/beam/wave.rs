//! The plane wave from one known direction, and the superdirective beam on it.

use std::f32::consts::TAU;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use glam::Vec3;
use num_complex::Complex32;

use super::bands::{BINS, CHUNKS, PerBin, Spectrum};
use super::noise_covariance::NoiseCovariance;
use super::synthesis::FRAME;
use crate::array::{Array, heard_angle};
use crate::dsp::complex_simd::{LANES, Real, StoredX16, inner};
use crate::dsp::{RATE_HZ, sum_of};
use crate::track::KnownSource;

/// The network was trained with a target and up to seven other directions.
pub(super) const MAX_WAVES: usize = 8;

/// Whether two directions are so near that a beam on one takes the other for its own source.
pub(super) fn is_one_source(a: Vec3, b: Vec3) -> bool {
    heard_angle(a, b) < 20f32.to_radians()
}

/// The array as the beams see it.
pub(super) struct Geometry {
    /// The microphones around their centre, in the model's axes.
    pub mics_m: Vec<Vec3>,
    /// The wavenumber of the first bin, in radians per metre.
    wavenumber_step: f32,
}

impl Geometry {
    pub fn new(array: &Array) -> Self {
        let wavenumber_step = TAU * RATE_HZ as f32 / FRAME as f32 / array.speed_of_sound_m_s();
        Self { mics_m: array.model_positions_m(), wavenumber_step }
    }

    /// A diffuse field in each chunk of bins, with this much of each microphone's own noise.
    pub fn diffuse_fields(&self, loading: f32) -> impl Iterator<Item = NoiseCovariance> {
        let wavenumbers =
            |chunk: usize| std::array::from_fn(|lane| (chunk * LANES + lane) as f32 * self.wavenumber_step);
        (0..CHUNKS).map(move |chunk| NoiseCovariance::new(&self.mics_m, wavenumbers(chunk), loading))
    }
}

pub(super) struct Wave {
    /// There is none while its place in the table is free.
    pub source: Option<KnownSource>,
    /// The direction that the vectors are for, and a number that changes with them.
    pub toward: Vec3,
    pub version: u64,
    /// The places of the waves that are one source with it, its own included.
    pub twins: [bool; MAX_WAVES],
    /// `[chunk][mic]`: the steering vectors a, and the same whitened by the diffuse field R.
    pub steering: Vec<StoredX16>,
    pub whitened: Vec<StoredX16>,
    /// aᴴR⁻¹a
    pub array_gain: PerBin,
    /// The superdirective beam on the frame in hand, and the whitened power that it accounts for.
    pub output: Spectrum,
    pub explained: PerBin,
}

impl Wave {
    pub fn new(mics: usize) -> Self {
        Self {
            source: None,
            toward: Vec3::ZERO,
            version: 0,
            twins: [false; MAX_WAVES],
            steering: vec![StoredX16::default(); CHUNKS * mics],
            whitened: vec![StoredX16::default(); CHUNKS * mics],
            array_gain: [0.0; BINS],
            output: Spectrum::default(),
            explained: [0.0; BINS],
        }
    }

    /// That of the output, from this chunk of bins up.
    pub fn power_from(&self, first_chunk: usize) -> f32 {
        sum_of(bytemuck::cast_slice(&self.output[first_chunk..]), |part| part * part)
    }

    pub fn key(&self) -> Option<u64> {
        self.source.map(|source| source.key)
    }
}

/// Computes the vectors for `wave.toward`. Phases are those at the array's centre, so every beam is
/// aligned with the input.
#[simd]
pub(super) fn steer<S: Simd>(simd: S, wave: &mut Wave, geometry: &Geometry, diffuse: &[NoiseCovariance]) {
    let mics = geometry.mics_m.len();
    for (mic, position) in geometry.mics_m.iter().enumerate() {
        let phase_step = geometry.wavenumber_step * position.dot(wave.toward);
        let first: [Complex32; LANES] = std::array::from_fn(|lane| Complex32::cis(phase_step * lane as f32));
        let to_next_chunk = StoredX16::of(&[Complex32::cis(phase_step * LANES as f32); LANES]).load(simd);
        let mut phasors = StoredX16::of(&first).load(simd);
        for chunk in wave.steering.chunks_exact_mut(mics) {
            chunk[mic] = phasors.store();
            phasors = phasors * to_next_chunk;
        }
    }
    wave.whitened.copy_from_slice(&wave.steering);
    let chunks = wave.whitened.chunks_exact_mut(mics).zip(diffuse);
    for ((whitened, diffuse), gain) in chunks.zip(wave.array_gain.as_chunks_mut().0) {
        diffuse.whiten(simd, whitened);
        inner(simd, whitened, whitened).re.store_array(gain);
    }
}

/// Forms the superdirective beam on whitened spectra, which are `[chunk][mic]`.
#[simd]
pub(super) fn project<S: Simd>(simd: S, wave: &mut Wave, spectra: &[StoredX16]) {
    let mics = spectra.len() / CHUNKS;
    for (chunk, (steering, spectra)) in
        wave.whitened.chunks_exact(mics).zip(spectra.chunks_exact(mics)).enumerate()
    {
        let gain = Real::load_array_ref(simd, &wave.array_gain.as_chunks().0[chunk]);
        let output = inner(simd, steering, spectra).scale(gain.recip());
        wave.output[chunk] = output.store();
        (output.power() * gain).store_array(&mut wave.explained.as_chunks_mut().0[chunk]);
    }
}
