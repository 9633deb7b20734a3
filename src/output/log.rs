//! The log: JSON Lines with an estimate or an event on each, or CSV with a row for each source.

use std::fmt;
use std::io::Write;
use std::path::Path;

use arrayvec::ArrayVec;
use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::log_file::{LogFile, Rotation};
use super::spool::{News, Spool};
use super::{Event, Mode, Moment};
use crate::error::Result;
use crate::locate::{MAX_SOURCES, Source};

/// Half a minute of busy lines can wait for a slow disk.
const SPOOL_BYTES: usize = 256 << 10;
const CSV_HEADER: &[u8] = b"t,utc,id,azimuth_deg,elevation_deg,confidence,speech\n";

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    event: Option<&'a Event>,
    t: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    utc: Option<Utc>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sources: Option<&'a [SourceFields]>,
}

impl<'a> Line<'a> {
    fn new(moment: Moment, event: Option<&'a Event>, sources: Option<&'a [SourceFields]>) -> Self {
        Self { event, t: rounded(moment.time_s, 6), utc: moment.utc.map(Utc), sources }
    }

    fn write_json(&self, out: &mut Vec<u8>) {
        serde_json::to_writer(&mut *out, self).expect("these fields are valid JSON, and memory takes them");
        out.push(b'\n');
    }

    fn write_csv(&self, out: &mut Vec<u8>) {
        for &SourceFields { id, azimuth_deg, elevation_deg, confidence, speech } in
            self.sources.unwrap_or_default()
        {
            let (t, utc, azimuth, elevation) =
                (self.t, Cell(self.utc), Cell(azimuth_deg), Cell(elevation_deg));
            writeln!(out, "{t},{utc},{id},{azimuth},{elevation},{confidence},{speech}")
                .expect("memory takes it");
        }
    }
}

#[derive(Serialize)]
struct SourceFields {
    id: u64,
    azimuth_deg: Option<f64>,
    elevation_deg: Option<f64>,
    confidence: f64,
    speech: f64,
}

impl From<&Source> for SourceFields {
    fn from(source: &Source) -> Self {
        Self {
            id: source.id,
            azimuth_deg: source.azimuth_deg.map(|degrees| rounded(degrees, 2) % 360.0),
            elevation_deg: source.elevation_deg.map(|degrees| rounded(degrees, 2)),
            confidence: rounded(source.confidence, 3),
            speech: rounded(source.speech, 3),
        }
    }
}

fn rounded(value: impl Into<f64>, decimals: i32) -> f64 {
    let scale = 10f64.powi(decimals);
    // Adding zero turns -0.0 into 0.0.
    (value.into() * scale).round() / scale + 0.0
}

/// RFC 3339, to the millisecond.
#[derive(Clone, Copy)]
struct Utc(Timestamp);

impl fmt::Display for Utc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.0)
    }
}

impl Serialize for Utc {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Empty for `None`.
struct Cell<T>(Option<T>);

impl<T: fmt::Display> fmt::Display for Cell<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.as_ref().map_or(Ok(()), |value| value.fmt(f))
    }
}

pub(crate) struct Log {
    spool: Spool,
    csv: bool,
    scratch: Vec<u8>,
}

impl Log {
    /// `start` heads the log, and each file of a rotation. A name that ends in `.csv` gives CSV.
    pub fn open(
        path: &Path,
        mode: Mode,
        rotation: Option<Rotation>,
        moment: Moment,
        start: &Event,
    ) -> Result<Self> {
        let csv = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
        let mut header = Vec::new();
        if csv {
            header.extend(CSV_HEADER);
        } else {
            Line::new(moment, Some(start), None).write_json(&mut header);
        }
        let file = LogFile::open(path, mode, header, !csv, rotation)?;
        let spool = Spool::new(format!("the log {}", path.display()), mode, SPOOL_BYTES, file);
        Ok(Self { spool, csv, scratch: Vec::with_capacity(1024) })
    }

    pub fn estimate(&mut self, moment: Moment, sources: &[Source]) {
        let sources: ArrayVec<_, MAX_SOURCES> = sources.iter().map(SourceFields::from).collect();
        self.write(&Line::new(moment, None, Some(&sources)));
    }

    pub fn event(&mut self, moment: Moment, event: &Event) {
        self.write(&Line::new(moment, Some(event), None));
    }

    fn write(&mut self, line: &Line) {
        self.scratch.clear();
        if self.csv {
            line.write_csv(&mut self.scratch)
        } else {
            line.write_json(&mut self.scratch)
        }
        self.spool.push(&self.scratch);
    }

    pub fn name(&self) -> &str {
        self.spool.name()
    }

    /// Losses are in lines.
    pub fn flush(&mut self) -> Result<Option<News>> {
        self.spool.flush()
    }

    /// Returns the lines that were lost at the end.
    pub fn finish(self) -> Result<u64> {
        self.spool.finish()
    }
}
