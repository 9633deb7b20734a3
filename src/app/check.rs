//! `pinna check`.

use std::process::ExitCode;
use std::time::Duration;

use crossbeam_channel::RecvTimeoutError;

use super::args::{ArrayArgs, FileArgs};
use super::signals;
use super::terminal::{print, say};
use crate::check::{Checker, Verdict};
use crate::error::{Error, Result};
use crate::sound::Capture;
use crate::stream::Message;

const LISTEN_S: f64 = 5.0;

pub(super) fn run(
    input: &FileArgs,
    array: &ArrayArgs,
    device: Option<&str>,
    expect_deg: Option<f32>,
) -> Result<ExitCode> {
    signals::listen()?;
    let array = array.load()?;
    let (card, feed) = if input.files.is_empty() {
        Capture::find(&array, device).map(|(card, feed)| (Some(card), feed))?
    } else {
        (None, input.open()?.into_feed(4096))
    };
    let format = feed.format;
    let mut checker = Checker::new(&array, format.rate_hz, format.channels, expect_deg)?;
    if let Some(card) = &card {
        say(format_args!(
            "Listening to {} for {LISTEN_S} s. Talk, a metre or two from the array.",
            card.description
        ));
    }
    let capture = card.map(|card| card.start()).transpose()?;

    let (mut samples, mut heard_s) = (Vec::new(), 0.0);
    while !(feed.live && heard_s >= LISTEN_S || signals::asked_to_stop()) {
        match feed.next(Duration::from_millis(100)) {
            Ok(Message::Audio(block)) => {
                format.encoding.decode(&block.bytes, &mut samples);
                heard_s += format.seconds_in(block.bytes.len() as u64);
                checker.push(&samples)?;
                feed.recycle(block.bytes);
            }
            Ok(Message::DeviceLost(_)) => {
                return Err(Error::System(format!("{} stopped giving sound; check its cable", feed.name)));
            }
            Ok(Message::Warning(text)) => say(format_args!("warning: {text}")),
            Ok(Message::Failed(error)) => return Err(error),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    drop(capture);

    let report = checker.finish()?;
    say(&report);
    report.corrected_file().map(print).transpose()?;
    Ok(ExitCode::from(match report.verdict() {
        Verdict::Sound => 0,
        Verdict::Faulty => 1,
        Verdict::TooQuiet => 3,
    }))
}
