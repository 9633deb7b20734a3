//! `pinna devices`.

use super::terminal::{print, say};
use crate::error::Result;
use crate::input::card::{Card, Kind, inputs};
use crate::text::count;

pub(super) fn run() -> Result<()> {
    let (unrouted, cards): (Vec<Card>, Vec<Card>) =
        inputs()?.into_iter().partition(|card| card.kind == Kind::Unrouted);
    let width = cards.iter().map(|card| card.id.len()).max().unwrap_or(0);
    for card in &cards {
        let note =
            if card.kind == Kind::Server { "; a sound server, which may remix the channels" } else { "" };
        print(&format!("{:width$}  {} ({}{note})\n", card.id, card.name, card.summary()))?;
    }
    if let [first, .., last] | [first @ last] = &unrouted[..] {
        let inputs = count(unrouted.len(), "ADMAIF input");
        print(&format!(
            "{} to {}: {inputs}, silent until routed to an I2S or DMIC port\n",
            first.id, last.id
        ))?;
    } else if cards.is_empty() {
        say("There is no sound input. Plug the array in; if it is, check that you are in the group `audio`.");
    }
    Ok(())
}
