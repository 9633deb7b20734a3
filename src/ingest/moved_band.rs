//! Moves a band that lies above the model's down into it.
//!
//! Frames still last 32 ms, so all times stay as they are. Each of the model's bins then stands for several
//! of the input's, and takes the strongest, so that no tone falls between two.

use std::f32::consts::TAU;

use num_complex::Complex32;

use super::band::{BIN_HZ, Band};
use super::raw_frames::RawFrames;
use super::spectra::mean_square_of;
use crate::array::{Mic, MicSet};
use crate::dsp::{OFFSET_BINS, total_power};
use crate::model::BINS;

pub(super) struct MovedBand {
    pub frames: RawFrames,
    band: Band,
    mics: Vec<Mic>,
}

impl MovedBand {
    pub fn new(band: Band, mics: &[Mic], frames: RawFrames) -> Self {
        Self { frames, band, mics: mics.to_vec() }
    }

    /// Replaces the `spectra` of the newest frame, and returns the living microphones' mean square in the band.
    pub fn replace(&mut self, spectra: &mut [[Complex32; BINS]], dead: MicSet) -> f32 {
        self.frames.transform();
        let (raw, mut in_band) = (&self.frames.spectra, self.band.bins());
        in_band = in_band.start.max(OFFSET_BINS)..in_band.end.min(raw[0].len());
        let living = || (0..raw.len()).filter(|&mic| !dead.contains(mic));
        let power = |bin: usize| living().map(|mic| raw[mic][bin].norm_sqr()).sum::<f32>();
        let edge = |bin: usize| ((bin as f32 - 0.5) * self.band.scale).ceil().max(0.0) as usize;

        spectra.as_flattened_mut().fill(Complex32::ZERO);
        for (bin, own) in
            (0..BINS).map(|bin| (bin, edge(bin).max(in_band.start)..edge(bin + 1).min(in_band.end)))
        {
            let Some((strongest, _)) = own.map(|bin| (bin, power(bin))).max_by(|a, b| a.1.total_cmp(&b.1))
            else {
                continue;
            };
            for mic in living() {
                spectra[mic][bin] =
                    calibrated(raw[mic][strongest], &self.mics[mic], strongest as f32 * BIN_HZ);
            }
        }
        let sum: f32 = living().map(|mic| total_power(&raw[mic][in_band.clone()])).sum();
        mean_square_of(sum / living().count().max(1) as f32, self.frames.len())
    }
}

/// Takes the channel's delay out of a bin. Its gain changes no phase.
fn calibrated(value: Complex32, mic: &Mic, frequency_hz: f32) -> Complex32 {
    if mic.delay_s == 0.0 { value } else { value * Complex32::cis(TAU * frequency_hz * mic.delay_s) }
}
