//! The controls, worked through their accessibility tree against a real run.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use eframe::egui::accesskit::Role;
use eframe::egui::{DroppedFile, Event, Key, PointerButton};
use egui_kittest::Harness;
use egui_kittest::kittest::{NodeT, Queryable};

use super::app::App;
use crate::app::args::{ArrayArgs, FileArgs, RunArgs};
use crate::app::job::{Job, JobInput};
use crate::input::file::Recording;
use crate::{Backend, Estimator, Steer};

const SCENE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/demo/scene.flac");

struct Window(Harness<'static, Option<App>>);

impl Window {
    fn open(input: Option<JobInput>) -> Self {
        let mut job =
            input.map(|input| Job::new(input, RunArgs { backend: Backend::Cpu, ..RunArgs::default() }));
        let show = move |ui: &mut eframe::egui::Ui, app: &mut Option<App>| {
            let app = app.get_or_insert_with(|| App::new(ui.ctx(), job.take()));
            // A test must not list the machine's own cards.
            app.chooser.devices = Some(Vec::new());
            app.show(ui);
        };
        Self(Harness::builder().with_size([800.0, 480.0]).with_max_steps(100).build_ui_state(show, None))
    }

    fn replaying(array: &str) -> Self {
        Self::open(Some(JobInput::Replay(
            FileArgs::of(SCENE.into()),
            ArrayArgs { array: array.into(), rotate: None, speed_of_sound: None },
        )))
    }

    fn playing() -> Self {
        let mut window = Self::replaying("respeaker-4mic-hat");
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

    fn drop_file(&mut self, path: &str) {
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

#[test]
fn the_demo_starts_from_the_first_page_shows_its_talker_and_loops() {
    let mut window = Window::open(None);
    window.click("Play the demo");
    window.until("the first talker is heard", |app| hears(app, 60.0) && app.snapshot.map.cnn[12] > 0.7);
    assert!(window.app().snapshot.map.cnn[48] < 0.1);
    window.slide("of 12.0 s", 11.5);
    window.until("it nears the end", |app| app.snapshot.time_s > 11.0);
    window.until("it begins again", |app| app.snapshot.time_s < 2.0);
}

#[test]
fn a_paused_window_asks_for_no_repaint_and_can_still_seek() {
    let mut window = Window::playing();
    window.click("Pause");
    window.0.remove_cursor();
    window.wait("it rests", |window| {
        std::thread::sleep(Duration::from_millis(300));
        !window.0.ctx.has_requested_repaint()
    });
    let paused_s = window.app().snapshot.time_s;
    window.press(Key::ArrowRight);
    window.until("it is 5 s on", |app| (app.snapshot.time_s - paused_s - 5.2).abs() < 0.1);
    window.press(Key::Space);
    window.until("it plays on", |app| app.snapshot.time_s > paused_s + 5.5);
}

#[test]
fn at_eight_times_the_speed_it_ends_and_can_be_played_again() {
    let mut window = Window::playing();
    window.0.get_by_role(Role::ComboBox).click();
    window.0.run_steps(2);
    window.click("8×");
    assert_eq!(window.app().settings.speed, 8.0);
    window.until("it ends", |app| app.snapshot.ended && app.snapshot.time_s == 12.0);
    window.click("Play");
    window.until("it plays again", |app| !app.snapshot.ended);
}

#[test]
fn the_threshold_and_the_estimator_reach_the_run() {
    let mut window = Window::playing();
    window.slide("Threshold", 1.0);
    window.slide("of 12.0 s", 1.0);
    window
        .until("the talker is on the map", |app| app.snapshot.time_s > 2.0 && app.snapshot.map.cnn[12] > 0.7);
    assert!(window.app().snapshot.sources.is_empty());
    window.slide("Threshold", 0.3);
    window.click("SRP-PHAT");
    assert_eq!(window.app().settings.estimator, Estimator::Srp);
    window.until("SRP-PHAT hears it", |app| hears(app, 60.0));
}

#[test]
fn only_the_pairs_in_view_are_fetched() {
    let mut window = Window::playing();
    window.shows("0 and 2");
    window.click(">");
    window.shows("0 and 3");
    window.until("that pair comes", |app| {
        app.snapshot.pairs == (2..3) && app.snapshot.correlations.len() == 32 * 45
    });
    window.click("All pairs");
    window.until("all come", |app| app.snapshot.pairs == (0..6));
}

#[test]
fn recording_and_logging_start_and_stop_without_overwriting() {
    let (mut window, folder) = (Window::playing(), tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("pinna-1.wav"), "kept").unwrap();
    window.app().folder = folder.path().into();
    for on in [true, false] {
        window.click("Record");
        window.press(Key::L);
        let time_s = window.app().snapshot.time_s;
        window.until("both follow", |app| {
            (app.snapshot.recording, app.snapshot.logging) == (on, on) && app.snapshot.time_s > time_s + 0.5
        });
    }
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert!(
        read("pinna-1.wav") == "kept" && read("pinna-1.jsonl").lines().last().unwrap().contains("\"end\"")
    );
    assert!(Recording::open(&folder.path().join("pinna-2.wav"), None).unwrap().len > Some(4000));
}

#[test]
fn a_log_begins_with_the_settings_of_that_moment_and_has_each_change() {
    let (mut window, folder) = (Window::playing(), tempfile::tempdir().unwrap());
    window.app().folder = folder.path().into();
    window.click("SRP-PHAT");
    window.press(Key::L);
    window.until("it logs", |app| app.snapshot.logging);
    window.click("Speech only");
    window.slide("of 12.0 s", 6.0);
    window.until("it is there", |app| app.snapshot.time_s > 6.0);
    window.app().close().unwrap();

    let log = std::fs::read_to_string(folder.path().join("pinna-1.jsonl")).unwrap();
    let lines = log.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let settings = lines
        .filter(|line| line["estimator"] == "srp")
        .map(|line| format!("{} {}", line["event"], line["only_speech"]));
    assert_eq!(Vec::from_iter(settings), [r#""start" false"#, r#""settings" true"#, r#""start" true"#]);
}

#[test]
fn a_seek_leaves_the_beam_on_the_talker_that_it_followed() {
    let mut window = Window::playing();
    window.until("the talker is heard", |app| hears(app, 60.0));
    window.0.drag_at([164.0, 160.0].into());
    window.0.drop_at([164.0, 160.0].into());
    window.until("it is followed", |app| app.settings.steer == Steer::Source(1));
    window.slide("of 12.0 s", 8.0);
    window.until("its place is held", |app| {
        matches!(app.settings.steer, Steer::Toward { azimuth_deg: 55.0..65.0, .. })
    });
}

#[test]
fn an_error_is_shown_and_dropped_files_put_it_right() {
    let mut window = Window::replaying("matrix-voice");
    window.shows("the input has 4 channels");
    window.drop_file(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/arrays/respeaker-4mic-hat.toml"));
    window.drop_file(SCENE);
    window.until("the talker is heard", |app| hears(app, 60.0));
    assert!(window.0.query_by_label("Dismiss").is_none());
}

#[test]
fn a_click_steers_at_a_source_or_a_direction() {
    let mut window = Window::playing();
    window.until("the talker is heard", |app| hears(app, 60.0));
    let mut click = |x, y| {
        window.0.drag_at([x, y].into());
        window.0.drop_at([x, y].into());
        window.0.run_steps(3);
        window.app().settings.steer
    };
    assert_eq!(click(164.0, 160.0), Steer::Source(1));
    let Steer::Toward { azimuth_deg, .. } = click(70.0, 220.0) else { panic!("it holds no direction") };
    assert!((azimuth_deg - 180.0).abs() < 12.0, "{azimuth_deg}");
    window.click("Track");
    assert_eq!(window.app().settings.steer, Steer::Track);
}

#[test]
fn a_right_click_ignores_a_sector_until_it_is_taken_back() {
    let mut window = Window::playing();
    window.click("Speech only");
    window.until("the talker is heard", |app| app.settings.only_speech && hears(app, 60.0));
    for pressed in [true, false] {
        let (pos, button, modifiers) = ([164.0, 160.0].into(), PointerButton::Secondary, Default::default());
        window.0.event(Event::PointerButton { pos, button, pressed, modifiers });
    }
    window.until("it is ignored", |app| {
        app.settings.ignore.len() == 1 && !hears(app, 60.0) && app.snapshot.map.cnn[12] > 0.7
    });
    window.click("Ignore (1)");
    window.0.get_by_label_contains("Stop ignoring").click();
    window.until("it is back", |app| hears(app, 60.0));
}
