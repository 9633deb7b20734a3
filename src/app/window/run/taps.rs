//! Sinks that only hand parts of the hops on to another thread.

use std::collections::VecDeque;

use crossbeam_channel::Sender;

use crate::error::Result;
use crate::input::Format;
use crate::output::{Outbox, Sink, Stage};
use crate::pipeline::Hop;
use crate::sky::Point;

/// A window that is slow to come for the points gets only the newest, and so does not grow slower still.
const MOST_POINTS: usize = 96;

#[derive(Default)]
pub(super) struct SkyTap(VecDeque<Point>);

impl SkyTap {
    pub fn take_points(&mut self) -> Vec<Point> {
        self.0.drain(..).collect()
    }
}

impl Sink for SkyTap {
    fn take(&mut self, hop: &Hop, _: &mut Outbox) -> Result<()> {
        self.0.extend(hop.sky_points.iter().cloned());
        self.0.drain(..self.0.len().saturating_sub(MOST_POINTS));
        Ok(())
    }

    fn stage(&self) -> Stage {
        Stage::Show
    }
}

/// Sends the input's blocks for a while, and then hangs up.
pub(super) struct InputTap {
    blocks: Option<Sender<Vec<u8>>>,
    left_s: f64,
    format: Format,
}

impl InputTap {
    pub fn new(blocks: Sender<Vec<u8>>, seconds: f64, format: Format) -> Self {
        Self { blocks: Some(blocks), left_s: seconds, format }
    }
}

impl Sink for InputTap {
    fn take(&mut self, hop: &Hop, _: &mut Outbox) -> Result<()> {
        if !hop.input.is_empty() {
            self.left_s -= self.format.seconds_in(hop.input.len() as u64);
            self.blocks.take_if(|blocks| blocks.send(hop.input.to_vec()).is_err() || self.left_s <= 0.0);
        }
        Ok(())
    }
}
