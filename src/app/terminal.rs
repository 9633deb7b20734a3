//! What a person sees in the terminal. All of it goes to standard error through a thread of its own,
//! so that Ctrl-S or a full pipe holds up nothing else.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;
use std::time::Duration;

use crossbeam_channel::{Sender, bounded};
use indicatif::{ProgressBar, ProgressStyle};
use tracing_subscriber::prelude::*;

use crate::error::{Error, Result};

/// Lines that can wait for standard error. Later ones are dropped.
const BACKLOG: usize = 4096;
/// How long the program waits for those lines before it ends without them.
const LAST_WAIT: Duration = Duration::from_secs(2);

enum Request {
    /// A whole line, with its end.
    Say(String),
    /// Draws the status line, with a bar for this progress out of that length.
    Status(String, Option<(u64, u64)>),
    ClearStatus,
    /// Dropping this tells the sender that all before it has been written.
    Mark(#[allow(dead_code, reason = "it is only dropped")] Sender<()>),
}

static WRITER: LazyLock<Sender<Request>> = LazyLock::new(|| {
    let (sender, requests) = bounded(BACKLOG);
    std::thread::spawn(move || {
        let mut status = None;
        requests.iter().for_each(|request| serve(request, &mut status));
    });
    sender
});

fn serve(request: Request, status: &mut Option<ProgressBar>) {
    match request {
        Request::Say(line) => {
            // Unlike `eprintln!`, this does not panic when standard error is closed. It is also one write, so
            // no other writer's text lands inside the line.
            let write = || drop(io::stderr().write_all(line.as_bytes()));
            status.as_ref().map_or_else(write, |status| status.suspend(write));
        }
        Request::Status(line, progress) => {
            let (position, len) = progress.unwrap_or_default();
            let status = status.get_or_insert_with(|| {
                let template = if progress.is_some() { "{bar:24} {wide_msg}" } else { "{wide_msg}" };
                ProgressBar::new(len)
                    .with_style(ProgressStyle::with_template(template).expect("the templates are valid"))
            });
            status.set_position(position);
            status.set_message(line);
        }
        Request::ClearStatus => status.take().iter().for_each(ProgressBar::finish_and_clear),
        Request::Mark(_) => {}
    }
}

/// Prints a line, above the status line if there is one. It never waits.
pub(super) fn say(message: impl Display) {
    let _dropped = WRITER.try_send(Request::Say(format!("{message}\n")));
}

/// Redraws the status line, unless the terminal is behind.
pub(super) fn show_status(line: String, progress: Option<(u64, u64)>) {
    if WRITER.is_empty() {
        let _dropped = WRITER.try_send(Request::Status(line, progress));
    }
}

pub(super) fn clear_status() {
    let _dropped = WRITER.try_send(Request::ClearStatus);
}

/// Gives what has been said a moment to be written.
pub(super) fn flush() {
    let (mark, passed) = bounded(0);
    if WRITER.send_timeout(Request::Mark(mark), LAST_WAIT).is_ok() {
        let _ = passed.recv_timeout(LAST_WAIT);
    }
}

/// Prints data, after what has been said. A reader that has seen enough and gone is no failure.
pub(super) fn print(text: &str) -> Result<()> {
    flush();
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

/// Sends pinna's `tracing` diagnostics the same way: those of each run with 1, and of each hop with 2.
pub(super) fn show_diagnostics(verbosity: u8) {
    struct Lines;
    impl Write for Lines {
        fn write(&mut self, line: &[u8]) -> io::Result<usize> {
            say(String::from_utf8_lossy(line).trim_end());
            Ok(line.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    if verbosity > 0 {
        let level = if verbosity == 1 { tracing::Level::DEBUG } else { tracing::Level::TRACE };
        let ours = tracing_subscriber::filter::Targets::new().with_target("pinna", level);
        tracing_subscriber::registry()
            .with(tracing_subscriber::fmt::layer().with_writer(|| Lines))
            .with(ours)
            .init();
    }
}
