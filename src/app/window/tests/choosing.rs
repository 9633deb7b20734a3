//! Choosing an array and an input, checking them, and remembering them.

use eframe::egui::accesskit::Role;
use egui_kittest::kittest::Queryable;

use super::{Memory, SCENE, Window, hears};
use crate::Array;

const HAT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/arrays/respeaker-4mic-hat.toml");

impl Window {
    fn array_file(&self) -> String {
        self.0.get_by_role(Role::TextInput).value().unwrap_or_default()
    }
}

#[test]
fn an_error_is_shown_and_dropped_files_put_it_right() {
    let mut window = Window::replaying(SCENE, "matrix-voice");
    window.shows("the input has 4 channels");
    window.drop_file(HAT);
    window.drop_file(SCENE);
    window.until("the talker is heard", |app| hears(app, 60.0));
    assert!(!window.has("Dismiss"));
}

#[test]
fn a_junk_file_is_refused_at_once_and_changes_nothing() {
    let mut window = Window::playing();
    let folder = window.own_folder();
    for name in ["junk.toml", "junk.wav"] {
        std::fs::write(folder.path().join(name), "junk").unwrap();
        window.drop_file(folder.path().join(name));
        window.shows(name);
        window.click("Dismiss");
    }
    window.until("it plays on", |app| hears(app, 60.0));
    window.click("Open…");
    // A preset is no file.
    assert_eq!(window.0.get_by_role(Role::ComboBox).value().unwrap(), "respeaker-4mic-hat");
    assert_eq!(window.array_file(), "");
    window.0.get_by_role(Role::TextInput).focus();
    window.0.get_by_role(Role::TextInput).type_text(folder.path().join("junk.toml").to_str().unwrap());
    window.shows("junk.toml");
}

#[test]
fn a_file_can_be_typed_whose_name_begins_with_a_presets() {
    let mut window = Window::open(None, Memory::default());
    window.0.get_by_role(Role::TextInput).focus();
    for part in ["matrix-voice", ".toml"] {
        window.0.get_by_role(Role::TextInput).type_text(part);
        window.0.run_steps(3);
    }
    assert_eq!(window.array_file(), "matrix-voice.toml");
}

#[test]
fn the_layout_and_the_array_are_remembered() {
    let mut window = Window::replaying(SCENE, HAT);
    window.shows("Hide Sky");
    window.click("Hide Sky");
    let stored = serde_json::to_string(&window.app().memory()).unwrap();

    let mut window = Window::open(None, serde_json::from_str::<Memory>(&stored).unwrap());
    assert_eq!(window.array_file(), HAT);
    window.click("Play the demo");
    window.shows("Hide Correlation");
    assert!(!window.has("Hide Sky"));
}

#[test]
fn a_check_finds_swapped_channels_and_one_click_puts_them_right() {
    let folder = tempfile::tempdir().unwrap();
    let mut mics = Array::preset("respeaker-4mic-hat").unwrap().mics().to_vec();
    (mics[0].channel, mics[1].channel) = (mics[1].channel, mics[0].channel);
    std::fs::write(folder.path().join("swapped.toml"), Array::new(mics).unwrap().to_toml()).unwrap();
    let mut window = Window::replaying(SCENE, folder.path().join("swapped.toml"));
    window.app().folder = folder.path().into();
    window.shows("Check");
    window.click("Check");
    window.shows("A fault was found");
    window.0.run_steps(3);
    window.click("Use the corrected array");
    window.shows("pinna-1.toml, which is now the array");
    window.click("Check");
    window.shows("All is well");
}
