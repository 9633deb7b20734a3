//! The log: JSON Lines with an estimate or an event on each, or CSV with a row for each source.

use std::fmt;
use std::io::Write;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde::{Serialize, Serializer};

use super::destination::Mode;
use super::log_file::{Header, LogFile, Rotation};
use super::log_start::Start;
use super::sink::{Outbox, Sink, Stage};
use super::spool::Spool;
use crate::beam::BeamTarget;
use crate::error::Result;
use crate::event::Event;
use crate::pipeline::Hop;
use crate::rounding::rounded;
use crate::session::Session;
use crate::track::{LoggedSource, Source};

/// Half a minute of busy lines can wait for a slow disk.
const SPOOL_BYTES: usize = 256 << 10;
const CSV_HEADER: &[u8] = b"t,utc,id,azimuth_deg,elevation_deg,confidence,speech";
const YAW_COLUMNS: &[u8] = b",world_azimuth_deg,yaw_deg";

pub(crate) struct Log {
    spool: Spool,
    is_csv: bool,
    has_yaw: bool,
    /// What heads each file, and when the run or its last seek began.
    start: (Start, Moment),
    header: Header,
    line: Vec<u8>,
}

impl Log {
    /// Its first line describes `session` as it is now. A name that ends in `.csv` gives CSV, with
    /// more columns if the run `has_yaw`.
    pub fn open(
        path: &Path,
        mode: Mode,
        rotation: Option<Rotation>,
        session: &Session,
        has_yaw: bool,
    ) -> Result<Self> {
        let is_csv = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
        let (start, moment) = (Start::of(session), Moment::of(&session.hop()));
        let mut first_line = Vec::new();
        if is_csv {
            first_line.extend([CSV_HEADER, if has_yaw { YAW_COLUMNS } else { b"" }, b"\n"].concat())
        } else {
            write_json(&mut first_line, &start, moment, None)
        }
        let header = Header::new(first_line);
        let file = LogFile::open(path, mode, header.clone(), !is_csv, rotation)?;
        let name = format!("the log {}", path.display());
        let spool = Spool::new(name, mode, SPOOL_BYTES, file, |lines| Event::LogLost { lines });
        Ok(Self { spool, is_csv, has_yaw, start: (start, moment), header, line: Vec::with_capacity(1024) })
    }

    fn write(&mut self, fields: &impl Serialize, moment: Moment, estimate: Option<&Hop>) {
        self.line.clear();
        if self.is_csv {
            estimate.into_iter().for_each(|hop| write_csv(&mut self.line, moment, hop, self.has_yaw));
        } else {
            write_json(&mut self.line, fields, moment, estimate);
        }
        self.spool.push(&self.line);
    }

    fn write_event(&mut self, event: &Event, moment: Moment) {
        match event {
            Event::Warning { .. } => {}
            _ if event.is_life_cycle() => {}
            Event::Reset => {
                self.start.1 = moment;
                self.write(&self.start.0.clone(), moment, None);
            }
            _ => self.write(event, moment.moved_to(event.logged_time_s(moment.t)), None),
        }
        // The next file of a rotation must not begin with settings that no longer hold.
        if self.start.0.follow(event) && !self.is_csv {
            let mut first_line = Vec::new();
            write_json(&mut first_line, &self.start.0, self.start.1, None);
            self.header.replace(first_line);
        }
    }
}

impl Sink for Log {
    fn take(&mut self, hop: &Hop, outbox: &mut Outbox) -> Result<()> {
        let (moment, known) = (Moment::of(hop), outbox.events.len());
        outbox.events.iter().for_each(|event| self.write_event(event, moment));
        if hop.has_estimate() {
            self.write(&(), moment, Some(hop));
            return Ok(());
        }
        outbox.flush(&mut self.spool)?;
        outbox.events[known..].iter().for_each(|own| self.write_event(own, moment));
        Ok(())
    }

    fn finish(mut self: Box<Self>, hop: &Hop, outbox: &mut Outbox) -> Result<()> {
        let mut end = serde_json::json!({"event": "end"});
        if outbox.is_interrupted {
            end["interrupted"] = true.into();
        }
        self.write(&end, Moment::of(hop), None);
        outbox.close(self.spool);
        Ok(())
    }

    fn stage(&self) -> Stage {
        Stage::Log
    }
}

/// When something happened.
#[derive(Clone, Copy, Serialize)]
struct Moment {
    t: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    utc: Option<Utc>,
}

impl Moment {
    fn of(hop: &Hop) -> Self {
        Self { t: rounded(hop.time_s(), 6), utc: hop.utc.map(Utc) }
    }

    fn moved_to(self, t: f64) -> Self {
        let moved =
            |Utc(utc)| utc.checked_add(SignedDuration::try_from_secs_f64(t - self.t).ok()?).ok().map(Utc);
        Self { t, utc: self.utc.and_then(moved) }
    }
}

fn write_json(out: &mut Vec<u8>, fields: &impl Serialize, moment: Moment, estimate: Option<&Hop>) {
    #[derive(Serialize)]
    struct Line<'a, T> {
        #[serde(flatten)]
        fields: &'a T,
        #[serde(flatten)]
        moment: Moment,
        #[serde(skip_serializing_if = "Option::is_none")]
        sources: Option<&'a [Source]>,
        #[serde(skip_serializing_if = "Option::is_none")]
        beam: Option<&'a [BeamTarget]>,
        #[serde(skip_serializing_if = "Option::is_none")]
        echo_removed_db: Option<f64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        yaw_deg: Option<f64>,
    }
    let (sources, beam) = (estimate.map(Hop::sources), estimate.and_then(|hop| hop.beam_targets));
    let echo_removed_db = estimate.and_then(Hop::echo_removed_db).map(|db| rounded(db, 1));
    serde_json::to_writer(
        &mut *out,
        &Line { fields, moment, sources, beam, echo_removed_db, yaw_deg: estimate.and_then(logged_yaw) },
    )
    .expect("these fields are valid JSON, and memory takes them");
    out.push(b'\n');
}

fn write_csv(out: &mut Vec<u8>, moment: Moment, hop: &Hop, has_yaw: bool) {
    for LoggedSource { id, azimuth_deg, elevation_deg, confidence, speech, world_azimuth_deg } in
        hop.sources().iter().map(LoggedSource::from)
    {
        let (t, utc, azimuth, elevation) =
            (moment.t, Cell(moment.utc), Cell(azimuth_deg), Cell(elevation_deg));
        write!(out, "{t},{utc},{id},{azimuth},{elevation},{confidence},{speech}").expect("memory takes it");
        if has_yaw {
            write!(out, ",{},{}", Cell(world_azimuth_deg), Cell(logged_yaw(hop))).expect("memory takes it");
        }
        out.push(b'\n');
    }
}

fn logged_yaw(hop: &Hop) -> Option<f64> {
    hop.yaw_deg().map(|yaw_deg| rounded(yaw_deg, 3))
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
