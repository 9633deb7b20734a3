//! Steering, options and yaw, which are alike for blocks, recordings and sound cards.

use std::sync::{Arc, Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::errors::closed;
use super::options::{Changes, Keyword};
use crate::error::Result;
use crate::{Backend, Pipeline};

pub(super) type Command = Box<dyn FnOnce(&mut Pipeline) -> Result<()> + Send>;

/// Whatever holds a pipeline. Any thread may call it at any time.
pub(super) trait Controlled: Send + Sync {
    /// Runs `command` between two hops, and waits for that.
    fn run(&self, command: Command) -> Result<()>;

    /// The same for what comes too often to wait for a live run's thread.
    fn post(&self, command: Command) -> Result<()> {
        self.run(command)
    }

    fn set_yaw(&self, time_s: f64, yaw_deg: f64) -> Result<()> {
        self.post(Box::new(move |pipeline| pipeline.set_yaw(time_s, yaw_deg)))
    }

    /// The present, on the clock of the hops, and where the pipeline runs.
    fn state(&self) -> Result<(f64, Backend)>;

    /// Ends the input, and frees all that the pipeline holds.
    fn close(&self);
}

/// A value that threads take turns with, until one of them closes it.
pub(super) struct Closable<T>(Mutex<Option<T>>);

impl<T> Closable<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(Some(value)))
    }

    /// Gives `None` once it is closed.
    pub fn if_open<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).as_mut().map(work)
    }

    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        self.if_open(work).unwrap_or_else(|| Err(closed()))
    }

    pub fn close(&self) -> Option<T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

#[pyclass(frozen, module = "pinna._native")]
pub(super) struct Controls(pub Arc<dyn Controlled>);

#[pymethods]
impl Controls {
    fn steer(&self, py: Python, target: Bound<PyAny>) -> PyResult<()> {
        let steer = Keyword { name: "the target".into(), value: target }.steer()?;
        Ok(py.detach(|| self.0.post(Box::new(move |pipeline| pipeline.steer(steer))))?)
    }

    fn set_options(&self, py: Python, options: &Bound<PyDict>) -> PyResult<()> {
        let changes = Changes::of(options)?;
        let set =
            |pipeline: &mut Pipeline| pipeline.set_options(&changes.applied_to(pipeline.options().clone()));
        Ok(py.detach(|| self.0.run(Box::new(set)))?)
    }

    fn set_yaw(&self, py: Python, time_s: f64, yaw_deg: f64) -> Result<()> {
        py.detach(|| self.0.set_yaw(time_s, yaw_deg))
    }

    fn now(&self, py: Python) -> Result<f64> {
        py.detach(|| self.0.state()).map(|(now_s, _)| now_s)
    }

    fn backend(&self, py: Python) -> Result<&'static str> {
        py.detach(|| self.0.state()).map(|(_, backend)| backend.name())
    }

    fn close(&self, py: Python) {
        py.detach(|| self.0.close());
    }
}
