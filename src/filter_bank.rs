//! GCC-PHAT on filter banks on its own, for users' own networks.

use std::ops::RangeInclusive;

use num_complex::Complex32;

use crate::engine::cpu::CpuFilterBank;
use crate::engine::cuda::CudaFilterBank;
use crate::engine::{Backend, FilterBankEngine, Placed};
use crate::error::{Result, refuse};
use crate::gcc::{Banks, FeatureOptions, GccPlan, checked_reach};

/// Settings for a [`FilterBank`]. Start from the default and change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FilterBankOptions {
    /// The size N of the FFT that the spectra come from: 4096 by default, and at most 65,536.
    pub fft: usize,
    /// The lags are the multiples of `lag_step` from minus this to this, in samples: 60 by default.
    pub max_lag: f64,
    /// In samples; it may be a fraction. 1 by default.
    pub lag_step: f64,
    /// 0 by default, since any other value makes the result depend on the gain.
    pub eps: f32,
    /// Where it runs.
    pub backend: Backend,
}

impl Default for FilterBankOptions {
    fn default() -> Self {
        let FeatureOptions { fft, lag_step, eps, .. } = FeatureOptions::default();
        Self { fft, max_lag: FeatureOptions::MAX_LAG, lag_step, eps, backend: Backend::Auto }
    }
}

impl FilterBankOptions {
    fn reach(&self, banks: usize) -> Result<usize> {
        checked_reach(self.fft, banks, self.max_lag, self.lag_step, self.eps)
    }
}

/// The transform of He, Motlicek and Odobez (ICRA 2018). For a pair's cross-power spectrum
/// `C[k] = X_i[k] · conj(X_j[k])` and each bank's weights `H_b`:
///
/// ```text
/// g[b, τ] = Σ_k H_b[k] · Re(C[k] / (|C[k]| + eps) · exp(−2πi·k·τ/N))
/// ```
///
/// A bin in which `C` is 0 adds nothing. The peak is at a positive τ when channel j hears the sound later.
///
/// ```
/// use pinna::{FilterBank, FilterBankOptions};
///
/// let mut options = FilterBankOptions::default();
/// (options.fft, options.max_lag) = (64, 4.0);
/// let distinct_bins = FilterBank::with_weights(&[[1.0 / 33.0; 33]], &options)?;
/// let full_spectrum = FilterBank::with_weights(&[[1.0 / 64.0; 64]], &options)?;
///
/// // Channel j is three samples late.
/// let phase = |bin: usize| std::f32::consts::TAU * bin as f32 * 3.0 / 64.0;
/// let cross: Vec<[f32; 2]> = (0..33).map(|bin| [phase(bin).cos(), phase(bin).sin()]).collect();
/// for mut bank in [distinct_bins, full_spectrum] {
///     let mut correlation = Vec::new();
///     bank.apply(&cross, &mut correlation)?;
///     assert!(correlation.len() == 9 && (correlation[4 + 3] - 1.0).abs() < 1e-5);
/// }
/// # Ok::<(), pinna::Error>(())
/// ```
pub struct FilterBank {
    plan: GccPlan,
    engine: Placed<dyn FilterBankEngine>,
}

impl FilterBank {
    /// With up to 512 triangles over `band_hz`, evenly spaced and linear in mel = ln(1 + f/700),
    /// each summing to 1. A bank that holds no bin is an error.
    pub fn mel(
        rate_hz: u32,
        banks: usize,
        band_hz: RangeInclusive<f32>,
        options: &FilterBankOptions,
    ) -> Result<Self> {
        let reach = options.reach(banks)?;
        Self::new(Banks::mel(options.fft, rate_hz, banks, *band_hz.start(), *band_hz.end())?, reach, options)
    }

    /// With a row of weights for each bank, over the N/2 + 1 distinct bins or over all N. The upper
    /// half of a full row is the negative frequencies of a real signal.
    pub fn with_weights(weights: &[impl AsRef<[f32]>], options: &FilterBankOptions) -> Result<Self> {
        let (reach, fft) = (options.reach(weights.len())?, options.fft);
        let (bins, rows) = (fft / 2 + 1, || weights.iter().map(AsRef::as_ref));
        if let Some(bank) = rows()
            .position(|row| ![bins, fft].contains(&row.len()) || !row.iter().all(|weight| weight.is_finite()))
        {
            refuse!("bank {bank} needs {bins} or {fft} finite weights");
        }
        let folded = |row: &[f32]| -> Vec<f32> {
            (0..bins)
                .map(|bin| row[bin] + row.get(fft - bin).filter(|_| fft - bin >= bins).unwrap_or(&0.0))
                .collect()
        };
        Self::new(Banks::from_rows(bins, rows().map(folded)), reach, options)
    }

    fn new(banks: Banks, reach: usize, options: &FilterBankOptions) -> Result<Self> {
        let plan = GccPlan::new(options.fft, banks, options.lag_step, options.eps, [reach].into_iter());
        Self::of_plan(plan, options.backend)
    }

    /// `plan` has one pair.
    pub(crate) fn of_plan(plan: GccPlan, backend: Backend) -> Result<Self> {
        let engine = Placed::<dyn FilterBankEngine>::new(
            backend,
            |gpu| Ok(Box::new(CudaFilterBank::new(gpu, &plan)?)),
            || Box::new(CpuFilterBank::new(&plan)),
        )?;
        Ok(Self { plan, engine })
    }

    /// How many lags each bank has. The middle one is 0.
    pub fn lags(&self) -> usize {
        self.plan.pairs[0].lags()
    }

    /// Where it runs: never [`Backend::Auto`].
    pub fn backend(&self) -> Backend {
        self.engine.backend()
    }

    /// Takes any number of cross-power spectra, each N/2 + 1 bins of a real and an imaginary part,
    /// and appends their correlations to `out` as `[spectrum][bank][lag]`.
    pub fn apply(&mut self, cross: &[[f32; 2]], out: &mut Vec<f32>) -> Result<()> {
        let bins = self.plan.bins();
        if !cross.len().is_multiple_of(bins) {
            refuse!("{} bins do not divide into spectra of {bins}", cross.len());
        }
        let (cross, len): (&[Complex32], _) = (bytemuck::cast_slice(cross), out.len());
        self.engine.stage.apply(cross, out).or_else(|fault| {
            self.engine.fall_back(fault, || Box::new(CpuFilterBank::new(&self.plan)))?;
            out.truncate(len);
            self.engine.stage.apply(cross, out)
        })
    }
}

#[cfg(feature = "python")]
impl FilterBank {
    /// The CUDA engine, or why there is none.
    pub(crate) fn on_gpu(&self) -> Result<&CudaFilterBank> {
        let stage: &dyn std::any::Any = &*self.engine.stage;
        stage.downcast_ref().ok_or_else(|| match self.engine.gpu_failure() {
            Some(failure) => crate::Error::Gpu(format!("this filter bank runs on the CPU, since {failure}")),
            None => {
                crate::Error::Input("this filter bank was made for the CPU; give it a NumPy array".into())
            }
        })
    }

    /// The bins of a spectrum, and the banks.
    pub(crate) fn bins_and_banks(&self) -> (usize, usize) {
        (self.plan.bins(), self.plan.banks.len())
    }
}
