//! Which views are open, and where each goes, from a 800 × 480 touch screen to a desktop.

use eframe::egui::{Key, Rect};
use serde::{Deserialize, Serialize};

/// The part of the height that the upper row takes.
const UPPER: f32 = 0.61;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum View {
    Directions,
    Sky,
    Correlation,
    Spectrogram,
    Timeline,
    Levels,
}

impl View {
    /// In the order of their places: three above, and three below.
    pub const ALL: [Self; 6] =
        [Self::Directions, Self::Sky, Self::Correlation, Self::Spectrogram, Self::Timeline, Self::Levels];

    pub fn title(self) -> &'static str {
        ["Directions", "Sky", "Correlation", "Spectrogram", "Timeline", "Levels"][self as usize]
    }

    pub fn key(self) -> Key {
        [Key::Num1, Key::Num2, Key::Num3, Key::Num4, Key::Num5, Key::Num6][self as usize]
    }

    /// Its width beside the others of its row.
    fn share(self) -> f32 {
        [1.0, 0.95, 1.25, 1.2, 1.35, 0.75][self as usize]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layout {
    hidden: Vec<View>,
    pub enlarged: Option<View>,
}

impl Layout {
    pub fn shows(&self, view: View) -> bool {
        self.enlarged.map_or(!self.hidden.contains(&view), |enlarged| enlarged == view)
    }

    /// Hides a view that is shown, and shows one that is not.
    pub fn toggle(&mut self, view: View) {
        let was_shown = self.shows(view);
        self.hidden.retain(|&hidden| hidden != view);
        self.hidden.extend(was_shown.then_some(view));
        self.enlarged = None;
    }

    pub(super) fn places(&self, all: Rect) -> Vec<(View, Rect)> {
        let row = |views: &[View]| Vec::from_iter(views.iter().copied().filter(|&view| self.shows(view)));
        let (upper, lower) = (row(&View::ALL[..3]), row(&View::ALL[3..]));
        let fraction = if upper.is_empty() {
            0.0
        } else if lower.is_empty() {
            1.0
        } else {
            UPPER
        };
        let (top, bottom) = all.split_top_bottom_at_fraction(fraction);
        let mut places = Vec::new();
        for (views, mut rest) in [(upper, top), (lower, bottom)] {
            for (index, &view) in views.iter().enumerate() {
                let shares: f32 = views[index..].iter().map(|view| view.share()).sum();
                let own;
                (own, rest) = rest.split_left_right_at_fraction(view.share() / shares);
                places.push((view, own));
            }
        }
        places
    }
}
