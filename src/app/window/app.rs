//! The window's state, and what happens in each frame.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use eframe::egui::{CentralPanel, Context, Frame, Panel, Theme, Ui};
use serde::{Deserialize, Serialize};

use super::action::Action;
use super::checking::{CheckDialog, Choice};
use super::chooser::{Chooser, Chosen};
use super::run::{Player, Report, Request, Settings, Snapshot};
use super::views::{Layout, Views};
use super::{controls, files, paint, status};
use crate::app::args::{ArrayArgs, RunArgs};
use crate::app::job::{Job, JobInput};
use crate::error::Result;
use crate::output::Speaker;

const SHORTEST_FRAME: Duration = Duration::from_micros(33_400);

/// What is kept from one start to the next.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Memory {
    layout: Layout,
    chosen: Chosen,
}

pub(super) struct App {
    context: Context,
    pub(super) chooser: Chooser,
    choosing: bool,
    /// The flags that every job from the chooser inherits.
    run_args: RunArgs,
    running: Option<(Job, Player)>,
    /// Whether the player still runs the command line's job, whose failure is the exit status.
    first_job: bool,
    pub(super) settings: Settings,
    pub(super) snapshot: Snapshot,
    layout: Layout,
    views: Views,
    check: Option<CheckDialog>,
    /// Dropping it stops the segment that is being played.
    segment: Option<Sender<()>>,
    /// Where recordings, logs and pictures go.
    pub(super) folder: PathBuf,
    /// From the window's own errands.
    reports: (Sender<Report>, Receiver<Report>),
    note: String,
    error: Option<String>,
    painted: Instant,
}

impl App {
    pub fn new(context: &Context, job: Option<Job>, memory: Memory) -> Self {
        context.set_theme(Theme::Dark);
        context.all_styles_mut(paint::style);
        let run_args = job.as_ref().map_or_else(RunArgs::default, |job| job.run.without_outputs());
        let mut app = Self {
            context: context.clone(),
            chooser: Chooser::new(memory.chosen),
            choosing: true,
            settings: Settings::of(&run_args),
            run_args,
            running: None,
            first_job: false,
            snapshot: Snapshot::default(),
            layout: memory.layout,
            views: Views::default(),
            check: None,
            segment: None,
            folder: PathBuf::new(),
            reports: unbounded(),
            note: String::new(),
            error: None,
            painted: Instant::now(),
        };
        if let Some(job) = job {
            app.open(job);
            app.first_job = true;
        }
        app
    }

    pub fn memory(&self) -> Memory {
        Memory { layout: self.layout.clone(), chosen: self.chooser.chosen() }
    }

    /// Holds the frame back if need be: a moving pointer alone would repaint at the screen's rate.
    pub fn keep_frame_rate(&mut self) {
        std::thread::sleep(SHORTEST_FRAME.saturating_sub(self.painted.elapsed()));
        self.painted = Instant::now();
    }

    pub fn show(&mut self, ui: &mut Ui) {
        zoom_to_fit(&self.context);
        let before = self.settings.clone();
        self.catch_up();
        if let Some(error) = &self.error
            && Panel::top("error").show(ui, |ui| controls::error_banner(ui, error)).inner
        {
            self.error = None;
        }
        let dropped = ui.input(|input| input.raw.dropped_files.first().map(|file| file.path().to_owned()));
        let mut chosen = dropped.map_or(Ok(None), |path| self.chooser.take_file(path));
        if self.choosing {
            let can_return = self.snapshot.setup.is_some();
            let (input, back) =
                CentralPanel::default().show(ui, |ui| self.chooser.show(ui, can_return)).inner;
            (chosen, self.choosing) = (chosen.and_then(|dropped| Ok(dropped.or(input?))), !back);
        } else {
            self.show_run(ui).into_iter().for_each(|action| self.act(action));
            self.show_check();
        }

        self.settings.looking = self.views.looking(&self.layout);
        if self.settings != before {
            self.ask(Request::Follow(self.settings.clone()));
        }
        match chosen {
            Ok(input) => {
                input.into_iter().for_each(|input| self.open(Job::new(input, self.run_args.clone())))
            }
            Err(error) => self.error = Some(error.to_string()),
        }
    }

    /// Ends the run, and returns how the command line's job went.
    pub fn close(&mut self) -> Result<()> {
        (self.check, self.segment) = (None, None);
        let outcome = self.running.take().map_or(Ok(()), |(_, player)| player.stop());
        if std::mem::take(&mut self.first_job) { outcome } else { Ok(()) }
    }

    fn show_run(&mut self, ui: &mut Ui) -> Vec<Action> {
        let Self { snapshot, settings, layout, views, note, .. } = self;
        let Some(setup) = snapshot.setup.as_deref() else {
            CentralPanel::default().show(ui, |ui| ui.centered_and_justified(|ui| ui.label("Starting…")));
            return Vec::new();
        };
        let mut actions =
            Panel::top("controls").show(ui, |ui| controls::show(ui, settings, layout, snapshot, setup)).inner;
        Panel::bottom("status").show(ui, |ui| status::show(ui, snapshot, note));
        let page = CentralPanel::default().frame(Frame::central_panel(ui.style()).inner_margin(3));
        actions.extend(page.show(ui, |ui| views.show(ui, layout, snapshot, settings)).inner);
        actions
    }

