//! What a person sees in the terminal. All of it goes to standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::error::{Error, Result};
use crate::output::describe_direction;
use crate::session::Session;

const REDRAW: Duration = Duration::from_millis(100);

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
pub(super) struct StatusLine {
    bar: ProgressBar,
    drawn: Instant,
}

impl StatusLine {
    /// With a progress bar if the length is known.
    pub fn new(len: Option<u64>, hidden: bool) -> Self {
        let template = if len.is_some() { "{bar:24} {wide_msg}" } else { "{wide_msg}" };
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        let bar = if hidden { ProgressBar::hidden() } else { ProgressBar::new(len.unwrap_or(0)) };
        Self { bar: bar.with_style(style), drawn: Instant::now() }
    }

    /// Prints the session's notices above the line, and redraws it now and then.
    pub fn update(&mut self, session: &mut Session) {
        session.outputs.notices.drain(..).for_each(|notice| self.bar.suspend(|| say(notice)));
        if self.bar.is_hidden() || self.drawn.elapsed() < REDRAW {
            return;
        }
        self.drawn = Instant::now();
        let time_s = session.now().time_s;
        let mut line = format!("{time_s:6.1} s  ");
        if session.feed.live {
            let (level_db, load) = (session.meter.level_db(), 100.0 * session.meter.load);
            line += &format!("level {level_db:4.0} dB  load {load:2.0}%  drops {}  ", session.drops);
        }
        let sources: Vec<String> = session.sources.iter().map(describe_direction).collect();
        line += &if session.device_lost { "no sound card".into() } else { sources.join("  ") };
        self.bar.set_position(session.feed.format.len(time_s));
        self.bar.set_message(line);
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
