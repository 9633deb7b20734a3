//! The run's end of the way to the window.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError};
use eframe::egui::Context;

use super::snapshot::{Report, Request, Snapshot};
use crate::error::Error;

pub(super) struct Link {
    pub inbox: Receiver<Request>,
    mailbox: Arc<Mutex<Option<Snapshot>>>,
    pub window: WindowLink,
}

impl Link {
    pub fn new(
        inbox: Receiver<Request>,
        mailbox: Arc<Mutex<Option<Snapshot>>>,
        reports: Sender<Report>,
        context: Context,
    ) -> Self {
        Self { inbox, mailbox, window: WindowLink { reports, context } }
    }

    pub fn fail(&self, error: &Error) {
        self.window.tell(Report::Error(error.to_string()));
    }

    pub fn is_snapshot_wanted(&self) -> bool {
        self.mailbox.try_lock().is_ok_and(|mailbox| mailbox.is_none())
    }

    pub fn post(&self, snapshot: Snapshot) {
        // The window holds this lock only to take the value out.
        if let Ok(mut mailbox) = self.mailbox.lock() {
            *mailbox = Some(snapshot);
        }
        self.window.wake();
    }

    /// The next request, if one comes before `deadline`.
    ///
    /// A deadline that has passed must not go to the channel: that yields the core several times
    /// before it gives up, and on a busy machine each turn then takes longer than a block of live audio.
    pub fn request_before(&self, deadline: Instant) -> Result<Request, RecvTimeoutError> {
        match self.inbox.try_recv() {
            Err(TryRecvError::Empty) if deadline <= Instant::now() => Err(RecvTimeoutError::Timeout),
            Err(_) => self.inbox.recv_deadline(deadline),
            Ok(request) => Ok(request),
        }
    }
}

/// The way to the window, which never waits for it.
#[derive(Clone)]
pub(super) struct WindowLink {
    reports: Sender<Report>,
    context: Context,
}

impl WindowLink {
    pub fn tell(&self, report: Report) {
        let _ = self.reports.try_send(report);
        self.wake();
    }

    fn wake(&self) {
        // With no delay at all, egui would paint twice.
        self.context.request_repaint_after(Duration::from_millis(1));
    }
}
