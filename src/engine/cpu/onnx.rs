//! A user's network on the CPU, from a frame's spectra to its output.

use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex32;

use super::CpuFilterBank;
use crate::array::pairs;
use crate::engine::{FilterBankEngine, OnnxEngine};
use crate::error::Result;
use crate::gcc::{GccPlan, cross_power};
use crate::onnx::Runtime;

pub(crate) struct CpuOnnx {
    bins: usize,
    filter_bank: CpuFilterBank,
    runtime: Arc<Runtime>,
    cross: Vec<Complex32>,
    features: Vec<f32>,
}

impl CpuOnnx {
    pub fn new(gcc: &GccPlan, runtime: Arc<Runtime>) -> Self {
        let (filter_bank, features) = (CpuFilterBank::new(gcc), vec![0.0; gcc.frame_len]);
        Self { bins: gcc.bins(), filter_bank, runtime, cross: Vec::new(), features }
    }
}

impl OnnxEngine for CpuOnnx {
    fn run(&mut self, spectra: &[Complex32]) -> Result<Vec<f32>> {
        self.cross.clear();
        self.cross
            .extend(pairs(spectra.len() / self.bins).flat_map(|pair| cross_power(spectra, self.bins, pair)));
        self.features.clear();
        self.filter_bank.apply(&self.cross, &mut self.features)?;
        self.runtime.run(&self.features)
    }

    fn features(&self, part: Range<usize>) -> Result<Vec<f32>> {
        Ok(self.features[part].to_vec())
    }
}
