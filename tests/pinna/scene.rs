//! Synthetic sound with a known answer: plane waves, delayed exactly in the frequency domain.

use std::f32::consts::TAU;
use std::ops::Range;

use num_complex::Complex32;
use pinna::{Array, Backend, Locator, Mic, Options, Source};
use proptest::test_runner::{Config, RngSeed};
use realfft::RealFftPlanner;

pub struct Scene {
    pub array: Array,
    pub rate_hz: u32,
    pub channels: usize,
    /// Interleaved.
    pub samples: Vec<f32>,
    rng: fastrand::Rng,
}

impl Scene {
    /// Nothing but the microphones' own hiss, 30 dB below the sources to come.
    pub fn new(array: &Array, rate_hz: u32, channels: usize, seconds: f32) -> Self {
        let mut rng = fastrand::Rng::with_seed(7);
        let len = (seconds * rate_hz as f32) as usize / 2 * 2;
        let samples = (0..len * channels).map(|_| 0.006 * (rng.f32() - 0.5)).collect();
        Self { array: array.clone(), rate_hz, channels, samples, rng }
    }

    /// At 16 kHz, with as many pairs of channels as the microphones need.
    pub fn around(array: &Array, seconds: f32) -> Self {
        Self::new(
            array,
            16000,
            array.mics().iter().map(|mic| mic.channel / 2 * 2 + 2).max().unwrap(),
            seconds,
        )
    }

    pub fn len(&self) -> usize {
        self.samples.len() / self.channels
    }

    /// Adds noise in bursts like syllables.
    pub fn talker(mut self, azimuth_deg: f32, elevation_deg: f32, during_s: Range<f32>) -> Self {
        let (rate_hz, pace_hz, phase) = (self.rate_hz as f32, 3.0 + 2.0 * self.rng.f32(), self.rng.f32());
        let dry = (0..self.len()).map(|n| {
            let time_s = n as f32 / rate_hz;
            let syllable = (TAU * (pace_hz * time_s + phase)).sin().max(0.0);
            0.4 * (self.rng.f32() - 0.5) * syllable * f32::from(during_s.contains(&time_s))
        });
        let dry = dry.collect();
        self.wave(azimuth_deg, elevation_deg, dry)
    }

    /// Adds steady noise from all around.
    pub fn diffuse_noise(mut self) -> Self {
        for _ in 0..60 {
            let (azimuth_deg, elevation_deg) = self.any_direction_deg();
            let dry = (0..self.len()).map(|_| 0.03 * (self.rng.f32() - 0.5)).collect();
            self = self.wave(azimuth_deg, elevation_deg, dry);
        }
        self
    }

    /// Adds `dry` from `start_s` on.
    pub fn sound(self, azimuth_deg: f32, start_s: f32, dry: &[f32]) -> Self {
        let placed = placed(dry, start_s, self.len());
        self.wave(azimuth_deg, 10.0, placed)
    }

    /// Adds the reverberation of `dry` from all around, as loud as `dry` itself, with an RT60 of 0.6 s.
    pub fn reverberation(mut self, dry: &[f32]) -> Self {
        let delays_s: Vec<f32> = (0..80).map(|_| 0.02 + 0.4 * self.rng.f32()).collect();
        let decay = |delay_s: f32| 0.001f32.powf(delay_s / 0.6);
        let total = delays_s.iter().map(|&delay_s| decay(delay_s).powi(2)).sum::<f32>().sqrt();
        for delay_s in delays_s {
            let (azimuth_deg, elevation_deg) = self.any_direction_deg();
            let gain = decay(delay_s) / total * if self.rng.bool() { 1.0 } else { -1.0 };
            let reflection = placed(dry, delay_s, self.len()).iter().map(|sample| gain * sample).collect();
            self = self.wave(azimuth_deg, elevation_deg, reflection);
        }
        self
    }

