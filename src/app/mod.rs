//! The `pinna` program.

mod args;
mod arrays;
mod check;
mod devices;
mod headless;
mod job;
mod signals;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use crate::error::{Error, Result};
use args::{Cli, Command};
use job::{Input, Job};

/// The whole of `main`. It is here so that the program can use the crate's private parts.
pub fn main() -> ExitCode {
    run(Cli::parse().command).unwrap_or_else(|error| {
        terminal::say(format_args!("error: {error}"));
        ExitCode::from(if matches!(error, Error::Input(_)) { 2 } else { 1 })
    })
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Demo { run } => headless::run(&Job { input: Input::Demo, run })?,
        Command::Live { array, live, run } => headless::run(&Job { input: Input::Live(live, array), run })?,
        Command::Replay { file, array, run } => {
            headless::run(&Job { input: Input::Replay(file, array), run })?
        }
        Command::Check { file, array, device, expect } => {
            return check::run(file.as_deref(), &array, device.as_deref(), expect);
        }
        Command::Devices => devices::run()?,
        Command::Arrays { name } => arrays::run(name.as_deref())?,
    }
    Ok(ExitCode::SUCCESS)
}
