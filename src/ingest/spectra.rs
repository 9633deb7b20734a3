//! The short-time spectra that the engines take, in a ring of whole batches.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use num_complex::Complex32;

use super::health::Health;
use super::mixing::Mixing;
use super::ring::{Ring, is_constant};
use crate::array::MicSet;
use crate::dsp::complex_simd::{ComplexX16, Real};
use crate::dsp::{OFFSET_BINS, RATE_HZ, Transform, sum_of};
use crate::model::{BINS, FFT, FRAMES_PER_HOP};
use crate::workers::Workers;

/// The power of each bin but the last.
pub(crate) type BinPowers = [f32; BINS - 1];

/// The frames of whole hops.
#[derive(Clone, Copy)]
pub(crate) struct Frames<'a> {
    /// `[frame][mic][bin]`
    pub spectra: &'a [Complex32],
    /// For each frame, the sums over the microphones.
    pub powers: &'a [BinPowers],
    /// For each frame, how many microphones have a spectrum that is not all zero. It is at least 2.
    pub sounding: &'a [f32],
}

pub(super) struct Spectra {
    level: Level,
    mics: usize,
    batch_frames: u64,
    /// One for each thread.
    transforms: Vec<Transform>,
    /// A slower input has nothing from this bin up but the resampler's images, whose phases lie.
    first_empty_bin: usize,
    health: Health,
    mixing: Mixing,
    /// `[slot][mic][bin]`, where a frame's slot is its number modulo the ring's length.
    bins: Vec<Complex32>,
    /// `[slot][mic]`: the powers that [`Health`] compares.
    powers: Vec<f32>,
    /// `[slot]`, as [`Frames`] has them.
    bin_powers: Vec<BinPowers>,
    sounding: Vec<f32>,
}

impl Spectra {
    pub fn new(rate_hz: u32, mics: usize, batch_hops: usize, past_hops: usize, threads: usize) -> Self {
        let frames = (past_hops.next_multiple_of(batch_hops) + batch_hops) * FRAMES_PER_HOP;
        Self {
            level: Level::new(),
            mics,
            batch_frames: (batch_hops * FRAMES_PER_HOP) as u64,
            transforms: (0..threads).map(|_| Transform::new(FFT)).collect(),
            first_empty_bin: if rate_hz < RATE_HZ {
                FFT / 2 * rate_hz as usize / RATE_HZ as usize
            } else {
                BINS
            },
            health: Health::new(mics),
            mixing: Mixing::new(mics),
            bins: vec![Complex32::ZERO; frames * mics * BINS],
            powers: vec![0.0; frames * mics],
            bin_powers: vec![[0.0; BINS - 1]; frames],
            sounding: vec![0.0; frames],
        }
    }

    pub fn reset(&mut self) {
        self.health.reset();
        self.mixing.reset();
    }

    /// The first frame of the batch after that of `frame`.
    pub fn batch_end(&self, frame: u64) -> u64 {
        (frame + 1).next_multiple_of(self.batch_frames)
    }

    /// Computes `frames`, which lie in one batch. A microphone that gives a constant gets zeros.
    pub fn transform(&mut self, ring: &Ring, frames: Range<u64>, workers: &Workers) {
        let (mics, slots, first_empty_bin) = (self.mics, self.slots(frames.clone()), self.first_empty_bin);
        let frames_each = slots.len().div_ceil(self.transforms.len()).max(1);
        let spectra = self.bins.as_chunks_mut::<BINS>().0[slots.start * mics..slots.end * mics]
            .chunks_mut(frames_each * mics);
        let powers = self.powers[slots.start * mics..].chunks_mut(frames_each * mics);
        let (sums, level) = (self.bin_powers[slots.start..].chunks_mut(frames_each), self.level);
        let jobs = spectra.zip(powers).zip(sums).zip(frames.step_by(frames_each)).zip(&mut self.transforms);
        workers.each(jobs, |((((spectra, powers), sums), first_frame), transform)| {
            for (index, (spectrum, power)) in spectra.iter_mut().zip(powers).enumerate() {
                let last_step = first_frame + (index / mics) as u64 + 1;
                ring.with_frame::<FFT>(index % mics, last_step, |frame| {
                    if is_constant(frame) {
                        spectrum.fill(Complex32::ZERO);
                    } else {
                        transform.run(frame, spectrum);
                        spectrum[first_empty_bin..].fill(Complex32::ZERO);
                    }
                });
                *power = Health::power(spectrum);
            }
            for (spectra, sums) in spectra.chunks(mics).zip(sums) {
                dispatch!(level, simd => sum_powers(simd, spectra, sums));
            }
        });
    }

