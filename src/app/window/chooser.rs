//! The page on which an array and an input are chosen.

use std::path::{Path, PathBuf};

use eframe::egui::{Button, ComboBox, Id, Label, RichText, ScrollArea, TextEdit, Ui};
use serde::{Deserialize, Serialize};

use super::paint::{ALARM, FAINT};
use crate::app::args::{ArrayArgs, FileArgs, LiveArgs};
use crate::app::job::JobInput;
use crate::array::presets;
use crate::error::{Result, refuse};
use crate::input::card::{self, Kind};
use crate::text::count;

const ARRAY_ENDINGS: [&str; 5] = ["toml", "cfg", "xml", "csv", "txt"];
const AUDIO_ENDINGS: [&str; 2] = ["wav", "flac"];

/// The array and the sound card that were used last.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Chosen {
    array: Option<PathBuf>,
    device: Option<String>,
}

pub(super) struct Chooser {
    array: ArrayArgs,
    /// A few words on that array, or what is wrong with it, once it has been read.
    description: Option<Result<String>>,
    /// Whether the field for a file holds that array.
    is_typed: bool,
    last_device: Option<String>,
    /// Ids and names, once they have been asked for.
    pub devices: Option<Vec<(String, String)>>,
    folder: PathBuf,
    /// The folder's folders, recordings and array files, once they have been read.
    entries: Option<Vec<PathBuf>>,
}

impl Chooser {
    pub fn new(chosen: Chosen) -> Self {
        Self {
            array: ArrayArgs::of(chosen.array.unwrap_or(presets::ALL[0].id.into())),
            description: None,
            is_typed: false,
            last_device: chosen.device,
            devices: None,
            folder: std::env::current_dir().unwrap_or_else(|_| "/".into()),
            entries: None,
        }
    }

    pub fn chosen(&self) -> Chosen {
        // The next start may be in another folder.
        let file = std::path::absolute(&self.array.array).ok().filter(|_| preset_id(&self.array).is_none());
        Chosen { array: file.or(Some(self.array.array.clone())), device: self.last_device.clone() }
    }

    /// Takes over the array and the sound card of an input that is opened.
    pub fn follow(&mut self, input: &JobInput) {
        if let JobInput::Replay(_, array) | JobInput::Live(_, array) = input {
            (self.array, self.description) = (array.clone(), None);
        }
        if let JobInput::Live(live, _) = input {
            self.last_device = live.device.clone();
        }
    }

    /// An array file becomes the array, and anything else is to be replayed. One that cannot be read changes nothing.
    pub fn take_file(&mut self, path: PathBuf) -> Result<Option<JobInput>> {
        if ends_in(&path, &ARRAY_ENDINGS) {
            let array = ArrayArgs { array: path, ..self.array.clone() };
            (self.description, self.array) = (Some(Ok(describe(&array)?)), array);
            return Ok(None);
        }
        check_is_file(&path)?;
        let recording = FileArgs::of(path);
        recording.open().and_then(|_| describe(&self.array))?;
        Ok(Some(JobInput::Replay(recording, self.array.clone())))
    }

    /// Returns the input that was chosen, and whether to go back to the run.
    pub fn show(&mut self, ui: &mut Ui, can_return: bool) -> (Result<Option<JobInput>>, bool) {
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
        let description = self.description.get_or_insert_with(|| describe(&self.array));
        let text = match description {
            Ok(words) => RichText::new(&*words).color(FAINT),
            Err(error) => RichText::new(error.to_string()).color(ALARM),
        };
        ui.add(Label::new(text).wrap());
        let has_array = description.is_ok();
        ui.separator();
        let (live, file) = ui.columns_const(|[left, right]| {
            (left.add_enabled_ui(has_array, |ui| self.device_list(ui)).inner, self.file_list(right))
        });
        (file.map_or(Ok(chosen.or(live)), |path| self.take_file(path)), back)
    }

    fn array_row(&mut self, ui: &mut Ui) {
        let (name, preset, before) =
            (ui.strong("Your array"), preset_id(&self.array), self.array.array.clone());
        let presets =
            ComboBox::from_id_salt("preset").selected_text(preset.unwrap_or("Presets")).height(400.0);
        let presets = presets.show_ui(ui, |ui| {
            for preset in presets::ALL {
                ui.selectable_value(&mut self.array.array, preset.id.into(), preset.id);
            }
        });
        presets.response.labelled_by(name.id);
        let hint = ui.label("or an array file:");
        // A file's name may begin with a preset's, so what is being typed stays.
        let id = Id::unique("array file");
        let is_shown = preset.is_none() || self.is_typed && ui.memory(|memory| memory.has_focus(id));
        let mut text = if is_shown { before.to_string_lossy().into_owned() } else { String::new() };
        let field = TextEdit::singleline(&mut text)
            .id(id)
            .hint_text("its path, or pick it below")
            .desired_width(f32::INFINITY);
        let is_changed = ui.add(field).labelled_by(hint.id).changed();
        self.is_typed = is_changed || is_shown;
        if is_changed {
            self.array.array = text.into();
        }
        if self.array.array != before {
            self.description = None;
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
        let last =
            self.last_device.as_ref().filter(|last| ui.button(format!("As last time: {last}")).clicked());
        let mut chosen =
            ui.button("The one that fits the array").clicked().then_some(None).or(last.cloned().map(Some));
        ScrollArea::vertical().id_salt("devices").auto_shrink(false).show(ui, |ui| {
            for (id, name) in devices {
                if ui.add(Button::new(format!("{name} ({id})")).truncate()).clicked() {
                    chosen = Some(Some(id.clone()));
                }
            }
        });
        chosen.map(|device| JobInput::Live(LiveArgs { device, ..LiveArgs::default() }, self.array.clone()))
    }

    fn file_list(&mut self, ui: &mut Ui) -> Option<PathBuf> {
        ui.horizontal(|ui| {
            ui.strong("Replay a recording");
            ui.label("or drop one on the window");
        });
        let mut clicked = None;
        ui.horizontal(|ui| {
            clicked = self.folder.parent().filter(|_| ui.button("Up").clicked()).map(Path::to_owned);
            ui.add(Label::new(self.folder.to_string_lossy()).truncate());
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
        Some(path)
    }
}

fn preset_id(array: &ArrayArgs) -> Option<&'static str> {
    presets::ALL.iter().map(|preset| preset.id).find(|&id| array.array == Path::new(id))
}

fn describe(array: &ArrayArgs) -> Result<String> {
    if array.array.as_os_str().is_empty() {
        refuse!("choose a preset or an array file");
    }
    if preset_id(array).is_none() {
        check_is_file(&array.array)?;
    }
    let array = array.load()?;
    Ok(format!(
        "{}: {}, {}",
        array.name(),
        count(array.mics().len(), "microphone"),
        array.axes().shape.name()
    ))
}

/// Reading a pipe or a device could freeze the window.
fn check_is_file(path: &Path) -> Result<()> {
    if path.exists() && !path.is_file() {
        refuse!("{} is not a file; choose one", path.display());
    }
    Ok(())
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
