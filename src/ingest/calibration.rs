//! Takes each channel's stated delay and gain out, with a windowed sinc as the fractional delay.

use std::f32::consts::PI;
use std::ops::Range;

use super::ring::Ring;
use crate::array::Mic;
use crate::dsp::{RATE_HZ, sinc};
use crate::model::FRAME_STEP;

/// The filter reaches this many samples to either side, which keeps it true up to 7 kHz.
const REACH: usize = 16;

pub(super) struct Calibration {
    /// There are none if no channel has a delay or a gain.
    filters: Vec<Filter>,
    /// The samples by which the earliest channel is held back.
    delay: usize,
}

struct Filter {
    /// The weights of the oldest samples in `line`.
    taps: Vec<f32>,
    /// The past that it needs, and then one step.
    line: Vec<f32>,
}

impl Calibration {
    pub fn new(mics: &[Mic]) -> Self {
        let delays = || mics.iter().map(|mic| mic.delay_s * RATE_HZ as f32);
        let (earliest, latest) = (delays().fold(f32::MAX, f32::min), delays().fold(f32::MIN, f32::max));
        let reach = if latest > earliest { REACH } else { 0 };
        let delay = reach + (latest - earliest).ceil() as usize;
        let filter = |(mic, own): (&Mic, f32)| {
            Filter::new(delay as f32 - (own - earliest), reach, 10f32.powf(-mic.gain_db / 20.0))
        };
        let is_needed = reach > 0 || mics.iter().any(|mic| mic.gain_db != 0.0);
        Self { filters: mics.iter().zip(delays()).filter(|_| is_needed).map(filter).collect(), delay }
    }

    pub fn delay(&self) -> usize {
        self.delay
    }

    /// Filters the microphones of these steps in place.
    pub fn apply(&mut self, ring: &mut Ring, steps: Range<u64>) {
        for (filter, slots) in self.filters.iter_mut().zip(&mut ring.audio) {
            for step in steps.clone() {
                let slot = (step % slots.len() as u64) as usize;
                if step == 0 {
                    // Starting from zero would turn an offset into a click.
                    filter.line.fill(slots[slot][0]);
                }
                filter.run(&mut slots[slot]);
            }
        }
    }
}

impl Filter {
    /// `delay` is in samples, and at least `reach`.
    fn new(delay: f32, reach: usize, gain: f32) -> Self {
        let past = delay.round() as usize + reach;
        let tap = |index: usize| {
            let offset = (past - index) as f32 - delay;
            sinc(PI * offset) * (0.5 * PI * offset / (reach + 1) as f32).cos().powi(2)
        };
        let taps: Vec<f32> = (0..=2 * reach).map(tap).collect();
        let scale = gain / taps.iter().sum::<f32>();
        Self { taps: taps.iter().map(|tap| scale * tap).collect(), line: vec![0.0; past + FRAME_STEP] }
    }

    fn run(&mut self, step: &mut [f32; FRAME_STEP]) {
        let past = self.line.len() - FRAME_STEP;
        self.line.copy_within(FRAME_STEP.., 0);
        self.line[past..].copy_from_slice(step);
        step.fill(0.0);
        for (index, tap) in self.taps.iter().enumerate() {
            step.iter_mut().zip(&self.line[index..]).for_each(|(sum, sample)| *sum += tap * sample);
        }
    }
}
