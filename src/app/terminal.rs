//! What a person sees in the terminal. All of it goes to standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use indicatif::{ProgressBar, ProgressStyle};

use crate::error::{Error, Result};
use crate::locate::Source;
use crate::output::describe_direction;

/// Unlike `eprintln!`, it does not panic when standard error is closed.
pub(super) fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// Prints data. A reader that has seen enough and gone is no failure.
pub(super) fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::System(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

pub(super) fn is_watched() -> bool {
    io::stderr().is_terminal()
}

/// One line that is redrawn in place, and only on a terminal.
pub(super) struct StatusLine(ProgressBar);

impl StatusLine {
    /// With a progress bar if the duration is known.
    pub fn new(duration_s: Option<f64>, hidden: bool) -> Self {
        let template = if duration_s.is_some() { "{bar:24} {wide_msg}" } else { "{wide_msg}" };
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        let bar = if hidden {
            ProgressBar::hidden()
        } else {
            ProgressBar::new((duration_s.unwrap_or(0.0) * 1e3) as u64)
        };
        Self(bar.with_style(style))
    }

    pub fn show(&self, time_s: f64, sources: &[Source]) {
        if !self.0.is_hidden() {
            let sources: Vec<String> = sources.iter().map(describe_direction).collect();
            self.0.set_position((time_s * 1e3) as u64);
            self.0.set_message(format!("{time_s:6.1} s  {}", sources.join("  ")));
        }
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
