//! Notices channels that are copies or mixes of others, as a sound server makes them.
//!
//! Each real microphone has its own noise and its own phase at each frequency, so no sum of the others
//! comes close to it. The Cholesky factorisation of the channels' covariance tells how close one does.

use num_complex::Complex32;

use crate::array::MicSet;
use crate::model::BINS;

/// It judges the first frames that have any sound: a third of a second.
const FRAMES: u32 = 20;
/// From 1 kHz up, where even close microphones differ.
const FIRST_BIN: usize = 32;
/// The others explain a mix up to the rounding of its samples. This leaves 30 dB.
const UNEXPLAINED: f64 = 1e-3;

pub(super) struct Mixing {
    mics: usize,
    /// `[mic][earlier mic]`. Every bin of every frame counts alike, so that a tone does not decide.
    covariance: Vec<f64>,
    frames: u32,
    mixed: MicSet,
}

impl Mixing {
    pub fn new(mics: usize) -> Self {
        Self { mics, covariance: vec![0.0; mics * mics], frames: 0, mixed: MicSet::default() }
    }

    pub fn reset(&mut self) {
        self.covariance.fill(0.0);
        (self.frames, self.mixed) = Default::default();
    }

    /// The microphones that are made of those before them.
    pub fn mixed(&self) -> MicSet {
        self.mixed
    }

    /// Takes a frame that has sound.
    pub fn update(&mut self, spectra: &[[Complex32; BINS]]) {
        if self.frames == FRAMES {
            return;
        }
        for bin in FIRST_BIN..BINS {
            let power: f32 = spectra.iter().map(|spectrum| spectrum[bin].norm_sqr()).sum();
            let weight = f64::from(power.max(f32::MIN_POSITIVE)).recip();
            for (mic, row) in self.covariance.chunks_exact_mut(self.mics).enumerate() {
                for (sum, other) in row.iter_mut().zip(&spectra[..=mic]) {
                    *sum += weight * f64::from((spectra[mic][bin] * other[bin].conj()).re);
                }
            }
        }
        self.frames += 1;
        if self.frames == FRAMES {
            self.judge();
        }
    }

    /// Turns the covariance into its Cholesky factor, with zeros for a channel that adds nothing.
    fn judge(&mut self) {
        let (mics, factor) = (self.mics, &mut self.covariance);
        for mic in 0..mics {
            let shared = |factor: &[f64], other: usize| {
                let known: f64 = (0..mic).map(|k| factor[mic * mics + k] * factor[other * mics + k]).sum();
                factor[other * mics + mic] - known
            };
            let (power, own) = (factor[mic * mics + mic], shared(factor, mic));
            let adds_something = own > UNEXPLAINED * power;
            if power > 0.0 && !adds_something {
                self.mixed.toggle(mic);
            }
            for later in mic + 1..mics {
                factor[later * mics + mic] =
                    if adds_something { shared(factor, later) / own.sqrt() } else { 0.0 };
            }
        }
    }
}
