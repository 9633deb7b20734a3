//! The files that the window saves.

use eframe::egui::Key;
use egui_kittest::kittest::{NodeT, Queryable};

use super::Window;
use crate::input::file::Recording;

#[test]
fn all_that_can_be_saved_starts_and_stops_without_overwriting() {
    let mut window = Window::playing();
    let folder = window.own_folder();
    window.click("Pause");
    window.slide("of 12.0 s", 0.0);
    std::fs::write(folder.path().join("pinna-1.wav"), "kept").unwrap();
    let tick_all = |window: &mut Window| {
        for name in ["Raw channels", "The beam", "The segments", "The log"] {
            window.click("Save");
            window.click(name);
        }
    };
    tick_all(&mut window);
    window.click("Play");
    window.until("the talker is in mid-segment", |app| {
        app.snapshot.saving.len() == 4 && app.snapshot.time_s > 2.5
    });
    tick_all(&mut window);
    window.until("all have stopped", |app| app.snapshot.saving.is_empty());
    window.app().close().unwrap();

    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert!(
        read("pinna-1.wav") == "kept" && read("pinna-1.jsonl").lines().last().unwrap().contains("\"end\"")
    );
    let segment = std::fs::read_dir(folder.path().join("pinna-1-segments"))
        .unwrap()
        .flatten()
        .map(|entry| entry.path())
        .min();
    for (path, channels) in [("pinna-2.wav".into(), 4), ("pinna-1-beam.wav".into(), 1), (segment.unwrap(), 1)]
    {
        let recording = Recording::open(&folder.path().join(&path), None).unwrap();
        assert!(
            recording.format.channels == channels && recording.len > Some(16_000),
            "{path:?}: {:?}",
            recording.len
        );
    }
}

#[test]
fn at_the_end_of_a_recording_nothing_is_saved() {
    let mut window = Window::playing();
    let folder = window.own_folder();
    window.slide("of 12.0 s", 11.9);
    window.until("it ends", |app| app.snapshot.ended);
    [Key::R, Key::M, Key::G, Key::L].into_iter().for_each(|key| window.press(key));
    window.shows("there is nothing to save");
    window.click("Save");
    assert!(window.0.get_by_label("Raw channels").accesskit_node().is_disabled());
    window.app().close().unwrap();
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_log_begins_with_the_settings_of_that_moment_and_has_each_change() {
    let mut window = Window::playing();
    let folder = window.own_folder();
    window.click("SRP-PHAT");
    window.press(Key::L);
    window.until("it logs", |app| !app.snapshot.saving.is_empty());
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
