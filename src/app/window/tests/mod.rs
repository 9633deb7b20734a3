//! The controls, worked through their accessibility tree against a real run.

mod choosing;
mod playing;
mod saving;
mod views;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use eframe::egui::accesskit::Role;
use eframe::egui::{DroppedFile, Key, Pos2};
use egui_kittest::Harness;
use egui_kittest::kittest::{NodeT, Queryable};

use super::app::{App, Memory};
use crate::Backend;
use crate::app::args::{ArrayArgs, FileArgs, RunArgs};
use crate::app::job::{Job, JobInput};

const SCENE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/demo/scene.flac");

struct Window(Harness<'static, Option<App>>);

impl Window {
    fn open(input: Option<JobInput>, memory: Memory) -> Self {
        let flags = RunArgs { backend: Backend::Cpu, ..RunArgs::default() };
        let mut job = input.map(|input| Job::new(input, flags));
        let show = move |ui: &mut eframe::egui::Ui, app: &mut Option<App>| {
            let app = app.get_or_insert_with(|| App::new(ui.ctx(), job.take(), memory.clone()));
            // A test must not list the machine's own cards.
            app.chooser.devices = Some(Vec::new());
            app.show(ui);
        };
        Self(Harness::builder().with_size([800.0, 480.0]).with_max_steps(100).build_ui_state(show, None))
    }

    fn replaying(recording: impl Into<PathBuf>, array: impl Into<PathBuf>) -> Self {
        let input = JobInput::Replay(FileArgs::of(recording.into()), ArrayArgs::of(array.into()));
        Self::open(Some(input), Memory::default())
    }

    fn playing() -> Self {
        let mut window = Self::replaying(SCENE, "respeaker-4mic-hat");
        window.until("it plays", |app| app.snapshot.time_s > 0.0);
        window
    }

    fn app(&mut self) -> &mut App {
        self.0.state_mut().as_mut().unwrap()
    }

    fn wait(&mut self, what: &str, happened: impl Fn(&mut Self) -> bool) {
        let began = Instant::now();
        while !(self.0.step(), happened(self)).1 {
            assert!(began.elapsed() < Duration::from_secs(30), "gave up waiting until {what}");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn until(&mut self, what: &str, happened: impl Fn(&App) -> bool) {
        self.wait(what, |window| happened(window.app()));
    }

    fn shows(&mut self, text: &str) {
        self.wait(text, |window| window.0.query_all_by_label_contains(text).next().is_some());
    }

    fn click(&mut self, label: &str) {
        self.0.get_by_label(label).click();
        self.0.run_steps(2);
    }

    fn has(&self, label: &str) -> bool {
        self.0.query_by_label(label).is_some()
    }

    /// The place that lies so far across and down the control with this label.
    fn within(&self, label: &str, parts: [f32; 2]) -> Pos2 {
        self.0.get_by_label(label).rect().lerp_inside(parts)
    }

    fn drag(&mut self, label: &str, from: [f32; 2], to: [f32; 2]) {
        let (from, to) = (self.within(label, from), self.within(label, to));
        self.0.hover_at(from);
        self.0.drag_at(from);
        self.0.hover_at(to);
        self.0.drop_at(to);
        self.0.run_steps(2);
    }

    fn click_within(&mut self, label: &str, parts: [f32; 2]) {
        self.drag(label, parts, parts);
    }

    /// Stops the picture while the first talker is on it.
    fn pause_on_the_talker(&mut self) {
        self.until("the talker is heard", |app| hears(app, 60.0) && app.snapshot.time_s > 1.0);
        self.click("Pause");
    }

    /// What it saves goes to the folder that this returns.
    fn own_folder(&mut self) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        self.app().folder = folder.path().into();
        folder
    }

    fn press(&mut self, key: Key) {
        self.0.key_press(key);
        self.0.run_steps(2);
    }

    fn slide(&mut self, label: &str, value: f64) {
        let sliders = self.0.get_all_by_label_contains(label);
        sliders
            .into_iter()
            .find(|node| node.accesskit_node().role() == Role::Slider)
            .unwrap()
            .set_value_accesskit(value);
        self.0.run_steps(2);
    }

    fn drop_file(&mut self, path: impl Into<PathBuf>) {
        #[derive(Debug)]
        struct Dropped(PathBuf);
        impl DroppedFile for Dropped {
            fn path(&self) -> &Path {
                &self.0
            }
            fn bytes(&self) -> Result<Vec<u8>, String> {
                std::fs::read(&self.0).map_err(|error| error.to_string())
            }
        }
        self.0.input_mut().dropped_files.push(Arc::new(Dropped(path.into())));
        self.0.step();
    }
}

fn hears(app: &App, azimuth_deg: f32) -> bool {
    app.snapshot.sources.iter().any(|source| (source.main_angle_deg() - azimuth_deg).abs() < 5.0)
}
