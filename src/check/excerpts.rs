//! Cuts the sound into short excerpts, and keeps those in which a source is clearest.

use std::ops::Range;

use num_complex::Complex32;

use super::arrivals::Correlator;
use super::geometry::{diffuse_coherence, positions_in_samples};
use crate::array::{Array, pairs};
use crate::error::Result;
use crate::front::{Resampler, Transform, slide};
use crate::model::{BINS, FFT, FRAME_STEP, RATE_HZ};

/// A quarter of a second: about a syllable, so mostly one talker in one place.
const EXCERPT_FRAMES: usize = 16;
/// Eight seconds in all.
const KEPT: usize = 32;
/// 94 Hz: lower bins hold an offset's leakage, and hum.
const LOWEST_BIN: usize = 3;
/// The part of the input's band that its anti-alias filter leaves alone.
const PASSBAND: f32 = 0.95;
/// Of the running mean that an onset stands out from: a time constant of 70 ms.
const ONSET_SMOOTHING: f32 = 0.2;
/// Frames that this mean needs to settle.
const SETTLING_FRAMES: u64 = 3;
/// A frame with less than this part of the loudest microphone's power (−60 dB) is a gap.
const GAP: f32 = 1e-6;
/// Gaps count only beside this much power, about −80 dBFS: a quieter input can round to zero.
const AUDIBLE: f32 = 5e-4;

/// In polar form, since every pair needs the phases alone.
pub(super) struct Spectrum {
    /// Of unit length, or zero.
    pub phasors: [Complex32; BINS],
    pub magnitudes: [f32; BINS],
}

#[derive(Default)]
pub(super) struct Excerpt {
    /// `[frame][mic]`
    pub spectra: Vec<Vec<Spectrum>>,
    /// `[frame][bin]`: how likely it is to be direct sound.
    pub weights: Vec<[f32; BINS]>,
    clarity: f32,
}

/// How one microphone's level moved from frame to frame.
#[derive(Clone, Default)]
pub(super) struct Envelope {
    frames: u64,
    gaps: u64,
    sum_db: f64,
    sum_of_squares: f64,
}

impl Envelope {
    fn take(&mut self, power: f32, loudest: f32) {
        let level_db = 10.0 * f64::from(power.max(f32::MIN_POSITIVE)).log10();
        self.frames += 1;
        self.gaps += u64::from(loudest > AUDIBLE && power < GAP * loudest);
        self.sum_db += level_db;
        self.sum_of_squares += level_db * level_db;
    }

    /// The share of the time in which it was silent and another was not.
    pub fn gap_share(&self) -> f32 {
        self.gaps as f32 / self.frames.max(1) as f32
    }

    /// The standard deviation of its level.
    pub fn swing_db(&self) -> f32 {
        let frames = self.frames.max(1) as f64;
        (self.sum_of_squares / frames - (self.sum_db / frames).powi(2)).max(0.0).sqrt() as f32
    }
}

/// What is kept of the sound.
pub(super) struct Heard {
    pub mics: usize,
    /// The bins that can be trusted.
    pub band: Range<usize>,
    pub excerpts: Vec<Excerpt>,
    pub envelopes: Vec<Envelope>,
}

pub(super) struct Collector {
    resampler: Resampler,
    transform: Transform,
    correlator: Correlator,
    /// The newest `FFT` samples of each microphone.
    recent: Vec<[f32; FFT]>,
    steps: u64,
    /// Low in bins where diffuse noise is coherent, and would pass for a source at zero delay.
    bin_weights: [f32; BINS],
    mean_power: [f32; BINS],
    current: Excerpt,
    heard: Heard,
}

