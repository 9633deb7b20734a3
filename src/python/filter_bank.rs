//! The filter bank, for spectra on the host or on the GPU.

use std::sync::Arc;

use num_complex::Complex32;
use pyo3::prelude::*;

use super::controls::Closable;
use super::device_array::{DeviceArray, Lent};
use super::hop::Floats;
use super::options::Keyword;
use crate::engine::cuda::{Exported, Gpu};
use crate::error::{Result, refuse};
use crate::{Backend, FilterBankOptions};

#[pyclass(frozen, module = "pinna._native")]
pub(super) struct FilterBank {
    bank: Closable<crate::FilterBank>,
    #[pyo3(get)]
    bins: usize,
    #[pyo3(get)]
    banks: usize,
    #[pyo3(get)]
    lags: usize,
}

#[derive(FromPyObject)]
enum Banks {
    /// The rate, how many there are, and their band.
    Mel(u32, usize, [f32; 2]),
    Weights(Vec<Vec<f32>>),
}

#[pymethods]
impl FilterBank {
    #[new]
    fn new(
        banks: Banks,
        fft: usize,
        max_lag: f64,
        lag_step: f64,
        eps: f32,
        backend: Bound<PyAny>,
    ) -> PyResult<Self> {
        let py = backend.py();
        let backend = Keyword { name: "backend".into(), value: backend }.choice(Backend::NAMES)?;
        let options = FilterBankOptions { fft, max_lag, lag_step, eps, backend };
        let bank = py.detach(|| match banks {
            Banks::Mel(rate_hz, banks, [low, high]) => {
                crate::FilterBank::mel(rate_hz, banks, low..=high, &options)
            }
            Banks::Weights(weights) => crate::FilterBank::with_weights(&weights, &options),
        })?;
        let ((bins, banks), lags) = (bank.bins_and_banks(), bank.lags());
        Ok(Self { bank: Closable::new(bank), bins, banks, lags })
    }

    fn backend(&self, py: Python) -> Result<&'static str> {
        py.detach(|| self.bank.with(|bank| Ok(bank.backend().name())))
    }

    /// The shape of the correlations for spectra of this shape.
    fn shape_for(&self, spectra: Vec<usize>) -> Result<Vec<usize>> {
        match spectra.split_last() {
            Some((&bins, others)) if bins == self.bins => Ok([others, &[self.banks, self.lags]].concat()),
            _ => refuse!(
                "cross has the shape {spectra:?}; its last axis must have the {} bins of a spectrum",
                self.bins
            ),
        }
    }

    /// `cross` is whole spectra of complex64.
    fn apply(&self, py: Python, cross: &[u8]) -> Result<Floats> {
        let mut out = Vec::new();
        py.detach(|| self.bank.with(|bank| bank.apply(&bytemuck::pod_collect_to_vec(cross), &mut out)))?;
        Ok(Floats(out))
    }

    fn apply_on_device(&self, py: Python, cross: &Bound<PyAny>) -> PyResult<DeviceArray> {
        let (gpu, cross, shape) = self.take_spectra(cross)?;
        let apply = |bank: &mut crate::FilterBank| {
            let (cross, memory) = (cross.borrow(&gpu)?, Exported::new(&gpu, shape.iter().product())?);
            bank.on_gpu()?.apply_on_device(&cross, &memory.borrow())?;
            Ok(Arc::new(memory))
        };
        Ok(DeviceArray { memory: py.detach(|| self.bank.with(apply))?, shape })
    }

    fn apply_into(&self, py: Python, cross: &Bound<PyAny>, out: &Bound<PyAny>) -> PyResult<()> {
        let (gpu, cross, shape) = self.take_spectra(cross)?;
        let out = Lent::<f32>::new("out", out, &gpu)?;
        let apply = |bank: &mut crate::FilterBank| {
            if out.shape != shape || out.is_read_only {
                refuse!(
                    "out has the shape {:?}; give an array of the shape {shape:?} that can be written",
                    out.shape
                );
            }
            bank.on_gpu()?.apply_on_device(&cross.borrow(&gpu)?, &out.borrow(&gpu)?)
        };
        Ok(py.detach(|| self.bank.with(apply))?)
    }

    fn close(&self, py: Python) {
        py.detach(|| drop(self.bank.close()));
    }
}

impl FilterBank {
    /// It also returns the GPU, and the shape of the correlations. The bank is not locked while Python runs.
    fn take_spectra(&self, cross: &Bound<PyAny>) -> PyResult<(Arc<Gpu>, Lent<Complex32>, Vec<usize>)> {
        let gpu = cross.py().detach(|| self.bank.with(|bank| Ok(Arc::clone(bank.on_gpu()?.gpu()))))?;
        let cross = Lent::new("cross", cross, &gpu)?;
        let shape = self.shape_for(cross.shape.clone())?;
        Ok((gpu, cross, shape))
    }
}
