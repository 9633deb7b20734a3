//! Many pairs side by side, on as many pages as keep them readable.

use std::ops::Range;

use eframe::egui::{Color32, Rect, StrokeKind, TextureId, Ui, Vec2, vec2};

use super::pair::channels_of;
use crate::app::window::paint::{BRIGHT, hotspot, size_of, tag};
use crate::app::window::run::Setup;

const SMALLEST: Vec2 = vec2(64.0, 52.0);
/// Even a large window pages at this many, so that the run need not copy them all in each frame.
const MOST_PAIRS: usize = 120;

pub(super) struct Sheet {
    area: Rect,
    pairs: usize,
    pub columns: usize,
    rows: usize,
}

impl Sheet {
    pub fn fit(area: Rect, pairs: usize) -> Self {
        let most = (area.size() / SMALLEST).max(Vec2::splat(1.0)).floor();
        let shown = pairs.min((most.x * most.y) as usize).min(MOST_PAIRS);
        let rows = ((shown as f32 * most.y / most.x).sqrt().ceil() as usize).clamp(1, shown);
        let columns = shown.div_ceil(rows).min(most.x as usize);
        Self { area, pairs, columns, rows: shown.div_ceil(columns) }
    }

    pub fn capacity(&self) -> usize {
        self.columns * self.rows
    }

    pub fn page_of(&self, pair: usize) -> Range<usize> {
        let first = pair - pair % self.capacity();
        first..(first + self.capacity()).min(self.pairs)
    }

    /// Shows the page of the `chosen` pair, whose thumbnails fill `texture`. Returns the one that was clicked.
    pub fn show(&self, ui: &Ui, texture: TextureId, setup: &Setup, chosen: usize) -> Option<usize> {
        let (page, painter, mut clicked) = (self.page_of(chosen), ui.painter(), None);
        let cell = self.area.size() / vec2(self.columns as f32, self.rows as f32);
        let part = Vec2::splat(1.0) / vec2(self.columns as f32, page.len().div_ceil(self.columns) as f32);
        for (index, pair) in page.enumerate() {
            let place = vec2((index % self.columns) as f32, (index / self.columns) as f32);
            let rect = Rect::from_min_size(self.area.min + place * cell, cell).shrink(1.0);
            let uv = Rect::from_min_size((place * part).to_pos2(), part).shrink2(part / 64.0);
            painter.image(texture, rect, uv, Color32::WHITE);
            let (first, second) = channels_of(setup, pair);
            let name = format!("{first}–{second}");
            tag(painter, Rect::from_min_size(rect.min + vec2(3.0, 1.0), size_of(painter, &name)), &name);
            if pair == chosen {
                painter.rect_stroke(rect, 0.0, (1.5, BRIGHT), StrokeKind::Inside);
            }
            if hotspot(ui, rect, &format!("Channels {first} and {second}")).clicked() {
                clicked = Some(pair);
            }
        }
        clicked
    }
}
