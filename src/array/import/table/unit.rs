//! Units of length, as tables name them.

use crate::table_row::{Row, words};

/// So many of it make a metre.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Unit(pub f64);

impl Unit {
    pub const METRE: Self = Self(1.0);
    pub const MILLIMETRE: Self = Self(1000.0);

    pub fn named(word: &str) -> Option<Self> {
        let long = word.strip_suffix('s').unwrap_or(word);
        let prefix = long.strip_suffix("metre").or(long.strip_suffix("meter"));
        Some(Self(match (word, prefix) {
            ("m", _) | (_, Some("")) => 1.0,
            ("dm", _) | (_, Some("deci")) => 10.0,
            ("cm", _) | (_, Some("centi" | "zenti")) => 100.0,
            ("mm", _) | (_, Some("milli")) => 1e3,
            ("um" | "µm" | "μm", _) | (_, Some("micro")) => 1e6,
            ("in" | "inch" | "inches", _) => 1.0 / 0.0254,
            ("mil" | "mils" | "thou", _) => 1e3 / 0.0254,
            ("ft" | "foot" | "feet", _) => 1.0 / 0.3048,
            _ => return None,
        }))
    }

    /// The last that a cell names, so that "x in mm" is not in inches.
    pub fn in_cell(cell: &str) -> Option<Self> {
        words(cell).rev().find_map(Self::named)
    }

    /// The one that a title or a comment gives for the table: "(mm)", "in inches" or "units: cm".
    /// One that follows a number, as in "64 mm ring", is that number's own.
    pub fn in_note(note: &Row) -> Option<Self> {
        let text = note.cells.join(" ");
        let tokens = text.split(|letter: char| !letter.is_alphanumeric()).filter(|token| !token.is_empty());
        let tokens: Vec<&str> = tokens.collect();
        let is_stated = |place: usize| {
            let (token, before) = (tokens[place], place.checked_sub(1).map_or("", |before| tokens[before]));
            let is_bracketed = text.contains(&format!("({token})")) || text.contains(&format!("[{token}]"));
            let is_plain_word = ["in", "m", "um", "thou", "foot"].contains(&token);
            is_bracketed
                || ["in", "unit", "units"].contains(&before)
                || !is_plain_word && !before.ends_with(|letter: char| letter.is_ascii_digit())
        };
        (0..tokens.len()).rev().find_map(|place| Self::named(tokens[place]).filter(|_| is_stated(place)))
    }
}
