//! One microphone's spectrum in one frame.

use num_complex::Complex32;

use crate::dsp::Transform;
use crate::model::{BINS, FFT};

/// In polar form, since every pair needs the phases alone.
pub(super) struct Spectrum {
    /// Of unit length, or zero.
    pub phasors: [Complex32; BINS],
    pub magnitudes: [f32; BINS],
}

impl Spectrum {
    pub fn of(frame: [f32; FFT], transform: &mut Transform) -> Self {
        // Without its offset, a constant has no spectrum at all rather than one of rounding errors.
        let mut spectrum = [Complex32::ZERO; BINS];
        transform.run(&frame.map(|sample| sample - frame[0]), &mut spectrum);
        let magnitudes = spectrum.map(|value| value.norm_sqr().sqrt());
        let phasor = |bin: usize| {
            if magnitudes[bin] > 0.0 { spectrum[bin] / magnitudes[bin] } else { Complex32::ZERO }
        };
        Self { phasors: std::array::from_fn(phasor), magnitudes }
    }
}
