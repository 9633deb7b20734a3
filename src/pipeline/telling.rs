//! Turns what the ingest has found wrong into events, each once.

use crate::echo::Troubles;
use crate::event::Event;
use crate::ingest::Position;

/// Adds an event for each difference between what was `told` and how things are `now`.
pub(super) fn tell_changes(told: &Position, now: &Position, channel_map: &[usize], events: &mut Vec<Event>) {
    for (mic, &channel) in channel_map.iter().enumerate() {
        match (told.dead_mics.contains(mic), now.dead_mics.contains(mic)) {
            (false, true) => events.push(Event::MicDead { channel }),
            (true, false) => events.push(Event::MicBack { channel }),
            _ => {}
        }
    }
    let Troubles { is_unrelated, is_clipped } = now.echo.troubles;
    if is_unrelated && !told.echo.troubles.is_unrelated {
        events.push(Event::warning(
            "the reference sounds, but the microphones have no echo of it, so none is cancelled; \
             if the loudspeaker is on, check that this is what it plays, up to 0.5 s before",
        ));
    }
    if is_clipped && !told.echo.troubles.is_clipped {
        events.push(Event::warning("the reference is clipped, so less echo may be removed; lower its gain"));
    }
}
