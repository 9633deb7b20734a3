//! Finds the card for an array, and the settings to open it with.

use cpal::SampleFormat;

use super::cards::{Alias, Card, Kind, card_id, inputs, plugin};
use super::probe::{self, Offer, OpenError, Settings};
use crate::array::{Array, MAX_REFERENCES};
use crate::dsp::RATE_HZ;
use crate::error::{Error, Result, refuse};
use crate::text::count;

/// Half a hop. A card's buffer can be as small as two periods, so a shorter one could leave too little
/// slack for a thread without real-time priority.
const PERIOD_S: f32 = 0.024;

/// A preset's `device`, and another product that has that in its name too.
const NAMESAKES: [(&str, &str); 3] =
    [("ReSpeaker", "XVF3800"), ("micArray", "micArray16"), ("Kinect", "Azure Kinect")];

/// A card, and how to open it.
#[derive(Clone)]
pub(super) struct Choice {
    pub card: Card,
    pub alias: Alias,
    pub settings: Settings,
}

/// `wanted` is an id or part of a name.
pub(super) fn choose(array: &Array, wanted: Option<&str>) -> Result<Choice> {
    let Some(wanted) = wanted else { return choose_by_array(array, &listed_inputs()?) };
    let (card, alias) = find(wanted, "--device")?;
    settle(array, &card, alias.as_ref())
}

/// The input that `wanted` names, with as many of two channels as it has, at `rate_hz` if it has that.
pub(super) fn choose_reference(wanted: &str, rate_hz: u32) -> Result<Choice> {
    let (card, alias) = find(wanted, "--reference a file, or")?;
    configure(&card, alias.as_ref(), Some(rate_hz), |offered| {
        match offered.iter().rfind(|&&channels| channels <= MAX_REFERENCES) {
            Some(&channels) => Ok(channels),
            None => refuse!("the reference {} has over two channels; name an input with one or two", card.id),
        }
    })
}

fn listed_inputs() -> Result<Vec<Card>> {
    let cards = inputs()?;
    if cards.is_empty() {
        refuse!(
            "there is no sound input; plug the array in. If it is, check that you are in the group `audio`"
        );
    }
    Ok(cards)
}

/// The card that `wanted` names, and the alias if it names one. `flag` is what gave the name.
fn find(wanted: &str, flag: &str) -> Result<(Card, Option<Alias>)> {
    let wanted = wanted.strip_prefix("alsa:").unwrap_or(wanted);
    if let Some(card) = Card::of_server(wanted) {
        return Ok((card, None));
    }
    let cards = listed_inputs()?;
    if let Some(card) = cards.iter().find(|card| card.id == card_id(wanted)) {
        return Ok((card.clone(), card.alias(plugin(wanted)).cloned()));
    }
    match cards.iter().filter(|card| is_called(card, wanted)).collect::<Vec<_>>()[..] {
        [card] => Ok((card.clone(), None)),
        [] => refuse!(
            "no input is called \"{wanted}\"; plug it in, or give {flag} one of these:{}",
            listing(&cards)
        ),
        ref several => refuse!(
            "\"{wanted}\" fits several inputs; give {flag} one of these:{}",
            listing(several.iter().copied())
        ),
    }
}

fn choose_by_array(array: &Array, cards: &[Card]) -> Result<Choice> {
    let (name, hint) = (array.name(), array.device.as_deref());
    let mut candidates: Vec<&Card> =
        cards.iter().filter(|card| hint.is_none_or(|hint| is_meant(card, hint))).collect();
    // A sound server or an ADMAIF input fits any array, so it is taken only if nothing else is named.
    if hint.is_none() || candidates.iter().any(|card| card.kind == Kind::Direct) {
        candidates.retain(|card| card.kind == Kind::Direct);
    }
    if let (Some(hint), []) = (hint, &candidates[..]) {
        refuse!(
            "the array \"{name}\" is on a card called \"{hint}\", and there is none; plug it in, or give --device one of these:{}",
            listing(cards)
        );
    }
    let mut outcomes: Vec<Result<Choice>> = candidates.iter().map(|card| settle(array, card, None)).collect();
    let fitting: Vec<Choice> = outcomes.iter().flatten().cloned().collect();
    match &fitting[..] {
        [choice] => Ok(choice.clone()),
        [] if outcomes.len() == 1 => outcomes.remove(0),
        [] => refuse!(
            "no input fits the array \"{name}\"; plug it in, or give --device one of these:{}",
            listing(cards)
        ),
        several => refuse!(
            "several inputs fit the array \"{name}\"; give --device one of these:{}",
            listing(several.iter().map(|choice| &choice.card))
        ),
    }
}

