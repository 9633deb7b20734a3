//! Separates the talkers in sixteen bins of one frame.
//!
//! The model is x = Σ aₖ·sₖ + n: a plane wave from each talker, and a [`NoiseCovariance`] for the rest. All
//! their powers change from bin to bin and frame to frame, and are estimated in turn with the
//! waves. The estimate of the target is then an MVDR beam, whose nulls are as deep as each other
//! talker is loud right there, times a Wiener gain, which is the post-filter. This is the
//! local Gaussian model with its multichannel Wiener filter (Duong, Vincent and Gribonval, 2010).

#![allow(clippy::needless_range_loop, reason = "matrices read best with their indices")]

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::array::MicSet;
use crate::beam::noise_covariance::NoiseCovariance;
use crate::beam::options::BeamMethod;
use crate::dsp::complex_simd::{ComplexX16, LANES, Real, StoredX16, inner};

/// The target, and every source that is reported if it is none of them.
pub(super) const MAX_WAVES: usize = crate::track::MAX_SOURCES + 1;
/// Keeps digital silence from dividing by zero.
const TINY: f32 = 1e-30;

// These were chosen for SDR and STOI together, on simulated rooms other than those reported.

/// The powers' forgetting factors, for a frame.
const WAVE_FORGETTING: f32 = 0.3;
const NOISE_FORGETTING: f32 = 0.5;
/// How often the waves and their powers are estimated in turn. The second round is worth 0.8 dB.
const ROUNDS: usize = 2;
/// The noise is measured where no talker is, and reverberation is stronger from near the talkers.
const NOISE_MARGIN: f32 = 2.5;
/// A direction is never known well enough for a deeper null than this.
const DEEPEST_NULL: f32 = 0.02;
/// The part of the other talkers' power that gets past the nulls, and must not pass for the target.
const LEAK: f32 = 0.03;
/// The post-filter's floor is 16 dB down. Less makes the rest of the noise warble.
const LOWEST_GAIN: f32 = 0.15;
/// While the target sounds, even its quiet bins hold its reverberation, and learning that would cancel it.
const LEARNING_BESIDE_TARGET: f32 = 0.1;

/// What is the same for all bands of a frame.
pub(super) struct FrameSettings {
    pub waves: usize,
    pub method: BeamMethod,
    pub post_filter: bool,
    pub dead: MicSet,
    /// Whether the tracker hears anything where the beam points.
    pub target_sounds: bool,
}

pub(super) struct Band {
    noise: NoiseCovariance,
    /// `[wave][mic]`, as they reach the microphones, and whitened.
    pub steering: Vec<StoredX16>,
    whitened: Vec<StoredX16>,
    /// The inner products of the whitened waves.
    gram: [[StoredX16; MAX_WAVES]; MAX_WAVES],
    /// The power of each wave and of the noise in the frame before.
    wave_powers: [[f32; LANES]; MAX_WAVES],
    noise_power: [f32; LANES],
    scratch: Vec<StoredX16>,
}

impl Band {
    pub fn new(noise: NoiseCovariance, mics: usize) -> Self {
        let vectors = |count: usize| vec![StoredX16::default(); count * mics];
        Self {
            noise,
            steering: vectors(MAX_WAVES),
            whitened: vectors(MAX_WAVES),
            gram: Default::default(),
            wave_powers: Default::default(),
            noise_power: Default::default(),
            scratch: vectors(1),
        }
    }

    pub fn reset(&mut self) {
        self.noise.reset();
        (self.wave_powers, self.noise_power) = Default::default();
    }
}

/// Follows a change of `steering`, and with `covariance_too` what the noise covariance has learned.
#[simd]
pub(super) fn refresh<S: Simd>(simd: S, band: &mut Band, settings: &FrameSettings, covariance_too: bool) {
    let mics = band.scratch.len();
    if covariance_too {
        band.noise.refresh(simd, settings.dead);
    }
    band.whitened[..settings.waves * mics].copy_from_slice(&band.steering[..settings.waves * mics]);
    for wave in band.whitened.chunks_exact_mut(mics).take(settings.waves) {
        band.noise.whiten(simd, wave);
    }
    for (row, a) in band.gram.iter_mut().zip(band.whitened.chunks_exact(mics)).take(settings.waves) {
        for (product, b) in row.iter_mut().zip(band.whitened.chunks_exact(mics)).take(settings.waves) {
            *product = inner(simd, a, b).store();
        }
    }
}