impl Collector {
    pub fn new(array: &Array, rate_hz: u32, channels: usize, channel_map: Vec<usize>) -> Result<Self> {
        let (mics, positions) = (channel_map.len(), positions_in_samples(array));
        let resampler = Resampler::new(rate_hz, channels, channel_map, FRAME_STEP)?;
        let bandwidth = PASSBAND * (rate_hz as f32 / RATE_HZ as f32).min(1.0);
        let band = LOWEST_BIN..(bandwidth * BINS as f32) as usize;
        let mut bin_weights = [0.0; BINS];
        for bin in band.clone() {
            let coherent =
                |(i, j): (usize, usize)| diffuse_coherence(positions[i].distance(positions[j]), bin as f32);
            let sum: f32 = pairs(mics).map(|pair| coherent(pair).max(0.0)).sum();
            bin_weights[bin] = 1.0 - sum / pairs(mics).count() as f32;
        }
        Ok(Self {
            resampler,
            transform: Transform::new(FFT),
            correlator: Correlator::new(),
            recent: vec![[0.0; FFT]; mics],
            steps: 0,
            bin_weights,
            mean_power: [0.0; BINS],
            current: Excerpt::default(),
            heard: Heard { mics, band, excerpts: Vec::new(), envelopes: vec![Envelope::default(); mics] },
        })
    }

    pub fn push(&mut self, mut samples: &[f32]) -> Result<()> {
        while let Some(step) = self.resampler.advance(&mut samples)? {
            for (recent, new) in self.recent.iter_mut().zip(step) {
                slide(recent, new);
            }
            self.steps += 1;
            if self.steps >= (FFT / FRAME_STEP) as u64 {
                self.take_frame();
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Heard {
        if self.current.spectra.len() >= EXCERPT_FRAMES / 2 {
            self.close_excerpt();
        }
        self.heard
    }

    fn take_frame(&mut self) {
        let spectra = self.spectra();
        let in_band = |spectrum: &Spectrum| -> f32 {
            self.heard.band.clone().map(|bin| spectrum.magnitudes[bin].powi(2)).sum()
        };
        let powers: Vec<f32> = spectra.iter().map(in_band).collect();
        let loudest = powers.iter().copied().fold(0.0, f32::max);
        if loudest == 0.0 {
            return;
        }
        for (envelope, &power) in self.heard.envelopes.iter_mut().zip(&powers) {
            envelope.take(power, loudest);
        }
        let weights = self.weigh(&spectra);
        if self.steps > SETTLING_FRAMES + 1 {
            self.current.spectra.push(spectra);
            self.current.weights.push(weights);
        }
        if self.current.spectra.len() == EXCERPT_FRAMES {
            self.close_excerpt();
        }
    }

    fn spectra(&mut self) -> Vec<Spectrum> {
        let transform = |recent: &[f32; FFT]| {
            // Without its offset, a constant has no spectrum at all rather than one of rounding errors.
            let mut spectrum = [Complex32::ZERO; BINS];
            self.transform.run(&recent.map(|sample| sample - recent[0]), &mut spectrum);
            let magnitudes = spectrum.map(|value| value.norm_sqr().sqrt());
            let phasor = |bin: usize| {
                if magnitudes[bin] > 0.0 { spectrum[bin] / magnitudes[bin] } else { Complex32::ZERO }
            };
            Spectrum { phasors: std::array::from_fn(phasor), magnitudes }
        };
        self.recent.iter().map(transform).collect()
    }

    /// Direct sound comes before its echoes, so a rising bin counts up to 16 times a steady one.
    fn weigh(&mut self, spectra: &[Spectrum]) -> [f32; BINS] {
        std::array::from_fn(|bin| {
            let power: f32 = spectra.iter().map(|spectrum| spectrum.magnitudes[bin].powi(2)).sum();
            let rise = power / (power + self.mean_power[bin] + f32::MIN_POSITIVE);
            self.mean_power[bin] += ONSET_SMOOTHING * (power - self.mean_power[bin]);
            self.bin_weights[bin] * rise.powi(4)
        })
    }

    fn close_excerpt(&mut self) {
        let mut excerpt = std::mem::take(&mut self.current);
        // A chain of pairs ranks as well as all of them do, at a cost linear in the microphones.
        let chain = (1..self.heard.mics).map(|mic| self.correlator.correlate(&excerpt, mic - 1, mic).peak());
        excerpt.clarity = chain.sum();
        let kept = &mut self.heard.excerpts;
        kept.insert(kept.partition_point(|other| other.clarity >= excerpt.clarity), excerpt);
        kept.truncate(KEPT);
    }
}
