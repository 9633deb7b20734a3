//! Cuts the sound into short excerpts, and keeps those in which a source is clearest.

use super::arrivals::DelayEstimator;
use super::geometry::{diffuse_coherence, positions_in_samples};
use super::heard::{Envelope, Excerpt, Heard};
use super::reverberation::Reverberation;
use super::spectrum::Spectrum;
use crate::array::{Array, MicSet, pairs};
use crate::dsp::{RATE_HZ, Transform};
use crate::echo::may_be_echo;
use crate::error::Result;
use crate::ingest::{Capacity, Ingest};
use crate::model::{BINS, FFT};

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

pub(super) struct Collector {
    ingest: Ingest,
    transform: Transform,
    correlator: DelayEstimator,
    /// Low in bins where diffuse noise is coherent, and would pass for a source at zero delay.
    bin_weights: [f32; BINS],
    mean_power: [f32; BINS],
    current: Excerpt,
    heard: Heard,
}

impl Collector {
    pub fn new(array: &Array, rate_hz: u32, channels: usize) -> Result<Self> {
        let (mics, positions) = (array.mics().len(), positions_in_samples(array));
        let ingest = Ingest::new(array, rate_hz, channels, Capacity::default())?;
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
            ingest,
            transform: Transform::new(FFT),
            correlator: DelayEstimator::new(),
            bin_weights,
            mean_power: [0.0; BINS],
            current: Excerpt::default(),
            heard: Heard {
                mics,
                band,
                excerpts: Vec::new(),
                envelopes: vec![Envelope::default(); mics],
                reverberation: Reverberation::new(&positions),
                mixed: MicSet::default(),
            },
        })
    }

    pub fn push(&mut self, mut samples: &[f32]) -> Result<()> {
        while !samples.is_empty() {
            // The first frame ends with the second step.
            let first_step = self.ingest.now().steps.max(1);
            self.ingest.take(&mut samples)?;
            (first_step..self.ingest.now().steps).for_each(|step| self.take_frame(step));
        }
        Ok(())
    }

    pub fn finish(mut self) -> Heard {
        if self.current.spectra.len() >= EXCERPT_FRAMES / 2 {
            self.close_excerpt();
        }
        Heard { mixed: self.ingest.now().mixed_mics, ..self.heard }
    }

    fn take_frame(&mut self, step: u64) {
        let spectrum = |mic| Spectrum::of(self.ingest.frame(mic, step), &mut self.transform);
        let spectra: Vec<Spectrum> = (0..self.heard.mics).map(spectrum).collect();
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
        let mut weights = self.weigh(&spectra);
        // What is left of the loudspeaker's echo is no plane wave.
        for (bin, left) in self.ingest.echo_left(step).into_iter().flat_map(|left| &left.powers).enumerate() {
            let power: f32 = spectra.iter().map(|spectrum| spectrum.magnitudes[bin].powi(2)).sum();
            weights[bin] *= f32::from(!may_be_echo(power / spectra.len() as f32, *left));
        }
        if step > SETTLING_FRAMES {
            self.heard.reverberation.take(&spectra);
            self.current.spectra.push(spectra);
            self.current.weights.push(weights);
        }
        if self.current.spectra.len() == EXCERPT_FRAMES {
            self.close_excerpt();
        }
    }

    /// Direct sound comes before its reflections, so a rising bin counts up to 16 times a steady one.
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
