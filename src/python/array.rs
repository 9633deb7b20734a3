//! An array, by name or by its microphones.

use std::path::PathBuf;

use pyo3::prelude::*;

use crate::Mic;
use crate::error::Result;

#[pyclass(frozen, module = "pinna._native")]
pub(super) struct Array(pub crate::Array);

#[derive(FromPyObject)]
enum Description {
    Name(PathBuf),
    Mics(Vec<(usize, [f32; 3])>),
}

#[pymethods]
impl Array {
    #[new]
    fn new(
        description: Description,
        rotation_deg: Option<f32>,
        speed_of_sound_m_s: Option<f32>,
        facing: Option<[f32; 3]>,
        reference_channels: Option<Vec<usize>>,
    ) -> Result<Self> {
        let array = match description {
            Description::Name(name) => crate::Array::named(&name, speed_of_sound_m_s)?,
            Description::Mics(mics) => {
                let array = crate::Array::new(mics.into_iter().map(|(channel, at)| Mic::new(channel, at)))?;
                speed_of_sound_m_s.into_iter().try_fold(array, crate::Array::with_speed_of_sound_m_s)?
            }
        };
        let array = rotation_deg.into_iter().try_fold(array, crate::Array::with_rotation_deg)?;
        let array = facing.into_iter().try_fold(array, crate::Array::with_facing)?;
        reference_channels
            .as_deref()
            .into_iter()
            .try_fold(array, crate::Array::with_reference_channels)
            .map(Self)
    }

    #[staticmethod]
    fn presets() -> Vec<&'static str> {
        crate::Array::preset_names().collect()
    }

    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    #[getter]
    fn mics(&self) -> Vec<(usize, [f32; 3])> {
        self.0.mics().iter().map(|mic| (mic.channel, mic.position_m)).collect()
    }

    #[getter]
    fn channels(&self) -> Option<usize> {
        self.0.channels()
    }

    #[getter]
    fn rate_hz(&self) -> Option<u32> {
        self.0.sample_rate_hz()
    }
}
