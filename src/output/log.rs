//! The log: JSON Lines, with an estimate or an event on each.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use arrayvec::ArrayVec;
use serde::Serialize;

use super::Event;
use crate::error::{Error, Result};
use crate::locate::{Estimate, MAX_SOURCES, Source};

#[derive(Serialize)]
struct EstimateLine<'a> {
    t: f64,
    sources: &'a [SourceFields],
}

#[derive(Serialize)]
struct SourceFields {
    id: u64,
    azimuth_deg: Option<f64>,
    elevation_deg: Option<f64>,
    confidence: f64,
}

#[derive(Serialize)]
struct EventLine<'a> {
    #[serde(flatten)]
    event: &'a Event,
    t: f64,
}

impl From<&Source> for SourceFields {
    fn from(source: &Source) -> Self {
        Self {
            id: source.id,
            azimuth_deg: source.azimuth_deg.map(|degrees| rounded(degrees, 2) % 360.0),
            elevation_deg: source.elevation_deg.map(|degrees| rounded(degrees, 2)),
            confidence: rounded(source.confidence, 3),
        }
    }
}

fn rounded(value: impl Into<f64>, decimals: i32) -> f64 {
    let scale = 10f64.powi(decimals);
    // Adding zero turns -0.0 into 0.0.
    (value.into() * scale).round() / scale + 0.0
}

pub(crate) struct Log {
    name: String,
    sink: Box<dyn Write + Send>,
    lines: Vec<u8>,
}

impl Log {
    /// Replaces the file, or writes to standard output for `-`.
    pub fn create(path: &Path) -> Result<Self> {
        let sink: Box<dyn Write + Send> = match path.to_str() {
            Some("-") => Box::new(io::stdout()),
            _ => Box::new(File::create(path).map_err(|error| Error::opening(path, &error))?),
        };
        Ok(Self { name: path.display().to_string(), sink, lines: Vec::new() })
    }

    pub fn estimate(&mut self, estimate: Estimate) {
        let sources: ArrayVec<_, MAX_SOURCES> = estimate.sources.iter().map(SourceFields::from).collect();
        self.line(&EstimateLine { t: rounded(estimate.time_s, 6), sources: &sources });
    }

    pub fn event(&mut self, time_s: f64, event: &Event) {
        self.line(&EventLine { event, t: rounded(time_s, 6) });
    }

    fn line(&mut self, line: &impl Serialize) {
        serde_json::to_writer(&mut self.lines, line)
            .expect("these fields are valid JSON, and memory takes them");
        self.lines.push(b'\n');
    }

    /// Writes the lines so far. Returns false if the reader of a pipe has gone.
    pub fn flush(&mut self) -> Result<bool> {
        let written = self.sink.write_all(&self.lines).and_then(|()| self.sink.flush());
        self.lines.clear();
        match written {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            Err(error) => Err(Error::System(format!("cannot write the log {}: {error}", self.name))),
        }
    }
}
