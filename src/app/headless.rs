//! Runs a job in the terminal, or in none.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use super::job::{Job, JobInput};
use super::run::Run;
use super::service::Service;
use super::signals;
use super::terminal::{clear_status, is_watched, say, show_status};
use crate::Steer;
use crate::error::Result;
use crate::output::{Place, describe_direction};

const REDRAW: Duration = Duration::from_millis(100);

pub(super) fn run(job: &Job) -> Result<()> {
    // A replay may wait for its input to begin, and until then a signal should simply end it.
    let may_wait = matches!(job.input, JobInput::Replay(..));
    if !may_wait {
        signals::listen()?;
    }
    let paced = match job.input {
        JobInput::Live(..) => false,
        JobInput::Demo if is_watched() => true,
        _ => job.run.beam.is_heard(),
    };
    let (mut run, _) = job.start(paced)?;
    if may_wait {
        signals::listen()?;
    }
    for (flag, is_given) in
        [("--steer", job.run.beam.steer != Steer::Track), ("--lookahead", job.run.beam.lookahead > 0.0)]
    {
        if is_given && !run.session.pipeline().options().beam_audio {
            say(format_args!("warning: {flag} does nothing without --beam, --play or --virtual-mic"));
        }
    }

    let has_data_on_screen =
        job.outputs().iter().any(|&(_, path)| Place::of(path).is_stdout()) && std::io::stdout().is_terminal();
    let shows_status = is_watched() && !has_data_on_screen;
    let (began, mut drawn) = (Instant::now(), Instant::now());
    let service = Service::ready();
    let outcome = loop {
        service.pulse();
        match run.step() {
            Ok(true) if !signals::asked_to_stop() => {}
            other => break other,
        }
        if shows_status && drawn.elapsed() >= REDRAW {
            drawn = Instant::now();
            draw_status(&run);
        }
        if paced {
            std::thread::sleep(Duration::from_secs_f64(run.time_s()).saturating_sub(began.elapsed()));
        }
    };
    clear_status();
    // A signal is how a live run ends.
    let is_interrupted = outcome.is_err() || signals::asked_to_stop() && !run.session.supply().is_live();
    outcome.and(run.finish(is_interrupted))?;
    say(run.summary());
    Ok(())
}

fn draw_status(run: &Run) {
    let (time_s, supply) = (run.time_s(), run.session.supply());
    let mut line = format!("{time_s:6.1} s  ");
    if supply.is_live() {
        let (level_db, load) = (run.meter.level_db(), 100.0 * run.meter.load);
        line += &format!("level {level_db:4.0} dB  load {load:2.0}%  drops {}  ", run.newest.drops);
    }
    line.extend(run.session.pipeline().echo().removed_db.map(|db| format!("echo down {db:2.0} dB  ")));
    let sources: Vec<String> = run.newest.sources.iter().map(describe_direction).collect();
    line += &if run.session.is_device_lost() { "no sound card".into() } else { sources.join("  ") };
    show_status(line, supply.len().map(|len| (supply.format.len(time_s), len)));
}
