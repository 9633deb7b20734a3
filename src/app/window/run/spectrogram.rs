//! The last seconds of one channel or of the beam, as a spectrogram.

use std::collections::VecDeque;

use num_complex::Complex32;

use crate::dsp::{RATE_HZ, Transform, usable};
use crate::error::Result;
use crate::event::Event;
use crate::input::Format;
use crate::output::{Outbox, Sink, Stage};
use crate::pipeline::Hop;

pub(crate) const ROWS: usize = 256;
pub(crate) const COLUMNS: usize = 320;
/// A column is one frame, as long as the locator's. They overlap by half, and the louder of two is shown.
pub(crate) const COLUMN_S: f32 = 0.032;
/// A level is stored in a byte, whose 255 is a sine at full scale.
pub(crate) const STEPS_PER_DB: f32 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Heard {
    /// By its place among the input's channels.
    Channel(usize),
    Beam,
}

#[derive(Clone)]
pub(crate) struct Picture {
    /// The oldest first, each from 0 Hz up.
    pub columns: VecDeque<[u8; ROWS]>,
    pub top_hz: f32,
}

pub(super) struct Spectrogram {
    pub heard: Heard,
    pub picture: Picture,
    format: Format,
    transform: Transform,
    spectrum: Vec<Complex32>,
    /// The samples from the start of the next column on, and room for a decoded block.
    waiting: Vec<f32>,
    block: Vec<f32>,
}

impl Spectrogram {
    pub fn new(heard: Heard, format: Format) -> Self {
        let rate_hz = if heard == Heard::Beam { RATE_HZ } else { format.rate_hz } as f32;
        let half = (COLUMN_S * rate_hz / 2.0).round() as usize;
        Self {
            heard,
            picture: Picture { columns: VecDeque::with_capacity(COLUMNS + 1), top_hz: rate_hz / 2.0 },
            format,
            transform: Transform::new(2 * half),
            spectrum: vec![Complex32::ZERO; half + 1],
            waiting: Vec::new(),
            block: Vec::new(),
        }
    }

    fn add_columns(&mut self) {
        let half = self.spectrum.len() - 1;
        while self.waiting.len() >= 3 * half {
            let mut powers = [0.0f32; ROWS];
            for start in [0, half] {
                self.transform.run(&self.waiting[start..][..2 * half], &mut self.spectrum);
                for (row, power) in powers.iter_mut().enumerate() {
                    let bins = &self.spectrum[row * half / ROWS..=((row + 1) * half - 1) / ROWS];
                    *power = bins.iter().map(Complex32::norm_sqr).fold(*power, f32::max);
                }
            }
            let full_scale = (half as f32 / 2.0).powi(2);
            let level = |power: f32| (255.0 + STEPS_PER_DB * 10.0 * (power / full_scale).log10()) as u8;
            self.picture.columns.push_back(powers.map(level));
            self.picture.columns.drain(..self.picture.columns.len().saturating_sub(COLUMNS));
            self.waiting.drain(..2 * half);
        }
    }
}

impl Sink for Spectrogram {
    fn take(&mut self, hop: &Hop, outbox: &mut Outbox) -> Result<()> {
        if outbox.events.contains(&Event::Reset) {
            self.picture.columns.clear();
            self.waiting.clear();
        }
        match self.heard {
            Heard::Beam => self.waiting.extend(hop.beam()),
            Heard::Channel(channel) => {
                self.format.encoding.decode(hop.input, &mut self.block);
                let own = self.block.iter().skip(channel).step_by(self.format.channels);
                self.waiting.extend(own.copied().map(usable));
            }
        }
        self.add_columns();
        Ok(())
    }

    fn stage(&self) -> Stage {
        Stage::Show
    }
}

#[cfg(test)]
mod tests {
    use std::f32::consts::TAU;

    use super::*;
    use crate::input::Encoding;

    #[test]
    fn a_tone_has_its_row_and_its_level_at_any_rate() {
        for rate_hz in [8000, 16_000, 44_100, 192_000] {
            let mut spectrogram = Spectrogram::new(Heard::Channel(0), Format::new(rate_hz, 1, Encoding::F32));
            // A quarter of the way up, 20 dB below full scale.
            spectrogram.waiting = (0..rate_hz).map(|n| 0.1 * (TAU * (n % 8) as f32 / 8.0).sin()).collect();
            spectrogram.add_columns();
            let columns = &spectrogram.picture.columns;
            let (row, &level) = columns[0].iter().enumerate().max_by_key(|&(_, level)| level).unwrap();
            assert!(columns.len() == 30 && row.abs_diff(ROWS / 4) <= 1, "{rate_hz} Hz: row {row}");
            assert!((222..=225).contains(&level), "{rate_hz} Hz: {level}");
        }
    }
}
