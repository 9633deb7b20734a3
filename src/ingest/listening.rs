//! Keeps the locator's spectra to the band in use, and notices strong sound that this leaves out.

use num_complex::Complex32;

use super::band::Band;
use super::moved_band::MovedBand;
use super::outside::Outside;
use super::raw_frames::RawFrames;
use super::spectra::Spectra;
use crate::array::{Array, MicSet};
use crate::dsp::RATE_HZ;

/// By default it does nothing.
#[derive(Default)]
pub(super) struct Listening {
    chosen: Option<Band>,
    moved: Option<MovedBand>,
    outside: Option<Outside>,
    /// The frequency of the first strong sound outside the band.
    pub outside_hz: Option<f32>,
}

impl Listening {
    pub fn new(band: Band, array: &Array, rate_hz: u32, channels: usize, channel_map: &[usize]) -> Self {
        let frames = |picked| RawFrames::new(rate_hz, channels, picked);
        Self {
            chosen: band.is_chosen.then_some(band),
            moved: band.is_moved().then(|| MovedBand::new(band, array.mics(), frames(channel_map))),
            outside: (band.is_chosen || rate_hz > RATE_HZ)
                .then(|| Outside::new(band, array, frames(&channel_map[..2]))),
            outside_hz: None,
        }
    }

    pub fn reset(&mut self) {
        self.outside.iter_mut().for_each(Outside::reset);
        self.outside_hz = None;
    }

    /// Takes the next interleaved samples of the input, which belong to `step`.
    pub fn push(&mut self, samples: &[f32], step: u64) {
        let watching = self.outside.as_mut().filter(|own| self.outside_hz.is_none() && own.looks_at(step));
        let outside = watching.map(|own| &mut own.frames);
        let moved = self.moved.as_mut().map(|own| &mut own.frames);
        outside.into_iter().chain(moved).for_each(|frames| frames.push(samples));
    }

    /// Narrows `frame`, which ends with the newest samples. With a chosen band it returns the mean square in that.
    pub fn narrow(&mut self, spectra: &mut Spectra, frame: u64, dead: MicSet) -> Option<f32> {
        self.outside_hz = self.outside_hz.or_else(|| self.outside.as_mut()?.watch(frame + 2));
        if let Some(moved) = &mut self.moved {
            return Some(spectra.change(frame, |spectra| moved.replace(spectra, dead)));
        }
        let in_band = self.chosen?.bins();
        spectra.change(frame, |spectra| {
            for spectrum in spectra {
                spectrum[..in_band.start].fill(Complex32::ZERO);
                spectrum[in_band.end..].fill(Complex32::ZERO);
            }
        });
        Some(spectra.mean_square(frame))
    }
}
