//! The filter-bank kernel on its own: spectra from the host, correlations back to it.

use std::sync::Arc;

use num_complex::Complex32;

use super::driver::Gpu;
use super::filter_bank::FilterBankStage;
use super::memory::{Buffer, Pinned};
use super::queue::Queue;
use crate::engine::FilterBankEngine;
use crate::error::Result;
use crate::gcc::GccPlan;

/// The input and the output of one run are this many floats together: 8 MB.
const WORDS: usize = 2 << 20;

pub(crate) struct CudaFilterBank {
    gpu: Arc<Gpu>,
    stage: FilterBankStage,
    input: Buffer<Complex32>,
    results: Pinned<f32>,
    max_rows: usize,
    bins: usize,
    row_len: usize,
}

impl CudaFilterBank {
    /// `plan` has one pair, so that each spectrum is a frame of it.
    pub fn new(gpu: Arc<Gpu>, plan: &GccPlan) -> Result<Self> {
        let (bins, row_len) = (plan.bins(), plan.frame_len);
        let max_rows = (WORDS / (2 * bins + row_len)).max(1);
        let (input, results) = (Buffer::new(&gpu, max_rows * bins)?, Pinned::new(&gpu, max_rows * row_len)?);
        Ok(Self {
            stage: FilterBankStage::new(&gpu, plan, max_rows)?,
            gpu,
            input,
            results,
            max_rows,
            bins,
            row_len,
        })
    }
}

impl FilterBankEngine for CudaFilterBank {
    fn apply(&mut self, cross: &[Complex32], out: &mut Vec<f32>) -> Result<()> {
        for spectra in cross.chunks(self.max_rows * self.bins) {
            let rows = spectra.len() / self.bins;
            self.input.write(spectra)?;
            let len = rows * self.row_len;
            self.stage.launch(
                &Queue::new(&self.gpu)?,
                rows,
                self.input.span(),
                self.results.span().part(0..len),
            )?;
            self.gpu.wait("computing the filter bank")?;
            out.extend(&self.results.host()?[..len]);
        }
        Ok(())
    }
}
