//! The segments of the last minute, each with its source's audio.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use crate::dsp::RATE_HZ;
use crate::error::Result;
use crate::event::Event;
use crate::output::{Cutter, Outbox, Sink, Stage, Tape};
use crate::pipeline::Hop;

/// How much of the past is kept for the timeline.
pub(crate) const TIMELINE_S: f64 = 60.0;
const LONGEST: usize = TIMELINE_S as usize * RATE_HZ as usize;

#[derive(Clone)]
pub(crate) struct Clip {
    pub id: u64,
    pub during_s: Range<f64>,
    is_open: bool,
    /// There is none until the segment has ended, nor if the pipeline gave none.
    pub audio: Option<Arc<[f32]>>,
}

/// The last minute of a segment, since a machine can sound for days.
#[derive(Default)]
struct Recent(VecDeque<f32>);

impl Tape for Recent {
    fn push_audio(&mut self, samples: &[f32]) {
        self.0.extend(samples);
        self.0.drain(..self.0.len().saturating_sub(LONGEST));
    }

    fn push_silence(&mut self, len: u64) {
        self.push_audio(&vec![0.0; len.min(LONGEST as u64) as usize]);
    }
}

pub(super) struct Clips {
    cutter: Cutter<Recent>,
    clips: Vec<Clip>,
    /// Whether the pipeline gives the sources' audio.
    pub has_audio: bool,
}

impl Clips {
    pub fn new() -> Self {
        Self { cutter: Cutter::new(), clips: Vec::new(), has_audio: true }
    }

    pub fn all(&self) -> Vec<Clip> {
        self.clips.clone()
    }
}

impl Sink for Clips {
    fn take(&mut self, hop: &Hop, outbox: &mut Outbox) -> Result<()> {
        let (Self { cutter, clips, has_audio }, now_s) = (self, hop.time_s());
        cutter.hear(hop);
        for event in &outbox.events {
            cutter.forget(event);
            match *event {
                Event::SegmentStart { id, start_s, .. } => {
                    cutter.begin(id, start_s, Some(Recent::default()));
                    clips.push(Clip { id, during_s: start_s..now_s, is_open: true, audio: None });
                }
                Event::SegmentEnd { id, end_s, .. } => {
                    let audio = cutter.end(id, end_s).filter(|_| *has_audio);
                    if let Some(clip) = clips.iter_mut().find(|clip| clip.id == id && clip.is_open) {
                        (clip.during_s.end, clip.is_open) = (end_s, false);
                        clip.audio = audio.map(|Recent(audio)| audio.into_iter().collect());
                    }
                }
                Event::Reset => clips.retain(|clip| !clip.is_open && clip.during_s.end <= now_s),
                _ => {}
            }
        }
        cutter.release();
        clips.iter_mut().filter(|clip| clip.is_open).for_each(|clip| clip.during_s.end = now_s);
        clips.retain(|clip| clip.during_s.end >= now_s - TIMELINE_S);
        Ok(())
    }

    fn stage(&self) -> Stage {
        Stage::Show
    }
}
