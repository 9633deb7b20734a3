//! The array files of commercial arrays, embedded.

use crate::error::{Result, refuse};

pub(crate) struct Preset {
    pub id: &'static str,
    pub file: &'static str,
}

impl Preset {
    /// What is in doubt about the geometry, if anything is.
    pub fn doubt(&self) -> Option<&'static str> {
        let line = self.file.lines().find_map(|line| line.strip_prefix("# Unverified: "))?;
        Some(line.trim_end_matches('.'))
    }
}

macro_rules! presets {
    ($($id:literal),*) => {
        &[$(Preset { id: $id, file: include_str!(concat!("../../assets/arrays/", $id, ".toml")) }),*]
    };
}

pub(crate) const ALL: &[Preset] = presets![
    "respeaker-usb-v2",
    "respeaker-4mic-hat",
    "respeaker-6mic",
    "respeaker-4mic-linear",
    "respeaker-xvf3800",
    "respeaker-2mic",
    "minidsp-uma8",
    "minidsp-uma16-v1",
    "minidsp-uma16-v2",
    "matrix-creator",
    "matrix-voice",
    "ps3-eye",
    "kinect-v1",
    "azure-kinect"
];

pub(crate) fn find(name: &str) -> Result<&'static Preset> {
    let wanted = name.to_lowercase();
    if let Some(preset) = ALL.iter().find(|preset| preset.id == wanted) {
        return Ok(preset);
    }
    match closest(&wanted, ALL.iter().map(|preset| preset.id)) {
        Some(id) => refuse!("there is no preset \"{name}\"; did you mean {id}?"),
        None => refuse!("there is no preset \"{name}\"; `pinna arrays` lists them"),
    }
}

/// The one of `known` that `word` may be a misspelling or a part of.
pub(super) fn closest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |other: &str| {
        let is_part = word.len() >= 3 && other.contains(word);
        strsim::normalized_damerau_levenshtein(word, other) + if is_part { 0.6 } else { 0.0 }
    };
    let best = known.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    (likeness(best) >= 0.6).then_some(best)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Array;

    #[test]
    fn every_preset_is_a_valid_array_for_its_own_device() {
        assert_eq!(ALL.len(), 14);
        for preset in ALL {
            let array = Array::preset(preset.id).unwrap();
            assert!(array.channel_map(array.channels.unwrap()).is_ok(), "{}", preset.id);
        }
    }

    #[test]
    fn names_match_in_any_case_and_near_misses_get_a_suggestion() {
        assert_eq!(find("PS3-Eye").unwrap().id, "ps3-eye");
        let message = |name| find(name).err().unwrap().to_string();
        assert!(message("respeaker-usb-2").ends_with("did you mean respeaker-usb-v2?"));
        assert!(message("uma8").ends_with("did you mean minidsp-uma8?"));
        assert!(message("trombone").contains("pinna arrays"));
    }
}
