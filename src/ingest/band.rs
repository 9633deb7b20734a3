//! The frequencies that sources are found by.

use std::ops::Range;

use crate::array::Array;
use crate::dsp::{OFFSET_BINS, RATE_HZ};
use crate::error::{Result, refuse};
use crate::model::{BINS, FFT};

pub(super) const BIN_HZ: f32 = RATE_HZ as f32 / FFT as f32;
/// A tone fills this many bins under the Hann window.
const FEWEST_BINS: f32 = 4.0;
/// A band that begins in this last part of the model's would leave it a single bank.
const TOP: f32 = 0.92;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Band {
    pub low_hz: f32,
    pub high_hz: f32,
    /// Whether it was asked for, and is not the model's own.
    pub is_chosen: bool,
    /// The factor by which it is moved down into the model's. The model knows an array only in
    /// wavelengths, so it takes the array for so many times as large.
    pub scale: f32,
}

impl Band {
    pub fn new(chosen_hz: Option<[f32; 2]>, model_hz: [f32; 2], array: &Array, rate_hz: u32) -> Result<Self> {
        array.check_size()?;
        let Some([low_hz, high_hz]) = chosen_hz else {
            let [low_hz, high_hz] = model_hz;
            return Ok(Self { low_hz, high_hz, is_chosen: false, scale: 1.0 });
        };
        let half_rate_hz = rate_hz as f32 / 2.0;
        if !(low_hz >= 0.0 && low_hz < high_hz && high_hz <= half_rate_hz) {
            refuse!(
                "the band is {low_hz} to {high_hz} Hz; give the lower frequency first, and both from 0 to \
                 {half_rate_hz} Hz, which is half the input's rate"
            );
        }
        let is_high = high_hz > RATE_HZ as f32 / 2.0 || low_hz > TOP * model_hz[1];
        let scale = if is_high { (high_hz / model_hz[1]).max(1.0) } else { 1.0 };
        let least_hz = (FEWEST_BINS * scale * BIN_HZ).ceil();
        if high_hz - low_hz.max(scale * model_hz[0]) < least_hz {
            refuse!(
                "the band is {low_hz} to {high_hz} Hz; give one that is {least_hz} Hz wide or more above {:.0} Hz",
                scale * model_hz[0]
            );
        }
        if scale > array.room_to_grow() {
            refuse!(
                "the array is too large for sound of {high_hz} Hz; give a band that ends at {:.0} Hz or below, \
                 or use only microphones that are near each other",
                (array.room_to_grow() * model_hz[1]).floor().max(RATE_HZ as f32 / 2.0)
            );
        }
        Ok(Self { low_hz, high_hz, is_chosen: true, scale })
    }

    pub fn is_moved(self) -> bool {
        self.scale > 1.0
    }

    /// The bins of the locator's spectra that it fills, and how far apart they are.
    pub fn locator_bins(self) -> (Range<usize>, f32) {
        let bins = if self.is_moved() { 0..BINS } else { self.bins() };
        (bins.start.max(OFFSET_BINS)..bins.end.min(BINS - 1), self.scale * BIN_HZ)
    }

    /// Those of a frame of 32 ms, at any rate, that lie in it.
    pub(super) fn bins(self) -> Range<usize> {
        (self.low_hz / BIN_HZ).ceil() as usize..(self.high_hz / BIN_HZ) as usize + 1
    }
}
