//! GCC-PHAT on filter banks, as both engines are told to compute it.
//!
//! For the cross-power spectrum `C` of a pair of microphones, from an FFT of size `N`:
//!
//! ```text
//! P[k]    = C[k] / (|C[k]| + eps), and 0 where C[k] is 0
//! g[b, τ] = Σ_k H_b[k] · Re(P[k] · exp(−2πi·k·τ/N))
//! ```
//!
//! The sum splits into a part that is even in τ and one that is odd, so the engines work through
//! the lags from 0 up and get the negative ones for a subtraction.

mod banks;
mod framer;
mod options;
#[cfg(test)]
pub(crate) mod reference;

use std::f64::consts::TAU;

use num_complex::Complex32;

pub(crate) use banks::Banks;
pub(crate) use framer::Framer;
pub use options::FeatureOptions;
pub(crate) use options::checked_reach;

/// Where one pair's correlations lie among those of a frame, as `[bank][lag]`.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct PairLags {
    pub offset: u32,
    /// The lags run from `-reach` to `reach` steps.
    pub reach: u32,
}

impl PairLags {
    pub fn lags(self) -> usize {
        2 * self.reach as usize + 1
    }
}

#[derive(Clone)]
pub(crate) struct GccPlan {
    pub fft: usize,
    pub banks: Banks,
    /// In samples.
    pub lag_step: f64,
    pub eps: f32,
    pub pairs: Vec<PairLags>,
    /// Correlations in one frame.
    pub frame_len: usize,
}

impl GccPlan {
    /// `reaches` gives each pair's largest lag in steps.
    pub fn new(
        fft: usize,
        banks: Banks,
        lag_step: f64,
        eps: f32,
        reaches: impl Iterator<Item = usize>,
    ) -> Self {
        let (mut pairs, mut frame_len) = (Vec::new(), 0);
        for reach in reaches {
            let pair = PairLags { offset: frame_len as u32, reach: reach as u32 };
            frame_len += banks.len() * pair.lags();
            pairs.push(pair);
        }
        Self { fft, banks, lag_step, eps, pairs, frame_len }
    }

    pub fn bins(&self) -> usize {
        self.banks.bins
    }

    pub fn longest_reach(&self) -> usize {
        self.pairs.iter().map(|pair| pair.reach as usize).max().unwrap_or(0)
    }

    /// Cosine and sine of the phase that `lag` steps give `bin`.
    pub fn phasor(&self, bin: usize, lag: usize) -> [f32; 2] {
        let (sin, cos) = (TAU * bin as f64 * lag as f64 * self.lag_step / self.fft as f64).sin_cos();
        [cos as f32, sin as f32]
    }
}

/// The cross-power spectrum of the microphones `(i, j)`, where `spectra` is `[mic][bin]`.
pub(crate) fn cross_power(
    spectra: &[Complex32],
    bins: usize,
    (i, j): (usize, usize),
) -> impl Iterator<Item = Complex32> {
    spectra[i * bins..][..bins].iter().zip(&spectra[j * bins..]).map(|(first, second)| first * second.conj())
}
