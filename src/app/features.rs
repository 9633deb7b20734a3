//! `pinna features`: the filter-bank tensor of a recording, streamed into a NumPy file.

use std::f64::consts::PI;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use clap::Args;
use num_complex::Complex64;
use realfft::RealFftPlanner;

use super::args::{FileArgs, backend, load_array};
use super::signals;
use super::terminal::say;
use crate::array::{count, pairs};
use crate::error::{Error, Result, refuse};
use crate::output::{check_outputs, create};
use crate::{Backend, FilterBank, FilterBankOptions};

/// Spectra that go through the filter bank together.
const ROWS_AT_ONCE: usize = 64;

#[derive(Args)]
pub(super) struct FeaturesArgs {
    #[command(flatten)]
    input: FileArgs,
    /// Where float32 of shape (frames, pairs, banks, lags) goes
    #[arg(long, value_name = "FILE.npy|-")]
    out: PathBuf,
    /// Use this array's microphones, in its order; left out, all channels
    #[arg(long, value_name = "PRESET|FILE")]
    array: Option<PathBuf>,
    /// Samples in a frame
    #[arg(long, default_value_t = 4096)]
    fft: usize,
    /// Samples from one frame to the next [default: half the FFT]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    hop: Option<u32>,
    /// Mel banks
    #[arg(long, default_value_t = 40)]
    banks: usize,
    /// Where the lowest bank begins
    #[arg(long, value_name = "HZ", default_value_t = 100.0)]
    fmin: f32,
    /// Where the highest bank ends [default: half the rate]
    #[arg(long, value_name = "HZ")]
    fmax: Option<f32>,
    /// The lags run from minus this to this
    #[arg(long, value_name = "SAMPLES", default_value_t = 60.0)]
    max_lag: f64,
    /// It may be a fraction
    #[arg(long, value_name = "SAMPLES", default_value_t = 1.0)]
    lag_step: f64,
    /// Added to |C| before dividing by it; any value but 0 makes the result depend on the gain
    #[arg(long, default_value_t = 0.0)]
    eps: f32,
    /// Where the filter bank runs
    #[arg(long, default_value = "auto", value_parser = backend())]
    backend: Backend,
}

pub(super) fn run(args: &FeaturesArgs) -> Result<()> {
    signals::listen()?;
    let inputs: Vec<&Path> = args.input.files.iter().chain(&args.array).map(PathBuf::as_path).collect();
    check_outputs(&inputs, &[("--out", &args.out)], None)?;
    let mut recording = args.input.open()?;
    let (format, fft) = (recording.format, args.fft);
    recording.remark.iter().for_each(|remark| say(format_args!("warning: {remark}")));
    let channels = match &args.array {
        Some(array) => load_array(array)?.channel_map(format.channels)?,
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

    let (mut file, pair_count, lags) = (create(&args.out)?, pairs(channels.len()).count(), bank.lags());
    let shape = |frames: u64| format!("({frames}, {pair_count}, {}, {lags})", args.banks);
    let failed = |error: io::Error| match error.kind() {
        io::ErrorKind::BrokenPipe => Ok(()),
        _ => Err(Error::System(format!("cannot write {}: {error}", args.out.display()))),
    };
    if let Err(error) = file.write_all(&npy_header(&shape(expected))) {
        return failed(error);
    }

    let mut spectra = Spectra::new(fft, channels);
    // `pending` begins `skip` samples per channel before the next frame.
    let (mut pending, mut skip, mut frames) = (Vec::new(), 0, 0);
    let (mut bytes, mut samples, mut cross, mut out) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    loop {
        recording.read(fft, &mut bytes)?;
        let ended = bytes.is_empty() || signals::asked_to_stop();
        format.encoding.decode(&bytes, &mut samples);
        pending.extend(&samples);
        loop {
            let frame = pending.get(skip * format.channels..(skip + fft) * format.channels);
            if let Some(frame) = frame {
                spectra.append_cross_power(frame, format.channels, &mut cross);
                (skip, frames) = (skip + hop, frames + 1);
            }
            if cross.len() >= ROWS_AT_ONCE * (fft / 2 + 1) || ended && frame.is_none() {
                bank.apply(&cross, &mut out)?;
                if let Err(error) = file.write_all(bytemuck::cast_slice(&out)) {
                    return failed(error);
                }
                cross.clear();
                out.clear();
            }
            if frame.is_none() {
                break;
            }
        }
        skip -= pending.drain(..pending.len().min(skip * format.channels)).len() / format.channels;
        if ended {
            break;
        }
    }
    if frames != expected {
        file.write_all_at(&npy_header(&shape(frames)), 0).or_else(failed)?;
    }
    recording.warnings().iter().for_each(|warning| say(format_args!("warning: {warning}")));
    let place = if bank.backend() == Backend::Cuda { "CUDA" } else { "the CPU" };
    say(format_args!("Wrote {} of shape {}, on {place}.", count(frames as usize, "frame"), shape(frames)));
    Ok(())
}

/// In double precision: whitening would raise the rounding noise of a faint bin to full weight.
struct Spectra {
    fft: std::sync::Arc<dyn realfft::RealToComplex<f64>>,
    window: Vec<f64>,
    channels: Vec<usize>,
    spectra: Vec<Vec<Complex64>>,
}

impl Spectra {
    fn new(size: usize, channels: Vec<usize>) -> Self {
        let fft = RealFftPlanner::new().plan_fft_forward(size);
        let window = (0..size).map(|n| (PI * n as f64 / size as f64).sin().powi(2)).collect();
        Self { spectra: vec![fft.make_output_vec(); channels.len()], fft, window, channels }
    }

    /// Appends each pair's spectrum of one interleaved `frame`.
    fn append_cross_power(&mut self, frame: &[f32], stride: usize, cross: &mut Vec<[f32; 2]>) {
        for (&channel, spectrum) in self.channels.iter().zip(&mut self.spectra) {
            let samples = frame[channel..]
                .iter()
                .step_by(stride)
                .map(|&sample| if sample.is_finite() { sample.into() } else { 0.0 });
            let mut windowed: Vec<f64> =
                samples.zip(&self.window).map(|(sample, weight)| sample * weight).collect();
            self.fft.process(&mut windowed, spectrum).expect("the buffers were sized for this transform");
        }
        for (i, j) in pairs(self.channels.len()) {
            cross.extend(
                self.spectra[i]
                    .iter()
                    .zip(&self.spectra[j])
                    .map(|(a, b)| a * b.conj())
                    .map(|c| [c.re as f32, c.im as f32]),
            );
        }
    }
}

/// Always 128 bytes, so that it can be written again once the number of frames is known.
fn npy_header(shape: &str) -> Vec<u8> {
    let fields = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}, }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{fields:117}\n").as_bytes()].concat()
}
