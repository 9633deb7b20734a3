//! The closing summary: each source, its direction, and how long it sounded.

use std::fmt;

use arrayvec::ArrayVec;
use glam::DVec2;

use super::sink::{Outbox, Sink, Stage};
use crate::array::azimuth_gap_deg;
use crate::error::Result;
use crate::event::Event;
use crate::model::HOP_S;
use crate::pipeline::Hop;
use crate::text::{count, whole_degrees};
use crate::track::Source;

/// Sources beyond these are only counted, so that a month takes the memory of a minute.
const KEPT: usize = 64;
const SHOWN: usize = 12;
/// A source that ends this far from where it began is said to have moved.
const MOVED_DEG: f32 = 25.0;

struct SourceTotals {
    first: Source,
    last: Source,
    first_s: f64,
    last_s: f64,
    hops: u64,
    /// It is a sum of unit vectors, so that 359° and 1° give 0°.
    azimuth_sum: DVec2,
    elevation_sum_deg: f64,
}

#[derive(Default)]
pub(crate) struct Summary {
    heard: ArrayVec<SourceTotals, KEPT>,
    forgotten: usize,
    /// It begins anew at a seek, as the ids do.
    start_s: f64,
    end_s: f64,
}

impl Sink for Summary {
    fn take(&mut self, hop: &Hop, outbox: &mut Outbox) -> Result<()> {
        if outbox.events.contains(&Event::Reset) {
            *self = Self { start_s: hop.time_s(), ..Self::default() };
        }
        self.add(hop.time_s(), hop.sources());
        Ok(())
    }

    fn stage(&self) -> Stage {
        Stage::Show
    }
}

impl Summary {
    fn add(&mut self, time_s: f64, sources: &[Source]) {
        self.end_s = time_s;
        for &source in sources {
            let known = self.heard.iter().position(|heard| heard.first.id == source.id);
            let place = known.unwrap_or_else(|| self.admit(source, time_s));
            let heard = &mut self.heard[place];
            (heard.last, heard.last_s) = (source, time_s);
            heard.hops += 1;
            heard.azimuth_sum += DVec2::from_angle(source.azimuth_deg.unwrap_or(0.0).to_radians().into());
            heard.elevation_sum_deg += f64::from(source.elevation_deg.unwrap_or(0.0));
        }
    }

    fn admit(&mut self, source: Source, time_s: f64) -> usize {
        if self.heard.is_full() {
            let worth = |heard: &SourceTotals| (time_s - heard.last_s < 1.0, heard.hops);
            self.heard.remove((0..KEPT).min_by_key(|&place| worth(&self.heard[place])).unwrap_or(0));
            self.forgotten += 1;
        }
        self.heard.push(SourceTotals {
            first: source,
            last: source,
            first_s: time_s,
            last_s: time_s,
            hops: 0,
            azimuth_sum: DVec2::ZERO,
            elevation_sum_deg: 0.0,
        });
        self.heard.len() - 1
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = self.heard.len() + self.forgotten;
        let since =
            if self.start_s > 0.0 { format!(", from {:.1} s on", self.start_s) } else { String::new() };
        let span = format!("in {:.1} s{since}", self.end_s - self.start_s);
        if total == 0 {
            return write!(f, "No source {span}.");
        }
        write!(f, "{} {span}:", count(total, "source"))?;
        write!(f, "\n    id  azimuth  elevation  sounded  between")?;
        let mut longest: Vec<&SourceTotals> = self.heard.iter().collect();
        longest.sort_by_key(|heard| std::cmp::Reverse(heard.hops));
        longest.truncate(SHOWN);
        longest.sort_by_key(|heard| heard.first.id);
        for &&SourceTotals { first, last, first_s, last_s, hops, azimuth_sum, elevation_sum_deg } in &longest
        {
            let azimuth = degrees(
                first.azimuth_deg.map(|_| azimuth_sum.to_angle().to_degrees().rem_euclid(360.0) as f32),
            );
            let elevation = degrees(first.elevation_deg.map(|_| (elevation_sum_deg / hops as f64) as f32));
            let sounded_s = hops as f64 * f64::from(HOP_S);
            write!(
                f,
                "\n{:>6}  {azimuth:>7}  {elevation:>9}  {sounded_s:>5.1} s  {first_s:.1} and {last_s:.1} s",
                first.id
            )?;
            if let (Some(from), Some(to)) = (first.azimuth_deg, last.azimuth_deg)
                && azimuth_gap_deg(from, to) > MOVED_DEG
            {
                write!(f, ", moving from {} to {}", degrees(Some(from)), degrees(Some(to)))?;
            }
        }
        if total > longest.len() {
            write!(f, "\nand {} more that sounded for less time", total - longest.len())?;
        }
        Ok(())
    }
}

fn degrees(angle: Option<f32>) -> String {
    angle.map_or("-".into(), whole_degrees)
}

/// In a few characters, for a status line.
pub(crate) fn describe_direction(source: &Source) -> String {
    match source.azimuth_deg {
        Some(_) => format!("#{} {}", source.id, degrees(source.azimuth_deg)),
        None => format!("#{} {} up", source.id, degrees(source.elevation_deg)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(summary: &mut Summary, hop: u64, id: u64, azimuth_deg: f32) {
        let source = Source {
            id,
            azimuth_deg: Some(azimuth_deg),
            elevation_deg: None,
            world_azimuth_deg: None,
            confidence: 1.0,
            speech: 1.0,
            activity: 1.0,
        };
        summary.add(hop as f64 * 0.048, &[source]);
    }

    #[test]
    fn a_source_around_north_averages_to_north() {
        let mut summary = Summary::default();
        (0..50).for_each(|hop| add(&mut summary, hop, 1, if hop % 2 == 0 { 357.0 } else { 3.0 }));
        assert_eq!(
            summary.to_string().lines().last().unwrap(),
            "     1       0°          -    2.4 s  0.0 and 2.4 s"
        );
    }

    #[test]
    fn after_a_seek_it_gives_the_time_that_was_heard() {
        let mut summary = Summary { start_s: 9.6, ..Summary::default() };
        (200..=250).for_each(|hop| add(&mut summary, hop, 1, 77.0));
        assert!(summary.to_string().starts_with("1 source in 2.4 s, from 9.6 s on:"), "{summary}");
    }

    #[test]
    fn the_longest_source_outlasts_a_thousand_brief_ones() {
        let mut summary = Summary::default();
        (0..100).for_each(|hop| add(&mut summary, hop, 1, 77.0));
        (100..1100).for_each(|hop| add(&mut summary, hop, hop, 200.0));
        let text = summary.to_string();
        assert!(
            text.starts_with("1001 sources") && text.contains(" 77°") && text.contains("989 more"),
            "{text}"
        );
    }
}
