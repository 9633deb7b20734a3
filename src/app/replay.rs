//! `pinna replay` and `pinna demo`: a recording through the locator.

use std::io::IsTerminal;
use std::path::Path;
use std::time::{Duration, Instant};

use super::args::{ArrayArgs, RunArgs};
use super::terminal::{StatusLine, is_watched, say};
use crate::error::{Error, Result};
use crate::input::Recording;
use crate::model::HOP_S;
use crate::output::{Event, Log, Summary, check_outputs};
use crate::{Array, Backend, Locator};

const BATCH_HOPS: usize = 32;
const DEMO_SCENE: &[u8] = include_bytes!("../../assets/demo/scene.flac");

pub(super) fn replay(file: &Path, array: &ArrayArgs, args: &RunArgs) -> Result<()> {
    let inputs: Vec<&Path> = [file, &array.array].into_iter().chain(args.model.as_deref()).collect();
    check_outputs(&inputs, &args.outputs())?;
    let array = array.load()?;
    run(Recording::open(file)?, &array, args, false)
}

pub(super) fn demo(args: &RunArgs) -> Result<()> {
    check_outputs(args.model.as_deref().as_slice(), &args.outputs())?;
    say("A simulated room with three talkers: one at 60°, one at 170°, and one who walks from 250° to 330°.");
    run(Recording::embedded("demo", DEMO_SCENE)?, &Array::preset("respeaker-4mic-hat")?, args, is_watched())
}

fn run(mut recording: Recording, array: &Array, args: &RunArgs, paced: bool) -> Result<()> {
    let (format, options) = (recording.format, args.options(if paced { 1 } else { BATCH_HOPS })?);
    let mut locator =
        Locator::new(array, format.rate_hz, format.channels, &options).map_err(|error| match error {
            Error::Gpu(cause) => {
                Error::Gpu(format!("{cause}; use --backend auto or cpu to run without a GPU"))
            }
            other => other,
        })?;
    match (locator.backend(), locator.gpu_failure()) {
        (Backend::Cuda, _) => say(format_args!("Running on CUDA ({}).", locator.device())),
        (_, Some(failure)) => {
            say(format_args!("Running on the CPU ({}), since {failure}.", locator.device()))
        }
        _ => say(format_args!("Running on the CPU ({}).", locator.device())),
    }
    let mut log = args.log.as_deref().map(Log::create).transpose()?;
    log.iter_mut()
        .for_each(|log| log.event(0.0, &Event::start(&recording.name, format, array, &options, &locator)));

    let log_on_screen = args.log.as_deref() == Some(Path::new("-")) && std::io::stdout().is_terminal();
    let status = StatusLine::new(recording.len.map(|len| format.seconds(len)), log_on_screen);
    let block_len = (options.batch_hops as f32 * HOP_S * format.rate_hz as f32) as usize;
    let (mut samples, mut summary, mut time_s, began) = (Vec::new(), Summary::default(), 0.0, Instant::now());
    loop {
        recording.read(block_len, &mut samples)?;
        if samples.is_empty() {
            break;
        }
        time_s += format.seconds((samples.len() / format.channels) as u64);
        if paced {
            std::thread::sleep(Duration::from_secs_f64(time_s).saturating_sub(began.elapsed()));
        }
        locator.process(&samples, |estimate| {
            summary.add(estimate);
            status.show(estimate.time_s, estimate.sources);
            log.iter_mut().for_each(|log| log.estimate(estimate));
        })?;
        if log.as_mut().map(Log::flush).transpose()? == Some(false) {
            return Ok(());
        }
    }
    drop(status);
    if let Some(log) = &mut log {
        log.event(time_s, &Event::End);
        log.flush()?;
    }
    recording.warning().into_iter().for_each(|warning| say(format_args!("warning: {warning}")));
    summary.end(time_s);
    say(summary);
    Ok(())
}