    fn any_direction_deg(&mut self) -> (f32, f32) {
        (360.0 * self.rng.f32(), (2.0 * self.rng.f32() - 1.0).asin().to_degrees())
    }

    pub fn wave(mut self, azimuth_deg: f32, elevation_deg: f32, mut dry: Vec<f32>) -> Self {
        let (len, mut planner) = (self.len(), RealFftPlanner::new());
        let mut spectrum = vec![Complex32::ZERO; len / 2 + 1];
        planner.plan_fft_forward(len).process(&mut dry, &mut spectrum).unwrap();
        spectrum[len / 2] = Complex32::ZERO;
        let toward = unit_vector(azimuth_deg, elevation_deg);
        for mic in self.array.mics() {
            let lead = dot(mic.position_m, toward) / 343.0 * self.rate_hz as f32;
            let turned = |(bin, value): (usize, &Complex32)| {
                value * Complex32::cis(TAU * bin as f32 * lead / len as f32)
            };
            let mut shifted: Vec<_> = spectrum.iter().enumerate().map(turned).collect();
            planner.plan_fft_inverse(len).process(&mut shifted, &mut dry).unwrap();
            for (instant, sample) in self.samples.chunks_mut(self.channels).zip(&dry) {
                instant[mic.channel] += sample / len as f32;
            }
        }
        self
    }

    /// All estimates on the CPU, with otherwise default options.
    pub fn locate(&self) -> Vec<Moment> {
        self.locate_with(&options(Backend::Cpu), self.len())
    }

    /// All estimates, from blocks of `block_len` samples per channel.
    pub fn locate_with(&self, options: &Options, block_len: usize) -> Vec<Moment> {
        let mut locator = Locator::new(&self.array, self.rate_hz, self.channels, options).unwrap();
        let mut moments = Vec::new();
        for block in self.samples.chunks(block_len * self.channels) {
            let keep = |estimate: pinna::Estimate| {
                moments.push(Moment { t: estimate.time_s, sources: estimate.sources.to_vec() })
            };
            locator.process(block, keep).unwrap();
        }
        moments
    }

    /// As a device delivers it.
    pub fn pcm16(&self) -> Vec<u8> {
        self.samples.iter().flat_map(|sample| ((sample * 32768.0) as i16).to_le_bytes()).collect()
    }

    pub fn wav(&self) -> Vec<u8> {
        wav(1, 16, self.rate_hz, self.channels, &self.pcm16())
    }
}

/// `len` samples at 16 kHz, with `sound` from `start_s` on.
pub fn placed(sound: &[f32], start_s: f32, len: usize) -> Vec<f32> {
    let mut samples = [&vec![0.0; (start_s * 16e3) as usize], sound].concat();
    samples.resize(len, 0.0);
    samples
}

/// Steady white noise at 16 kHz, of the level that [`voices`] have.
pub fn fan(seconds: f32) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(5);
    (0..(seconds * 16e3) as usize).map(|_| 0.17 * (rng.f32() - 0.5)).collect()
}

/// Two voices that no model has trained on: 4 s at 16 kHz and −26 dB.
pub fn voices() -> [Vec<f32>; 2] {
    let mut reader =
        flac_codec::decode::FlacSampleReader::new(&include_bytes!("../data/voices.flac")[..]).unwrap();
    let mut levels = Vec::new();
    reader.read_to_end(&mut levels).unwrap();
    let samples: Vec<f32> = levels.into_iter().map(|level| level as f32).collect();
    let gain = 10f32.powf((-26.0 - level_db(&samples, 0.0..8.0)) / 20.0);
    [0, 1].map(|channel| samples[channel..].iter().step_by(2).map(|sample| gain * sample).collect())
}

/// The scale-invariant signal-to-distortion ratio of `heard`, which is aligned with `dry`.
pub fn sdr_db(dry: &[f32], heard: &[f32]) -> f32 {
    let product = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| f64::from(a * b)).sum::<f64>();
    let signal = product(dry, heard).powi(2) / product(dry, dry);
    10.0 * (signal / (product(heard, heard) - signal)).log10() as f32
}

