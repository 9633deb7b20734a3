//! The microphones, their directions, the spatial filters and the input's format from an ODAS configuration.
//!
//! The file is libconfig. Its few keys that matter here have names of their own, so a list of its
//! words is enough, and the rest of its grammar is passed over.

use glam::Vec3;

use crate::array::{Array, Cone, Mic};
use crate::error::{Result, refuse};

pub(super) fn is_odas(text: &str) -> bool {
    let words = words(text);
    !text.contains("position_m") && words.contains(&"mics") && words.contains(&"mu")
}

pub(super) fn parse(text: &str) -> Result<Array> {
    let words = words(text);
    let after = |key: &str| words.iter().position(|word| *word == key).map_or(&[][..], |at| &words[at + 1..]);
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
    array = aim(array, &words)?;
    match after("speedofsound") {
        ["mu", rest @ ..] => {
            numbers(rest).into_iter().take(1).try_fold(array, Array::with_speed_of_sound_m_s)
        }
        _ => Ok(array),
    }
}

/// ODAS multiplies the gains of the microphones' directivity and of all filters, so a source must pass each.
fn aim(mut array: Array, words: &[&str]) -> Result<Array> {
    let (of_mics, filters) = (cones(words, "mics")?, cones(words, "spatialfilter")?);
    let common = of_mics.first().filter(|first| of_mics.iter().all(|cone| cone == *first));
    let limits = |cone: &&Cone| cone.angles_deg()[2] < 180.0;
    array.spatial_filters = common.into_iter().chain(&filters).filter(limits).copied().collect();

    // A direction that lies in the array's own plane, or above a level line, chooses no side.
    let mean = of_mics.iter().map(|cone| cone.axis()).sum::<Vec3>();
    let mean = (mean.length() > 0.1).then_some(mean);
    let mut sides = array.spatial_filters.iter().map(|cone| cone.axis()).chain(mean);
    Ok(sides.find_map(|side| array.clone().with_facing(side.into()).ok()).unwrap_or(array.clone()))
}

/// Each `direction` of a section, as far as the second of its angles, at which ODAS passes nothing.
fn cones(words: &[&str], section: &str) -> Result<Vec<Cone>> {
    let from_start =
        words.iter().position(|word| word.starts_with(section)).map_or(&[][..], |at| &words[at + 1..]);
    let mut sections = from_start.split(|word| *word == "mics" || word.starts_with("spatialfilter"));
    let own = sections.next().unwrap_or_default();
    let values = |key: &'static str| own.split(move |word| *word == key).skip(1).map(numbers);
    let angles = values("angle").map(Some).chain(std::iter::repeat(None));
    let cone = |(place, (direction, angles)): (usize, (Vec<f32>, Option<Vec<f32>>))| match (
        &direction[..],
        angles.as_deref().unwrap_or(&[180.0; 2]),
    ) {
        (&[x, y, z], &[_, radius_deg])
            if Vec3::new(x, y, z).try_normalize().is_some() && radius_deg > 0.0 =>
        {
            Cone::around(Vec3::new(x, y, z), radius_deg.min(180.0))
        }
        _ => refuse!(
            "entry {} of `{section}` needs a `direction` of three numbers that are not all 0, and an `angle` of two",
            place + 1
        ),
    };
    // Some files give a microphone with no directivity the direction 0.
    let is_aimed = |(_, (direction, _)): &(usize, (Vec<f32>, _))| section != "mics" || direction != &[0.0; 3];
    values("direction").zip(angles).enumerate().filter(is_aimed).map(cone).collect()
}

fn numbers(words: &[&str]) -> Vec<f32> {
    words.iter().map_while(|word| word.parse().ok()).collect()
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
