//! How the array has turned of late, so that a beam on earlier frames points where its source was then.

use std::collections::VecDeque;

use crate::array::{Axes, Turn};

/// More hops than any beam goes back.
const HOPS: usize = 32;

pub(super) struct PastTurns {
    axes: Axes,
    /// The first step after each turn, and its angle.
    turns: VecDeque<(u64, f32)>,
}

impl PastTurns {
    pub fn new(axes: Axes) -> Self {
        Self { axes, turns: VecDeque::with_capacity(HOPS) }
    }

    pub fn clear(&mut self) {
        self.turns.clear();
    }

    pub fn push(&mut self, step: u64, turned_deg: f32) {
        self.turns.truncate(HOPS - 1);
        self.turns.push_front((step, turned_deg));
    }

    /// From how the array stands now to how it stood for the frame that ends with `step`.
    pub fn back_to(&self, step: u64) -> Turn {
        let later = self.turns.iter().take_while(|&&(first, _)| first > step);
        self.axes.turn(-later.map(|(_, turned_deg)| turned_deg).sum::<f32>())
    }
}
