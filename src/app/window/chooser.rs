//! The page on which an array and an input are chosen.

use std::path::{Path, PathBuf};

use eframe::egui::{Button, ComboBox, ScrollArea, TextEdit, Ui};

use crate::app::args::{ArrayArgs, FileArgs, LiveArgs};
use crate::app::job::JobInput;
use crate::array::presets;
use crate::input::card::{self, Kind};

const ARRAY_ENDINGS: [&str; 5] = ["toml", "cfg", "xml", "csv", "txt"];
const AUDIO_ENDINGS: [&str; 2] = ["wav", "flac"];

pub(super) struct Chooser {
    array: ArrayArgs,
    /// Ids and names, once they have been asked for.
    pub devices: Option<Vec<(String, String)>>,
    folder: PathBuf,
    /// The folder's folders, recordings and array files, once they have been read.
    entries: Option<Vec<PathBuf>>,
}

impl Chooser {
    pub fn new(array: Option<&ArrayArgs>) -> Self {
        let first_preset =
            || ArrayArgs { array: presets::ALL[0].id.into(), rotate: None, speed_of_sound: None };
        let folder = std::env::current_dir().unwrap_or_else(|_| "/".into());
        Self { array: array.cloned().unwrap_or_else(first_preset), devices: None, folder, entries: None }
    }

    /// An array file becomes the array. Anything else is to be replayed.
    pub fn take_file(&mut self, path: PathBuf) -> Option<JobInput> {
        if ends_in(&path, &ARRAY_ENDINGS) {
            self.array.array = path;
            return None;
        }
        Some(JobInput::Replay(FileArgs::of(path), self.array.clone()))
    }

    /// Returns the input that was chosen, and whether to go back to the run.
    pub fn show(&mut self, ui: &mut Ui, can_return: bool) -> (Option<JobInput>, bool) {
        let (mut chosen, mut back) = (None, false);
        ui.horizontal(|ui| {
            back = can_return && ui.button("Back").clicked();
            ui.heading("pinna");
            ui.label("shows where sounds come from. New here?");
            if ui.button("Play the demo").clicked() {
                chosen = Some(JobInput::Demo);
            }
        });
        ui.separator();
        ui.horizontal(|ui| self.array_row(ui));
        ui.separator();
        ui.columns(2, |columns| {
            let live = self.device_list(&mut columns[0]);
            chosen = chosen.take().or(live).or(self.file_list(&mut columns[1]));
        });
        (chosen, back)
    }

    fn array_row(&mut self, ui: &mut Ui) {
        let name = ui.strong("Your array");
        let mut text = self.array.array.to_string_lossy().into_owned();
        let before = text.clone();
        ComboBox::from_id_salt("preset")
            .selected_text("Presets")
            .height(400.0)
            .show_ui(ui, |ui| {
                for preset in presets::ALL {
                    ui.selectable_value(&mut text, preset.id.to_owned(), preset.id);
                }
            })
            .response
            .labelled_by(name.id);
        let hint = ui.label("or an array file:");
        ui.add(TextEdit::singleline(&mut text).desired_width(f32::INFINITY)).labelled_by(hint.id);
        if text != before {
            self.array.array = text.into();
        }
    }

    fn device_list(&mut self, ui: &mut Ui) -> Option<JobInput> {
        ui.horizontal(|ui| {
            ui.strong("Listen to a sound card");
            if ui.button("Look again").clicked() {
                self.devices = None;
            }
        });
        let devices = self.devices.get_or_insert_with(|| {
            let mut cards = card::inputs().unwrap_or_default();
            cards.sort_by_key(|card| card.kind != Kind::Direct);
            cards.into_iter().map(|card| (card.id, card.name)).collect()
        });
        if devices.is_empty() {
            ui.label("There is no sound input. Plug the array in, and look again.");
            return None;
        }
        let mut chosen = ui.button("The one that fits the array").clicked().then_some(None);
        ScrollArea::vertical().id_salt("devices").auto_shrink(false).show(ui, |ui| {
            for (id, name) in devices {
                if ui.add(Button::new(format!("{name} ({id})")).truncate()).clicked() {
                    chosen = Some(Some(id.clone()));
                }
            }
        });
        chosen.map(|device| JobInput::Live(LiveArgs { device, ..LiveArgs::default() }, self.array.clone()))
    }

    fn file_list(&mut self, ui: &mut Ui) -> Option<JobInput> {
        ui.horizontal(|ui| {
            ui.strong("Replay a recording");
            ui.label("or drop one on the window");
        });
        let mut clicked = None;
        ui.horizontal(|ui| {
            clicked = self.folder.parent().filter(|_| ui.button("Up").clicked()).map(Path::to_owned);
            ui.add(eframe::egui::Label::new(self.folder.to_string_lossy()).truncate());
        });
        let entries = self.entries.get_or_insert_with(|| list(&self.folder));
        ScrollArea::vertical().id_salt("files").auto_shrink(false).show_rows(
            ui,
            24.0,
            entries.len(),
            |ui, rows| {
                for path in &entries[rows] {
                    let name = path.file_name().unwrap_or_default().to_string_lossy();
                    let name = if path.is_dir() { format!("{name}/") } else { name.into_owned() };
                    if ui.add(Button::new(name).frame_when_inactive(false).truncate()).clicked() {
                        clicked = Some(path.clone());
                    }
                }
            },
        );
        let path = clicked?;
        self.entries = None;
        if path.is_dir() {
            self.folder = path;
            return None;
        }
        self.take_file(path)
    }
}

fn list(folder: &Path) -> Vec<PathBuf> {
    let visible = std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<PathBuf> = visible.map(|entry| entry.path()).collect();
    paths.retain(|path| path.is_dir() || ends_in(path, &AUDIO_ENDINGS) || ends_in(path, &ARRAY_ENDINGS));
    paths.sort_by_cached_key(|path| (path.is_dir(), path.clone()));
    paths
}

fn ends_in(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|ending| endings.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}