/// Whether `card` is the one that an array's `device` names.
fn is_meant(card: &Card, hint: &str) -> bool {
    let is_another = |&(own, other): &(&str, &str)| hint.eq_ignore_ascii_case(own) && is_called(card, other);
    is_called(card, hint) && !NAMESAKES.iter().any(is_another)
}

fn is_called(card: &Card, part: &str) -> bool {
    [&card.id, &card.name].iter().any(|name| name.to_lowercase().contains(&part.to_lowercase()))
}

fn listing<'a>(cards: impl IntoIterator<Item = &'a Card>) -> String {
    let (unrouted, others): (Vec<&Card>, Vec<&Card>) =
        cards.into_iter().partition(|card| card.kind == Kind::Unrouted);
    let mut lines: String =
        others.iter().map(|card| format!("\n  {}  {} ({})", card.id, card.name, card.summary())).collect();
    if let Some(first) = unrouted.first() {
        lines += &format!("\n  {} and the like: {}", first.id, count(unrouted.len(), "ADMAIF input"));
    }
    lines
}

/// Works out the settings for an array's card. `named` is the alias that the user asked for, if any.
fn settle(array: &Array, card: &Card, named: Option<&Alias>) -> Result<Choice> {
    configure(card, named, array.sample_rate_hz, |offered| {
        let fitting = offered.iter().copied().filter(|&channels| array.channel_map(channels).is_ok());
        // A server gives any number, so it is asked for enough to reach the references too.
        let lacks_references = |channels| array.reference_channels().iter().any(|&own| own >= channels);
        fitting
            .min_by_key(|&channels| (Some(channels) != array.channels, lacks_references(channels), channels))
            .ok_or_else(|| wrong_channels(array, card, offered))
    })
}

/// `pick_channels` chooses among the numbers of channels that the card offers.
fn configure(
    card: &Card,
    named: Option<&Alias>,
    wanted_hz: Option<u32>,
    pick_channels: impl FnOnce(&[usize]) -> Result<usize>,
) -> Result<Choice> {
    let id = &card.id;
    let trouble = |trouble: OpenError| trouble.error(id);
    let source = card.source(named);
    let abilities = probe::abilities(&source.id, wanted_hz).map_err(trouble)?;
    let channels = pick_channels(&abilities.channels)?;
    // Without a wish: the slowest rate that loses nothing, or else the fastest.
    let mut rates_hz = abilities.rates_hz;
    rates_hz
        .sort_by_key(|&rate_hz| (Some(rate_hz) != wanted_hz, rate_hz < RATE_HZ, rate_hz.abs_diff(RATE_HZ)));
    for rate_hz in rates_hz {
        let period_len = (PERIOD_S * rate_hz as f32).round() as u32;
        let Some(offer) = probe::offer(&source.id, rate_hz, channels, period_len).map_err(trouble)? else {
            continue;
        };
        let (alias, sample_format) = match (offer.format, card.alias("plughw")) {
            (Some(format), _) => (source, format),
            // At the hardware's own rate and channels, `plug` only widens the samples.
            (None, Some(plug)) => (plug, SampleFormat::I32),
            (None, None) => refuse!(
                "{id} has only packed or unusual samples; in ~/.asoundrc, add \
                 `pcm.array {{ type plug slave.pcm \"{id}\" hint.show on }}`, and use --device array"
            ),
        };
        let Offer { period_len, buffer, .. } = offer;
        let settings = Settings { rate_hz, channels, sample_format, period_len, buffer };
        return Ok(Choice { card: card.clone(), alias: alias.clone(), settings });
    }
    refuse!("{id} has no rate from 8 to 192 kHz with {channels} channels; see `pinna devices`")
}

fn wrong_channels(array: &Array, card: &Card, offered: &[usize]) -> Error {
    let (most, name) = (offered.last().copied().unwrap_or(0), array.name());
    let needed = array.channels.unwrap_or_else(|| array.needed_channels());
    let cure = if most < needed {
        "Most USB arrays come with firmware that gives only processed audio: flash the one with raw channels"
    } else {
        "Name the array that it is, or correct `channels` in the array file"
    };
    Error::Input(format!(
        "{} ({}) has {}, and the array \"{name}\" needs {needed}. {cure}",
        card.id,
        card.name,
        count(most, "channel")
    ))
}

impl Card {
    /// Its channels and rates, or why it does not open.
    pub fn summary(&self) -> String {
        let listed = |values: Vec<String>| match &values[..] {
            [first, _, _, .., last] => format!("{first} to {last}"),
            _ => values.join(", "),
        };
        match self.abilities() {
            Err(trouble) => trouble.in_brief().into(),
            Ok(abilities) => format!(
                "channels: {}; kHz: {}",
                listed(abilities.channels.iter().map(usize::to_string).collect()),
                listed(
                    abilities.rates_hz.iter().map(|&rate_hz| (rate_hz as f32 / 1e3).to_string()).collect()
                )
            ),
        }
    }
}
