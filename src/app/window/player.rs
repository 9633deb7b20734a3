//! Runs a job on its own thread for the window, which can never hold it up.

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError, bounded, unbounded};
use eframe::egui::Context;

use super::snapshot::{Report, Request, Settings, Setup, Snapshot};
use crate::app::job::Job;
use crate::app::run::Run;
use crate::app::terminal::say;
use crate::error::{Error, Result};
use crate::output::{Announcer, BeamFile, Log, Recorder, Speaker, Timeline, VirtualMic};
use crate::pipeline::PipelineOptions;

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
    pub fn start(job: Job, settings: Settings, context: Context) -> Self {
        let ((requests, inbox), (outbox, reports)) = (unbounded(), bounded(64));
        let mailbox = Arc::default();
        let link =
            Link { inbox, mailbox: Arc::clone(&mailbox), window: WindowLink { reports: outbox, context } };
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
    mailbox: Arc<Mutex<Option<Snapshot>>>,
    window: WindowLink,
}

impl Link {
    fn fail(&self, error: &Error) {
        self.window.tell(Report::Error(error.to_string()));
    }

    /// The next request, if one comes before `deadline`.
    ///
    /// A deadline that has passed must not go to the channel: that yields the core several times
    /// before it gives up, and on a busy machine each turn then takes longer than a block of live audio.
    fn request_before(&self, deadline: Instant) -> Result<Request, RecvTimeoutError> {
        match self.inbox.try_recv() {
            Err(TryRecvError::Empty) if deadline <= Instant::now() => Err(RecvTimeoutError::Timeout),
            Err(_) => self.inbox.recv_deadline(deadline),
            Ok(request) => Ok(request),
        }
    }
}

/// The way to the window, which never waits for it.
#[derive(Clone)]
struct WindowLink {
    reports: Sender<Report>,
    context: Context,
}

impl WindowLink {
    fn tell(&self, report: Report) {
        let _ = self.reports.try_send(report);
        self.wake();
    }

    fn wake(&self) {
        // With no delay at all, egui would paint twice.
        self.context.request_repaint_after(Duration::from_millis(1));
    }
}

fn play(job: &Job, settings: Settings, link: &Link) -> Result<()> {
    let (mut run, story) = job.start(true)?;
    let window = link.window.clone();
    story.into_iter().for_each(|line| window.tell(Report::Note(line)));
    run.sinks.add(Announcer(move |line| window.tell(Report::Note(line))));
    run.sinks.add(Timeline::of_last(TIMELINE_S));
    let (supply, pipeline) = (run.session.supply(), run.session.pipeline());
    let setup = Arc::new(Setup {
        input: supply.name().to_owned(),
        array: pipeline.array().clone(),
        gcc: pipeline.gcc().clone(),
        rate_hz: pipeline.gcc_rate_hz(),
        has_own_network: pipeline.own_network().is_some(),
        live: supply.is_live(),
        duration_s: supply.len().filter(|_| job.can_be_wound()).map(|len| supply.format.seconds(len)),
    });
    let now = Instant::now();
    let mut playback =
        Playback { job, link, run, setup, settings, due: now, next_picture: now, ended: false };
    let outcome = playback.change(|options| options.maps = true).and_then(|()| playback.until_closed());
    let finished = playback.run.finish(outcome.is_err() || !playback.ended && !playback.setup.live);
    say(playback.run.summary());
    outcome.and(finished)
}

struct Playback<'a> {
    job: &'a Job,
    link: &'a Link,
    run: Run,
    setup: Arc<Setup>,
    settings: Settings,
    /// When a recording's next block is to be played.
    due: Instant,
    next_picture: Instant,
    ended: bool,
}

