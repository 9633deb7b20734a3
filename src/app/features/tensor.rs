//! Interleaved samples in, the feature tensor's values out.

use crate::array::pairs;
use crate::error::Result;
use crate::gcc::{Framer, cross_power};
use crate::input::Format;
use crate::{Backend, FeatureOptions, FilterBank};

/// Spectra go through the filter bank together until they or their correlations are this many values.
const VALUES_AT_ONCE: usize = 1 << 19;

pub(super) struct Tensor {
    framer: Framer,
    bank: FilterBank,
    bins: usize,
    banks: usize,
    pairs: Vec<(usize, usize)>,
    /// The newest frame's pairs from this one on have not been taken yet.
    next_pair: usize,
    cross: Vec<[f32; 2]>,
    values: Vec<f32>,
}

impl Tensor {
    /// `mics` are the channels to use.
    pub fn new(format: Format, mics: &[usize], options: &FeatureOptions, backend: Backend) -> Result<Self> {
        let (plan, pairs) = (options.plan(format.rate_hz, 1)?, Vec::from_iter(pairs(mics.len())));
        Ok(Self {
            framer: Framer::new(format.channels, mics, options.fft, options.hop_len()?),
            bins: plan.bins(),
            banks: plan.banks.len(),
            bank: FilterBank::of_plan(plan, backend)?,
            next_pair: pairs.len(),
            pairs,
            cross: Vec::new(),
            values: Vec::new(),
        })
    }

    /// Its pairs, banks and lags.
    pub fn frame_shape(&self) -> [usize; 3] {
        [self.pairs.len(), self.banks, self.bank.lags()]
    }

    pub fn backend(&self) -> Backend {
        self.bank.backend()
    }

    /// Takes from the front of `samples`, and gives the next values. Once it gives none, all the frames that
    /// they complete have been given whole.
    pub fn next(&mut self, samples: &mut &[f32]) -> Result<Option<&[f32]>> {
        self.cross.clear();
        self.values.clear();
        for _ in 0..(VALUES_AT_ONCE / (2 * self.bins + self.banks * self.bank.lags())).max(1) {
            if self.next_pair == self.pairs.len() {
                if !self.framer.advance(samples) {
                    break;
                }
                self.next_pair = 0;
            }
            let cross = cross_power(self.framer.spectra(), self.bins, self.pairs[self.next_pair]);
            self.cross.extend(cross.map(|bin| [bin.re, bin.im]));
            self.next_pair += 1;
        }
        self.bank.apply(&self.cross, &mut self.values)?;
        Ok((!self.values.is_empty()).then_some(&self.values))
    }
}
