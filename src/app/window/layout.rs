//! Where each view goes, from a 800 × 480 touch screen to a desktop.

use eframe::egui::{Context, Rect, Ui, UiBuilder, vec2};

use super::correlation::CorrelationView;
use super::snapshot::{Settings, Setup, Snapshot};
use super::{directions, health, paint, timeline};

const GAP: f32 = 6.0;

/// A larger window gets larger text too, in steps so that resizing does not make it crawl.
pub(super) fn zoom_to_fit(context: &Context) {
    let size = context.content_rect().size() * context.zoom_factor();
    let zoom = (((size.x / 1200.0).min(size.y / 680.0) + 0.01) * 4.0).floor() / 4.0;
    context.set_zoom_factor(zoom.clamp(1.0, 3.0));
}

pub(super) fn views(
    ui: &mut Ui,
    snapshot: &Snapshot,
    setup: &Setup,
    settings: &mut Settings,
    correlation: &mut CorrelationView,
) {
    let all = ui.available_rect_before_wrap();
    let (upper, lower) = all.split_top_bottom_at_fraction(0.7);
    let (left, right) = upper.split_left_right_at_fraction(0.43);
    let levels_width = (30.0 * snapshot.levels.len() as f32 + 50.0).clamp(170.0, 0.35 * all.width());
    let (history, levels) = lower.split_left_right_at_x(lower.right() - levels_width);

    card(ui, left, |ui| directions::show(ui, snapshot, setup, settings));
    card(ui, right, |ui| correlation.show(ui, snapshot, setup));
    card(ui, history, |ui| timeline::show(ui, snapshot, setup));
    card(ui, levels, |ui| health::levels(ui, snapshot, setup));
}

fn card(ui: &mut Ui, rect: Rect, contents: impl FnOnce(&mut Ui)) {
    let rect = rect.shrink(GAP / 2.0);
    ui.painter().rect_filled(rect, 5.0, paint::CARD);
    let mut inner = ui.new_child(UiBuilder::new().max_rect(rect.shrink2(vec2(8.0, 5.0))));
    inner.set_clip_rect(rect);
    contents(&mut inner);
}