impl Playback<'_> {
    fn until_closed(&mut self) -> Result<()> {
        loop {
            let waiting = self.ended || self.settings.paused && !self.setup.live;
            let request = if waiting {
                self.link.inbox.recv().map_err(Into::into)
            } else {
                self.link.request_before(self.due)
            };
            let asked = request.is_ok();
            match request {
                Ok(request) => self.obey(request).unwrap_or_else(|error| self.link.fail(&error)),
                Err(RecvTimeoutError::Timeout) => self.advance()?,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            if asked || self.ended || !self.settings.paused && Instant::now() >= self.next_picture {
                self.publish(asked || self.ended);
            }
        }
    }

    fn advance(&mut self) -> Result<()> {
        let before_s = self.run.time_s();
        if !self.run.step()? {
            if self.settings.looping && self.setup.duration_s.is_some() {
                return self.seek(0.0);
            }
            self.ended = true;
            return self.run.finish(false);
        }
        if !self.setup.live {
            let played =
                Duration::from_secs_f64((self.run.time_s() - before_s) / f64::from(self.settings.speed));
            // After a pause or a hiccup it goes on from here, and does not race to catch up.
            self.due = (self.due + played).max(Instant::now() - played);
        }
        Ok(())
    }

    fn obey(&mut self, request: Request) -> Result<()> {
        let (mode, format) = (self.run.mode(), self.run.session.supply().format);
        let Run { sinks, session, .. } = &mut self.run;
        match request {
            Request::Follow(settings) => {
                let is_steered_anew = settings.steer != self.settings.steer;
                self.settings = settings.clone();
                self.change(|PipelineOptions { locate, beam, .. }| {
                    (locate.estimator, locate.threshold) = (settings.estimator, settings.threshold);
                    (locate.only_speech, locate.ignore) = (settings.only_speech, settings.ignore);
                    beam.steer = if is_steered_anew { settings.steer } else { beam.steer };
                })?;
            }
            // While a slider is dragged, only its last place matters.
            Request::Seek(_) if self.link.inbox.len() > 4 => {}
            Request::Seek(time_s) => self.seek(time_s)?,
            Request::Record(Some(path)) => sinks.add(Recorder::create(&path, mode, format)?),
            Request::Record(None) => sinks.end::<Recorder>(&session.hop())?,
            Request::Log(Some(path)) => {
                sinks.add(Log::open(&path, mode, None, session, self.job.run.yaw.is_some())?)
            }
            Request::Log(None) => sinks.end::<Log>(&session.hop())?,
            Request::Listen(on) => {
                sinks.remove::<Speaker>();
                let beam_audio =
                    on || sinks.get::<BeamFile>().is_some() || sinks.get::<VirtualMic>().is_some();
                if on {
                    self.run.play_through(self.job.run.beam.play.as_deref().unwrap_or("default"))?;
                }
                self.change(|options| options.beam_audio = beam_audio)?;
            }
        }
        self.run.flush()
    }

    fn change(&mut self, change: impl FnOnce(&mut PipelineOptions)) -> Result<()> {
        let pipeline = self.run.session.pipeline_mut();
        let mut options = pipeline.options().clone();
        change(&mut options);
        pipeline.set_options(&options)
    }

    fn seek(&mut self, time_s: f64) -> Result<()> {
        let from = self.run.session.supply().format.len(time_s);
        self.run.seek(self.job.recording_from(from)?, from)?;
        let steer = self.run.session.pipeline().options().beam.steer;
        if steer != self.settings.steer {
            self.link.window.tell(Report::Steered(steer));
        }
        self.ended = false;
        if self.settings.paused {
            // Enough for a picture of the new place.
            (0..4).try_for_each(|_| self.run.step().map(drop))?;
        }
        Ok(())
    }

    /// Unless it is `urgent`, nothing is gathered while the last snapshot lies unread, so the
    /// correlations leave the GPU only when someone looks.
    fn publish(&mut self, urgent: bool) {
        if !urgent && !self.link.mailbox.try_lock().is_ok_and(|mailbox| mailbox.is_none()) {
            return;
        }
        let (began, Run { session, sinks, meter, newest, .. }) = (Instant::now(), &self.run);
        let pipeline = session.pipeline();
        let pairs = self.settings.pairs.start..self.settings.pairs.end.min(self.setup.gcc.pairs.len());
        // If the GPU has failed, the next hop deals with it.
        let (correlations, pairs) =
            pipeline.correlations(pairs.clone()).map_or((Vec::new(), 0..0), |values| (values, pairs));
        let snapshot = Snapshot {
            setup: Some(Arc::clone(&self.setup)),
            time_s: pipeline.time_s(),
            sources: newest.sources.to_vec(),
            map: newest.map,
            timeline: sinks.get::<Timeline>().cloned().unwrap_or_default(),
            correlations,
            pairs,
            levels: meter.levels.clone(),
            dead_mics: pipeline.dead_mics(),
            processor: pipeline.processor(),
            load: meter.load,
            drops: newest.drops,
            echo_removed_db: pipeline.echo().removed_db,
            device_lost: session.is_device_lost(),
            ended: self.ended,
            recording: sinks.get::<Recorder>().is_some(),
            playing: sinks.get::<Speaker>().is_some(),
            beam: pipeline.beam_bearing(),
            yaw_deg: pipeline.hop().yaw_deg().unwrap_or(0.0),
            logging: sinks.get::<Log>().is_some(),
        };
        // The window holds this lock only to take the value out.
        if let Ok(mut mailbox) = self.link.mailbox.lock() {
            *mailbox = Some(snapshot);
        }
        self.link.window.wake();
        // However many pairs are looked at, pictures take a tenth of the time at most.
        self.next_picture = began + SHORTEST_PAUSE.max(10 * began.elapsed());
    }
}
