//! Ctrl-C and SIGTERM ask the program to finish its files and end.
//!
//! So does SIGHUP, but only if the terminal has gone. Otherwise it comes from logrotate or a service
//! manager, and the outputs notice by themselves that their files have been replaced.

use std::io::{IsTerminal, stderr, stdin, stdout};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use super::terminal::{self, say};
use crate::error::{Error, Result};

/// After this long, whatever holds the program up is not going to let go.
const GRACE: Duration = Duration::from_secs(10);

static ASKED: AtomicBool = AtomicBool::new(false);

pub(super) fn listen() -> Result<()> {
    listen_and_then(|| ())
}

/// `wake` is for a thread that sleeps instead of asking.
pub(super) fn listen_and_then(wake: impl FnOnce() + Send + 'static) -> Result<()> {
    // With SIGXFSZ caught, a limit on file size fails a write as a full disk does, and ends nothing.
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM, SIGXFSZ])
        .map_err(|error| Error::System(format!("cannot listen for signals: {error}")))?;
    // A terminal that has hung up no longer answers as one.
    let terminals = || [stdin().is_terminal(), stdout().is_terminal(), stderr().is_terminal()];
    let at_first = terminals();
    std::thread::spawn(move || {
        signals.forever().find(|&signal| signal != SIGXFSZ && (signal != SIGHUP || terminals() != at_first));
        ASKED.store(true, Relaxed);
        wake();
        std::thread::sleep(GRACE);
        say("error: an input or an output is stuck; ending without it");
        terminal::flush();
        std::process::exit(1)
    });
    Ok(())
}

pub(super) fn asked_to_stop() -> bool {
    ASKED.load(Relaxed)
}
