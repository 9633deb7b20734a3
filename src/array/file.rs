//! The array file: TOML with a `[[mic]]` table for each microphone.

use std::path::Path;

use serde::Deserialize;

use super::{Array, MAX_CHANNELS, Mic};
use crate::error::{Error, Result, refuse};
use crate::files::read_whole;
use crate::front::check_rate;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ArrayFile {
    name: Option<String>,
    channels: Option<usize>,
    sample_rate_hz: Option<u32>,
    device: Option<String>,
    facing: Option<[f32; 3]>,
    rotation_deg: Option<f32>,
    speed_of_sound_m_s: Option<f32>,
    #[serde(default)]
    mic: Vec<MicTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MicTable {
    /// Left out, the table's place in the file.
    channel: Option<usize>,
    position_m: Vec<f32>,
}

pub(super) fn load(path: &Path) -> Result<Array> {
    let bytes = read_whole(path, "an array file", 1)?;
    parse(&String::from_utf8_lossy(&bytes)).map_err(|error| error.about(path.display()))
}

pub(super) fn parse(text: &str) -> Result<Array> {
    let file: ArrayFile = toml::from_str(text).map_err(|error| describe(text, &error))?;
    let mut mics = Vec::new();
    for (place, table) in file.mic.iter().enumerate() {
        let channel = table.channel.unwrap_or(place);
        let Ok(position_m) = table.position_m[..].try_into() else {
            refuse!("the position of the microphone on channel {channel} needs three numbers: [x, y, z]");
        };
        mics.push(Mic::new(channel, position_m));
    }
    let mut array = Array::new(mics)?;

    let last = array.needed_channels() - 1;
    if let Some(channels) = file.channels.filter(|&channels| channels <= last || channels > MAX_CHANNELS) {
        refuse!(
            "`channels` is {channels}, and a microphone is on channel {last}; \
             channels count from 0, so give {} to {MAX_CHANNELS}",
            last + 1
        );
    }
    file.sample_rate_hz.map(check_rate).transpose()?;
    array.name = file.name.unwrap_or(array.name);
    (array.channels, array.sample_rate_hz, array.device) = (file.channels, file.sample_rate_hz, file.device);
    if let Some(facing) = file.facing {
        array = array.with_facing(facing)?;
    }
    if let Some(speed_m_s) = file.speed_of_sound_m_s {
        array = array.with_speed_of_sound_m_s(speed_m_s)?;
    }
    array.with_rotation_deg(file.rotation_deg.unwrap_or(0.0))
}

/// The parser's complaint on one line, with the line that it is about.
fn describe(text: &str, error: &toml::de::Error) -> Error {
    let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or("");
    Error::Input(format!("line {}: {}", before.matches('\n').count() + 1, error.message()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MICS: &str = "[[mic]]\nchannel = 1\nposition_m = [0, 0, 0]\n\
                        [[mic]]\nchannel = 2\nposition_m = [0.05, 0, 0]\n";

    #[test]
    fn every_key_is_read() {
        let head = "name = 'bar'\nchannels = 4\nsample_rate_hz = 48000\ndevice = 'USB'\n\
                    facing = [0, -1, 0]\nrotation_deg = 90\nspeed_of_sound_m_s = 331\n";
        let array = parse(&format!("{head}{MICS}")).unwrap();
        assert_eq!(array.mics(), [Mic::new(1, [0.0; 3]), Mic::new(2, [0.05, 0.0, 0.0])]);
        assert_eq!((array.name(), array.device.as_deref()), ("bar", Some("USB")));
        assert_eq!((array.channels, array.sample_rate_hz), (Some(4), Some(48000)));
        assert_eq!((array.rotation_deg, array.speed_of_sound_m_s), (90.0, 331.0));
        assert_eq!(array.facing, Some([0.0, -1.0, 0.0]));
    }

    #[test]
    fn mistakes_are_named() {
        let message = |head: &str| parse(&format!("{head}\n{MICS}")).unwrap_err().to_string();
        assert!(message("\nchanels = 4").starts_with("line 2: unknown field `chanels`"));
        assert!(message("channels = 2").contains("give 3 to 64"));
        assert!(message("sample_rate_hz = 16").contains("16 Hz"));
        assert!(message("rotation_deg = nan").contains("rotation"));
        assert!(message("[[mic]]\nposition_m = [1, 2, 3, 4]").contains("three numbers"));
    }
}
