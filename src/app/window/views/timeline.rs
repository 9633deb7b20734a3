//! The timeline: where each source has been in the last minute, and its segments.

use std::ops::RangeInclusive;

use eframe::egui::{
    Align2, CursorIcon, Mesh, Painter, Pos2, Rangef, Rect, Sense, StrokeKind, Ui, Vec2, pos2, remap, vec2,
};

use super::card::Words;
use crate::app::window::action::Action;
use crate::app::window::paint::{FAINT, GRID, WELL, badge, hotspot, label, named, round_step, source_colour};
use crate::app::window::run::{Clip, Setup, Snapshot, TIMELINE_S};
use crate::output::Timeline;

/// The least height of a segment's box, which is enough for a finger to hit.
const BOX_HEIGHT: f32 = 14.0;

pub(super) fn words(snapshot: &Snapshot) -> Words {
    let angle = snapshot.timeline.as_ref().map_or("angle", |timeline| timeline.axis.name());
    Words {
        captions: vec![format!("{angle} of each source"), "click a box to hear it".into()],
        help: "Where each source has been, with its id. A box is a segment: one stretch of one source's sound.\n\n\
               Click a box to hear that source alone. In a recording, click anywhere else to go to that time.",
    }
}

/// The place of times and angles on the screen.
struct Chart {
    plot: Rect,
    times_s: RangeInclusive<f64>,
    angles_deg: RangeInclusive<f32>,
}

impl Chart {
    fn x(&self, time_s: f64) -> f32 {
        self.plot.left() + self.plot.width() * remap(time_s, self.times_s.clone(), 0.0..=1.0) as f32
    }

    fn y(&self, angle_deg: f32) -> f32 {
        remap(angle_deg, self.angles_deg.clone(), self.plot.bottom()..=self.plot.top())
    }

    fn time_s(&self, at: Pos2) -> f64 {
        remap(f64::from((at.x - self.plot.left()) / self.plot.width()), 0.0..=1.0, self.times_s.clone())
    }

    /// Times are counted from `origin_s`, which is called "now" unless it is the start.
    fn draw_axes(&self, painter: &Painter, timeline: &Timeline, origin_s: Option<f64>) {
        let plot = self.plot;
        painter.rect_filled(plot, 0.0, WELL);
        let is_roomy = (self.y(0.0) - self.y(45.0)) > 20.0;
        for tick_deg in timeline.axis.ticks_deg(if is_roomy { 45 } else { 90 }) {
            let y = self.y(tick_deg as f32);
            painter.hline(plot.x_range(), y, GRID);
            label(painter, pos2(plot.left() - 4.0, y), Align2::RIGHT_CENTER, timeline.axis.label(tick_deg));
        }
        let span_s = (self.times_s.end() - self.times_s.start()) as f32;
        let step_s = f64::from(round_step((span_s * 45.0 / plot.width()).max(1.0)));
        for tick_s in (-60..=60).map(|step| f64::from(step) * step_s) {
            let time_s = origin_s.unwrap_or(0.0) + tick_s;
            if self.times_s.contains(&time_s) {
                painter.vline(self.x(time_s), plot.y_range(), GRID);
                let text =
                    if tick_s == 0.0 && origin_s.is_some() { "now".into() } else { format!("{tick_s} s") };
                label(painter, pos2(self.x(time_s), plot.bottom() + 2.0), Align2::CENTER_TOP, text);
            }
        }
    }

    /// Around the marks of a segment, if any are in view.
    fn box_of(&self, clip: &Clip, timeline: &Timeline) -> Option<Rect> {
        let first = timeline.marks.partition_point(|mark| mark.time_s < clip.during_s.start);
        // A source is reported a moment after it has begun.
        let during = timeline.marks.range(first..).take_while(|mark| mark.time_s <= clip.during_s.end + 0.3);
        let heights =
            during.filter(|mark| mark.id == clip.id).map(|mark| Rangef::point(self.y(mark.angle_deg)));
        let heights = heights.reduce(|all, one| Rangef::new(all.min.min(one.min), all.max.max(one.max)))?;
        let times = Rangef::new(self.x(clip.during_s.start), self.x(clip.during_s.end));
        Some(
            Rect::from_x_y_ranges(times, heights.expand(BOX_HEIGHT / 2.0))
                .intersect(self.plot.expand2(vec2(0.0, 6.0))),
        )
    }
}

pub(super) fn show(ui: &mut Ui, snapshot: &Snapshot, setup: &Setup) -> Option<Action> {
    let timeline = snapshot.timeline.as_ref()?;
    let (whole, painter) = ui.allocate_painter(ui.available_size(), Sense::hover());
    // A recording that is shorter than the span is shown whole, and stands still.
    let whole_s = setup.duration_s.filter(|&duration_s| 0.0 < duration_s && duration_s <= TIMELINE_S);
    let chart = Chart {
        plot: Rect::from_min_max(whole.rect.min + vec2(30.0, 7.0), whole.rect.max - vec2(12.0, 15.0)),
        times_s: whole_s
            .map_or(snapshot.time_s - TIMELINE_S..=snapshot.time_s, |duration_s| 0.0..=duration_s),
        angles_deg: timeline.axis.range_deg(),
    };
    chart.draw_axes(&painter, timeline, whole_s.is_none().then_some(snapshot.time_s));
    let response = named(ui.interact(chart.plot, ui.scope_id().with("plot"), Sense::CLICK), "Timeline chart");
    let sought = response.interact_pointer_pos().filter(|_| response.clicked()).zip(setup.duration_s);
    let mut action = sought.map(|(at, duration_s)| Action::Seek(chart.time_s(at).clamp(0.0, duration_s)));

    for (clip, rect) in snapshot.clips.iter().filter_map(|clip| Some((clip, chart.box_of(clip, timeline)?))) {
        let colour = source_colour(clip.id);
        painter.rect(
            rect,
            2.0,
            colour.gamma_multiply(0.18),
            (1.0, colour.gamma_multiply(0.6)),
            StrokeKind::Inside,
        );
        if let Some(audio) = &clip.audio {
            let name = format!(
                "Play source {} from {:.1} to {:.1} s",
                clip.id, clip.during_s.start, clip.during_s.end
            );
            if hotspot(ui, rect, &name)
                .on_hover_cursor(CursorIcon::PointingHand)
                .on_hover_text(name)
                .clicked()
            {
                action = Some(Action::Play(audio.clone()));
            }
        }
    }
    let (mut marks, mut labelled) = (Mesh::default(), Vec::<(u64, Pos2)>::new());
    let size = Vec2::new((chart.x(chart.times_s.start() + 0.05) - chart.plot.left()).max(1.5), 3.0);
    for mark in &timeline.marks {
        let at = pos2(chart.x(mark.time_s), chart.y(mark.angle_deg));
        marks.add_colored_rect(Rect::from_center_size(at, size), source_colour(mark.id));
        if labelled.iter().all(|&(id, _)| id != mark.id) {
            labelled.push((mark.id, at));
        }
    }
    painter.with_clip_rect(chart.plot.expand(2.0)).add(marks);
    for (id, first) in labelled {
        badge(&painter, chart.plot.shrink2(vec2(9.0, 2.0)).clamp(first - vec2(13.0, 0.0)), id);
    }
    if whole_s.is_some() {
        painter.vline(chart.x(snapshot.time_s), chart.plot.y_range(), (1.0, FAINT));
    }
    action
}
