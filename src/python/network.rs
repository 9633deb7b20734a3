//! A user's own ONNX network.

use std::path::PathBuf;

use pyo3::prelude::*;

use super::options::Keyword;
use crate::{FeatureOptions, OnnxNetwork, OnnxOptions, OnnxOutput};

#[pyclass(frozen, module = "pinna._native")]
pub(super) struct Network(pub OnnxNetwork);

/// The fields of [`FeatureOptions`], in their order.
type Features = (usize, Option<usize>, Option<usize>, f32, Option<f32>, Option<f64>, f64, f32);

#[pymethods]
impl Network {
    #[new]
    fn new(
        path: PathBuf,
        features: Features,
        output: Bound<PyAny>,
        azimuths: (f32, Option<f32>, Option<usize>),
    ) -> PyResult<Self> {
        let (py, (fft, hop, banks, fmin_hz, fmax_hz, max_lag, lag_step, eps)) = (output.py(), features);
        let (first_azimuth_deg, azimuth_step_deg, azimuths) = azimuths;
        let options = OnnxOptions {
            features: FeatureOptions { fft, hop, banks, fmin_hz, fmax_hz, max_lag, lag_step, eps },
            output: Keyword { name: "output".into(), value: output }.choice(OnnxOutput::NAMES)?,
            first_azimuth_deg,
            azimuth_step_deg,
            azimuths,
        };
        Ok(Self(py.detach(|| OnnxNetwork::load(path, &options))?))
    }
}
