//! Tells a person of the events that they should know of.

use super::sink::{Outbox, Sink, Stage};
use crate::error::Result;
use crate::pipeline::Hop;

/// Calls its function with a line for each, which must not block.
pub(crate) struct Announcer<F>(pub F);

impl<F: FnMut(String) + 'static> Sink for Announcer<F> {
    fn take(&mut self, hop: &Hop, outbox: &mut Outbox) -> Result<()> {
        outbox.events.iter().filter_map(|event| event.announcement(hop.time_s())).for_each(&mut self.0);
        Ok(())
    }

    fn stage(&self) -> Stage {
        Stage::Show
    }
}
