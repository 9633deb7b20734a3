//! The spectrogram view, on which a drag sets the band.

use eframe::egui::{
    Align2, Color32, ColorImage, ComboBox, Painter, Rangef, Rect, Sense, Ui, pos2, remap, remap_clamp, vec2,
};

use super::card::Words;
use crate::app::window::action::Action;
use crate::app::window::paint::{BRIGHT, Texture, WELL, WHOLE, heat_colour, label, named, round_step};
use crate::app::window::run::{COLUMN_S, COLUMNS, Heard, ROWS, STEPS_PER_DB, Setup, Snapshot};

/// The colours reach so far below the loudest sound in view.
const RANGE_DB: f32 = 70.0;
/// A shorter drag is a click that slipped.
const SHORTEST_DRAG: f32 = 4.0;
const BAND_STEP_HZ: f32 = 50.0;

#[derive(Default)]
pub(super) struct SpectrogramView {
    /// Until one is chosen, and while the array lacks it, the first microphone is shown.
    heard: Option<Heard>,
    /// The height at which the present drag began.
    dragged_from: Option<f32>,
    texture: Texture,
}

pub(super) fn words() -> Words {
    Words {
        captions: vec!["drag to set the band".into()],
        help: "The last ten seconds of one microphone, or of the beam. The colours span 70 dB.\n\n\
               Drag up or down across a sound to find sources by those frequencies alone. What lies outside the \
               band is dimmed. The beam keeps all frequencies.",
    }
}

impl SpectrogramView {
    pub fn heard(&self, setup: &Setup) -> Heard {
        match self.heard {
            Some(Heard::Beam) => Heard::Beam,
            Some(Heard::Channel(place)) if setup.channel_map.contains(&place) => Heard::Channel(place),
            _ => Heard::Channel(setup.channel_map[0]),
        }
    }

    pub fn show(&mut self, ui: &mut Ui, snapshot: &Snapshot, setup: &Setup) -> Option<Action> {
        let reset = ui.horizontal(|ui| self.toolbar(ui, setup)).inner;
        let (whole, painter) = ui.allocate_painter(ui.available_size(), Sense::hover());
        let plot = Rect::from_min_max(whole.rect.min + vec2(38.0, 5.0), whole.rect.max - vec2(4.0, 14.0));
        let response =
            named(ui.interact(plot, ui.scope_id().with("plot"), Sense::DRAG), "Spectrogram picture");
        let Some(picture) = &snapshot.spectrogram else { return reset };

        let loudest =
            f32::from(picture.columns.iter().flat_map(|column| &column[2..]).copied().max().unwrap_or(0));
        let range = (loudest - RANGE_DB * STEPS_PER_DB).max(0.0)..=loudest.max(RANGE_DB * STEPS_PER_DB);
        let colours: [Color32; 256] =
            std::array::from_fn(|level| heat_colour(remap(level as f32, range.clone(), 0.0..=1.0)));
        let mut image = ColorImage::filled([COLUMNS, ROWS], WELL);
        for (x, column) in (COLUMNS - picture.columns.len()..).zip(&picture.columns) {
            column
                .iter()
                .rev()
                .enumerate()
                .for_each(|(y, &level)| image[(x, y)] = colours[usize::from(level)]);
        }
        painter.image(self.texture.show(ui, image), plot, WHOLE, Color32::WHITE);
        axes(&painter, plot, picture.top_hz);

        let y =
            |frequency_hz: f32| remap_clamp(frequency_hz, 0.0..=picture.top_hz, plot.bottom()..=plot.top());
        let hz = |y: f32| remap_clamp(y, plot.top()..=plot.bottom(), picture.top_hz..=0.0);
        if response.drag_started() {
            self.dragged_from = ui.input(|input| input.pointer.press_origin()).map(|origin| origin.y);
        }
        let dragged = self.dragged_from.zip(response.interact_pointer_pos());
        let dragged =
            dragged.map(|(from, to)| Rangef::new(from, to.y).as_positive().intersection(plot.y_range()));
        let band = dragged.unwrap_or(Rangef::new(y(setup.band.high_hz), y(setup.band.low_hz)));
        for outside in [plot.with_max_y(band.min), plot.with_min_y(band.max)] {
            painter.rect_filled(outside, 0.0, Color32::from_black_alpha(150));
        }
        for edge in [band.min, band.max] {
            painter.hline(plot.x_range(), edge, (1.0, BRIGHT.gamma_multiply(0.6)));
        }
        if let Some(at) = response.hover_pos() {
            response.clone().on_hover_text_at_pointer(format!("{:.0} Hz", hz(at.y)));
        }

        let half_rate_hz = setup.format.rate_hz as f32 / 2.0;
        let rounded_hz = |y: f32| ((hz(y) / BAND_STEP_HZ).round() * BAND_STEP_HZ).min(half_rate_hz);
        let chosen = dragged.filter(|band| response.drag_stopped() && band.span() >= SHORTEST_DRAG);
        reset.or(chosen.map(|band| Action::Band(Some([band.max, band.min].map(rounded_hz)))))
    }

    fn toolbar(&mut self, ui: &mut Ui, setup: &Setup) -> Option<Action> {
        let mics = setup.channel_map.iter().zip(setup.array.mics());
        let mics = mics.map(|(&place, mic)| (Heard::Channel(place), format!("Channel {}", mic.channel)));
        let choices: Vec<(Heard, String)> = [(Heard::Beam, "Beam".into())].into_iter().chain(mics).collect();
        let shown = choices.iter().find(|(heard, _)| *heard == self.heard(setup));
        let combo =
            ComboBox::from_id_salt("heard").width(84.0).selected_text(shown.map_or("", |(_, name)| name));
        let chooser = combo.show_ui(ui, |ui| {
            for (heard, name) in &choices {
                ui.selectable_value(&mut self.heard, Some(*heard), name);
            }
        });
        named(chooser.response, "Sound of the spectrogram");
        ui.label(format!("{}–{} Hz", setup.band.low_hz, setup.band.high_hz));
        (setup.band.is_chosen && named(ui.button("Reset"), "Reset the band").clicked())
            .then_some(Action::Band(None))
    }
}

fn axes(painter: &Painter, plot: Rect, top_hz: f32) {
    let step_khz = round_step(top_hz / 1e3 * 14.0 / plot.height());
    for khz in (0..=100).map(|tick| tick as f32 * step_khz).take_while(|&khz| khz <= top_hz / 1e3) {
        let y = remap(khz, 0.0..=top_hz / 1e3, plot.bottom()..=plot.top());
        label(
            painter,
            pos2(plot.left() - 3.0, y),
            Align2::RIGHT_CENTER,
            format!("{} kHz", (10.0 * khz).round() / 10.0),
        );
    }
    let x = |time_s: f32| remap(time_s, -(COLUMNS as f32) * COLUMN_S..=0.0, plot.x_range());
    for (time_s, text, anchor) in [
        (-10.0, "-10 s", Align2::LEFT_TOP),
        (-5.0, "-5 s", Align2::CENTER_TOP),
        (0.0, "now", Align2::RIGHT_TOP),
    ] {
        label(painter, pos2(x(time_s), plot.bottom() + 1.0), anchor, text);
    }
}
