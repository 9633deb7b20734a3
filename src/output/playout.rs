//! Carries audio from the microphones' clock to the loudspeaker's, with a delay that stays put.
//!
//! The two clocks differ by up to a few hundred parts in a million, which would be seconds in a
//! day. So the resampler runs a little fast or slow, by how full the ring between them is.

use rtrb::{Consumer, Producer, RingBuffer};
use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Adjustable, Async, FixedAsync, Resampler, SincInterpolationParameters, WindowFunction};

use crate::dsp::RATE_HZ;
use crate::error::{Error, Result};

/// What the ring holds on average: enough for input that comes a hop at a time.
const TARGET_S: f32 = 0.08;
/// More than this is dropped, so the delay is bounded whatever happens.
const RING_S: f32 = 0.25;
const CHUNK: usize = 256;
/// The change of speed for each second that the ring is off its target, and the most: 9 cents.
const GAIN: f32 = 0.1;
const MOST: f32 = 0.005;

pub(super) struct Playout {
    rate_hz: f32,
    resampler: Async<f32>,
    input: Vec<f32>,
    output: Vec<f32>,
    ring: Producer<f32>,
    /// Smoothed over a few seconds.
    waiting_s: f32,
}

/// The end that the audio callback holds.
pub(super) struct Tap {
    ring: Consumer<f32>,
    /// After running dry it is silent until the ring holds this much again.
    target: usize,
    refilling: bool,
}

impl Tap {
    pub fn next(&mut self) -> f32 {
        if self.refilling && self.ring.slots() < self.target {
            return 0.0;
        }
        let sample = self.ring.pop();
        self.refilling = sample.is_err();
        sample.unwrap_or(0.0)
    }
}

impl Playout {
    pub fn new(rate_hz: u32) -> Result<(Self, Tap)> {
        let (ratio, filter) = (
            f64::from(rate_hz) / f64::from(RATE_HZ),
            SincInterpolationParameters::new(64, WindowFunction::BlackmanHarris2),
        );
        let resampler = Async::new_sinc(ratio, 1.01, &filter, CHUNK, 1, FixedAsync::Input)
            .map_err(|error| Error::System(format!("cannot play at {rate_hz} Hz: {error}")))?;
        let rate_hz = rate_hz as f32;
        let (producer, consumer) = RingBuffer::new((RING_S * rate_hz) as usize);
        let (input, output) = (Vec::with_capacity(CHUNK), vec![0.0; resampler.output_frames_max()]);
        let tap = Tap { ring: consumer, target: (TARGET_S * rate_hz) as usize, refilling: true };
        Ok((Self { rate_hz, resampler, input, output, ring: producer, waiting_s: TARGET_S }, tap))
    }

    /// What is in the ring now.
    pub fn waiting_s(&self) -> f32 {
        (self.ring.buffer().capacity() - self.ring.slots()) as f32 / self.rate_hz
    }

    pub fn push(&mut self, samples: &[f32]) {
        for &sample in samples {
            self.input.push(sample);
            if self.input.len() == CHUNK {
                self.waiting_s += 0.005 * (self.waiting_s() - self.waiting_s);
                // It cannot fail: the sizes and the ratio are within what the resampler was made for.
                let len = self.resample().unwrap_or(0);
                self.input.clear();
                let _dropped =
                    self.output[..len].iter().try_for_each(|sample| self.ring.push(sample.clamp(-1.0, 1.0)));
            }
        }
    }

    fn resample(&mut self) -> Option<usize> {
        let stretch = 1.0 + (GAIN * (TARGET_S - self.waiting_s)).clamp(-MOST, MOST);
        self.resampler.set_resample_ratio_relative(stretch.into(), true).ok()?;
        let room = self.output.len();
        let (input, mut output) = (
            InterleavedSlice::new(&self.input, 1, CHUNK).ok()?,
            InterleavedSlice::new_mut(&mut self.output, 1, room).ok()?,
        );
        self.resampler.process_into_buffer(&input, &mut output, None).ok().map(|(_, written)| written)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clocks_that_drift_apart_neither_drain_the_ring_nor_fill_it() {
        // 1000 ppm for four minutes is 0.24 s, three times what the ring holds.
        for taken_per_hop in [767.232f64, 768.768] {
            let (mut playout, mut tap) = Playout::new(16000).unwrap();
            for hop in 0..5000 {
                playout.push(&[0.5; 768]);
                assert!(playout.waiting_s() < 0.17, "{} s wait at hop {hop}", playout.waiting_s());
                let due =
                    (f64::from(hop + 1) * taken_per_hop) as usize - (f64::from(hop) * taken_per_hop) as usize;
                let quietest = (0..due).map(|_| tap.next()).fold(1.0, f32::min);
                assert!(hop < 3 || quietest > 0.49, "a gap at hop {hop}");
            }
        }
    }
}
