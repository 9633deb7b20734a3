//! A pipeline for the caller's own blocks.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::array::Array;
use super::controls::{Closable, Command, Controlled, Controls};
use super::hop::OwnedHop;
use super::options::Changes;
use super::segments::Segments;
use crate::error::Result;
use crate::{Backend, PipelineOptions};

struct Blocks {
    pipeline: crate::Pipeline,
    segments: Segments,
}

impl Blocks {
    fn newest_hop(&mut self) -> OwnedHop {
        OwnedHop::new(&self.pipeline.hop(), &self.pipeline, &mut self.segments)
    }
}

impl Controlled for Closable<Blocks> {
    fn run(&self, command: Command) -> Result<()> {
        self.with(|blocks| command(&mut blocks.pipeline))
    }

    fn state(&self) -> Result<(f64, Backend)> {
        self.with(|blocks| Ok((blocks.pipeline.time_s(), blocks.pipeline.backend())))
    }

    fn close(&self) {
        Closable::close(self);
    }
}

#[pyclass(frozen, module = "pinna._native")]
pub(super) struct Pipeline(Arc<Closable<Blocks>>);

#[pymethods]
impl Pipeline {
    #[new]
    fn new(
        py: Python,
        array: &Array,
        rate_hz: u32,
        channels: usize,
        options: &Bound<PyDict>,
    ) -> PyResult<Self> {
        let options = Changes::of(options)?.applied_to(PipelineOptions::default());
        let pipeline = py.detach(|| crate::Pipeline::new(&array.0, rate_hz, channels, &options))?;
        Ok(Self(Arc::new(Closable::new(Blocks { pipeline, segments: Segments::new() }))))
    }

    fn controls(&self) -> Controls {
        Controls(self.0.clone())
    }

    /// `samples` are interleaved float32.
    fn process(&self, py: Python, samples: &[u8]) -> Result<Vec<OwnedHop>> {
        let process = |blocks: &mut Blocks| {
            let (samples, mut hops) = (bytemuck::pod_collect_to_vec::<u8, f32>(samples), Vec::new());
            let mut rest = &samples[..];
            while blocks.pipeline.advance(&mut rest)? {
                hops.push(blocks.newest_hop());
            }
            Ok(hops)
        };
        py.detach(|| self.0.with(process))
    }

    fn flush(&self, py: Python) -> Result<OwnedHop> {
        self.hop_after(py, |pipeline| _ = pipeline.flush())
    }

    fn finish(&self, py: Python) -> Result<OwnedHop> {
        self.hop_after(py, |pipeline| _ = pipeline.finish())
    }

    fn reset(&self, py: Python) -> Result<()> {
        let reset = |pipeline: &mut crate::Pipeline| {
            pipeline.reset();
            Ok(())
        };
        py.detach(|| self.0.run(Box::new(reset)))
    }
}

impl Pipeline {
    fn hop_after(&self, py: Python, call: fn(&mut crate::Pipeline)) -> Result<OwnedHop> {
        py.detach(|| {
            self.0.with(|blocks| {
                call(&mut blocks.pipeline);
                Ok(blocks.newest_hop())
            })
        })
    }
}
