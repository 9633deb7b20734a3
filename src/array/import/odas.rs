//! The microphones, the channel map and the input's format from an ODAS configuration.
//!
//! The file is libconfig. Its few keys that matter here have names of their own, so a list of its
//! words is enough, and the rest of its grammar is passed over.

use crate::array::{Array, Mic};
use crate::error::{Result, refuse};

pub(super) fn is_odas(text: &str) -> bool {
    let words = words(text);
    !text.contains("position_m") && words.contains(&"mics") && words.contains(&"mu")
}

pub(super) fn parse(text: &str) -> Result<Array> {
    let words = words(text);
    let after = |key: &str| words.iter().position(|word| *word == key).map_or(&[][..], |at| &words[at + 1..]);
    let numbers = |words: &[&str]| words.iter().map_while(|word| word.parse().ok()).collect::<Vec<f32>>();
    let whole = |key| after(key).first().and_then(|word| word.parse::<u32>().ok());

    // Other sections have a `mu` too, of one number.
    let mus = after("mics").split(|word| *word == "mu").skip(1).map(numbers);
    let positions_m: Vec<[f32; 3]> = mus.filter_map(|numbers| numbers.try_into().ok()).collect();
    let mut map: Vec<usize> = after("map").iter().map_while(|word| word.parse().ok()).collect();
    if map.is_empty() {
        map.extend(1..=positions_m.len());
    }
    if map.len() != positions_m.len() || map.contains(&0) {
        refuse!(
            "mapping.map has {} channels for {} microphones; it needs one for each, counted from 1",
            map.len(),
            positions_m.len()
        );
    }
    let mut array =
        Array::new(map.into_iter().zip(positions_m).map(|(channel, at)| Mic::new(channel - 1, at)))?;
    array = array.with_input(whole("nChannels").map(|channels| channels as usize), whole("fS"))?;
    match after("speedofsound") {
        ["mu", rest @ ..] => {
            numbers(rest).into_iter().take(1).try_fold(array, Array::with_speed_of_sound_m_s)
        }
        _ => Ok(array),
    }
}

/// Names and numbers, without comments and punctuation.
fn words(mut text: &str) -> Vec<&str> {
    let in_word = |letter: char| letter.is_alphanumeric() || "+-._".contains(letter);
    let mut words = Vec::new();
    while let Some(first) = text.chars().next() {
        let skipped =
            [("#", "\n"), ("//", "\n"), ("/*", "*/"), ("\"", "\"")].into_iter().find_map(|(open, close)| {
                text.strip_prefix(open).map(|inside| inside.split_once(close).map_or("", |(_, rest)| rest))
            });
        text = skipped.unwrap_or_else(|| {
            let (word, rest) = text
                .split_at(text.find(|letter| !in_word(letter)).unwrap_or(text.len()).max(first.len_utf8()));
            words.extend(in_word(first).then_some(word));
            rest
        });
    }
    words
}
