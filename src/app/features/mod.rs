//! `pinna features`: the filter-bank tensor of a recording or a sound card, streamed into a NumPy file or a pipe.

mod tensor;

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crossbeam_channel::RecvTimeoutError;

use super::args::FeaturesArgs;
use super::output_checks::{check_contents, check_outputs};
use super::signals;
use super::terminal::say;
use crate::Array;
use crate::error::{Error, Result, refuse};
use crate::input::{Input, Message, Supply};
use crate::output::Npy;
use crate::output::create;
use tensor::Tensor;

/// A file is read in blocks of this many samples per channel, whose frames go through the filter bank together.
const BLOCK_LEN: usize = 1 << 16;

pub(super) fn run(args: &FeaturesArgs) -> Result<()> {
    signals::listen()?;
    let inputs: Vec<&Path> = args.input.files.iter().chain(&args.array).map(PathBuf::as_path).collect();
    check_outputs(&inputs, &[("--out", &args.out)], &[])?;
    check_contents("--out", &args.out, args.input.files.len())?;
    let array = args.array.as_deref().map(|name| Array::named(name, None)).transpose()?;
    let input = match array.as_ref().zip(args.device.as_deref()) {
        Some((array, device)) => Input::card(array, Some(device))?,
        None => Input::of(args.input.open()?),
    };
    let (format, name, options) = (input.format(), input.name().to_owned(), args.features.options());
    let mics = match array {
        Some(array) => {
            let remark = array.remark_on_spare(format.channels - format.references);
            remark.into_iter().for_each(|remark| say(format_args!("warning: {remark}")));
            array.with_added_references(format.channels, format.references)?.channel_map(format.channels)?
        }
        None if format.channels < 2 => refuse!("{name} has one channel, and a pair needs two"),
        None => (0..format.channels).collect(),
    };
    let mut tensor = Tensor::new(format, &mics, &options, args.backend)?;
    let (fft, hop) = (options.fft as u64, options.hop_len()? as u64);
    let expected = match input.len() {
        Some(len) if len < fft => {
            refuse!("{name} has {len} samples, fewer than one frame; give a shorter --fft")
        }
        len => len.map(|len| (len - fft) / hop + 1),
    };

    // What a sound card gave cannot be had again, so it replaces no file.
    let (file, path) = create(&args.out, args.device.is_none())?;
    input
        .card_description()
        .into_iter()
        .for_each(|card| say(format_args!("Listening to {card}, for {path}.")));
    let (supply, end) =
        (input.start(BLOCK_LEN)?, args.duration.map_or(u64::MAX, |seconds| format.len(seconds)));
    let written =
        Npy::new(file, expected, &tensor.frame_shape()).map_err(Stop::Writing).and_then(|mut npy| {
            stream(supply, end, &mut tensor, &mut npy)?;
            npy.finish().map(|()| npy).map_err(Stop::Writing)
        });
    let npy = match written {
        Ok(npy) => npy,
        Err(Stop::Failed(error)) => return Err(error),
        Err(Stop::Writing(error)) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
        Err(Stop::Writing(error)) => return Err(Error::System(format!("cannot write {path}: {error}"))),
    };
    if signals::asked_to_stop() && args.device.is_none() {
        let of_all = expected.map_or(String::new(), |expected| format!(" of {expected}"));
        say(format_args!("Interrupted after {}{of_all} frames; the rest was not read.", npy.frames()));
    } else if npy.frames() == 0 && !signals::asked_to_stop() {
        refuse!("{name} has fewer samples than one frame; give a shorter --fft");
    }
    say(format_args!("Wrote a tensor of shape {}, on {}.", npy.shape(), tensor.backend().place()));
    Ok(())
}

enum Stop {
    Failed(Error),
    Writing(io::Error),
}

/// Writes each frame as soon as its last block has come, until the input ends or has given `end` samples per channel.
fn stream(mut supply: Supply, end: u64, tensor: &mut Tensor, npy: &mut Npy) -> Result<(), Stop> {
    let (format, mut samples, mut position) = (supply.format, Vec::new(), 0);
    while position < end && !signals::asked_to_stop() {
        match supply.next(Duration::from_millis(100), 0.0) {
            Ok(Message::Audio(block)) => {
                if let Some(gap) = block.gap {
                    let (time_s, lost_s) = (format.seconds(position), format.seconds(gap.len));
                    say(format_args!("at {time_s:.1} s: {lost_s:.2} s were lost, and have no frames"));
                }
                format.encoding.decode(&block.bytes, &mut samples);
                supply.recycle(block);
                let len = (end - position).min((samples.len() / format.channels) as u64);
                position += len;
                let mut rest = &samples[..len as usize * format.channels];
                while let Some(features) = tensor.next(&mut rest).map_err(Stop::Failed)? {
                    npy.write(features).map_err(Stop::Writing)?;
                }
            }
            Ok(Message::Event(event)) => {
                event.announcement(format.seconds(position)).into_iter().for_each(say)
            }
            Ok(Message::Failed(error)) => return Err(Stop::Failed(error)),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    Ok(())
}
