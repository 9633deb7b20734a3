//! Turns what the ingest has found wrong into events, each once.

use crate::array::MicSet;
use crate::echo::Troubles;
use crate::event::Event;
use crate::ingest::{Band, Position};

/// The input counts as silent after a second.
const SILENT_STEPS: u64 = 62;

#[derive(Default)]
pub(super) struct Teller {
    /// How things were when faults were last told.
    told: Position,
    is_silent: bool,
    /// The steps that were complete at the end of the last gap, whose silence is not the input's.
    gap_steps: u64,
}

impl Teller {
    pub fn dead_mics(&self) -> MicSet {
        self.told.dead_mics
    }

    /// Takes a hop that only stands in for lost audio.
    pub fn pass_gap(&mut self, now: &Position) {
        self.gap_steps = now.steps;
    }

    /// Adds an event for each difference between what was told and how things are `now`.
    pub fn tell(&mut self, now: &Position, channel_map: &[usize], band: Band, events: &mut Vec<Event>) {
        let told = std::mem::replace(&mut self.told, *now);
        tell_of_microphones(&told, now, channel_map, events);
        tell_of_the_echo(&told, now, events);
        if let (None, Some(outside_hz)) = (told.outside_hz, now.outside_hz) {
            events.push(Event::warning(format_args!(
                "strong sound near {:.0} Hz lies outside the band in use, {} to {} Hz; to find it, give a --band \
                 that holds it",
                10.0 * (outside_hz / 10.0).round(),
                band.low_hz,
                band.high_hz
            )));
        }
        let is_silent = if self.is_silent {
            now.sounded_steps == told.sounded_steps
        } else {
            now.steps - now.sounded_steps.max(self.gap_steps) >= SILENT_STEPS
        };
        if is_silent != std::mem::replace(&mut self.is_silent, is_silent) {
            events.push(if is_silent { Event::InputSilent } else { Event::InputBack });
        }
    }
}

fn tell_of_microphones(told: &Position, now: &Position, channel_map: &[usize], events: &mut Vec<Event>) {
    if now.mixed_mics != told.mixed_mics {
        let mixed = (0..channel_map.len()).filter(|&mic| now.mixed_mics.contains(mic));
        events.push(Event::ChannelsMixed { channels: mixed.map(|mic| channel_map[mic]).collect() });
    }
    for (mic, &channel) in channel_map.iter().enumerate() {
        match (told.dead_mics.contains(mic), now.dead_mics.contains(mic)) {
            (false, true) => events.push(Event::MicDead { channel }),
            (true, false) => events.push(Event::MicBack { channel }),
            _ => {}
        }
    }
}

fn tell_of_the_echo(told: &Position, now: &Position, events: &mut Vec<Event>) {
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
