//! Segments with their audio in memory, as `--segments` has it in files.

use pyo3::IntoPyObject;

use super::hop::Floats;
use crate::dsp::RATE_HZ;
use crate::event::Event;
use crate::output::{Cutter, Tape};
use crate::pipeline::Hop;
use crate::rounding::rounded;

/// A machine can sound for days, so a segment is handed out in pieces of five minutes.
const PIECE_LEN: usize = 300 * RATE_HZ as usize;

/// The fields of `pinna.Segment`.
#[derive(IntoPyObject)]
pub(super) struct Segment(u64, f64, f64, Option<f64>, Floats);

struct Open {
    id: u64,
    start_s: f64,
    samples: Vec<f32>,
}

impl Tape for Open {
    fn push_audio(&mut self, samples: &[f32]) {
        self.samples.extend(samples);
    }

    fn push_silence(&mut self, len: u64) {
        self.samples.resize(self.samples.len() + len as usize, 0.0);
    }
}

pub(super) struct Segments(Cutter<Open>);

impl Segments {
    pub fn new() -> Self {
        Self(Cutter::new())
    }

    /// Returns those that `hop` completes. If it has no audio of the sources, all that were open are dropped.
    pub fn take(&mut self, hop: &Hop, has_audio: bool) -> Vec<Segment> {
        let (Self(cutter), mut done) = (self, Vec::new());
        if !has_audio {
            *cutter = Cutter::new();
            return done;
        }
        cutter.hear(hop);
        for event in hop.events() {
            match *event {
                Event::SegmentStart { id, start_s, .. } => {
                    cutter.begin(id, start_s, Some(Open { id, start_s, samples: Vec::new() }));
                }
                Event::SegmentEnd { id, end_s, speech, .. } => {
                    let whole = |open: Open| {
                        Segment(id, open.start_s, end_s, Some(rounded(speech, 3)), Floats(open.samples))
                    };
                    done.extend(cutter.end(id, end_s).map(whole));
                }
                _ => cutter.forget(event),
            }
        }
        cutter.release();
        for open in cutter.tapes().filter(|open| open.samples.len() >= PIECE_LEN) {
            let end_s = open.start_s + open.samples.len() as f64 / f64::from(RATE_HZ);
            let start_s = std::mem::replace(&mut open.start_s, end_s);
            done.push(Segment(open.id, start_s, end_s, None, Floats(std::mem::take(&mut open.samples))));
        }
        done
    }
}
