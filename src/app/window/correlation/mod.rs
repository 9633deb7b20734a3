//! The correlation view: the smoothed maps that it keeps, its controls, and the choice of a pair.

mod map;

use std::ops::Range;

use eframe::egui::{
    Align, Align2, Key, Label, Layout, Rect, Sense, Slider, TextureHandle, Ui, UiBuilder, Vec2, vec2,
};

use super::controls::{pressed, toggle};
use super::paint::{self, BRIGHT, FAINT, GRID, WELL, text_in};
use super::snapshot::{Setup, Snapshot};
use crate::array::pairs;

const SIDE_WIDTH: f32 = 104.0;

pub(super) struct CorrelationView {
    pair: usize,
    all_pairs: bool,
    in_samples: bool,
    smoothing_s: f32,
    /// The pairs that `smoothed` holds, as `[pair][bank][lag]`, and the time that it is of.
    held: Range<usize>,
    smoothed: Vec<f32>,
    time_s: f64,
    texture: Option<TextureHandle>,
}

impl Default for CorrelationView {
    fn default() -> Self {
        Self {
            pair: 0,
            all_pairs: false,
            in_samples: false,
            smoothing_s: 0.25,
            held: 0..0,
            smoothed: Vec::new(),
            time_s: 0.0,
            texture: None,
        }
    }
}

impl CorrelationView {
    /// The pairs to fetch from the engine.
    pub fn wanted(&self, setup: &Setup) -> Range<usize> {
        if self.all_pairs { 0..setup.gcc.pairs.len() } else { self.pair..self.pair + 1 }
    }

    pub fn take(&mut self, snapshot: &Snapshot) {
        if let Some(setup) = snapshot.setup.as_ref().filter(|_| self.smoothed.is_empty()) {
            // The widest pair has the sharpest stripes to begin with.
            let pairs = &setup.gcc.pairs;
            self.pair = (0..pairs.len()).rev().max_by_key(|&pair| pairs[pair].reach).unwrap_or(0);
        }
        let elapsed_s = (snapshot.time_s - std::mem::replace(&mut self.time_s, snapshot.time_s)) as f32;
        if self.held != snapshot.pairs || elapsed_s < 0.0 {
            (self.held, self.smoothed) = (snapshot.pairs.clone(), snapshot.correlations.clone());
        }
        let weight = 1.0 - (-elapsed_s.max(0.0) / self.smoothing_s.max(1e-3)).exp();
        self.smoothed
            .iter_mut()
            .zip(&snapshot.correlations)
            .for_each(|(old, new)| *old += weight * (new - *old));
    }

    /// A pair's `[bank][lag]`, if it has arrived.
    fn of_pair(&self, setup: &Setup, pair: usize) -> Option<&[f32]> {
        let lags = self.held.contains(&pair).then(|| setup.gcc.pairs[pair])?;
        Some(
            &self.smoothed[(lags.offset - setup.gcc.pairs[self.held.start].offset) as usize..]
                [..setup.gcc.banks.len() * lags.lags()],
        )
    }

