//! The hops of a recording or a sound card.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crossbeam_channel::RecvTimeoutError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::array::Array;
use super::controls::{Closable, Controls};
use super::errors::closed;
use super::hop::OwnedHop;
use super::live::Live;
use super::options::Changes;
use super::replay::{Hops, Next, Reader};
use crate::error::Result;
use crate::input::file::Recording;
use crate::{Input, PipelineOptions, Session};

/// How long Ctrl-C may go unnoticed.
const PATIENCE: Duration = Duration::from_millis(100);

#[pyclass(frozen, module = "pinna._native")]
pub(super) struct Stream {
    hops: Arc<dyn Hops>,
    has_ended: AtomicBool,
    /// The file's name or the card's id.
    #[pyo3(get)]
    name: String,
}

#[pymethods]
impl Stream {
    #[staticmethod]
    fn replay(
        paths: Vec<PathBuf>,
        array: &Array,
        reference: Option<PathBuf>,
        options: &Bound<PyDict>,
    ) -> PyResult<Self> {
        let session =
            open(move |_| Recording::open_all(&paths, None).map(Input::of), array, reference, options)?;
        Ok(Self::new(session, |session| Arc::new(Closable::new(Reader::new(session)))))
    }

    #[staticmethod]
    fn live(
        device: Option<String>,
        duration_s: Option<f64>,
        array: &Array,
        reference: Option<PathBuf>,
        options: &Bound<PyDict>,
    ) -> PyResult<Self> {
        let mut session =
            open(move |array| Input::card(array, device.as_deref()), array, reference, options)?;
        duration_s.into_iter().for_each(|duration_s| session.stop_after(duration_s));
        Ok(Self::new(session, |session| Arc::new(Live::start(session))))
    }

    fn controls(&self) -> Controls {
        Controls(self.hops.clone())
    }

    /// Waits for a hop for up to `timeout_s`, but never for long.
    fn next(&self, py: Python, timeout_s: f64) -> Result<Option<OwnedHop>> {
        let patience = Duration::try_from_secs_f64(timeout_s.min(PATIENCE.as_secs_f64())).unwrap_or_default();
        let next = py.detach(|| self.hops.next(patience));
        self.has_ended.fetch_or(matches!(next, Ok(Next::Ended) | Err(_)), Relaxed);
        Ok(if let Next::Hop(hop) = next? { Some(*hop) } else { None })
    }

    #[getter]
    fn has_ended(&self) -> bool {
        self.has_ended.load(Relaxed)
    }
}

impl Stream {
    fn new(session: Session, start: impl FnOnce(Session) -> Arc<dyn Hops>) -> Self {
        Self {
            name: session.supply().name().to_owned(),
            hops: start(session),
            has_ended: AtomicBool::new(false),
        }
    }
}

/// It opens on another thread, since a pipe that nobody writes to would hold off Ctrl-C for ever.
fn open(
    input: impl FnOnce(&crate::Array) -> Result<Input> + Send + 'static,
    array: &Array,
    reference: Option<PathBuf>,
    options: &Bound<PyDict>,
) -> PyResult<Session> {
    let (py, array) = (options.py(), array.0.clone());
    let options = Changes::of(options)?.applied_to(PipelineOptions::default());
    let (sender, opened) = crossbeam_channel::bounded(1);
    std::thread::spawn(move || {
        let input = input(&array).and_then(|input| reference.iter().try_fold(input, Input::with_reference));
        let _unwanted = sender.send(input.and_then(|input| Session::new(input, &array, &options)));
    });
    loop {
        match py.detach(|| opened.recv_timeout(PATIENCE)) {
            Ok(session) => return Ok(session?),
            Err(RecvTimeoutError::Timeout) => py.check_signals()?,
            Err(RecvTimeoutError::Disconnected) => return Err(closed().into()),
        }
    }
}
