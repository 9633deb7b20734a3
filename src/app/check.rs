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

pub(super) const LISTEN_S: f64 = 5.0;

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
    let heard_s = feed(&mut checker, input, signals::asked_to_stop, say)?;
    if signals::asked_to_stop() {
        say(format_args!("Interrupted at {heard_s:.1} s; only that much is judged."));
    }

    let report = checker.finish()?;
    say(&report);
    report.corrected_file().map(print).transpose()?;
    Ok(match report.verdict() {
        Verdict::Sound => 0,
        Verdict::Faulty => 1,
        Verdict::TooQuiet => 3,
    })
}

/// Gives `checker` all of a recording or the first seconds of a card, and returns how many seconds that was.
pub(super) fn feed(
    checker: &mut Checker,
    input: Input,
    should_stop: impl Fn() -> bool,
    tell: impl Fn(String),
) -> Result<f64> {
    let (format, mut supply) = (input.format(), input.start(4096)?);
    let (mut samples, mut heard_s) = (Vec::new(), 0.0);
    while !(supply.is_live() && heard_s >= LISTEN_S || should_stop()) {
        match supply.next(Duration::from_millis(100), 0.0) {
            Ok(Message::Audio(block)) => {
                format.encoding.decode(&block.bytes, &mut samples);
                heard_s += format.seconds_in(block.bytes.len() as u64);
                checker.push(&samples)?;
                supply.recycle(block);
            }
            Ok(Message::Event(Event::DeviceLost { .. })) => {
                return Err(Error::System(format!(
                    "{} stopped giving sound; check its cable",
                    supply.name()
                )));
            }
            Ok(Message::Event(event)) => event.announcement(heard_s).into_iter().for_each(&tell),
            Ok(Message::Failed(error)) => return Err(error),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    Ok(heard_s)
}
