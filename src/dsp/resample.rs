//! Picks the microphones out of interleaved input and brings them to the model's rate.

use rubato::audioadapter_buffers::direct::SequentialSliceOfVecs as Planar;
use rubato::{
    Async, FixedAsync, Resampler as _, SincInterpolationParameters, SincInterpolationType, WindowFunction,
};

use super::decimate::{self, Decimator};
use super::{RATE_HZ, pick, usable};
use crate::error::{Error, Result};

/// The filter's length in samples of the slower rate, which delays the sound by 2 ms at 16 kHz.
const TAPS: f64 = 64.0;

enum Method {
    Copy,
    Decimate(Decimator),
    Sinc(Box<Async<f32>>),
}

/// Gives its output in steps of a fixed length, each as soon as the input allows, so that the
/// result does not depend on how the input was cut into blocks.
pub(crate) struct Resampler {
    channels: usize,
    channel_map: Vec<usize>,
    method: Method,
    /// Whether the filter's history holds anything yet.
    primed: bool,
    /// `[mic][sample]`, of which `filled` samples are in.
    input: Vec<Vec<f32>>,
    filled: usize,
    output: Vec<Vec<f32>>,
    /// Samples per channel since the start.
    taken: u64,
}

impl Resampler {
    pub fn new(rate_hz: u32, channels: usize, channel_map: Vec<usize>, step: usize) -> Result<Self> {
        let (mics, ratio) = (channel_map.len(), f64::from(RATE_HZ) / f64::from(rate_hz));
        let filter = SincInterpolationParameters::new(
            (TAPS / ratio.min(1.0)) as usize,
            WindowFunction::BlackmanHarris2,
        )
        .oversampling_factor(128)
        .interpolation(SincInterpolationType::Linear);
        let factor = (rate_hz / RATE_HZ) as usize;
        let (method, most_input) = match rate_hz {
            RATE_HZ => (Method::Copy, step),
            _ if rate_hz.is_multiple_of(RATE_HZ) => {
                (Method::Decimate(Decimator::new(factor, mics, step)), factor * step)
            }
            _ => {
                let sinc =
                    Async::new_sinc(ratio, 1.0, &filter, step, mics, FixedAsync::Output).map_err(failure)?;
                let most_input = sinc.input_frames_max();
                (Method::Sinc(Box::new(sinc)), most_input)
            }
        };
        Ok(Self {
            input: vec![vec![0.0; most_input]; mics],
            output: vec![vec![0.0; step]; mics],
            channels,
            channel_map,
            method,
            primed: false,
            filled: 0,
            taken: 0,
        })
    }

    /// Takes from `samples`, a whole number for each channel, until a step is complete. Returns
    /// that step as `[mic][sample]`, or `None` when `samples` ran out first.
    pub fn advance(&mut self, samples: &mut &[f32]) -> Option<&[Vec<f32>]> {
        if !self.primed && !samples.is_empty() {
            // Starting from zero would turn an offset into a click that all microphones share.
            for (input, &channel) in self.input.iter_mut().zip(&self.channel_map) {
                input.fill(usable(samples[channel]));
            }
            self.convert();
            self.primed = true;
        }
        let needed = if let Method::Sinc(sinc) = &self.method {
            sinc.input_frames_next()
        } else {
            self.input[0].len()
        };
        let count = (needed - self.filled).min(samples.len() / self.channels);
        let (now, later) = samples.split_at(count * self.channels);
        for (input, &channel) in self.input.iter_mut().zip(&self.channel_map) {
            pick(now, self.channels, channel, &mut input[self.filled..]);
        }
        *samples = later;
        self.filled += count;
        self.taken += count as u64;
        if self.filled < needed {
            return None;
        }
        self.filled = 0;
        self.convert();
        Some(&self.output)
    }

    pub fn reset(&mut self) {
        // Priming replaces the other methods' history.
        if let Method::Sinc(sinc) = &mut self.method {
            sinc.reset();
        }
        (self.primed, self.filled, self.taken) = (false, 0, 0);
    }

    /// Becomes one that has taken so many samples per channel, the last of them `last_step`. That is exact
    /// for a multiple of the model's rate, where it remembers less than a step.
    pub fn jump_to(&mut self, taken: u64, mut last_step: &[f32]) {
        (self.primed, self.filled) = (true, 0);
        if !matches!(self.method, Method::Copy) {
            self.advance(&mut last_step);
        }
        self.taken = taken;
    }

    /// How many output samples last as long as `input_len` samples at `rate_hz`.
    pub fn output_len(rate_hz: u32, input_len: u64) -> u64 {
        (input_len as f64 / f64::from(rate_hz) * f64::from(RATE_HZ)).round() as u64
    }

    /// Output samples by which the sound is late.
    pub fn delay(&self) -> usize {
        match &self.method {
            Method::Copy => 0,
            Method::Decimate(_) => decimate::REACH,
            Method::Sinc(sinc) => sinc.output_delay(),
        }
    }

    /// The samples per channel that it has taken.
    pub fn taken(&self) -> u64 {
        self.taken
    }

    fn convert(&mut self) {
        const SIZED: &str = "the buffers were sized for this resampler";
        match &mut self.method {
            Method::Copy => std::mem::swap(&mut self.input, &mut self.output),
            Method::Decimate(decimator) => decimator.run(&self.input, &mut self.output),
            Method::Sinc(sinc) => {
                let (mics, step) = (self.input.len(), self.output[0].len());
                let input = Planar::new(&self.input, mics, self.input[0].len()).expect(SIZED);
                let mut output = Planar::new_mut(&mut self.output, mics, step).expect(SIZED);
                sinc.process_into_buffer(&input, &mut output, None).expect(SIZED);
            }
        }
    }
}

fn failure(error: impl std::fmt::Display) -> Error {
    Error::System(format!("resampling failed: {error}"))
}
