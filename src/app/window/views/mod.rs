//! The views of a run, and what they keep from frame to frame.

mod card;
mod correlation;
mod directions;
mod layout;
mod levels;
mod sky;
mod spectrogram;
mod timeline;

use std::sync::Arc;

use eframe::egui::{Ui, Vec2, vec2};

use super::action::Action;
use super::run::{Looking, Settings, Setup, Snapshot};
use correlation::CorrelationView;
pub(super) use layout::{Layout, View};
use sky::SkyView;
use spectrogram::SpectrogramView;

/// A view with less room could not even draw its axes. A tiling window manager can make it so small.
const SMALLEST: Vec2 = vec2(90.0, 55.0);

#[derive(Default)]
pub(super) struct Views {
    /// That of the last snapshot.
    setup: Option<Arc<Setup>>,
    sky: SkyView,
    correlation: CorrelationView,
    spectrogram: SpectrogramView,
}

impl Views {
    pub fn take(&mut self, snapshot: &Snapshot) {
        let Some(setup) = &snapshot.setup else { return };
        match self.setup.replace(Arc::clone(setup)) {
            Some(before) if Arc::ptr_eq(&before, setup) => {}
            Some(_) => {
                self.correlation.forget();
                self.sky = SkyView::default();
            }
            None => self.correlation.choose_widest_pair(setup),
        }
        self.correlation.take(snapshot);
        self.sky.take(snapshot, setup);
    }

    /// What the run has to make for them.
    pub fn looking(&self, layout: &Layout) -> Looking {
        let heard = self.setup.as_ref().map(|setup| self.spectrogram.heard(setup));
        Looking {
            pairs: if layout.shows(View::Correlation) { self.correlation.wanted() } else { 0..0 },
            sky: layout.shows(View::Sky),
            spectrogram: heard.filter(|_| layout.shows(View::Spectrogram)),
            segments: layout.shows(View::Timeline),
        }
    }

    pub fn show(
        &mut self,
        ui: &mut Ui,
        layout: &mut Layout,
        snapshot: &Snapshot,
        settings: &mut Settings,
    ) -> Vec<Action> {
        let Some(setup) = snapshot.setup.as_deref() else { return Vec::new() };
        let (places, mut actions) = (layout.places(ui.available_rect_before_wrap()), Vec::new());
        if places.is_empty() {
            ui.centered_and_justified(|ui| {
                ui.label("All views are hidden. The menu Views brings them back.")
            });
        }
        for (view, rect) in places {
            let words = match view {
                View::Directions => directions::words(setup),
                View::Sky => sky::words(setup),
                View::Correlation => self.correlation.words(setup),
                View::Spectrogram => spectrogram::words(),
                View::Timeline => timeline::words(snapshot),
                View::Levels => levels::words(),
            };
            let ui = &mut card::show(ui, rect, view, words, layout);
            match view {
                _ if (ui.available_size() - SMALLEST).min_elem() < 0.0 => drop(ui.label("No room")),
                View::Directions => directions::show(ui, snapshot, setup, settings),
                View::Sky => self.sky.show(ui, snapshot, setup, settings),
                View::Correlation => self.correlation.show(ui, snapshot, setup),
                View::Spectrogram => actions.extend(self.spectrogram.show(ui, snapshot, setup)),
                View::Timeline => actions.extend(timeline::show(ui, snapshot, setup)),
                View::Levels => levels::show(ui, snapshot, setup),
            }
        }
        actions
    }
}
