//! What `benches/gpu.rs` needs to check and time the kernels.

use std::sync::Arc;
use std::time::{Duration, Instant};

use num_complex::Complex32;

use super::driver::Gpu;
use super::filter_bank::FilterBankStage;
use super::graph::Graph;
use super::memory::Buffer;
use super::queue::Queue;
use crate::error::Result;
use crate::gcc::{Banks, GccPlan};

/// The filter-bank kernel for 2049 bins, 40 banks and 121 lags, between buffers on the device.
pub struct FilterBankKernel {
    gpu: Arc<Gpu>,
    stage: FilterBankStage,
    cross: Buffer<Complex32>,
    out: Buffer<f32>,
    pairs: usize,
    words: usize,
}

impl FilterBankKernel {
    /// `cross` is `[pair][bin]`, at 16 kHz.
    pub fn new(cross: &[Complex32]) -> Result<Self> {
        let plan =
            GccPlan::new(4096, Banks::mel(4096, 16000, 40, 100.0, 8000.0)?, 1.0, 0.0, [60].into_iter());
        let (gpu, pairs) = (Gpu::open_spinning_for(Duration::MAX)?, cross.len() / plan.bins());
        let words = pairs * plan.frame_len;
        Ok(Self {
            stage: FilterBankStage::new(&gpu, &plan, pairs)?,
            cross: Buffer::of(&gpu, cross)?,
            out: Buffer::of(&gpu, &vec![f32::NAN; words])?,
            gpu,
            pairs,
            words,
        })
    }

    fn launch(&self, queue: &Queue) -> Result<()> {
        self.stage.launch(queue, self.pairs, self.cross.span(), self.out.span())
    }

    /// `[pair][bank][lag]`
    pub fn output(&self) -> Result<Vec<f32>> {
        let mut out = vec![0.0; self.words];
        self.launch(&Queue::new(&self.gpu)?)?;
        self.out.read(0, &mut out).map(|()| out)
    }

    /// The time of one launch in each of `runs` runs of a graph of `launches`.
    pub fn times(&self, launches: u32, runs: usize) -> Result<Vec<Duration>> {
        let graph = Graph::record(&self.gpu, |queue| (0..launches).try_for_each(|_| self.launch(queue)))?;
        let run = |_| {
            let began = Instant::now();
            graph.launch()?;
            self.gpu.wait("computing the filter bank").map(|()| began.elapsed() / launches)
        };
        (0..runs).map(run).collect()
    }
}
