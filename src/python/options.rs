//! Python's keyword arguments as changes to a pipeline's options. `pinna/_options.py` describes them.

use std::path::PathBuf;

use pyo3::conversion::FromPyObjectOwned;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::network::Network;
use crate::error::{Result, refuse};
use crate::{
    Backend, BeamMethod, Cone, Estimator, Model, OnnxNetwork, OnnxOptions, PipelineOptions, Sector, Steer,
};

type Change = Box<dyn FnOnce(&mut PipelineOptions) + Send>;

/// They hold no Python object, so they can go to a live run's thread.
pub(super) struct Changes(Vec<Change>);

impl Changes {
    pub fn of(keywords: &Bound<PyDict>) -> PyResult<Self> {
        let changes = keywords.iter().map(|(name, value)| Keyword { name: name.extract()?, value }.change());
        changes.collect::<PyResult<_>>().map(Self)
    }

    pub fn applied_to(self, mut options: PipelineOptions) -> PipelineOptions {
        self.0.into_iter().for_each(|change| change(&mut options));
        options
    }
}

pub(super) struct Keyword<'py> {
    pub name: String,
    pub value: Bound<'py, PyAny>,
}

#[derive(FromPyObject)]
enum Target {
    Name(String),
    Direction([f32; 2]),
    Azimuth(f32),
    Source { id: u64 },
}

impl<'py> Keyword<'py> {
    fn change(&self) -> PyResult<Change> {
        fn set<T: Send + 'static>(value: T, field: fn(&mut PipelineOptions) -> &mut T) -> Change {
            Box::new(move |options| *field(options) = value)
        }
        let (number, switch) = (|| self.take::<f32>("a number"), || self.take::<bool>("True or False"));
        Ok(match self.name.as_str() {
            "backend" => set(self.choice(Backend::NAMES)?, |options| &mut options.locate.backend),
            "estimator" => set(self.choice(Estimator::NAMES)?, |options| &mut options.locate.estimator),
            "model" => {
                set(Model::load(self.take::<PathBuf>("a path")?)?, |options| &mut options.locate.model)
            }
            "network" => set(Some(self.network()?), |options| &mut options.locate.network),
            "band_hz" => set(self.take("two frequencies")?, |options| &mut options.locate.band_hz),
            "threshold" => set(number()?, |options| &mut options.locate.threshold),
            "only_speech" => set(switch()?, |options| &mut options.locate.only_speech),
            "ignore" => set(self.sectors()?, |options| &mut options.locate.ignore),
            "within" => set(self.cones()?, |options| &mut options.locate.within),
            "memory_s" => set(number()?, |options| &mut options.locate.memory_s),
            "batch_hops" => set(self.take("a count")?, |options| &mut options.locate.batch_hops),
            "beam" => set(switch()?, |options| &mut options.beam_audio),
            "steer" => set(self.steer()?, |options| &mut options.beam.steer),
            "beamformer" => set(self.choice(BeamMethod::NAMES)?, |options| &mut options.beam.method),
            "post_filter" => set(switch()?, |options| &mut options.beam.post_filter),
            "lookahead_ms" => set(number()?, |options| &mut options.beam.lookahead_ms),
            "segments" => set(switch()?, |options| &mut options.source_audio),
            "maps" => set(switch()?, |options| &mut options.maps),
            "echo_cancel" => set(switch()?, |options| &mut options.echo_cancel),
            name => {
                return Err(PyTypeError::new_err(format!(
                    "there is no option {name}; help(pinna.Options) lists them"
                )));
            }
        })
    }

    pub fn take<T: FromPyObjectOwned<'py>>(&self, expected: &str) -> PyResult<T> {
        let Self { name, value } = self;
        value.extract().map_err(|_| PyTypeError::new_err(format!("{name} is {value:?}; give {expected}")))
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> PyResult<T> {
        Ok(choose(&self.name, &self.take::<String>("a name")?, choices)?)
    }

    pub fn steer(&self) -> PyResult<Steer> {
        let expected = "'track', 'talkers', an azimuth, (azimuth, elevation) or a source";
        let steer = match self.take(expected)? {
            Target::Name(name) => choose(&self.name, &name, Steer::NAMES)?,
            Target::Direction([azimuth_deg, up]) => Steer::Toward { azimuth_deg, elevation_deg: Some(up) },
            Target::Azimuth(azimuth_deg) => Steer::Toward { azimuth_deg, elevation_deg: None },
            Target::Source { id } => Steer::Source(id),
        };
        Ok(steer.checked()?)
    }

    fn network(&self) -> PyResult<OnnxNetwork> {
        match self.value.getattr("_native").ok().and_then(|native| native.cast_into::<Network>().ok()) {
            Some(network) => Ok(network.get().0.clone()),
            None => Ok(OnnxNetwork::load(
                self.take::<PathBuf>("a pinna.Network or a path")?,
                &OnnxOptions::default(),
            )?),
        }
    }

    fn sectors(&self) -> PyResult<Vec<Sector>> {
        let sectors: Vec<[f32; 2]> = self.take("a list of (azimuth, width)")?;
        Ok(sectors.into_iter().map(|[azimuth, width]| Sector::new(azimuth, width)).collect::<Result<_>>()?)
    }

    fn cones(&self) -> PyResult<Vec<Cone>> {
        let cones: Vec<[f32; 3]> = self.take("a list of (azimuth, elevation, radius)")?;
        Ok(cones
            .into_iter()
            .map(|[azimuth, up, radius]| Cone::new(azimuth, up, radius))
            .collect::<Result<_>>()?)
    }
}

fn choose<T: Copy>(keyword: &str, chosen: &str, choices: &[(&str, T)]) -> Result<T> {
    match choices.iter().find(|(name, _)| *name == chosen) {
        Some(&(_, choice)) => Ok(choice),
        None => {
            let names: Vec<_> = choices.iter().map(|(name, _)| format!("'{name}'")).collect();
            refuse!("{keyword} is '{chosen}'; the names are {}", names.join(", "))
        }
    }
}