/// The target's part of `spectra`, which has an element for each microphone.
#[simd]
pub(super) fn separate<S: Simd>(
    simd: S,
    band: &mut Band,
    settings: &FrameSettings,
    spectra: &[StoredX16],
) -> StoredX16 {
    let (mics, waves) = (spectra.len(), settings.waves);
    let live_mics = (0..mics).filter(|&mic| !settings.dead.contains(mic)).count() as f32;
    band.scratch.copy_from_slice(spectra);
    band.noise.whiten(simd, &mut band.scratch);
    let total = inner(simd, &band.scratch, &band.scratch).re + TINY;

    // Each talker's own superdirective beam, before scaling, and a first guess of the powers.
    let mut beams = [ComplexX16::zero(simd); MAX_WAVES];
    let mut powers = [total; MAX_WAVES];
    let mut explained = Real::splat(simd, 0.0);
    for (wave, whitened) in band.whitened.chunks_exact(mics).enumerate().take(waves) {
        beams[wave] = inner(simd, whitened, &band.scratch);
        let per_gain = band.gram[wave][wave].load(simd).re.recip();
        explained = explained.max(beams[wave].power() * per_gain);
        powers[wave] =
            blend(&band.wave_powers[wave], beams[wave].power() * per_gain * per_gain, WAVE_FORGETTING);
    }
    let mut noise_power =
        blend(&band.noise_power, (total - explained).max(0.0) / (live_mics - 1.0).max(1.0), NOISE_FORGETTING)
            + TINY;

    let (mut found, mut gains) = (beams, powers);
    for _ in 0..ROUNDS {
        // found = (gram + diag(noise power / wave power))⁻¹ · beams
        let mut system = [[ComplexX16::zero(simd); MAX_WAVES]; MAX_WAVES];
        let mut ratios = powers;
        let leak = powers[1..waves].iter().fold(Real::splat(simd, 0.0), |sum, &power| sum + power) * LEAK;
        for row in 0..waves {
            for column in 0..waves {
                system[row][column] = band.gram[row][column].load(simd);
            }
            let gain = system[row][row].re;
            let (deepest, unwanted) = if row == 0 {
                (1e-3, leak.mul_add(gain, noise_power * NOISE_MARGIN))
            } else {
                (DEEPEST_NULL, noise_power * NOISE_MARGIN)
            };
            ratios[row] = (unwanted / (powers[row] + TINY)).max(gain * deepest).min(gain * 300.0);
            system[row][row].re += ratios[row];
        }
        invert(&mut system, waves);

        let (mut residual, mut freedom) = (total, Real::splat(simd, live_mics));
        for row in 0..waves {
            found[row] = ComplexX16::zero(simd);
            for column in 0..waves {
                found[row] = found[row] + system[row][column] * beams[column];
            }
            gains[row] = (-ratios[row].mul_sub(system[row][row].re, 1.0)).max(1e-4);
            residual = residual - (found[row].conj() * beams[row]).re - ratios[row] * found[row].power();
            freedom -= gains[row];
            let uncertainty = noise_power * system[row][row].re;
            powers[row] = blend(&band.wave_powers[row], found[row].power() + uncertainty, WAVE_FORGETTING);
        }
        noise_power = blend(&band.noise_power, residual.max(0.0) / freedom.max(0.5), NOISE_FORGETTING) + TINY;
    }
    for wave in 0..waves {
        powers[wave].store_array(&mut band.wave_powers[wave]);
    }
    noise_power.store_array(&mut band.noise_power);

    let beam = match settings.method {
        BeamMethod::DelaySum => {
            inner(simd, &band.steering[..mics], spectra).scale(Real::splat(simd, 1.0 / live_mics))
        }
        BeamMethod::Superdirective => beams[0].scale(band.gram[0][0].load(simd).re.recip()),
        BeamMethod::Mvdr | BeamMethod::Learned => {
            let absent = -gains[0] + 1.0;
            let weight =
                if settings.target_sounds { absent * absent * LEARNING_BESIDE_TARGET } else { absent };
            band.noise.learn(simd, spectra, total, weight.max(0.0));
            found[0].scale(gains[0].recip())
        }
    };
    if settings.post_filter { beam.scale(gains[0].max(LOWEST_GAIN)) } else { beam }.store()
}

#[inline(always)]
fn blend<S: Simd>(before: &[f32; LANES], now: Real<S>, keep: f32) -> Real<S> {
    (Real::load_array_ref(now.simd, before) - now).mul_add(keep, now)
}

/// Gauss-Jordan in place. The matrix is positive definite, so it needs no pivoting.
#[inline(always)]
fn invert<S: Simd>(matrix: &mut [[ComplexX16<S>; MAX_WAVES]; MAX_WAVES], size: usize) {
    for pivot in 0..size {
        let reciprocal = matrix[pivot][pivot].re.recip();
        matrix[pivot][pivot] = ComplexX16::real(Real::splat(reciprocal.simd, 1.0));
        for column in 0..size {
            matrix[pivot][column] = matrix[pivot][column].scale(reciprocal);
        }
        for row in (0..size).filter(|&row| row != pivot) {
            let factor = std::mem::replace(&mut matrix[row][pivot], ComplexX16::zero(reciprocal.simd));
            for column in 0..size {
                matrix[row][column] = matrix[row][column] - factor * matrix[pivot][column];
            }
        }
    }
}
