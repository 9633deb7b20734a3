//! The frame around a view: its title, its help, and the buttons that enlarge and hide it.

use eframe::egui::{self, Align, Button, Popup, Rect, RichText, StrokeKind, Ui, UiBuilder, vec2};

use super::layout::{Layout, View};
use crate::app::window::paint::{BRIGHT, CARD, label, named, size_of};

const GAP: f32 = 6.0;

/// What a view says of itself.
pub(super) struct Words {
    /// As many of these as fit stand beside the title.
    pub captions: Vec<String>,
    pub help: &'static str,
}

/// Returns the room that is left for the view.
pub(super) fn show(ui: &mut Ui, rect: Rect, view: View, words: Words, layout: &mut Layout) -> Ui {
    let (rect, title) = (rect.shrink(GAP / 2.0), view.title());
    ui.painter().rect_filled(rect, 5.0, CARD);
    let mut inner = ui.new_child(UiBuilder::new().id_salt(title).max_rect(rect.shrink2(vec2(8.0, 3.0))));
    inner.set_clip_rect(rect);
    inner.horizontal(|ui| {
        ui.strong(title);
        ui.with_layout(egui::Layout::right_to_left(Align::Center), |ui| {
            ui.spacing_mut().item_spacing.x = 0.0;
            ui.spacing_mut().button_padding.x = 0.0;
            let mut button = |sign: &str, verb: &str| {
                let button = Button::new(RichText::new(sign).size(14.0)).frame_when_inactive(false);
                named(ui.add_sized([22.0, 22.0], button), &format!("{verb} {title}")).on_hover_text(verb)
            };
            let (verb, enlarged, side) =
                if layout.enlarged.is_some() { ("Shrink", None, 5.0) } else { ("Enlarge", Some(view), 9.0) };
            let (hide, resize, explain) = (button("×", "Hide"), button("", verb), button("?", "Explain"));
            // The font has no square.
            let square = Rect::from_center_size(resize.rect.center(), vec2(side, side));
            ui.painter().rect_stroke(square, 0.0, (1.0, BRIGHT), StrokeKind::Middle);
            if hide.clicked() {
                layout.toggle(view);
            } else if resize.clicked() {
                layout.enlarged = enlarged;
            }
            Popup::from_toggle_button_response(&explain).width(320.0).show(|ui| ui.label(words.help));

            let room = ui.available_rect_before_wrap();
            let mut captions =
                (1..=words.captions.len()).rev().map(|count| words.captions[..count].join("; "));
            if let Some(caption) = captions.find(|caption| size_of(ui.painter(), caption).x < room.width()) {
                label(ui.painter(), room.left_center(), egui::Align2::LEFT_CENTER, caption);
            }
        });
    });
    inner
}
