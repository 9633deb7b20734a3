//! Where the sources have been, in bounded memory, and the colours that stand for them.

use std::collections::VecDeque;

use super::sink::{Outbox, Sink, Stage};
use crate::error::Result;
use crate::event::Event;
use crate::pipeline::Hop;
use crate::track::Source;

/// More marks than a picture has room for.
const MOST_MARKS: usize = 16_384;

/// Okabe and Ito's colours, which the colour-blind can tell apart, and two more.
const COLOURS: [[u8; 3]; 8] = [
    [230, 159, 0],
    [86, 180, 233],
    [0, 178, 130],
    [214, 131, 177],
    [225, 94, 30],
    [200, 190, 50],
    [130, 130, 245],
    [150, 200, 90],
];

pub(crate) fn colour_of(id: u64) -> [u8; 3] {
    COLOURS[(id as usize + COLOURS.len() - 1) % COLOURS.len()]
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Mark {
    pub time_s: f64,
    pub id: u64,
    /// Azimuth, or elevation where there is none.
    pub angle_deg: f32,
    hop: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Timeline {
    pub marks: VecDeque<Mark>,
    /// How far back it reaches. Without a limit it keeps ever fewer of the hops instead.
    span_s: Option<f64>,
    hops: u64,
    /// Every 2^thinning-th hop is kept.
    thinning: u32,
}

impl Timeline {
    pub fn of_last(span_s: f64) -> Self {
        Self { span_s: Some(span_s), ..Self::default() }
    }

    fn add(&mut self, time_s: f64, sources: &[Source]) {
        let hop = self.hops;
        self.hops += 1;
        if hop.trailing_zeros() >= self.thinning {
            self.marks.extend(sources.iter().map(|source| Mark {
                time_s,
                id: source.id,
                angle_deg: source.main_angle_deg(),
                hop,
            }));
        }
        while self.marks.front().zip(self.span_s).is_some_and(|(mark, span_s)| mark.time_s < time_s - span_s)
        {
            self.marks.pop_front();
        }
        if self.marks.len() > MOST_MARKS {
            self.thinning += 1;
            self.marks.retain(|mark| mark.hop.trailing_zeros() >= self.thinning);
        }
    }
}

impl Sink for Timeline {
    fn take(&mut self, hop: &Hop, outbox: &mut Outbox) -> Result<()> {
        if outbox.events.contains(&Event::Reset) {
            self.marks.retain(|mark| mark.time_s <= hop.time_s());
        }
        if hop.has_estimate() {
            self.add(hop.time_s(), hop.sources());
        }
        Ok(())
    }

    fn stage(&self) -> Stage {
        Stage::Show
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_hours_are_thinned_evenly_and_a_minute_is_kept_whole() {
        let source = Source {
            id: 1,
            azimuth_deg: Some(10.0),
            elevation_deg: None,
            world_azimuth_deg: None,
            confidence: 1.0,
            speech: 1.0,
            activity: 1.0,
        };
        let (mut whole, mut minute) = (Timeline::default(), Timeline::of_last(60.0));
        for hop in 0..750_000 {
            whole.add(f64::from(hop) * 0.048, &[source]);
            minute.add(f64::from(hop) * 0.048, &[source]);
        }
        let first_half = whole.marks.iter().filter(|mark| mark.time_s < 18_000.0).count();
        assert!(whole.marks.len() <= MOST_MARKS && first_half.abs_diff(whole.marks.len() / 2) <= 1);
        assert!((1250..=1251).contains(&minute.marks.len()));
    }
}
