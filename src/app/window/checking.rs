//! `pinna check` in a dialog.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crossbeam_channel::{Receiver, bounded, unbounded};
use eframe::egui::{Context, Id, Label, Modal, RichText, ScrollArea, TextEdit, Ui};

use super::paint::ALARM;
use super::run::{Player, Request};
use crate::app::check::{LISTEN_S, feed};
use crate::app::job::Job;
use crate::check::{Checker, Report};
use crate::error::{Result, refuse};
use crate::input::Format;

pub(super) enum Choice {
    Again,
    Close,
    /// The text of the corrected array file.
    Correct(String),
}

#[derive(Default)]
pub(super) struct CheckDialog {
    /// The azimuth that the sound comes from, as it was typed.
    expected: String,
    work: Option<Work>,
    outcome: Option<Result<Report>>,
}

/// A check on its own thread, which gives up when this is dropped.
struct Work {
    outcome: Receiver<Result<Report>>,
    is_dropped: Arc<AtomicBool>,
}

impl Drop for Work {
    fn drop(&mut self) {
        self.is_dropped.store(true, Relaxed);
    }
}

impl CheckDialog {
    /// A recording is read whole. Other input is taken from the run, which goes on meanwhile.
    pub fn start(&mut self, job: &Job, player: &Player, format: Format, context: &Context) {
        let ((blocks, tapped), (done, outcome)) = (unbounded(), bounded(1));
        if !job.can_be_wound() {
            player.ask(Request::Tap(blocks, LISTEN_S));
        }
        let is_dropped = Arc::new(AtomicBool::new(false));
        (self.work, self.outcome) = (Some(Work { outcome, is_dropped: Arc::clone(&is_dropped) }), None);
        let (job, expected, context) = (job.clone(), self.expected.clone(), context.clone());
        std::thread::spawn(move || {
            let _ = done.send(check(&job, format, &expected, &tapped, &is_dropped));
            context.request_repaint();
        });
    }

    pub fn show(&mut self, context: &Context, job: &Job) -> Option<Choice> {
        self.outcome = self.outcome.take().or_else(|| self.work.as_ref()?.outcome.try_recv().ok());
        let modal = Modal::new(Id::unique("check")).show(context, |ui| {
            ui.set_width(640.0);
            ui.heading("Check the array");
            let height = context.content_rect().height() - 150.0;
            ScrollArea::vertical()
                .max_height(height)
                .min_scrolled_height(height)
                .show(ui, |ui| self.findings(ui, job));
            ui.separator();
            ui.horizontal(|ui| self.buttons(ui, job)).inner
        });
        let is_dismissed = modal.should_close();
        modal.inner.or(is_dismissed.then_some(Choice::Close))
    }

    fn findings(&self, ui: &mut Ui, job: &Job) {
        let text = match &self.outcome {
            Some(Ok(report)) => RichText::new(report.to_string()).monospace(),
            Some(Err(error)) => RichText::new(error.to_string()).color(ALARM),
            None if job.can_be_wound() => "Reading the whole recording…".into(),
            None => format!("Listening for {LISTEN_S} s. Talk, a metre or two from the array.").into(),
        };
        ui.add(Label::new(text).wrap());
    }

    fn buttons(&mut self, ui: &mut Ui, job: &Job) -> Option<Choice> {
        let corrected = self.outcome.iter().flatten().find_map(Report::corrected_file);
        let corrected = corrected
            .filter(|_| job.array_args().is_some() && ui.button("Use the corrected array").clicked());
        let close = ui.button("Close").clicked().then_some(Choice::Close);
        let again = ui.button("Check again").clicked().then_some(Choice::Again);
        let name = ui.label("with the sound at azimuth");
        let field = TextEdit::singleline(&mut self.expected).hint_text("unknown").desired_width(72.0);
        ui.add(field).labelled_by(name.id).on_hover_text("This shows an array that is turned or mirrored");
        corrected.map(|text| Choice::Correct(text.to_owned())).or(close).or(again)
    }
}

fn check(
    job: &Job,
    format: Format,
    expected: &str,
    tapped: &Receiver<Vec<u8>>,
    is_dropped: &AtomicBool,
) -> Result<Report> {
    let expect_deg = match expected.trim().trim_end_matches('°') {
        "" => None,
        text => match text.parse() {
            Ok(degrees) => Some(degrees),
            Err(_) => refuse!("\"{text}\" is no azimuth; give a number of degrees such as 90, or nothing"),
        },
    };
    let mut checker =
        Checker::new(&job.array()?, format.rate_hz, format.channels, format.references, expect_deg)?;
    if job.can_be_wound() {
        feed(&mut checker, job.recording_from(0)?, || is_dropped.load(Relaxed), drop)?;
    } else {
        let mut samples = Vec::new();
        for block in tapped {
            format.encoding.decode(&block, &mut samples);
            checker.push(&samples)?;
        }
    }
    checker.finish()
}
