//! Picks the points in time and frequency that say most about directions.

use std::f32::consts::TAU;
use std::ops::Range;

use arrayvec::ArrayVec;
use num_complex::Complex32;

use crate::array::{Array, MAX_MICS};
use crate::model::{BINS, FRAMES_PER_HOP};

const POINTS_PER_HOP: usize = 32;
/// What a steady sound counts for beside one that has just begun, whose echoes have not yet come.
const STEADY: f32 = 0.03;
/// An array that is more wavelengths across has a beam that slips between the map's directions.
const WIDEST_WAVELENGTHS: f32 = 6.0;
/// With fewer microphones than this for each wavelength, it hears a sound alike from several directions.
const MICS_PER_WAVELENGTH: f32 = 4.0;

/// One bin of one frame.
#[derive(Clone, Debug)]
pub(crate) struct Point {
    pub(super) frequency_hz: f32,
    pub weight: f32,
    /// Each microphone's phase in turns. A dead one has none.
    pub(super) phases: ArrayVec<Option<f32>, MAX_MICS>,
}

pub(crate) struct Picker {
    mics: usize,
    bins: Range<usize>,
    bin_hz: f32,
    /// The time that sound takes to cross the array.
    crossing_s: f32,
    /// Each bin's power in the frame before.
    before: [f32; BINS],
    /// Room for the weight, the frame and the bin of each point of a hop.
    candidates: Vec<(f32, usize, usize)>,
    pub picked: Vec<Point>,
}

impl Picker {
    /// It looks only at `bins`, which lie `bin_hz` apart.
    pub fn new(array: &Array, bins: Range<usize>, bin_hz: f32) -> Self {
        Self {
            mics: array.mics().len(),
            candidates: Vec::with_capacity(FRAMES_PER_HOP * bins.len()),
            bins,
            bin_hz,
            crossing_s: array.crossing_s(),
            before: [0.0; BINS],
            picked: Vec::new(),
        }
    }

    /// Takes the spectra of the next hop, as `[frame][mic][bin]`.
    pub fn take(&mut self, spectra: &[Complex32]) {
        let mics = self.mics;
        let values =
            |frame: usize, bin: usize| (0..mics).map(move |mic| spectra[(frame * mics + mic) * BINS + bin]);
        self.candidates.clear();
        for frame in 0..FRAMES_PER_HOP {
            for bin in self.bins.clone() {
                let power: f32 = values(frame, bin).map(|value| value.norm_sqr()).sum();
                let onset = power / (power + std::mem::replace(&mut self.before[bin], power));
                let weight = power.sqrt() * (STEADY + onset.powi(8)) * self.sharpness(bin);
                self.candidates.extend(weight.is_normal().then_some((weight, frame, bin)));
            }
        }
        if self.candidates.len() > POINTS_PER_HOP {
            self.candidates.select_nth_unstable_by(POINTS_PER_HOP, |a, b| b.0.total_cmp(&a.0));
        }
        let phase = |value: Complex32| (value != Complex32::ZERO).then(|| value.arg() / TAU);
        self.picked.extend(self.candidates.iter().take(POINTS_PER_HOP).map(|&(weight, frame, bin)| Point {
            frequency_hz: bin as f32 * self.bin_hz,
            weight,
            phases: values(frame, bin).map(phase).collect(),
        }));
    }

    /// The inverse of the patch of sky that a beam covers at this bin, for as long as the map can show it.
    fn sharpness(&self, bin: usize) -> f32 {
        let wavelengths = bin as f32 * self.bin_hz * self.crossing_s;
        let widest = WIDEST_WAVELENGTHS.min(self.mics as f32 / MICS_PER_WAVELENGTH);
        wavelengths.powi(2) / (1.0 + (wavelengths / widest).powi(4))
    }
}
