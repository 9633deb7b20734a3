//! The `pinna` program.

mod args;
mod arrays;
mod replay;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use crate::error::Error;
use args::{Cli, Command};

/// The whole of `main`. It is here so that the program can use the crate's private parts.
pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Demo { run } => replay::demo(&run),
        Command::Replay { file, array, run } => replay::replay(&file, &array, &run),
        Command::Arrays { name } => arrays::run(name.as_deref()),
    };
    outcome.map_or_else(
        |error| {
            terminal::say(format_args!("error: {error}"));
            ExitCode::from(if matches!(error, Error::Input(_)) { 2 } else { 1 })
        },
        |()| ExitCode::SUCCESS,
    )
}
