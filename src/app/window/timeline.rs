//! The timeline: where each source has been in the last minute.

use eframe::egui::{Align2, Mesh, Rect, Sense, Ui, Vec2, pos2, remap, vec2};

use super::paint::{GRID, WELL, label, source_colour};
use super::player::TIMELINE_S;
use super::snapshot::{Setup, Snapshot};

pub(super) fn show(ui: &mut Ui, snapshot: &Snapshot, setup: &Setup) {
    let vertical = setup.array.axes().is_vertical_line();
    // A recording that is shorter than the span is shown whole, and stands still.
    let whole_s = setup.duration_s.filter(|&duration_s| duration_s <= TIMELINE_S);
    let span_s = whole_s.unwrap_or(TIMELINE_S);
    let origin_s = if whole_s.is_some() { 0.0 } else { snapshot.time_s };
    let times_s = if whole_s.is_some() { 0.0..=span_s as f32 } else { -span_s as f32..=0.0 };
    let angles_deg = if vertical { -90.0..=90.0 } else { 0.0..=360.0 };

    ui.spacing_mut().interact_size.y = 0.0;
    ui.horizontal(|ui| {
        ui.strong("Timeline");
        ui.label(if vertical { "elevation of each source" } else { "azimuth of each source" });
    });
    let (response, painter) = ui.allocate_painter(ui.available_size(), Sense::hover());
    let plot = Rect::from_min_max(response.rect.min + vec2(30.0, 6.0), response.rect.max - vec2(12.0, 14.0));
    let x = |time_s: f32| remap(time_s, times_s.clone(), plot.x_range());
    let y = |angle_deg: f32| remap(angle_deg, angles_deg.clone(), plot.bottom()..=plot.top());

    painter.rect_filled(plot, 0.0, WELL);
    for quarter in 0..=4 {
        let angle_deg = angles_deg.start() + (angles_deg.end() - angles_deg.start()) * quarter as f32 / 4.0;
        painter.hline(plot.x_range(), y(angle_deg), GRID);
        if quarter % 2 == 0 || plot.height() > 70.0 {
            label(
                &painter,
                pos2(plot.left() - 4.0, y(angle_deg)),
                Align2::RIGHT_CENTER,
                format!("{angle_deg}°"),
            );
        }
    }
    let step_s = super::paint::round_step((span_s as f32 * 60.0 / plot.width()).max(1.0));
    for time_s in (-60..=60).map(|step| step as f32 * step_s).filter(|time_s| times_s.contains(time_s)) {
        painter.vline(x(time_s), plot.y_range(), GRID);
        let text = if time_s == 0.0 && whole_s.is_none() { "now".into() } else { format!("{time_s} s") };
        label(&painter, pos2(x(time_s), plot.bottom() + 2.0), Align2::CENTER_TOP, text);
    }

    let mut marks = Mesh::default();
    let size = Vec2::new((plot.width() * 0.05 / span_s as f32).max(1.5), 3.0);
    for mark in &snapshot.timeline.marks {
        let at = pos2(x((mark.time_s - origin_s) as f32), y(mark.angle_deg));
        marks.add_colored_rect(Rect::from_center_size(at, size), source_colour(mark.id));
    }
    let inside = painter.with_clip_rect(plot.expand(2.0));
    inside.add(marks);
    if whole_s.is_some() {
        inside.vline(x(snapshot.time_s as f32), plot.y_range(), (1.0, super::paint::FAINT));
    }
}
