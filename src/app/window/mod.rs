//! The desktop window. It only ever reads the newest snapshot of a run on another thread.

mod action;
mod app;
mod checking;
mod chooser;
mod controls;
mod files;
mod paint;
mod run;
mod status;
#[cfg(test)]
mod tests;
mod views;
mod widgets;

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use eframe::egui::ViewportBuilder;

use super::job::Job;
use super::signals;
use crate::error::Result;
use app::App;

pub(super) enum Outcome {
    /// The window was shown and closed. The error is that of the job it was opened with.
    Closed(Result<()>),
    /// No window could be opened, for this reason, and the job has not been touched.
    NoDisplay(String),
}

/// Without a job it opens on the choice of one.
pub(super) fn run(job: Option<&Job>) -> Outcome {
    if !["DISPLAY", "WAYLAND_DISPLAY"]
        .iter()
        .any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()))
    {
        return Outcome::NoDisplay("there is no display".into());
    }
    let viewport = ViewportBuilder::default()
        .with_app_id("pinna")
        .with_inner_size([1200.0, 720.0])
        .with_min_inner_size([720.0, 420.0]);
    let options = eframe::NativeOptions { viewport, persist_window: false, ..Default::default() };
    let (opened, verdict) = (Cell::new(false), Cell::new(Ok(())));

    // The windowing libraries panic when a system library that they load is missing.
    let usual_hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let usual_hook = Cell::new(Some(usual_hook));
    let create = |context: &eframe::CreationContext| {
        opened.set(true);
        usual_hook.take().into_iter().for_each(panic::set_hook);
        let waker = context.egui_ctx.clone();
        signals::listen_and_then(move || waker.request_repaint())?;
        let memory = context.storage.and_then(|storage| eframe::get_value(storage, eframe::APP_KEY));
        Ok(Box::new(Window {
            app: App::new(&context.egui_ctx, job.cloned(), memory.unwrap_or_default()),
            verdict: &verdict,
        }) as Box<dyn eframe::App>)
    };
    let shown =
        panic::catch_unwind(AssertUnwindSafe(|| eframe::run_native("pinna", options, Box::new(create))));
    usual_hook.take().into_iter().for_each(panic::set_hook);
    match shown {
        Err(payload) if opened.get() => panic::resume_unwind(payload),
        Ok(_) if opened.get() => Outcome::Closed(verdict.replace(Ok(()))),
        Ok(Err(error)) => Outcome::NoDisplay(format!("the window does not open ({error})")),
        _ => Outcome::NoDisplay("the window does not open (is libxkbcommon-x11 installed?)".into()),
    }
}

struct Window<'a> {
    app: App,
    verdict: &'a Cell<Result<()>>,
}

impl eframe::App for Window<'_> {
    /// This runs also while the window is hidden.
    fn logic(&mut self, context: &eframe::egui::Context, _: &mut eframe::Frame) {
        if signals::asked_to_stop() {
            context.send_viewport_cmd(eframe::egui::ViewportCommand::Close);
        }
    }

    fn ui(&mut self, ui: &mut eframe::egui::Ui, _: &mut eframe::Frame) {
        self.app.keep_frame_rate();
        self.app.show(ui);
    }

    fn save(&mut self, storage: &mut dyn eframe::Storage) {
        eframe::set_value(storage, eframe::APP_KEY, &self.app.memory());
    }

    fn persist_egui_memory(&self) -> bool {
        false
    }

    fn on_exit(&mut self, _: Option<&eframe::glow::Context>) {
        self.verdict.set(self.app.close());
    }
}
