//! Where the sources have been, in bounded memory.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use super::sink::{Outbox, Sink, Stage};
use crate::array::Axes;
use crate::error::Result;
use crate::event::Event;
use crate::pipeline::Hop;
use crate::track::Source;

/// More marks than a picture has room for.
const MOST_MARKS: usize = 16_384;
/// A full circle is drawn with so much more at both ends. A source at 0° then keeps to one of them.
const OVERLAP_DEG: f32 = 10.0;

/// The angles that an array reports: azimuth, or elevation where there is none.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AngleAxis {
    pub is_elevation: bool,
    middle_deg: f32,
    reach_deg: f32,
}

impl AngleAxis {
    fn of(axes: Axes) -> Self {
        let (middle_deg, reach_deg) = match axes.front_azimuth_deg() {
            _ if axes.is_vertical_line() => (0.0, 90.0),
            Some(front_deg) => (front_deg.round(), 90.0),
            None => (180.0, 180.0 + OVERLAP_DEG),
        };
        Self { is_elevation: axes.is_vertical_line(), middle_deg, reach_deg }
    }

    pub fn name(self) -> &'static str {
        if self.is_elevation { "elevation" } else { "azimuth" }
    }

    pub fn range_deg(self) -> RangeInclusive<f32> {
        self.middle_deg - self.reach_deg..=self.middle_deg + self.reach_deg
    }

    /// Its multiples of `step_deg`.
    pub fn ticks_deg(self, step_deg: usize) -> impl Iterator<Item = i32> {
        (-360..=720).step_by(step_deg).filter(move |&tick| self.range_deg().contains(&(tick as f32)))
    }

    pub fn label(self, tick_deg: i32) -> String {
        let is_as_reported = self.is_elevation || (0..=360).contains(&tick_deg);
        format!("{}°", if is_as_reported { tick_deg } else { tick_deg.rem_euclid(360) })
    }

    /// Of the places that an angle has on the axis, the one nearest to where its source was `before`.
    fn place(self, angle_deg: f32, before_deg: Option<f32>) -> f32 {
        let near = |to_deg: f32| angle_deg + 360.0 * ((to_deg - angle_deg) / 360.0).round();
        before_deg.map(near).filter(|place| self.range_deg().contains(place)).unwrap_or(near(self.middle_deg))
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Mark {
    pub time_s: f64,
    pub id: u64,
    /// Its place on the axis.
    pub angle_deg: f32,
    hop: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Timeline {
    pub axis: AngleAxis,
    pub marks: VecDeque<Mark>,
    /// How far back it reaches. Without a limit it keeps ever fewer of the hops instead.
    span_s: Option<f64>,
    hops: u64,
    /// Every 2^thinning-th hop is kept.
    thinning: u32,
}

impl Timeline {
    pub fn new(axes: Axes, span_s: Option<f64>) -> Self {
        Self { axis: AngleAxis::of(axes), marks: VecDeque::new(), span_s, hops: 0, thinning: 0 }
    }

    fn add(&mut self, time_s: f64, sources: &[Source]) {
        let hop = self.hops;
        self.hops += 1;
        for source in sources.iter().filter(|_| hop.trailing_zeros() >= self.thinning) {
            let before_deg =
                self.marks.iter().rev().find(|mark| mark.id == source.id).map(|mark| mark.angle_deg);
            let angle_deg = self.axis.place(source.main_angle_deg(), before_deg);
            self.marks.push_back(Mark { time_s, id: source.id, angle_deg, hop });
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
    use crate::Array;

    fn source(azimuth_deg: f32) -> Source {
        Source {
            id: 1,
            azimuth_deg: Some(azimuth_deg),
            elevation_deg: None,
            world_azimuth_deg: None,
            confidence: 1.0,
            speech: 1.0,
            activity: 1.0,
        }
    }

    fn ring() -> Axes {
        Array::preset("matrix-voice").unwrap().axes()
    }

    fn places_deg(axes: Axes, azimuths_deg: &[f32]) -> Vec<f32> {
        let mut timeline = Timeline::new(axes, None);
        azimuths_deg.iter().for_each(|&azimuth_deg| timeline.add(0.0, &[source(azimuth_deg)]));
        timeline.marks.iter().map(|mark| mark.angle_deg).collect()
    }

    #[test]
    fn a_source_straight_ahead_keeps_to_one_edge_until_it_walks_on() {
        assert_eq!(
            places_deg(ring(), &[2.0, 357.0, 1.0, 352.0, 345.0, 3.0]),
            [2.0, -3.0, 1.0, -8.0, 345.0, 363.0]
        );
    }

    #[test]
    fn a_line_spans_the_half_circle_before_it() {
        let along_y = Axes::fit(&[glam::Vec3::Y, glam::Vec3::NEG_Y], None).unwrap();
        let axis = AngleAxis::of(along_y);
        assert_eq!(Vec::from_iter(axis.ticks_deg(90).map(|tick| axis.label(tick))), ["270°", "0°", "90°"]);
        assert_eq!(places_deg(along_y, &[350.0, 10.0, 270.0]), [-10.0, 10.0, -90.0]);
    }

    #[test]
    fn ten_hours_are_thinned_evenly_and_a_minute_is_kept_whole() {
        let (mut whole, mut minute) = (Timeline::new(ring(), None), Timeline::new(ring(), Some(60.0)));
        for hop in 0..750_000 {
            whole.add(f64::from(hop) * 0.048, &[source(10.0)]);
            minute.add(f64::from(hop) * 0.048, &[source(10.0)]);
        }
        let first_half = whole.marks.iter().filter(|mark| mark.time_s < 18_000.0).count();
        assert!(whole.marks.len() <= MOST_MARKS && first_half.abs_diff(whole.marks.len() / 2) <= 1);
        assert!((1250..=1251).contains(&minute.marks.len()));
    }
}
