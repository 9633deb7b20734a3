//! The inputs that ALSA offers, with each card's many aliases gathered under one id.

use cpal::traits::{DeviceTrait, HostTrait};

use super::{host, unavailable};
use crate::error::Result;

/// Converters and bridges that ALSA lists as if they were devices. Opening some of them would
/// contact a server.
pub(crate) const PLUGINS: [&str; 12] = [
    "null",
    "jack",
    "oss",
    "lavrate",
    "samplerate",
    "speexrate",
    "speex",
    "upmix",
    "vdownmix",
    "a52",
    "dmix",
    "usbstream",
];
/// A Jetson's own card from JetPack 5 on, and before that on most modules and on a Xavier NX.
const JETSON_CARDS: [&str; 3] = ["CARD=APE,", "CARD=tegrasnd", "CARD=jetsonxaviernx"];
const SERVERS: [&str; 5] = ["default", "sysdefault", "pulse", "pipewire", "dsnoop"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A card, or a device from the user's own ALSA configuration.
    Direct,
    /// Goes through a sound server, which remixes to any number of channels that is asked for.
    Server,
    /// One of a Jetson's ADMAIF inputs, which carry nothing until they are routed to a port.
    Unrouted,
}

#[derive(Clone)]
pub(super) struct Alias {
    pub id: String,
    /// cpal has only the devices that ALSA lists.
    pub device: Option<cpal::Device>,
}

#[derive(Clone)]
pub(crate) struct Card {
    /// For hardware `hw:CARD=name,DEV=n`, which stays the same when it is plugged in again.
    pub id: String,
    pub name: String,
    pub kind: Kind,
    pub(super) aliases: Vec<Alias>,
}

impl Card {
    /// One input of the sound server, if `wanted` names one: as `pulse:NAME`, or a monitor by its name alone.
    pub(super) fn of_server(wanted: &str) -> Option<Self> {
        let name = wanted.strip_prefix("pulse:").or(wanted.ends_with(".monitor").then_some(wanted))?;
        let id = format!("pulse:{name}");
        let aliases = vec![Alias { id: id.clone(), device: None }];
        Some(Self { id, name: "the sound server".into(), kind: Kind::Server, aliases })
    }

    /// Its alias through the plugin `prefix`, such as `plughw`.
    pub(super) fn alias(&self, prefix: &str) -> Option<&Alias> {
        self.aliases.iter().find(|alias| plugin(&alias.id) == prefix)
    }

    /// The alias to ask about the card: the one that was `named`, unless that is `plughw`, whose
    /// answers are not the hardware's.
    pub(super) fn source<'a>(&'a self, named: Option<&'a Alias>) -> &'a Alias {
        named.filter(|alias| plugin(&alias.id) != "plughw").or(self.alias("hw")).unwrap_or(&self.aliases[0])
    }
}

pub(crate) fn inputs() -> Result<Vec<Card>> {
    let host = host()?;
    let mut cards: Vec<Card> = Vec::new();
    for device in host.input_devices().map_err(unavailable)? {
        let (Ok(id), Ok(description)) = (device.id(), device.description()) else { continue };
        let alias = Alias { id: id.id().to_owned(), device: Some(device) };
        if PLUGINS.contains(&plugin(&alias.id)) {
            continue;
        }
        let (id, name) = (card_id(&alias.id), description.name().trim_end_matches([',', ' ']));
        if let Some(card) = cards.iter_mut().find(|card| card.id == id) {
            card.aliases.push(alias);
            continue;
        }
        let kind = if is_admaif(&id, name) {
            Kind::Unrouted
        } else if SERVERS.contains(&id.as_str()) {
            Kind::Server
        } else {
            Kind::Direct
        };
        cards.push(Card { id, name: name.to_owned(), kind, aliases: vec![alias] });
    }
    Ok(cards)
}

/// The name of such an input can be empty, and then only the card or the PCM's own id tells.
fn is_admaif(id: &str, name: &str) -> bool {
    let pcm_id = || {
        let (card, device) = id.split_once(",DEV=")?;
        let info =
            alsa::Ctl::new(card, false).ok()?.pcm_info(device.parse().ok()?, 0, alsa::Direction::Capture);
        info.ok()?.get_id().ok().map(str::to_owned)
    };
    JETSON_CARDS.iter().any(|card| id.contains(card))
        || name.contains("ADMAIF")
        || pcm_id().is_some_and(|pcm_id| pcm_id.contains("ADMAIF"))
}

pub(crate) fn plugin(alias: &str) -> &str {
    alias.split(':').next().unwrap_or(alias)
}

/// The id of the card that an ALSA name such as `plughw:1,0` or `front:CARD=Array` leads to.
pub(crate) fn card_id(alias: &str) -> String {
    let Some((_, arguments)) = alias.split_once(':') else { return alias.to_owned() };
    if !arguments.contains("CARD=") && !plugin(alias).ends_with("hw") {
        return alias.to_owned();
    }
    let mut values =
        arguments.split(',').map(|argument| argument.rsplit('=').next().unwrap_or(argument).trim());
    let (card, device) = (values.next().unwrap_or(""), values.next().unwrap_or("0"));
    let by_number = card.parse().ok().and_then(|number| {
        let info = alsa::Ctl::from_card(&alsa::Card::new(number), false).ok()?.card_info().ok()?;
        info.get_id().ok().map(str::to_owned)
    });
    format!("hw:CARD={},DEV={device}", by_number.as_deref().unwrap_or(card))
}
