//! The files that the window itself names and writes. None replaces another.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use eframe::egui::ColorImage;

use super::run::Saved;
use crate::error::{Error, Result};
use crate::output::write_png;

pub(super) fn name_for(folder: &Path, saved: Saved) -> PathBuf {
    free_name(
        folder,
        match saved {
            Saved::Channels => ".wav",
            Saved::Beam => "-beam.wav",
            Saved::Segments => "-segments",
            Saved::Log => ".jsonl",
        },
    )
}

pub(super) fn save_picture(folder: &Path, image: &ColorImage) -> Result<PathBuf> {
    let (path, size) = (free_name(folder, ".png"), (image.width() as u32, image.height() as u32));
    let file = File::create_new(&path).map_err(|error| Error::opening(&path, &error))?;
    write_png(file, &path, size, png::ColorType::Rgba, image.as_raw()).map(|()| path)
}

pub(super) fn save_array(folder: &Path, text: &str) -> Result<PathBuf> {
    let path = free_name(folder, ".toml");
    let written = File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|error| Error::opening(&path, &error)).map(|()| path)
}

/// The first of `pinna-1.wav`, `pinna-2.wav`, … that does not exist.
fn free_name(folder: &Path, ending: &str) -> PathBuf {
    let names = (1u64..).map(|number| folder.join(format!("pinna-{number}{ending}")));
    names.into_iter().find(|path| path.symlink_metadata().is_err()).unwrap_or_default()
}
