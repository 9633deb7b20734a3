//! The window's handle on its run.

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use eframe::egui::Context;

use super::link::Link;
use super::playback::play;
use super::snapshot::{Report, Request, Settings, Snapshot};
use crate::app::job::Job;
use crate::error::Result;

pub(crate) struct Player {
    requests: Sender<Request>,
    pub reports: Receiver<Report>,
    /// Empty from when the window takes a snapshot until there is a new one.
    mailbox: Arc<Mutex<Option<Snapshot>>>,
    thread: JoinHandle<Result<()>>,
}

impl Player {
    pub fn start(job: Job, settings: Settings, context: Context) -> Self {
        let ((requests, inbox), (outbox, reports)) = (unbounded(), bounded(64));
        let mailbox = Arc::default();
        let link = Link::new(inbox, Arc::clone(&mailbox), outbox, context);
        let thread =
            std::thread::spawn(move || play(&job, settings, &link).inspect_err(|error| link.fail(error)));
        Self { requests, reports, mailbox, thread }
    }

    pub fn ask(&self, request: Request) {
        // A run that has failed has said so already.
        let _ = self.requests.send(request);
    }

    pub fn take_snapshot(&self) -> Option<Snapshot> {
        self.mailbox.lock().ok()?.take()
    }

    /// Waits until the run has finished its files.
    pub fn stop(self) -> Result<()> {
        drop(self.requests);
        self.thread.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload))
    }
}
