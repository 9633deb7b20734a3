//! Moves a band that lies above the model's down into it.
//!
//! Frames still last 32 ms, so all times stay as they are. Each of the model's bins then stands for several
//! of the input's, and takes the strongest, so that no tone falls between two. The bins below the band
//! take its envelope.

use std::f32::consts::TAU;
use std::ops::Range;

use num_complex::Complex32;

use super::band::{BIN_HZ, Band};
use super::envelope::Envelope;
use super::raw_frames::RawFrames;
use super::spectra::mean_square_of;
use crate::array::{Mic, MicSet};
use crate::dsp::{OFFSET_BINS, total_power};
use crate::model::BINS;

pub(super) struct MovedBand {
    pub frames: RawFrames,
    scale: f32,
    /// The input's bins that lie in the band.
    in_band: Range<usize>,
    envelope: Envelope,
    mics: Vec<Mic>,
}

impl MovedBand {
    pub fn new(band: Band, mics: &[Mic], frames: RawFrames) -> Self {
        let in_band = band.bins().start.max(OFFSET_BINS)..band.bins().end.min(frames.spectra[0].len());
        Self {
            frames,
            scale: band.scale,
            envelope: Envelope::new(in_band.len()),
            in_band,
            mics: mics.to_vec(),
        }
    }

    /// Replaces the `spectra` of the newest frame, and returns the living microphones' mean square in the band.
    pub fn replace(&mut self, spectra: &mut [[Complex32; BINS]], dead: MicSet) -> f32 {
        self.frames.transform();
        self.put_envelope_below();
        let (raw, in_band) = (&self.frames.spectra, &self.in_band);
        let living = || (0..raw.len()).filter(|&mic| !dead.contains(mic));
        let power = |bin: usize| living().map(|mic| raw[mic][bin].norm_sqr()).sum::<f32>();
        let edge =
            |bin: usize| (((bin as f32 - 0.5) * self.scale).ceil() as usize).clamp(OFFSET_BINS, in_band.end);

        spectra.as_flattened_mut().fill(Complex32::ZERO);
        for (bin, own) in (0..BINS).map(|bin| (bin, edge(bin)..edge(bin + 1))) {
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

    fn put_envelope_below(&mut self) {
        for spectrum in &mut self.frames.spectra {
            let (below, band) = spectrum[..self.in_band.end].split_at_mut(self.in_band.start);
            below.fill(Complex32::ZERO);
            below.iter_mut().zip(self.envelope.of(band)).for_each(|(bin, &value)| *bin = value);
        }
    }
}

/// Takes the channel's delay out of a bin. Its gain changes no phase.
fn calibrated(value: Complex32, mic: &Mic, frequency_hz: f32) -> Complex32 {
    if mic.delay_s == 0.0 { value } else { value * Complex32::cis(TAU * frequency_hz * mic.delay_s) }
}
