//! The correlation view: the smoothed maps that it keeps, its controls, and the choice of a pair.

mod map;
mod pair;
mod sheet;

use std::ops::Range;

use eframe::egui::{Align2, Key, Label, Sense, Slider, Ui, UiBuilder, Vec2};

use super::card::Words;
use crate::app::window::paint::{self, BRIGHT, FAINT, GRID, Texture, WELL, named, text_in};
use crate::app::window::run::{Setup, Snapshot};
use crate::app::window::widgets::{lasting_menu, pressed, toggle};
use crate::array::pairs;
use pair::{channels_of, mics_of};
use sheet::Sheet;

const SIDE_WIDTH: f32 = 96.0;
/// A narrower view has the drawing of the array in its menu.
const NARROWEST_WITH_SIDE: f32 = 400.0;

pub(super) struct CorrelationView {
    pair: usize,
    all_pairs: bool,
    /// The pairs in view: this one, or the page that holds it.
    shown: Range<usize>,
    in_samples: bool,
    smoothing_s: f32,
    /// The pairs that `smoothed` holds, as `[pair][bank][lag]`, and the time that it is of.
    held: Range<usize>,
    smoothed: Vec<f32>,
    time_s: f64,
    texture: Texture,
}

impl Default for CorrelationView {
    fn default() -> Self {
        Self {
            pair: 0,
            all_pairs: false,
            shown: 0..0,
            in_samples: false,
            smoothing_s: 0.25,
            held: 0..0,
            smoothed: Vec::new(),
            time_s: 0.0,
            texture: Texture::default(),
        }
    }
}

impl CorrelationView {
    /// The pairs to fetch from the engine.
    pub fn wanted(&self) -> Range<usize> {
        self.shown.clone()
    }

    /// That one has the sharpest stripes.
    pub fn choose_widest_pair(&mut self, setup: &Setup) {
        let pairs = &setup.gcc.pairs;
        self.pair = (0..pairs.len()).rev().max_by_key(|&pair| pairs[pair].reach).unwrap_or(0);
    }

    /// For when the maps have changed their size.
    pub fn forget(&mut self) {
        self.held = 0..0;
    }

    pub fn take(&mut self, snapshot: &Snapshot) {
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

    pub fn words(&self, setup: &Setup) -> Words {
        let (banks, lags) = (setup.gcc.banks.len(), setup.gcc.pairs[0].lags());
        let captions = match (setup.has_own_network, self.all_pairs) {
            (true, _) => vec!["network input".into(), format!("{banks} banks × {lags} lags")],
            (false, true) => vec!["frequency up, lag across".into(), "click a pair".into()],
            (false, false) => vec!["GCC-PHAT".into(), "bright above each source's triangle".into()],
        };
        let help = "The filter-bank GCC-PHAT of two microphones, which is what the network sees. A source is a stripe \
                    at the same lag in all banks, and the curved stripes beside it are its aliases. A triangle marks \
                    the lag that each source should have, and dashed lines those that sound can have.\n\n\
                    All pairs shows each over its own lags, named by its two channels.";
        Words { captions, help }
    }

    pub fn show(&mut self, ui: &mut Ui, snapshot: &Snapshot, setup: &Setup) {
        let all = ui.available_rect_before_wrap();
        let has_side = all.width() >= NARROWEST_WITH_SIDE && !self.all_pairs;
        let (toolbar, rest) = all.split_top_bottom_at_y(all.top() + 27.0);
        let (main, side) = rest.split_left_right_at_x(rest.right() - if has_side { SIDE_WIDTH } else { 0.0 });
        let sheet = Sheet::fit(main, setup.gcc.pairs.len());
        ui.new_child(UiBuilder::new().max_rect(toolbar))
            .horizontal(|ui| self.toolbar(ui, setup, &sheet, has_side));
        if has_side {
            self.draw_array(
                &mut ui.new_child(UiBuilder::new().max_rect(side.with_min_y(side.top() + 16.0))),
                setup,
            );
        }

        let (ui, banks) = (&mut ui.new_child(UiBuilder::new().max_rect(main)), setup.gcc.banks.len());
        self.shown = if self.all_pairs { sheet.page_of(self.pair) } else { self.pair..self.pair + 1 };
        if self.all_pairs {
            let image =
                map::thumbnails(self.wanted().map(|pair| self.of_pair(setup, pair)), banks, sheet.columns);
            if let Some(pair) = sheet.show(ui, self.texture.show(ui, image), setup, self.pair) {
                (self.pair, self.all_pairs) = (pair, false);
            }
        } else if let Some(image) = self.of_pair(setup, self.pair).map(|values| map::image(values, banks)) {
            let (texture, values) =
                (self.texture.show(ui, image), self.of_pair(setup, self.pair).unwrap_or_default());
            let map = map::PairMap { setup, pair: self.pair, values, in_samples: self.in_samples };
            map.show(ui, texture, &snapshot.sources);
        }
    }

    fn toolbar(&mut self, ui: &mut Ui, setup: &Setup, sheet: &Sheet, has_side: bool) {
        self.all_pairs ^= pressed(ui, Key::A);
        // It goes through the pages as it does through the pairs.
        let (step, noun) = if self.all_pairs { (sheet.capacity(), "page") } else { (1, "pair") };
        let (place, count) = (self.pair / step, setup.gcc.pairs.len().div_ceil(step));
        let (first, second) = channels_of(setup, self.pair);
        let text = if self.all_pairs {
            format!("page {}/{count}", place + 1)
        } else {
            format!("{first} and {second}")
        };
        ui.spacing_mut().item_spacing.x = 3.0;
        if named(ui.button("<"), &format!("Previous {noun}")).clicked() || pressed(ui, Key::B) {
            self.pair = (place + count - 1) % count * step;
        }
        ui.add_sized([70.0, 24.0], Label::new(text).extend()).on_hover_text(if self.all_pairs {
            "The page"
        } else {
            "The pair's channels"
        });
        if named(ui.button(">"), &format!("Next {noun}")).clicked() || pressed(ui, Key::N) {
            self.pair = (place + 1) % count * step;
        }
        toggle(ui, &mut self.all_pairs, "All pairs");
        lasting_menu(ui, "More", |ui| {
            if !has_side {
                self.draw_array(ui, setup);
            }
            ui.horizontal(|ui| {
                ui.label("Lags in");
                ui.selectable_value(&mut self.in_samples, false, "µs");
                ui.selectable_value(&mut self.in_samples, true, "samples");
            });
            let name = ui.label(format!("Smooth over {:.2} s", self.smoothing_s));
            ui.add(Slider::new(&mut self.smoothing_s, 0.0..=2.0).show_value(false)).labelled_by(name.id);
        });
    }

    /// A click on a microphone pairs it with the later one of the present pair.
    fn draw_array(&mut self, ui: &mut Ui, setup: &Setup) {
        let (response, painter) = ui.allocate_painter(Vec2::splat(SIDE_WIDTH), Sense::CLICK);
        let response = named(response, "Drawing of the array").on_hover_text("Click a microphone to pair it");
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
}