/// A plain WAV file.
pub fn wav(tag: u16, bits: u16, rate_hz: u32, channels: usize, data: &[u8]) -> Vec<u8> {
    let (stride, size) = (channels as u16 * bits / 8, data.len() as u32);
    [
        &b"RIFF"[..],
        &(36 + size).to_le_bytes(),
        b"WAVEfmt \x10\0\0\0",
        &tag.to_le_bytes(),
        &(channels as u16).to_le_bytes(),
        &rate_hz.to_le_bytes(),
        &(rate_hz * u32::from(stride)).to_le_bytes(),
        &stride.to_le_bytes(),
        &bits.to_le_bytes(),
        b"data",
        &size.to_le_bytes(),
        data,
    ]
    .concat()
}

#[derive(Clone, Debug, PartialEq)]
pub struct Moment {
    pub t: f64,
    pub sources: Vec<Source>,
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn options(backend: Backend) -> Options {
    let mut options = Options::default();
    options.backend = backend;
    options
}

pub fn preset(name: &str) -> Array {
    Array::preset(name).unwrap()
}

pub fn array(positions_m: impl IntoIterator<Item = [f32; 3]>) -> Array {
    Array::new(positions_m.into_iter().enumerate().map(|(channel, at)| Mic::new(channel, at))).unwrap()
}

/// Microphones spread evenly around a level circle.
#[allow(dead_code, reason = "the benchmarks use it")]
pub fn ring(mics: usize, radius_m: f32) -> Array {
    array((0..mics).map(|i| unit_vector(360.0 * i as f32 / mics as f32, 0.0).map(|part| part * radius_m)))
}

/// Microphones spread evenly over a sphere.
pub fn sphere(mics: usize, radius_m: f32) -> Array {
    let elevation_deg = |i: usize| (2.0 * (i as f32 + 0.5) / mics as f32 - 1.0).asin().to_degrees();
    array((0..mics).map(|i| unit_vector(137.5 * i as f32, elevation_deg(i)).map(|part| part * radius_m)))
}

pub fn unit_vector(azimuth_deg: f32, elevation_deg: f32) -> [f32; 3] {
    let (azimuth, elevation) = (azimuth_deg.to_radians(), elevation_deg.to_radians());
    [elevation.cos() * azimuth.cos(), elevation.cos() * azimuth.sin(), elevation.sin()]
}

fn dot(a: [f32; 3], b: [f32; 3]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The angle between a source and the truth.
pub fn error_deg(source: &Source, azimuth_deg: f32, elevation_deg: f32) -> f32 {
    let reported =
        unit_vector(source.azimuth_deg.unwrap_or(azimuth_deg), source.elevation_deg.unwrap_or(elevation_deg));
    dot(reported, unit_vector(azimuth_deg, elevation_deg)).min(1.0).acos().to_degrees()
}

pub fn azimuth_gap_deg(a: f32, b: f32) -> f32 {
    ((a - b + 180.0).rem_euclid(360.0) - 180.0).abs()
}

/// The level of a stretch of 16 kHz audio.
pub fn level_db(audio: &[f32], during_s: Range<f32>) -> f32 {
    let part = &audio[(during_s.start * 16e3) as usize..(during_s.end * 16e3) as usize];
    10.0 * (part.iter().map(|sample| sample * sample).sum::<f32>() / part.len() as f32).log10()
}

pub fn first_mic(scene: &Scene) -> Vec<f32> {
    scene.samples[scene.array.mics()[0].channel..].iter().step_by(scene.channels).copied().collect()
}

pub fn from_pcm16(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&bytes| f32::from(i16::from_le_bytes(bytes)) / 32768.0).collect()
}

pub fn to_pcm16(samples: &[f32]) -> Vec<u8> {
    samples.iter().flat_map(|sample| ((sample * 32768.0).round() as i16).to_le_bytes()).collect()
}
