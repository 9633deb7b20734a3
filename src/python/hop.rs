//! A hop that owns all that it holds, and goes to Python as the tuple that `pinna/_hop.py` unpacks.

use std::convert::Infallible;

use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use serde::Serialize;

use super::segments::{Segment, Segments};
use crate::beam::BeamTarget;
use crate::event::Event;
use crate::pipeline::{Hop, Pipeline};
use crate::rounding::{rounded, rounded_azimuth};
use crate::track::LoggedSource;

/// They become a `bytearray`, of which NumPy makes an array that can be written.
#[derive(Default)]
pub(super) struct Floats(pub Vec<f32>);

impl<'py> IntoPyObject<'py> for Floats {
    type Target = PyByteArray;
    type Output = Bound<'py, PyByteArray>;
    type Error = Infallible;

    fn into_pyobject(self, py: Python<'py>) -> Result<Self::Output, Infallible> {
        Ok(PyByteArray::new(py, bytemuck::cast_slice(&self.0)))
    }
}

type Angle = Option<f64>;

/// The fields of `pinna.Source`.
#[derive(IntoPyObject)]
struct Source(u64, Angle, Angle, f64, f64, Angle);

/// The fields of `pinna.BeamTarget`.
#[derive(IntoPyObject)]
struct Target(Option<u64>, Angle, Angle, Angle);

/// The time, the Unix time, the sources if there is an estimate, the beam's targets, the map, the echo removed
/// and the yaw: what a newer hop replaces.
#[derive(IntoPyObject)]
struct Estimate(f64, Option<f64>, Option<Vec<Source>>, Vec<Target>, Option<Floats>, Option<f64>, Angle);

/// What must not be lost with a hop.
#[derive(Default)]
struct Contents {
    /// Each is its line of the log, and its sentence for a person if it deserves one.
    events: Vec<(String, Option<String>)>,
    beam: Floats,
    source_audio: Vec<(u64, f64, Floats)>,
    segments: Vec<Segment>,
}

pub(super) struct OwnedHop {
    estimate: Estimate,
    contents: Contents,
    lost_hops: u64,
}

impl OwnedHop {
    /// Copies `hop`, which is the newest of `pipeline`.
    pub fn new(hop: &Hop, pipeline: &Pipeline, segments: &mut Segments) -> Self {
        let t = rounded(hop.time_s(), 6);
        let map = hop.map().map(|map| match pipeline.options().locate.estimator {
            crate::Estimator::Cnn => map.cnn(),
            crate::Estimator::Srp => map.srp(),
        });
        let estimate = Estimate(
            t,
            hop.utc.map(|utc| utc.as_duration().as_secs_f64()),
            hop.has_estimate().then(|| hop.sources().iter().map(|source| source_of(source.into())).collect()),
            hop.beam_targets().iter().map(target_of).collect(),
            map.map(|map| Floats(map.to_vec())),
            hop.echo_removed_db().map(|db| rounded(db, 1)),
            hop.yaw_deg().map(|yaw_deg| rounded(yaw_deg, 3)),
        );
        let contents = Contents {
            events: hop.events().iter().map(|event| (line_of(event, t), event.announcement(t))).collect(),
            beam: Floats(hop.beam().to_vec()),
            source_audio: hop
                .source_audio()
                .map(|audio| (audio.id, audio.start_s, Floats(audio.samples.to_vec())))
                .collect(),
            segments: segments.take(hop, pipeline.options().source_audio),
        };
        Self { estimate, contents, lost_hops: 0 }
    }

    /// Becomes `newer`, with its own audio and events in front.
    pub fn absorb(&mut self, newer: Self) {
        let Contents { events, beam, source_audio, segments } = newer.contents;
        self.contents.events.extend(events);
        self.contents.beam.0.extend(beam.0);
        self.contents.source_audio.extend(source_audio);
        self.contents.segments.extend(segments);
        let Estimate(_, _, sources, ..) = std::mem::replace(&mut self.estimate, newer.estimate);
        self.lost_hops += u64::from(sources.is_some());
    }
}

impl<'py> IntoPyObject<'py> for OwnedHop {
    type Target = pyo3::types::PyTuple;
    type Output = Bound<'py, Self::Target>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let Contents { events, beam, source_audio, segments } = self.contents;
        (self.estimate, events, beam, source_audio, segments, self.lost_hops).into_pyobject(py)
    }
}

fn source_of(source: LoggedSource) -> Source {
    let LoggedSource { id, azimuth_deg, elevation_deg, confidence, speech, world_azimuth_deg } = source;
    Source(id, azimuth_deg, elevation_deg, confidence, speech, world_azimuth_deg)
}

fn target_of(&BeamTarget { id, azimuth_deg, elevation_deg, world_azimuth_deg }: &BeamTarget) -> Target {
    let elevation_deg = elevation_deg.map(|degrees| rounded(degrees, 2));
    Target(id, azimuth_deg.map(rounded_azimuth), elevation_deg, world_azimuth_deg.map(rounded_azimuth))
}

fn line_of(event: &Event, t: f64) -> String {
    #[derive(Serialize)]
    struct Line<'a> {
        #[serde(flatten)]
        event: &'a Event,
        t: f64,
    }
    serde_json::to_string(&Line { event, t: event.logged_time_s(t) }).expect("these fields are valid JSON")
}
