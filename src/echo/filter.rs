//! The paths from the references to the microphones, as a partitioned-block frequency-domain Kalman
//! filter (Kuech, Mabande and Enzner, ICASSP 2014).
//!
//! All microphones share one uncertainty and so one gain. That makes them cheap, and what the filter
//! wrongly takes from a talker it takes from all alike, which leaves the talker's direction as it was.
//! The observation noise is the error's own power, so double talk slows it down with no detector.

use std::collections::VecDeque;

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::block::{Block, BlockFft, CHUNKS, Powers, SILENCE, Spectrum, TINY, load, store};
use crate::dsp::complex_simd::{LANES, Real};

/// The length of a path in blocks: 256 ms.
pub(super) const PARTITIONS: usize = 16;
/// The forgetting factor of the error's power, for a step, and that power's weight as observation noise.
const NOISE_FORGETTING: f32 = 0.7;
const NOISE_WEIGHT: f32 = 6.0;
/// An error fills half of the FFT, and a path is cut back to half of it. These make up for that in the
/// paths' step, and in what the uncertainty learns from it.
const STEP: f32 = 1.5;
const LEARNED: f32 = 0.3;
/// The process noise of a step, as a part of the paths' power. The second is a part of their power at the
/// start, so that a filter that has learned silence still notices the loudspeaker coming back.
const CHANGE: f32 = 1e-5;
const LEAST_CHANGE: f32 = 1e-7;

/// The part of a new path's power that is expected in `partition`: the direct sound, and then a room.
fn expected_share(partition: usize) -> f32 {
    if partition == 0 { 1.0 } else { 0.1 * 0.6f32.powi(partition as i32 - 1) }
}

pub(super) struct Filter {
    pub level: Level,
    references: usize,
    /// `[partition][reference]`, which is called a *tap* here: the references' spectra, and the
    /// variance of each path's error.
    played: VecDeque<Spectrum>,
    uncertainty: Vec<Powers>,
    /// `[mic][tap]`
    paths: Vec<Spectrum>,
    /// The power gain that the paths were expected to have at the start.
    prior: f32,
    /// The partition that is next cut back to its own block of lags.
    turn: usize,
    /// `[mic]`: the newest estimate of the echo, and the error that it left.
    pub estimates: Vec<Spectrum>,
    pub errors: Vec<Spectrum>,
    /// The smoothed power of the errors, and the power of the echo that the uncertainty lets through.
    pub noise: Powers,
    pub misalignment: Powers,
}

impl Filter {
    pub fn new(mics: usize, references: usize) -> Self {
        let (taps, empty) = (PARTITIONS * references, Spectrum::default());
        Self {
            level: Level::new(),
            references,
            played: vec![empty; taps].into(),
            uncertainty: vec![SILENCE; taps],
            paths: vec![empty; mics * taps],
            prior: 0.0,
            turn: 0,
            estimates: vec![empty; mics],
            errors: vec![empty; mics],
            noise: SILENCE,
            misalignment: SILENCE,
        }
    }

    /// Forgets the paths, and expects new ones of this power gain.
    pub fn restart(&mut self, power_gain: f32) {
        self.paths.fill(Spectrum::default());
        (self.prior, self.turn, self.noise) = (power_gain, 0, SILENCE);
        for (tap, uncertainty) in self.uncertainty.iter_mut().enumerate() {
            uncertainty.fill(power_gain * expected_share(tap / self.references));
        }
    }

    /// Takes the references' next spectra.
    pub fn push(&mut self, spectra: impl Iterator<Item = Spectrum>) {
        self.played.rotate_right(self.references);
        self.played.iter_mut().zip(spectra).for_each(|(slot, spectrum)| *slot = spectrum);
    }

    /// Returns the echo that it expects in what `mic` has `heard`, and keeps the error.
    pub fn estimate(&mut self, fft: &mut BlockFft, mic: usize, heard: &Block) -> Block {
        dispatch!(self.level, simd => convolve(simd, self, mic));
        let [_, echo] = fft.inverse(&self.estimates[mic]);
        self.errors[mic] = fft.forward([SILENCE, std::array::from_fn(|n| heard[n] - echo[n])]);
        echo
    }

