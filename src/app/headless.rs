//! Runs a job in the terminal, or in none.

use std::io::IsTerminal;
use std::path::Path;
use std::time::{Duration, Instant};

use super::job::{Input, Job, Started};
use super::signals;
use super::terminal::{StatusLine, is_watched, say};
use crate::error::Result;

pub(super) fn run(job: &Job) -> Result<()> {
    signals::listen()?;
    let paced = matches!(job.input, Input::Demo) && is_watched();
    let Started { mut session, greeting, _capture } = job.start(paced)?;
    greeting.iter().for_each(say);

    let data_on_screen =
        job.outputs().iter().any(|&(_, path)| path == Path::new("-")) && std::io::stdout().is_terminal();
    let mut status = StatusLine::new(session.feed.len, data_on_screen);
    let began = Instant::now();
    let outcome = loop {
        match session.step() {
            Ok(true) if !signals::asked_to_stop() => status.update(&mut session),
            other => break other,
        }
        if paced {
            std::thread::sleep(Duration::from_secs_f64(session.now().time_s).saturating_sub(began.elapsed()));
        }
    };
    drop((status, _capture));
    let finished = session.finish();
    session.outputs.notices.iter().for_each(say);
    outcome.and(finished).map(|()| say(&session.summary))
}