    fn show_check(&mut self) {
        let Some((check, (job, _))) = self.check.as_mut().zip(self.running.as_ref()) else { return };
        match check.show(&self.context, job) {
            None => {}
            Some(Choice::Again) => self.act(Action::Check),
            Some(Choice::Close) => self.check = None,
            Some(Choice::Correct(text)) => match files::save_array(&self.folder, &text) {
                Ok(path) => {
                    self.note = format!("saved {}, which is now the array", path.display());
                    let corrected = job.with_array(ArrayArgs::of(path));
                    self.open(corrected);
                }
                Err(error) => self.error = Some(error.to_string()),
            },
        }
    }

    fn open(&mut self, mut job: Job) {
        // Its error, if it had one, has been shown.
        let _ = self.close();
        (self.snapshot, self.views) = Default::default();
        self.settings = Settings {
            paused: false,
            looping: matches!(job.input, JobInput::Demo),
            steer: job.run.beam.steer,
            looking: self.views.looking(&self.layout),
            ..self.settings.clone()
        };
        (job.run.threshold, job.run.estimator) = (self.settings.threshold, self.settings.estimator);
        (job.run.only_speech, job.run.ignore) =
            (self.settings.only_speech.then_some(true), self.settings.ignore.clone());
        self.chooser.follow(&job.input);
        (self.choosing, self.error) = (false, None);
        self.running = Some((job.clone(), Player::start(job, self.settings.clone(), self.context.clone())));
        self.context.request_repaint();
    }

    fn catch_up(&mut self) {
        let Some((_, player)) = &self.running else { return };
        if let Some(snapshot) = player.take_snapshot() {
            self.views.take(&snapshot);
            self.snapshot = snapshot;
        }
        for report in player.reports.try_iter().chain(self.reports.1.try_iter()) {
            match report {
                Report::Note(note) => self.note = note,
                Report::Steered(steer) => self.settings.steer = steer,
                Report::Error(error) => {
                    self.error = Some(error);
                    self.choosing |= self.snapshot.setup.is_none();
                }
            }
        }
    }

    fn ask(&self, request: Request) {
        if let Some((_, player)) = &self.running {
            player.ask(request);
        }
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Choose => self.choosing = true,
            Action::Seek(time_s) => self.ask(Request::Seek(time_s)),
            Action::Band(band_hz) => self.ask(Request::Band(band_hz)),
            Action::Save(saved) if self.snapshot.saving.contains(&saved) => {
                self.note = "saved".into();
                self.ask(Request::StopSaving(saved));
            }
            Action::Save(saved) => self.ask(Request::Save(saved, files::name_for(&self.folder, saved))),
            Action::Listen => self.ask(Request::Listen(!self.snapshot.playing)),
            Action::Play(audio) => self.play(audio),
            Action::Picture => {
                let (folder, report) = (self.folder.clone(), self.reporter());
                self.context.request_screenshot(move |image| {
                    report(
                        files::save_picture(&folder, &image).map(|path| format!("saved {}", path.display())),
                    );
                });
            }
            Action::Check => {
                if let Some(((job, player), setup)) = self.running.as_ref().zip(self.snapshot.setup.as_ref())
                {
                    self.check.get_or_insert_default().start(job, player, setup.format, &self.context);
                }
            }
        }
    }

    /// Opening a sound card takes a moment, so even that is done on another thread.
    fn play(&mut self, audio: Arc<[f32]>) {
        let ((segment, stop), output, report) =
            (bounded(0), self.run_args.beam.output().to_owned(), self.reporter());
        self.segment = Some(segment);
        std::thread::spawn(move || {
            let played = Speaker::open(&output).map(|speaker| speaker.play(&audio, &stop));
            report(played.map(|()| format!("played the segment through the output {output}")));
        });
    }

    /// Tells the window how an errand has ended, from any thread.
    fn reporter(&self) -> impl Fn(Result<String>) + Send + Sync + use<> {
        let (reports, context) = (self.reports.0.clone(), self.context.clone());
        move |outcome| {
            let _ = reports.send(outcome.map_or_else(|error| Report::Error(error.to_string()), Report::Note));
            context.request_repaint();
        }
    }
}

/// A larger window gets larger text too, in steps so that resizing does not make it crawl.
fn zoom_to_fit(context: &Context) {
    let size = context.content_rect().size() * context.zoom_factor();
    let zoom = (((size.x / 1200.0).min(size.y / 680.0) + 0.01) * 4.0).floor() / 4.0;
    context.set_zoom_factor(zoom.clamp(1.0, 3.0));
}