    /// Learns from the errors of all microphones.
    pub fn adapt(&mut self, fft: &mut BlockFft) {
        dispatch!(self.level, simd => adapt(simd, self));
        // The first partition holds nearly all the power, and the others can wait for their turn.
        self.turn = self.turn % (PARTITIONS - 1) + 1;
        for paths in self.paths.chunks_exact_mut(self.played.len()) {
            for partition in [0, self.turn] {
                for path in &mut paths[partition * self.references..][..self.references] {
                    let [own_lags, _] = fft.inverse(path);
                    *path = fft.forward([own_lags, SILENCE]);
                }
            }
        }
    }

    /// Takes it that, in each chunk of bins, the paths have changed by this part of their power.
    pub fn doubt(&mut self, changes: &[f32; CHUNKS]) {
        let taps = self.played.len();
        for (tap, uncertainty) in self.uncertainty.iter_mut().enumerate() {
            for (chunk, bins) in uncertainty.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                let own = self.paths[tap..].iter().step_by(taps).map(|path| &path[chunk]);
                let sum: f32 =
                    own.flat_map(|bins| bins.re.iter().chain(&bins.im)).map(|part| part * part).sum();
                let least = changes[chunk] * sum / (LANES * self.errors.len()) as f32;
                bins.iter_mut().for_each(|bin| *bin = bin.max(least));
            }
        }
    }
}

#[simd]
fn convolve<S: Simd>(simd: S, own: &mut Filter, mic: usize) {
    let sums = &mut own.estimates[mic];
    *sums = Spectrum::default();
    for (path, played) in own.paths[mic * own.played.len()..].iter().zip(&own.played) {
        for ((sum, path), played) in sums.iter_mut().zip(path).zip(played) {
            *sum = (sum.load(simd) + path.load(simd) * played.load(simd)).store();
        }
    }
}

#[simd]
fn adapt<S: Simd>(simd: S, own: &mut Filter) {
    let (taps, per_mic, zero) = (own.played.len(), 1.0 / own.errors.len() as f32, Real::splat(simd, 0.0));
    let mut per_variance = SILENCE;
    for chunk in 0..CHUNKS {
        let (mut error, mut misalignment) = (zero, zero);
        for errors in &own.errors {
            error += errors[chunk].load(simd).power();
        }
        for (uncertainty, played) in own.uncertainty.iter().zip(&own.played) {
            misalignment += load(simd, uncertainty, chunk) * played[chunk].load(simd).power();
        }
        let noise =
            load(simd, &own.noise, chunk) * NOISE_FORGETTING + error * ((1.0 - NOISE_FORGETTING) * per_mic);
        store(noise, &mut own.noise, chunk);
        store(misalignment, &mut own.misalignment, chunk);
        store((misalignment + noise * NOISE_WEIGHT + TINY).recip(), &mut per_variance, chunk);
    }
    for (tap, (uncertainty, played)) in own.uncertainty.iter_mut().zip(&own.played).enumerate() {
        let least_change = LEAST_CHANGE * own.prior * expected_share(tap / own.references);
        for chunk in 0..CHUNKS {
            let (before, played) = (load(simd, uncertainty, chunk), played[chunk].load(simd));
            let weight = before * load(simd, &per_variance, chunk);
            let (gain, mut power) = (played.conj().scale(weight * STEP), zero);
            for (mic, errors) in own.errors.iter().enumerate() {
                let stored = &mut own.paths[mic * taps + tap][chunk];
                let path = stored.load(simd) + gain * errors[chunk].load(simd);
                (*stored, power) = (path.store(), power + path.power());
            }
            let after = before - before * weight * played.power() * LEARNED
                + power * (CHANGE * per_mic)
                + least_change;
            store(after, uncertainty, chunk);
        }
    }
}
