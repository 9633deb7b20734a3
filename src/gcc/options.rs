//! The settings of the feature tensor for users' own networks, and their limits.

use serde::Serialize;

use super::{Banks, GccPlan};
use crate::error::{Result, refuse};

const MAX_FFT: usize = 65_536;
const MAX_BANKS: usize = 512;
/// Bins times lags: 256 MB of phasors.
const MAX_PHASORS: usize = 64 << 20;
const MAX_LAGS: usize = 16_385;

/// The features of all pairs of one frame: 64 MB.
const MAX_FRAME_LEN: usize = 16 << 20;

/// The flags of `pinna features`. Start from the default and change fields.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FeatureOptions {
    /// The samples in a frame: 4096 by default.
    pub fft: usize,
    /// The samples from one frame to the next. Left out, they are half the FFT.
    pub hop: Option<usize>,
    /// How many mel banks there are. Left out, they are those of the network's input, or else 40.
    pub banks: Option<usize>,
    /// Where the lowest bank begins: at 100 Hz by default.
    pub fmin_hz: f32,
    /// Where the highest bank ends. Left out, that is half the input's rate.
    pub fmax_hz: Option<f32>,
    /// The lags run from minus this to this, in samples. Left out, they fill the network's input, or else reach 60.
    pub max_lag: Option<f64>,
    /// In samples; it may be a fraction. 1 by default.
    pub lag_step: f64,
    /// It is added to |C| before dividing by that. 0 by default.
    pub eps: f32,
}

impl Default for FeatureOptions {
    fn default() -> Self {
        Self {
            fft: 4096,
            hop: None,
            banks: None,
            fmin_hz: 100.0,
            fmax_hz: None,
            max_lag: None,
            lag_step: 1.0,
            eps: 0.0,
        }
    }
}

impl FeatureOptions {
    pub(crate) const BANKS: usize = 40;
    pub(crate) const MAX_LAG: f64 = 60.0;

    pub(crate) fn hop_len(&self) -> Result<usize> {
        match self.hop.unwrap_or(self.fft / 2) {
            0 => refuse!("the hop is 0 samples; give 1 or more"),
            hop => Ok(hop),
        }
    }

    /// How many lags each bank has, whether or not that is within the limits.
    pub(crate) fn lags(&self) -> usize {
        steps_to(self.max_lag.unwrap_or(Self::MAX_LAG), self.lag_step).saturating_mul(2).saturating_add(1)
    }

    /// For so many `pairs`, which all have the same lags.
    pub(crate) fn plan(&self, rate_hz: u32, pairs: usize) -> Result<GccPlan> {
        let Self { fft, fmin_hz, lag_step, eps, .. } = *self;
        let banks = self.banks.unwrap_or(Self::BANKS);
        let reach = checked_reach(fft, banks, self.max_lag.unwrap_or(Self::MAX_LAG), lag_step, eps)?;
        if pairs * banks * self.lags() > MAX_FRAME_LEN {
            refuse!(
                "{pairs} pairs × {banks} banks × {} lags are over the limit of {MAX_FRAME_LEN} features",
                self.lags()
            );
        }
        let banks = Banks::mel(fft, rate_hz, banks, fmin_hz, self.fmax_hz.unwrap_or(rate_hz as f32 / 2.0))?;
        Ok(GccPlan::new(fft, banks, lag_step, eps, std::iter::repeat_n(reach, pairs)))
    }
}

fn steps_to(max_lag: f64, lag_step: f64) -> usize {
    (max_lag / lag_step + 1e-6) as usize
}

/// The largest lag in steps, if all is within the limits.
pub(crate) fn checked_reach(
    fft: usize,
    banks: usize,
    max_lag: f64,
    lag_step: f64,
    eps: f32,
) -> Result<usize> {
    if !(2..=MAX_FFT).contains(&fft) || !(1..=MAX_BANKS).contains(&banks) {
        refuse!(
            "there are {banks} banks of a {fft}-point FFT; the limits are 1 to {MAX_BANKS} banks and 2 to {MAX_FFT} points"
        );
    }
    if !(lag_step > 0.0 && lag_step.is_finite() && (0.0..=fft as f64 / 2.0).contains(&max_lag)) {
        refuse!(
            "the lags go up to {max_lag} in steps of {lag_step}; give a step above 0, and at most half the FFT"
        );
    }
    if !(eps >= 0.0 && eps.is_finite()) {
        refuse!("eps is {eps}; give 0 or more");
    }
    let (reach, most) = (steps_to(max_lag, lag_step), MAX_LAGS.min(MAX_PHASORS / (fft / 2 + 1)));
    if reach > most / 2 {
        refuse!("that is more than the {most} lags that a {fft}-point FFT can have; give a longer step");
    }
    Ok(reach)
}
