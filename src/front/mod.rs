//! The front end: interleaved samples at any rate in, spectra at the model's rate out.

mod health;
mod resample;
mod transform;

use arrayvec::ArrayVec;
use num_complex::Complex32;

use crate::array::{MAX_MICS, MicSet};
use crate::error::Result;
use crate::model::{BINS, FFT, FRAME_STEP, RATE_HZ};
pub(crate) use health::Health;
pub(crate) use resample::Resampler;
pub(crate) use transform::Transform;

/// A frame that varies by less than this part of its level is a constant with rounding noise.
const FLAT: f32 = 1e-5;

pub(crate) struct FrontEnd {
    resampler: Resampler,
    /// The newest `FFT` samples of each microphone.
    recent: Vec<[f32; FFT]>,
    /// Samples still to come before `recent` is full.
    missing: usize,
    transform: Transform,
    health: Health,
    /// A slower input has nothing from this bin up but the resampler's images, whose phases lie.
    first_empty_bin: usize,
}

impl FrontEnd {
    /// `channel_map` gives each microphone's place among the input's `channels`.
    pub fn new(rate_hz: u32, channels: usize, channel_map: Vec<usize>) -> Result<Self> {
        Ok(Self {
            recent: vec![[0.0; FFT]; channel_map.len()],
            health: Health::new(channel_map.len()),
            resampler: Resampler::new(rate_hz, channels, channel_map, FRAME_STEP)?,
            missing: FFT,
            transform: Transform::new(FFT),
            first_empty_bin: if rate_hz < RATE_HZ {
                FFT / 2 * rate_hz as usize / RATE_HZ as usize
            } else {
                BINS
            },
        })
    }

    /// Takes from `samples` until a frame is complete, and says whether one is.
    pub fn advance(&mut self, samples: &mut &[f32]) -> Result<bool> {
        while let Some(step) = self.resampler.advance(samples)? {
            for (recent, new) in self.recent.iter_mut().zip(step) {
                slide(recent, new);
            }
            self.missing = self.missing.saturating_sub(FRAME_STEP);
            if self.missing == 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Writes the frame's spectra as `[mic][bin]`. A microphone that gives a constant or has died
    /// gets zeros, and the number of the others is returned.
    pub fn spectra(&mut self, spectra: &mut [Complex32]) -> usize {
        let mut powers = ArrayVec::<f32, MAX_MICS>::new();
        for (recent, spectrum) in self.recent.iter().zip(spectra.chunks_exact_mut(BINS)) {
            let tolerance = FLAT * recent[0].abs();
            if recent.iter().all(|sample| (sample - recent[0]).abs() <= tolerance) {
                spectrum.fill(Complex32::ZERO);
            } else {
                self.transform.run(recent, spectrum);
                spectrum[self.first_empty_bin..].fill(Complex32::ZERO);
            }
            powers.push(Health::power(spectrum));
        }
        self.health.update(&powers);
        for (mic, spectrum) in spectra.chunks_exact_mut(BINS).enumerate() {
            if self.dead_mics().contains(mic) {
                spectrum.fill(Complex32::ZERO);
                powers[mic] = 0.0;
            }
        }
        powers.iter().filter(|&&power| power > 0.0).count()
    }

    pub fn dead_mics(&self) -> MicSet {
        self.health.dead()
    }

    /// The time of the newest sample taken.
    pub fn time_s(&self) -> f64 {
        self.resampler.time_s()
    }
}

/// Drops the oldest samples of `frame` to make room for `new` at its end.
pub(crate) fn slide(frame: &mut [f32], new: &[f32]) {
    let kept = frame.len() - new.len();
    frame.copy_within(new.len().., 0);
    frame[kept..].copy_from_slice(new);
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;

    /// The last spectra of half a second of two channels, and how many of them sound.
    fn last_spectra(rate_hz: u32, signal: impl Fn(f64) -> f64, delay_s: f64) -> (Vec<Complex32>, usize) {
        let times = (0..rate_hz / 2).map(|n| f64::from(n) / f64::from(rate_hz));
        let samples: Vec<f32> = times.flat_map(|t| [signal(t) as f32, signal(t - delay_s) as f32]).collect();
        let mut front = FrontEnd::new(rate_hz, 2, vec![0, 1]).unwrap();
        let (mut spectra, mut sounding, mut rest) = (vec![Complex32::ZERO; 2 * BINS], 0, &samples[..]);
        while front.advance(&mut rest).unwrap() {
            sounding = front.spectra(&mut spectra);
        }
        assert_eq!(front.time_s(), f64::from(rate_hz / 2) / f64::from(rate_hz));
        (spectra, sounding)
    }

    #[test]
    fn a_tone_keeps_its_level_and_delay_at_every_rate() {
        for rate_hz in [8000, 11025, 16000, 31250, 44100, 48000, 192_000] {
            let (spectra, _) = last_spectra(rate_hz, |t| (TAU * 2000.0 * t).sin(), 100e-6);
            let (first, second) = (spectra[64], spectra[BINS + 64]);
            assert!((first.norm() / 128.0 - 1.0).abs() < 0.01, "{rate_hz} Hz: {}", first.norm());
            let delay_us = (first * second.conj()).arg() / (TAU * 2000.0) as f32 * 1e6;
            assert!((delay_us - 100.0).abs() < 0.1, "{rate_hz} Hz: {delay_us} µs");
        }
    }

    #[test]
    fn ultrasound_does_not_fold_into_the_band() {
        let (spectra, _) = last_spectra(48000, |t| (TAU * 11000.0 * t).sin(), 0.0);
        let loudest = spectra.iter().map(|bin| bin.norm()).fold(0.0, f32::max);
        assert!(20.0 * (loudest / 128.0).log10() < -80.0);
    }

    #[test]
    fn a_constant_offset_is_silence() {
        for rate_hz in [8000, 16000, 44100] {
            assert_eq!(last_spectra(rate_hz, |_| 0.3, 0.0).1, 0, "{rate_hz} Hz");
        }
    }
}
