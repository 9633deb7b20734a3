//! The `pinna` program.

mod args;
mod arrays;
mod beam_args;
mod check;
mod devices;
mod doctor;
mod features;
mod generate;
mod headless;
mod job;
mod meter;
mod network_args;
mod output_checks;
mod run;
mod service;
mod signals;
mod terminal;
#[cfg(feature = "window")]
mod window;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::error::{Error, Result};
use args::{Cli, Command};
use job::{Job, JobInput};

/// The whole of `main`. It is here so that the program can use the crate's private parts.
pub fn main() -> ExitCode {
    ExitCode::from(main_with(std::env::args_os()))
}

/// Runs the program with this command line, and returns its exit status.
pub(crate) fn main_with(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let Cli { command, verbose } = Cli::parse_from(arguments);
    terminal::show_diagnostics(verbose);
    let status = run(command).unwrap_or_else(|error| {
        terminal::say(format_args!("error: {error}"));
        if matches!(error, Error::Input(_)) { 2 } else { 1 }
    });
    terminal::flush();
    status
}

fn run(command: Option<Command>) -> Result<u8> {
    let Some(command) = command else { return show(None).map(|()| 0) };
    match command {
        Command::Demo { run } => show(Some(Job::new(JobInput::Demo, run)))?,
        Command::Live { array, live, run } => show(Some(Job::new(JobInput::Live(live, array), run)))?,
        Command::Replay { input, array, plot, map, run } => {
            show(Some(Job { input: JobInput::Replay(input, array), run, plot, map }))?
        }
        Command::Check { input, array, device, reference, expect } => {
            return check::run(&input, &array, device.as_deref(), reference.as_deref(), expect);
        }
        Command::Features(args) => features::run(&args)?,
        Command::Doctor => doctor::run()?,
        Command::Generate { what } => generate::run(&what)?,
        Command::Devices => devices::run()?,
        Command::Arrays { name } => arrays::run(name.as_deref())?,
    }
    Ok(0)
}

/// In the window if there can be one, and otherwise in the terminal.
fn show(job: Option<Job>) -> Result<()> {
    #[cfg(feature = "window")]
    if !job.as_ref().is_some_and(|job| job.run.headless || job.wants_mean_sky()) {
        match window::run(job.as_ref()) {
            window::Outcome::Closed(outcome) => return outcome,
            window::Outcome::NoDisplay(cause) => {
                terminal::say(format_args!("Going on headless, since {cause}."))
            }
        }
    }
    job.map_or_else(|| terminal::print(&Cli::command().render_help().to_string()), |job| headless::run(&job))
}