    /// Checks the microphones on the next `frame`, and zeroes those that are dead, and returns them.
    pub fn examine(&mut self, frame: u64) -> MicSet {
        let slot = self.slots(frame..frame + 1).start;
        let spectra = &self.bins.as_chunks().0[slot * self.mics..][..self.mics];
        let powers = &self.powers[slot * self.mics..][..self.mics];
        self.health.update(spectra, powers);
        if powers.iter().any(|&power| power > 0.0) {
            self.mixing.update(spectra);
        }
        let dead = self.health.dead();
        let sounding = (0..self.mics).filter(|&mic| !dead.contains(mic) && powers[mic] > 0.0).count();
        if dead != MicSet::default() {
            self.change(frame, |spectra| {
                (0..spectra.len())
                    .filter(|&mic| dead.contains(mic))
                    .for_each(|mic| spectra[mic].fill(Complex32::ZERO));
            });
        }
        // With no pair left the maps are zero whatever they are divided by.
        self.sounding[slot] = if sounding < 2 { self.mics } else { sounding } as f32;
        dead
    }

    pub fn mixed(&self) -> MicSet {
        self.mixing.mixed()
    }

    /// The mean square of `frame` at the microphones that sound.
    pub fn mean_square(&self, frame: u64) -> f32 {
        let slot = self.slots(frame..frame + 1).start;
        let power = sum_of(&self.bin_powers[slot][OFFSET_BINS..], |power| power);
        mean_square_of(power / self.sounding[slot], FFT)
    }

    /// The sum of the fourth roots of some bands' powers, which rumble cannot rule as it does the mean square.
    pub fn loudness(&self, frame: u64) -> f32 {
        const EDGES: [usize; 9] = [8, 16, 32, 48, 64, 96, 128, 192, BINS - 1];
        let powers = &self.bin_powers[self.slots(frame..frame + 1).start];
        let of_band =
            |edges: &[usize]| sum_of(&powers[edges[0]..edges[1]], |power| power).min(f32::MAX).sqrt().sqrt();
        EDGES.windows(2).map(of_band).sum()
    }

    /// The powers of `frame`, as means over the microphones that sound.
    pub fn mean_powers(&self, frame: u64) -> BinPowers {
        let slot = self.slots(frame..frame + 1).start;
        let (mut powers, sounding) = (self.bin_powers[slot], self.sounding[slot]);
        powers.iter_mut().for_each(|power| *power /= sounding);
        powers
    }

    pub fn of_frame(&self, frame: u64) -> &[[Complex32; BINS]] {
        &self.bins.as_chunks().0[self.slots(frame..frame + 1).start * self.mics..][..self.mics]
    }

    /// Lets `change` work on the microphones' spectra of `frame`.
    pub fn change<T>(&mut self, frame: u64, change: impl FnOnce(&mut [[Complex32; BINS]]) -> T) -> T {
        let slot = self.slots(frame..frame + 1).start;
        let spectra = &mut self.bins.as_chunks_mut().0[slot * self.mics..][..self.mics];
        let outcome = change(spectra);
        dispatch!(self.level, simd => sum_powers(simd, spectra, &mut self.bin_powers[slot]));
        outcome
    }

    pub fn of_hops(&self, hops: Range<u64>) -> Frames<'_> {
        let slots = self.slots(hops.start * FRAMES_PER_HOP as u64..hops.end * FRAMES_PER_HOP as u64);
        Frames {
            spectra: &self.bins[slots.start * self.mics * BINS..slots.end * self.mics * BINS],
            powers: &self.bin_powers[slots.clone()],
            sounding: &self.sounding[slots],
        }
    }

    fn slots(&self, frames: Range<u64>) -> Range<usize> {
        let first = (frames.start % self.sounding.len() as u64) as usize;
        first..first + (frames.end - frames.start) as usize
    }
}

#[simd]
fn sum_powers<S: Simd>(simd: S, spectra: &[[Complex32; BINS]], sums: &mut BinPowers) {
    for (chunk, sums) in sums.as_chunks_mut().0.iter_mut().enumerate() {
        let mut sum = Real::splat(simd, 0.0);
        for spectrum in spectra {
            sum += ComplexX16::load_bins(simd, &spectrum.as_chunks().0[chunk]).power();
        }
        sum.store_array(sums);
    }
}

/// That of a frame of `len` samples whose bins have this `power`, by Parseval's theorem.
pub(super) fn mean_square_of(power: f32, len: usize) -> f32 {
    // The bins stand for their mirror images too, and a Hann window keeps 3/8 of the power.
    2.0 * power / (3.0 / 8.0 * (len * len) as f32)
}
