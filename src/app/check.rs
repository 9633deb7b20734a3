//! `pinna check`.

use std::path::Path;
use std::time::Duration;

use crossbeam_channel::RecvTimeoutError;

use super::args::{ArrayArgs, FileArgs};
use super::signals;
use super::terminal::{print, say};
use crate::check::{Checker, Verdict};
use crate::error::{Error, Result};
use crate::event::Event;
use crate::input::{Input, Message};

const LISTEN_S: f64 = 5.0;

/// Returns the exit status.
pub(super) fn run(
    input: &FileArgs,
    array: &ArrayArgs,
    device: Option<&str>,
    reference: Option<&Path>,
    expect_deg: Option<f32>,
) -> Result<u8> {
    signals::listen()?;
    let array = array.load()?;
    let input = if input.files.is_empty() { Input::card(&array, device)? } else { Input::of(input.open()?) };
    let input = reference.into_iter().try_fold(input, Input::with_reference)?;
    let format = input.format();
    let mut checker = Checker::new(&array, format.rate_hz, format.channels, format.references, expect_deg)?;
    if let Some(remark) = array.remark_on_spare(format.channels - format.references) {
        say(format_args!("warning: {remark}"));
    }
    if let Some(card) = input.card_description() {
        say(format_args!("Listening to {card} for {LISTEN_S} s. Talk, a metre or two from the array."));
    }
    let mut supply = input.start(4096)?;

    let (mut samples, mut heard_s) = (Vec::new(), 0.0);
    while !(supply.is_live() && heard_s >= LISTEN_S || signals::asked_to_stop()) {
        match supply.next(Duration::from_millis(100), 0.0) {
            Ok(Message::Audio(block)) => {
                format.encoding.decode(&block.bytes, &mut samples);
                heard_s += format.seconds_in(block.bytes.len() as u64);
                checker.push(&samples)?;
                supply.recycle(block.bytes);
            }
            Ok(Message::Event(Event::DeviceLost { .. })) => {
                return Err(Error::System(format!(
                    "{} stopped giving sound; check its cable",
                    supply.name()
                )));
            }
            Ok(Message::Event(event)) => event.announcement(heard_s).into_iter().for_each(say),
            Ok(Message::Failed(error)) => return Err(error),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    if signals::asked_to_stop() {
        say(format_args!("Interrupted at {heard_s:.1} s; only that much is judged."));
    }
    drop(supply);

    let report = checker.finish()?;
    say(&report);
    report.corrected_file().map(print).transpose()?;
    Ok(match report.verdict() {
        Verdict::Sound => 0,
        Verdict::Faulty => 1,
        Verdict::TooQuiet => 3,
    })
}
