//! `pinna features`: the filter-bank tensor of a recording, streamed into a NumPy file.

mod npy;
mod spectra;

use std::io;
use std::path::{Path, PathBuf};

use super::args::FeaturesArgs;
use super::output_checks::{check_contents, check_outputs};
use super::signals;
use super::terminal::say;
use crate::array::pairs;
use crate::error::{Error, Result, refuse};
use crate::output::create;
use crate::{Array, Backend, FilterBank, FilterBankOptions};
use npy::Npy;
use spectra::Spectra;

/// Spectra wait until they or their correlations are this many values, and then go through the
/// filter bank together.
const VALUES_AT_ONCE: usize = 1 << 19;

pub(super) fn run(args: &FeaturesArgs) -> Result<()> {
    signals::listen()?;
    let inputs: Vec<&Path> = args.input.files.iter().chain(&args.array).map(PathBuf::as_path).collect();
    check_outputs(&inputs, &[("--out", &args.out)], &[])?;
    check_contents("--out", &args.out, args.input.files.len())?;
    let recording = args.input.open()?;
    let (format, fft) = (recording.format, args.fft);
    let array = args.array.as_deref().map(|name| Array::named(name, None)).transpose()?;
    let spare = array.as_ref().and_then(|array| array.remark_on_spare(format.channels - format.references));
    recording.remarks.iter().chain(&spare).for_each(|remark| say(format_args!("warning: {remark}")));
    let channels = match array {
        Some(array) => {
            array.with_added_references(format.channels, format.references)?.channel_map(format.channels)?
        }
        None if format.channels < 2 => refuse!("{} has one channel, and a pair needs two", recording.name),
        None => (0..format.channels).collect(),
    };
    let options = FilterBankOptions {
        fft,
        max_lag: args.max_lag,
        lag_step: args.lag_step,
        eps: args.eps,
        backend: args.backend,
    };
    let mut bank = FilterBank::mel(
        format.rate_hz,
        args.banks,
        args.fmin..=args.fmax.unwrap_or(format.rate_hz as f32 / 2.0),
        &options,
    )?;
    let hop = args.hop.map_or(fft / 2, |hop| hop as usize);
    let expected = match recording.len {
        Some(len) if len < fft as u64 => {
            refuse!("{} has {len} samples, fewer than one frame; give a shorter --fft", recording.name)
        }
        Some(len) => (len - fft as u64) / hop as u64 + 1,
        None if args.out == Path::new("-") => {
            refuse!("a pipe needs the input's length beforehand; give --out a file")
        }
        None => 0,
    };

    let (file, pairs) = (create(&args.out)?, Vec::from_iter(pairs(channels.len())));
    let mut spectra = Spectra::new(recording, channels, fft, hop);
    let written = Npy::new(file, expected, [pairs.len(), args.banks, bank.lags()])
        .map_err(Stop::Writing)
        .and_then(|mut npy| {
            let rows = (VALUES_AT_ONCE / (fft + args.banks * bank.lags())).max(1);
            let frames = stream(&mut spectra, &pairs, rows * (fft / 2 + 1), &mut bank, &mut npy)?;
            npy.finish(frames).map(|()| (frames, npy.shape())).map_err(Stop::Writing)
        });
    let (frames, shape) = match written {
        Ok(written) => written,
        Err(Stop::Failed(error)) => return Err(error),
        Err(Stop::Writing(error)) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
        Err(Stop::Writing(error)) => {
            return Err(Error::System(format!("cannot write {}: {error}", args.out.display())));
        }
    };
    spectra.recording.warnings().iter().for_each(|warning| say(format_args!("warning: {warning}")));
    let place = if bank.backend() == Backend::Cuda { "CUDA" } else { "the CPU" };
    if signals::asked_to_stop() {
        let of_all = if expected > 0 { format!(" of {expected}") } else { String::new() };
        say(format_args!("Interrupted after {frames}{of_all} frames; the rest was not read."));
    } else if frames == 0 {
        refuse!("{} has fewer samples than one frame; give a shorter --fft", spectra.recording.name);
    }
    say(format_args!("Wrote a tensor of shape {shape}, on {place}."));
    Ok(())
}

enum Stop {
    Failed(Error),
    Writing(io::Error),
}

/// Returns the number of frames.
fn stream(
    spectra: &mut Spectra,
    pairs: &[(usize, usize)],
    bins_at_once: usize,
    bank: &mut FilterBank,
    npy: &mut Npy,
) -> Result<u64, Stop> {
    let (mut cross, mut out, mut frames) = (Vec::new(), Vec::new(), 0);
    let mut flush = |cross: &mut Vec<[f32; 2]>| {
        out.clear();
        bank.apply(cross, &mut out).map_err(Stop::Failed)?;
        cross.clear();
        npy.write(&out).map_err(Stop::Writing)
    };
    while !signals::asked_to_stop() && spectra.advance().map_err(Stop::Failed)? {
        for &pair in pairs {
            cross.extend(spectra.cross_power(pair));
            if cross.len() >= bins_at_once {
                flush(&mut cross)?;
            }
        }
        frames += 1;
    }
    flush(&mut cross).map(|()| frames)
}
