//! Runs a job on its own thread for the window, which can never hold it up.

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};
use eframe::egui::Context;

use super::snapshot::{Report, Request, Settings, Setup, Snapshot};
use crate::app::job::{Job, Started};
use crate::app::terminal::say;
use crate::error::{Error, Result};
use crate::output::Trail;
use crate::session::{AudioRole, Session};

pub(super) const TIMELINE_S: f64 = 60.0;
const SHORTEST_PAUSE: Duration = Duration::from_millis(34);

pub(super) struct Player {
    requests: Sender<Request>,
    pub reports: Receiver<Report>,
    /// Empty from when the window takes a snapshot until there is a new one.
    mailbox: Arc<Mutex<Option<Snapshot>>>,
    thread: JoinHandle<Result<()>>,
}

impl Player {
    pub fn start(job: Job, settings: Settings, window: Context) -> Self {
        let ((requests, inbox), (outbox, reports)) = (unbounded(), bounded(64));
        let mailbox = Arc::default();
        let link = Link { inbox, outbox, mailbox: Arc::clone(&mailbox), window };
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

struct Link {
    inbox: Receiver<Request>,
    outbox: Sender<Report>,
    mailbox: Arc<Mutex<Option<Snapshot>>>,
    window: Context,
}

impl Link {
    fn tell(&self, report: Report) {
        let _ = self.outbox.try_send(report);
        self.wake();
    }

    fn fail(&self, error: &Error) {
        self.tell(Report::Error(error.to_string()));
    }

    fn wake(&self) {
        // With no delay at all, egui would paint twice.
        self.window.request_repaint_after(Duration::from_millis(1));
    }
}

fn play(job: &Job, settings: Settings, link: &Link) -> Result<()> {
    let Started { mut session, greeting, _capture } = job.start(true)?;
    greeting.iter().for_each(say);
    // The last line names the processor, which the window shows anyway.
    greeting.iter().rev().skip(1).for_each(|line| link.tell(Report::Note(line.clone())));
    session.locator.draw_maps();
    session.trail = Some(Trail::of_last(TIMELINE_S));
    let feed = &session.feed;
    let setup = Arc::new(Setup {
        input: feed.name.clone(),
        array: session.locator.array().clone(),
        gcc: session.locator.gcc().clone(),
        live: feed.live,
        duration_s: feed.len.filter(|_| job.can_be_wound()).map(|len| feed.format.seconds(len)),
    });
    let now = Instant::now();
    let mut run = Run { job, link, session, setup, settings, due: now, next_picture: now, ended: false };
    let outcome = run.until_closed();
    let finished = run.session.finish();
    say(&run.session.summary);
    outcome.and(finished)
}

struct Run<'a> {
    job: &'a Job,
    link: &'a Link,
    session: Session,
    setup: Arc<Setup>,
    settings: Settings,
    /// When a recording's next block is to be played.
    due: Instant,
    next_picture: Instant,
    ended: bool,
}

impl Run<'_> {
    fn until_closed(&mut self) -> Result<()> {
        loop {
            let waiting = self.ended || self.settings.paused && !self.setup.live;
            let request = if waiting {
                self.link.inbox.recv().map_err(Into::into)
            } else {
                self.link.inbox.recv_deadline(self.due)
            };
            let asked = request.is_ok();
            match request {
                Ok(request) => self.obey(request).unwrap_or_else(|error| self.link.fail(&error)),
                Err(RecvTimeoutError::Timeout) => self.advance()?,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            for notice in self.session.outputs.notices.drain(..) {
                say(&notice);
                self.link.tell(Report::Note(notice.to_string()));
            }
            if asked || self.ended || !self.settings.paused && Instant::now() >= self.next_picture {
                self.publish(asked || self.ended);
            }
        }
    }

    fn advance(&mut self) -> Result<()> {
        let before_s = self.session.now().time_s;
        if !self.session.step()? {
            if self.settings.looping && self.setup.duration_s.is_some() {
                return self.seek(0.0);
            }
            self.ended = true;
            return self.session.finish();
        }
        if !self.setup.live {
            let played = Duration::from_secs_f64(
                (self.session.now().time_s - before_s) / f64::from(self.settings.speed),
            );
            // After a pause or a hiccup it goes on from here, and does not race to catch up.
            self.due = (self.due + played).max(Instant::now() - played);
        }
        Ok(())
    }

    fn obey(&mut self, request: Request) -> Result<()> {
        let now = self.session.now();
        match request {
            Request::Follow(settings) => {
                let options = self.session.locator.options_mut();
                (options.estimator, options.threshold) = (settings.estimator, settings.threshold);
                (options.only_speech, options.ignore) = (settings.only_speech, settings.ignore.clone());
                let steer = settings.steer;
                self.settings = settings;
                self.session.listener.steer(steer)
            }
            // While a slider is dragged, only its last place matters.
            Request::Seek(_) if self.link.inbox.len() > 4 => Ok(()),
            Request::Seek(time_s) => self.seek(time_s),
            Request::Record(Some(path)) => {
                self.session.outputs.start_audio(AudioRole::Recording, &path, now, now.time_s)
            }
            Request::Record(None) => {
                self.session.outputs.retire(AudioRole::Recording);
                Ok(())
            }
            Request::Log(Some(path)) => self.session.outputs.start_log(&path, None, now),
            Request::Listen(on) => {
                let output = on.then(|| self.job.run.beam.play.as_deref().unwrap_or("default"));
                self.session.listener.play(output, &mut self.session.outputs)
            }
            Request::Log(None) => self.session.outputs.finish_log(now),
        }
    }

    fn seek(&mut self, time_s: f64) -> Result<()> {
        let from = self.session.feed.format.len(time_s);
        self.session.restart(self.job.recording_from(from)?, from)?;
        self.ended = false;
        if self.settings.paused {
            // Enough for a picture of the new place.
            (0..4).try_for_each(|_| self.session.step().map(drop))?;
        }
        Ok(())
    }

    /// Unless it is `urgent`, nothing is gathered while the last snapshot lies unread, so the
    /// correlations leave the GPU only when someone looks.
    fn publish(&mut self, urgent: bool) {
        if !urgent && !self.link.mailbox.try_lock().is_ok_and(|mailbox| mailbox.is_none()) {
            return;
        }
        let (began, session) = (Instant::now(), &mut self.session);
        let pairs = self.settings.pairs.start..self.settings.pairs.end.min(self.setup.gcc.pairs.len());
        // If the GPU has failed, the next hop deals with it.
        let (correlations, pairs) =
            session.locator.correlations(pairs.clone()).map_or((Vec::new(), 0..0), |values| (values, pairs));
        let snapshot = Snapshot {
            setup: Some(Arc::clone(&self.setup)),
            time_s: session.now().time_s,
            sources: session.sources.to_vec(),
            map: session.locator.compass().map(|compass| compass.newest).unwrap_or_default(),
            trail: session.trail.clone().unwrap_or_default(),
            correlations,
            pairs,
            levels: session.meter.levels.clone(),
            dead_mics: session.dead_mics,
            processor: session.locator.processor(),
            load: session.meter.load,
            drops: session.drops,
            device_lost: session.device_lost,
            ended: self.ended,
            recording: session.outputs.has(AudioRole::Recording),
            playing: session.listener.is_playing(),
            beam: session.listener.bearing(),
            logging: session.outputs.is_logging(),
        };
        // The window holds this lock only to take the value out.
        if let Ok(mut mailbox) = self.link.mailbox.lock() {
            *mailbox = Some(snapshot);
        }
        self.link.wake();
        // However many pairs are looked at, pictures take a tenth of the time at most.
        self.next_picture = began + SHORTEST_PAUSE.max(10 * began.elapsed());
    }
}
