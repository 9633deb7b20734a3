//! Where a stage runs, and the one way in which it falls back from the GPU to the CPU.

use std::sync::Arc;

use serde::Serialize;

use super::cuda::Gpu;
use crate::error::{Error, Result};

/// Where the filter bank and the network run. Both give the same directions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Backend {
    /// CUDA for as long as it works, and otherwise the CPU.
    #[default]
    Auto,
    /// The first CUDA device, or an error.
    Cuda,
    /// The calling thread.
    Cpu,
}

impl Backend {
    /// What users call them.
    pub(crate) const NAMES: &[(&str, Self)] =
        &[("auto", Self::Auto), ("cuda", Self::Cuda), ("cpu", Self::Cpu)];

    /// As it reads after "on".
    pub(crate) fn place(self) -> &'static str {
        if self == Self::Cuda { "CUDA" } else { "the CPU" }
    }

    #[cfg(feature = "python")]
    pub(crate) fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

/// A stage on the back end that was asked for, or on the one that is left.
pub(crate) struct Placed<T: ?Sized> {
    pub stage: Box<T>,
    wanted: Backend,
    gpu_failure: Option<Error>,
}

impl<T: ?Sized> Placed<T> {
    pub fn new(
        wanted: Backend,
        on_gpu: impl FnOnce(Arc<Gpu>) -> Result<Box<T>>,
        on_cpu: impl FnOnce() -> Box<T>,
    ) -> Result<Self> {
        match (wanted != Backend::Cpu).then(|| Gpu::open().and_then(on_gpu)) {
            Some(Ok(stage)) => Ok(Self { stage, wanted, gpu_failure: None }),
            Some(Err(failure)) if wanted == Backend::Cuda => Err(failure),
            other => Ok(Self { stage: on_cpu(), wanted, gpu_failure: other.and_then(Result::err) }),
        }
    }

    /// For a stage that has no twin on the GPU.
    pub fn on_cpu(stage: Box<T>) -> Self {
        Self { stage, wanted: Backend::Cpu, gpu_failure: None }
    }

    /// Goes on with a new stage on the CPU after `fault`, or returns it if that is not allowed.
    pub fn fall_back(&mut self, fault: Error, on_cpu: impl FnOnce() -> Box<T>) -> Result<()> {
        if !self.can_fall_back() {
            return Err(fault);
        }
        tracing::debug!(%fault, "falling back to the CPU");
        (self.stage, self.gpu_failure) = (on_cpu(), Some(fault));
        Ok(())
    }

    pub fn can_fall_back(&self) -> bool {
        self.wanted == Backend::Auto && self.gpu_failure.is_none()
    }

    /// Where it runs: never [`Backend::Auto`].
    pub fn backend(&self) -> Backend {
        if self.wanted == Backend::Cpu || self.gpu_failure.is_some() { Backend::Cpu } else { Backend::Cuda }
    }

    /// Why [`Backend::Auto`] took the CPU, if it did.
    pub fn gpu_failure(&self) -> Option<&Error> {
        self.gpu_failure.as_ref()
    }
}
