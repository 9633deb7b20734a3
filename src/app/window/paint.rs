//! The colours, the text and the drawing of the array that all views share.

use eframe::egui::accesskit::Role;
use eframe::egui::{
    Align2, Color32, ColorImage, FontId, Painter, Pos2, Rect, Response, Sense, Stroke, Style, TextureHandle,
    TextureId, TextureOptions, Ui, Vec2, WidgetInfo, pos2, vec2,
};
use glam::Vec3;

use crate::Array;
use crate::output::{colour_of, heat};

pub(super) const CARD: Color32 = Color32::from_rgb(24, 27, 33);
pub(super) const WELL: Color32 = Color32::from_rgb(12, 13, 17);
pub(super) const GRID: Stroke = Stroke { width: 1.0, color: Color32::from_rgb(52, 57, 67) };
pub(super) const FAINT: Color32 = Color32::from_rgb(158, 165, 178);
pub(super) const BRIGHT: Color32 = Color32::from_rgb(232, 235, 240);
pub(super) const ALARM: Color32 = Color32::from_rgb(255, 110, 100);

pub(super) const BEAM: Stroke = Stroke { width: 3.0, color: Color32::from_rgb(255, 230, 150) };
/// All of a texture.
pub(super) const WHOLE: Rect = Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0));
const SMALL: FontId = FontId::proportional(11.5);

pub(super) fn style(style: &mut Style) {
    style.visuals.panel_fill = Color32::from_rgb(15, 17, 21);
    style.visuals.widgets.noninteractive.fg_stroke.color = Color32::from_rgb(200, 205, 214);
    style.visuals.widgets.inactive.fg_stroke.color = BRIGHT;
    // Large enough for a finger.
    style.spacing.interact_size.y = 24.0;
    style.spacing.button_padding = vec2(7.0, 3.0);
    style.spacing.item_spacing.x = 6.0;
    style.interaction.selectable_labels = false;
    style.animation_time = 0.0;
}

pub(super) fn source_colour(id: u64) -> Color32 {
    let [red, green, blue] = colour_of(id);
    Color32::from_rgb(red, green, blue)
}

/// From 0 to 1.
pub(super) fn heat_colour(brightness: f32) -> Color32 {
    let [red, green, blue] = heat(brightness);
    Color32::from_rgb(red, green, blue)
}

/// A picture that is replaced in each frame.
#[derive(Default)]
pub(super) struct Texture(Option<TextureHandle>);

impl Texture {
    pub fn show(&mut self, ui: &Ui, image: ColorImage) -> TextureId {
        match &mut self.0 {
            Some(texture) => texture.set(image, TextureOptions::LINEAR),
            empty => *empty = Some(ui.ctx().load_texture("view", image, TextureOptions::LINEAR)),
        }
        self.0.as_ref().map(TextureHandle::id).unwrap_or_default()
    }
}

/// Names a control whose look has no words, for screen readers.
pub(super) fn named(response: Response, name: &str) -> Response {
    response.widget_info(|| WidgetInfo::labeled(Role::Button, true, name));
    response
}

/// Makes a painted thing a control. Its `name` is unique in the view.
pub(super) fn hotspot(ui: &Ui, rect: Rect, name: &str) -> Response {
    named(ui.interact(rect, ui.scope_id().with(name), Sense::CLICK), name)
}

/// A source's id on a disc of its colour. Returns where it went.
pub(super) fn badge(painter: &Painter, at: Pos2, id: u64) -> Rect {
    painter.circle_filled(at, 9.0, source_colour(id));
    let font = FontId::proportional(if id < 100 { 12.0 } else { 9.0 });
    painter.text(at, Align2::CENTER_CENTER, id, font, Color32::BLACK);
    Rect::from_center_size(at, Vec2::splat(18.0))
}

/// The room that small text takes.
pub(super) fn size_of(painter: &Painter, text: &str) -> Vec2 {
    painter.layout_no_wrap(text.to_owned(), SMALL, FAINT).size()
}

/// Small text on a dark ground, so that it can be read on any picture.
pub(super) fn tag(painter: &Painter, rect: Rect, text: &str) {
    painter.rect_filled(rect.expand2(vec2(2.0, 0.0)), 2.0, WELL.gamma_multiply(0.7));
    text_in(painter, rect.min, Align2::LEFT_TOP, text, BRIGHT);
}

/// Small text, as on an axis. Returns where it went.
pub(super) fn label(painter: &Painter, at: Pos2, anchor: Align2, text: impl ToString) -> Rect {
    text_in(painter, at, anchor, text, FAINT)
}

pub(super) fn text_in(
    painter: &Painter,
    at: Pos2,
    anchor: Align2,
    text: impl ToString,
    colour: Color32,
) -> Rect {
    painter.text(at, anchor, text, SMALL, colour)
}

/// The smallest of 1, 2, 5, 10, 20, … that is at least `least`.
pub(super) fn round_step(least: f32) -> f32 {
    let decade = 10f32.powf(least.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|step| step * decade).find(|&step| step >= least).unwrap_or(10.0 * decade)
}

/// The microphones on the screen, within 1 of their centre: from above, or if the array stands
/// upright and `from_above` is not insisted on, from the front.
pub(super) fn mic_places(array: &Array, from_above: bool) -> Vec<Vec2> {
    let positions = array.turned_positions_m();
    let extent = positions.iter().fold(Vec3::ZERO, |extent, position| extent.max(position.abs()));
    let project = |position: &Vec3| match extent {
        _ if from_above || extent.z <= 1.5 * extent.x.min(extent.y) + 1e-4 => vec2(position.x, -position.y),
        _ if extent.x >= extent.y => vec2(position.x, -position.z),
        _ => vec2(position.y, -position.z),
    };
    let radius_m = positions.iter().map(|position| project(position).length()).fold(1e-3, f32::max);
    positions.iter().map(|position| project(position) / radius_m).collect()
}