    pub fn show(&mut self, ui: &mut Ui, snapshot: &Snapshot, setup: &Setup) {
        self.all_pairs ^= pressed(ui, Key::A);
        ui.horizontal(|ui| {
            ui.strong("Correlation");
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                toggle(ui, &mut self.all_pairs, "All pairs");
                ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                    ui.add(Label::new(caption(setup)).truncate());
                });
            });
        });
        let rest = ui.available_rect_before_wrap();
        let (main, side) = rest.split_left_right_at_x(rest.right() - SIDE_WIDTH);
        self.side(&mut ui.new_child(UiBuilder::new().max_rect(side)), setup);
        let ui = &mut ui.new_child(UiBuilder::new().max_rect(main.with_max_x(main.right() - 6.0)));
        if self.all_pairs { self.show_all(ui, setup) } else { self.show_one(ui, snapshot, setup) }
    }

    fn side(&mut self, ui: &mut Ui, setup: &Setup) {
        self.draw_array(ui, setup);
        let count = setup.gcc.pairs.len();
        let (first, second) = channels_of(setup, self.pair);
        ui.spacing_mut().item_spacing.x = 3.0;
        ui.horizontal(|ui| {
            if ui.button("<").on_hover_text("The pair before").clicked() || pressed(ui, Key::B) {
                self.pair = (self.pair + count - 1) % count;
            }
            ui.add_sized([52.0, 24.0], Label::new(format!("{first} and {second}")).extend());
            if ui.button(">").on_hover_text("The next pair").clicked() || pressed(ui, Key::N) {
                self.pair = (self.pair + 1) % count;
            }
        });
        ui.horizontal(|ui| {
            ui.selectable_value(&mut self.in_samples, false, "µs");
            ui.selectable_value(&mut self.in_samples, true, "samples");
        });
        let name = ui.label(format!("Smooth {:.2} s", self.smoothing_s));
        ui.spacing_mut().slider_width = SIDE_WIDTH;
        ui.add(Slider::new(&mut self.smoothing_s, 0.0..=2.0).show_value(false)).labelled_by(name.id);
    }

    /// A click on a microphone pairs it with the later one of the present pair.
    fn draw_array(&mut self, ui: &mut Ui, setup: &Setup) {
        let height = (ui.available_height() - 108.0).clamp(40.0, SIDE_WIDTH);
        let (response, painter) = ui.allocate_painter(vec2(SIDE_WIDTH, height), Sense::click());
        let places = paint::mic_places(&setup.array, false);
        let reach = places.iter().fold(Vec2::splat(1e-3), |reach, place| reach.max(place.abs()));
        let scale = ((response.rect.size() / 2.0 - Vec2::splat(11.0)) / reach).min_elem();
        let at = |mic: usize| response.rect.center() + places[mic] * scale;
        let (first, second) = mics_of(setup, self.pair);
        let crowded = pairs(places.len()).any(|(i, j)| at(i).distance(at(j)) < 17.0);

        painter.rect_filled(response.rect, 3.0, WELL);
        painter.line_segment([at(first), at(second)], (2.0, BRIGHT));
        for mic in (0..places.len()).filter(|&mic| mic != first && mic != second).chain([first, second]) {
            let chosen = mic == first || mic == second;
            painter.circle_filled(
                at(mic),
                if crowded && !chosen { 2.5 } else { 8.0 },
                if chosen { BRIGHT } else { GRID.color },
            );
            if chosen || !crowded {
                text_in(
                    &painter,
                    at(mic),
                    Align2::CENTER_CENTER,
                    setup.array.mics()[mic].channel,
                    if chosen { WELL } else { FAINT },
                );
            }
        }
        if let Some(click) = response.interact_pointer_pos().filter(|_| response.clicked()) {
            let nearest = (0..places.len())
                .min_by(|&a, &b| at(a).distance(click).total_cmp(&at(b).distance(click)))
                .unwrap_or(0);
            self.pair = pairs(places.len())
                .position(|pair| pair == (nearest.min(second), nearest.max(second)))
                .unwrap_or(self.pair);
        }
    }

    /// Thumbnails, each stretched over its own pair's lags. A click opens one.
    fn show_all(&mut self, ui: &mut Ui, setup: &Setup) {
        let (response, painter) = ui.allocate_painter(ui.available_size(), Sense::click());
        let (area, count) = (response.rect, setup.gcc.pairs.len());
        let columns = ((count as f32 * area.aspect_ratio()).sqrt().round() as usize).clamp(1, count);
        let cell = area.size() / vec2(columns as f32, count.div_ceil(columns) as f32);
        let texture = self.upload(
            ui,
            map::thumbnails((0..count).map(|pair| self.of_pair(setup, pair)), setup.gcc.banks.len(), columns),
        );
        for pair in 0..count {
            let corner = vec2((pair % columns) as f32, (pair / columns) as f32) * cell;
            let rect = Rect::from_min_size(area.min + corner, cell);
            let uv = Rect::from_min_size((corner / area.size()).to_pos2(), cell / area.size());
            painter.image(
                texture,
                rect.shrink(1.0),
                uv.shrink2(uv.size() / 64.0),
                eframe::egui::Color32::WHITE,
            );
            let (first, second) = channels_of(setup, pair);
            if cell.min_elem() > 34.0 {
                text_in(
                    &painter,
                    rect.left_top() + vec2(4.0, 2.0),
                    Align2::LEFT_TOP,
                    format!("{first}–{second}"),
                    BRIGHT,
                );
            }
            if pair == self.pair {
                painter.rect_stroke(rect, 0.0, (1.5, BRIGHT), eframe::egui::StrokeKind::Inside);
            }
            if response.hover_pos().is_some_and(|at| rect.contains(at)) {
                response.clone().on_hover_text_at_pointer(format!("channels {first} and {second}"));
                if response.clicked() {
                    (self.pair, self.all_pairs) = (pair, false);
                }
            }
        }
    }

    fn show_one(&mut self, ui: &mut Ui, snapshot: &Snapshot, setup: &Setup) {
        let Some(image) =
            self.of_pair(setup, self.pair).map(|values| map::image(values, setup.gcc.banks.len()))
        else {
            return;
        };
        let texture = self.upload(ui, image);
        let values = self.of_pair(setup, self.pair).unwrap_or_default();
        map::PairMap { setup, pair: self.pair, values, in_samples: self.in_samples }.show(
            ui,
            texture,
            &snapshot.sources,
        );
    }

    fn upload(&mut self, ui: &Ui, image: eframe::egui::ColorImage) -> eframe::egui::TextureId {
        let options = eframe::egui::TextureOptions::LINEAR;
        match &mut self.texture {
            Some(texture) => texture.set(image, options),
            empty => *empty = Some(ui.ctx().load_texture("correlation", image, options)),
        }
        self.texture.as_ref().map(TextureHandle::id).unwrap_or_default()
    }
}

fn caption(setup: &Setup) -> String {
    if setup.has_own_network {
        format!("Your network's input: {} banks × {} lags", setup.gcc.banks.len(), setup.gcc.pairs[0].lags())
    } else {
        "GCC-PHAT: bright above each source's triangle".into()
    }
}

fn mics_of(setup: &Setup, pair: usize) -> (usize, usize) {
    pairs(setup.array.mics().len()).nth(pair).unwrap_or((0, 1))
}

fn channels_of(setup: &Setup, pair: usize) -> (usize, usize) {
    let (first, second) = mics_of(setup, pair);
    (setup.array.mics()[first].channel, setup.array.mics()[second].channel)
}
