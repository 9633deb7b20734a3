//! The filter-bank kernel on its own: spectra in, correlations out.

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

#[cfg(feature = "python")]
impl CudaFilterBank {
    pub fn gpu(&self) -> &Arc<Gpu> {
        &self.gpu
    }

    /// As `apply`, with both sides on the device. `out` is complete when this returns.
    pub fn apply_on_device(
        &self,
        cross: &super::Borrowed<Complex32>,
        out: &super::Borrowed<f32>,
    ) -> Result<()> {
        // The kernels index with 32 bits.
        let (rows, at_once) = (cross.len() / self.bins, (1 << 28) / self.bins.max(self.row_len));
        let queue = Queue::new(&self.gpu)?;
        let launched = (0..rows).step_by(at_once).try_for_each(|first| {
            let end = rows.min(first + at_once);
            let part = |row_len: usize| first * row_len..end * row_len;
            self.stage.launch(&queue, end - first, cross.span(part(self.bins)), out.span(part(self.row_len)))
        });
        // The memory is borrowed, so no kernel may run on, even after a failure.
        self.gpu.wait("computing the filter bank").and(launched)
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
