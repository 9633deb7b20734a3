//! The window's state, and what happens in each frame.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, unbounded};
use eframe::egui::{CentralPanel, Context, Panel, Theme, Ui};

use super::chooser::Chooser;
use super::controls::{self, Action};
use super::correlation::CorrelationView;
use super::player::Player;
use super::snapshot::{Report, Request, Settings, Snapshot};
use super::{health, layout, paint};
use crate::app::args::RunArgs;
use crate::app::job::{Job, JobInput};
use crate::error::{Error, Result};
use crate::output::write_png;

const SHORTEST_FRAME: Duration = Duration::from_micros(33_400);

pub(super) struct App {
    context: Context,
    pub(super) chooser: Chooser,
    choosing: bool,
    /// The flags that every job from the chooser inherits.
    run_args: RunArgs,
    player: Option<Player>,
    /// Whether the player still runs the command line's job, whose failure is the exit status.
    first_job: bool,
    pub(super) settings: Settings,
    pub(super) snapshot: Snapshot,
    correlation: CorrelationView,
    /// Where recordings, logs and pictures go.
    pub(super) folder: PathBuf,
    saved: (Sender<Report>, Receiver<Report>),
    note: String,
    error: Option<String>,
    painted: Instant,
}

impl App {
    pub fn new(context: &Context, job: Option<Job>) -> Self {
        context.set_theme(Theme::Dark);
        context.all_styles_mut(paint::style);
        let run_args = job.as_ref().map_or_else(RunArgs::default, |job| job.run.without_outputs());
        let (only_speech, ignore) = (run_args.only_speech.is_some(), run_args.ignore.clone());
        let (threshold, estimator, steer) = (run_args.threshold, run_args.estimator, run_args.beam.steer);
        let mut app = Self {
            context: context.clone(),
            chooser: Chooser::new(job.as_ref().and_then(Job::array_args)),
            choosing: true,
            run_args,
            player: None,
            first_job: false,
            settings: Settings {
                threshold,
                estimator,
                only_speech,
                ignore,
                paused: false,
                looping: false,
                speed: 1.0,
                steer,
                pairs: 0..1,
            },
            snapshot: Snapshot::default(),
            correlation: CorrelationView::default(),
            folder: PathBuf::new(),
            saved: unbounded(),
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

    /// Holds the frame back if need be: a moving pointer alone would repaint at the screen's rate.
    pub fn keep_frame_rate(&mut self) {
        std::thread::sleep(SHORTEST_FRAME.saturating_sub(self.painted.elapsed()));
        self.painted = Instant::now();
    }

    pub fn show(&mut self, ui: &mut Ui) {
        layout::zoom_to_fit(&self.context);
        let (before, mut actions) = (self.settings.clone(), Vec::new());
        self.catch_up();
        let dropped = ui.input(|input| input.raw.dropped_files.first().map(|file| file.path().to_owned()));
        let mut chosen = dropped.and_then(|path| self.chooser.take_file(path));

        if let Some(error) = &self.error
            && Panel::top("error").show(ui, |ui| controls::error_banner(ui, error)).inner
        {
            self.error = None;
        }
        let snapshot = &self.snapshot;
        match snapshot.setup.as_deref().filter(|_| !self.choosing) {
            Some(setup) => {
                actions = Panel::top("controls")
                    .show(ui, |ui| controls::show(ui, &mut self.settings, snapshot, setup))
                    .inner;
                Panel::bottom("status").show(ui, |ui| health::status(ui, snapshot, &self.note));
                CentralPanel::default().show(ui, |ui| {
                    layout::views(ui, snapshot, setup, &mut self.settings, &mut self.correlation)
                });
                self.settings.pairs = self.correlation.wanted(setup);
            }
            None if self.choosing => {
                let can_return = snapshot.setup.is_some();
                let (input, back) =
                    CentralPanel::default().show(ui, |ui| self.chooser.show(ui, can_return)).inner;
                chosen = chosen.or(input);
                self.choosing = !back;
            }
            None => drop(
                CentralPanel::default().show(ui, |ui| ui.centered_and_justified(|ui| ui.label("Starting…"))),
            ),
        }

        actions.into_iter().for_each(|action| self.act(action));
        if self.settings != before {
            self.ask(Request::Follow(self.settings.clone()));
        }
        if let Some(input) = chosen {
            self.open(Job::new(input, self.run_args.clone()));
        }
    }

    /// Ends the run, and returns how the command line's job went.
    pub fn close(&mut self) -> Result<()> {
        let outcome = self.player.take().map_or(Ok(()), Player::stop);
        if std::mem::take(&mut self.first_job) { outcome } else { Ok(()) }
    }

    fn open(&mut self, mut job: Job) {
        // Its error, if it had one, has been shown.
        let _ = self.close();
        self.settings = Settings {
            paused: false,
            looping: matches!(job.input, JobInput::Demo),
            pairs: 0..1,
            ..self.settings.clone()
        };
        (job.run.threshold, job.run.estimator) = (self.settings.threshold, self.settings.estimator);
        (job.run.only_speech, job.run.ignore) =
            (self.settings.only_speech.then_some(true), self.settings.ignore.clone());
        self.settings.steer = job.run.beam.steer;
        (self.snapshot, self.correlation) = Default::default();
        (self.choosing, self.error) = (false, None);
        self.player = Some(Player::start(job, self.settings.clone(), self.context.clone()));
        self.context.request_repaint();
    }

    fn catch_up(&mut self) {
        let Some(player) = &self.player else { return };
        if let Some(snapshot) = player.take_snapshot() {
            self.correlation.take(&snapshot);
            self.snapshot = snapshot;
        }
        for report in player.reports.try_iter().chain(self.saved.1.try_iter()) {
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
        self.player.iter().zip([request]).for_each(|(player, request)| player.ask(request));
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Choose => self.choosing = true,
            Action::Seek(time_s) => self.ask(Request::Seek(time_s)),
            Action::Record => {
                self.ask(Request::Record((!self.snapshot.recording).then(|| free_name(&self.folder, "wav"))))
            }
            Action::Log => {
                let path = (!self.snapshot.logging).then(|| free_name(&self.folder, "jsonl"));
                self.note = path
                    .as_ref()
                    .map_or("the log is finished".into(), |path| format!("logging to {}", path.display()));
                self.ask(Request::Log(path));
            }
            Action::Listen => self.ask(Request::Listen(!self.snapshot.playing)),
            Action::Picture => self.save_picture(),
        }
    }

    fn save_picture(&self) {
        let (path, reports, context) =
            (free_name(&self.folder, "png"), self.saved.0.clone(), self.context.clone());
        self.context.request_screenshot(move |image| {
            let size = (image.width() as u32, image.height() as u32);
            let file = std::fs::File::create_new(&path).map_err(|error| Error::opening(&path, &error));
            let _ = reports.send(
                match file.and_then(|file| write_png(file, &path, size, png::ColorType::Rgba, image.as_raw()))
                {
                    Ok(()) => Report::Note(format!("saved {}", path.display())),
                    Err(error) => Report::Error(error.to_string()),
                },
            );
            context.request_repaint();
        });
    }
}

/// The first of `pinna-1.wav`, `pinna-2.wav`, … that does not exist.
fn free_name(folder: &Path, extension: &str) -> PathBuf {
    let names = (1u64..).map(|number| folder.join(format!("pinna-{number}.{extension}")));
    names.into_iter().find(|path| path.symlink_metadata().is_err()).unwrap_or_default()
}
