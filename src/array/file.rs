//! The array file: TOML with a `[[mic]]` table for each microphone.

use std::path::Path;

use serde::Deserialize;

use super::presets::closest;
use super::{Array, Cone, Mic, import};
use crate::error::{Error, Result, refuse};
use crate::files::read_whole;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ArrayFile {
    name: Option<String>,
    channels: Option<usize>,
    #[serde(default)]
    reference_channels: Vec<usize>,
    sample_rate_hz: Option<u32>,
    device: Option<String>,
    facing: Option<[f32; 3]>,
    /// Each is an azimuth, an elevation and a radius.
    #[serde(default)]
    spatial_filters_deg: Vec<[f32; 3]>,
    rotation_deg: Option<f32>,
    speed_of_sound_m_s: Option<f32>,
    acoustic_scale: Option<f32>,
    #[serde(default)]
    mic: Vec<MicTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MicTable {
    /// Left out, the table's place in the file.
    channel: Option<usize>,
    position_m: Vec<f32>,
    #[serde(default)]
    delay_s: f32,
    #[serde(default)]
    gain_db: f32,
}

pub(super) fn load(path: &Path) -> Result<Array> {
    from_bytes(&read_whole(path, "an array file", 1)?).map_err(|error| error.about(path.display()))
}

/// Any of the formats, as UTF-8 or as the UTF-16 that Windows writes.
pub(super) fn from_bytes(bytes: &[u8]) -> Result<Array> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let text = text.trim_start_matches('\u{feff}');
    import::parse(text).unwrap_or_else(|| parse(text))
}

pub(super) fn parse(text: &str) -> Result<Array> {
    let file: ArrayFile = toml::from_str(text).map_err(|error| describe(text, &error))?;
    let mut mics = Vec::new();
    for (place, table) in file.mic.iter().enumerate() {
        let channel = table.channel.unwrap_or(place);
        let Ok(position_m) = table.position_m[..].try_into() else {
            refuse!("the position of the microphone on channel {channel} needs three numbers: [x, y, z]");
        };
        mics.push(Mic { channel, position_m, delay_s: table.delay_s, gain_db: table.gain_db });
    }
    let mut array = Array::new(mics)?
        .with_input(file.channels, file.sample_rate_hz)?
        .with_reference_channels(&file.reference_channels)?
        .with_acoustic_scale(file.acoustic_scale.unwrap_or(1.0))?;
    (array.name, array.device) = (file.name.unwrap_or(array.name), file.device);
    if let Some(facing) = file.facing {
        array = array.with_facing(facing)?;
    }
    for [azimuth_deg, elevation_deg, radius_deg] in file.spatial_filters_deg {
        let cone = Cone::new(azimuth_deg, elevation_deg, radius_deg);
        array.spatial_filters.push(cone.map_err(|error| error.about("spatial_filters_deg"))?);
    }
    if let Some(speed_m_s) = file.speed_of_sound_m_s {
        array = array.with_speed_of_sound_m_s(speed_m_s)?;
    }
    array.with_rotation_deg(file.rotation_deg.unwrap_or(0.0))
}

/// The parser's complaint on one line, with the line that it is about.
fn describe(text: &str, error: &toml::de::Error) -> Error {
    let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or("");
    let (line, message) = (before.matches('\n').count() + 1, error.message());
    // The message quotes the unknown key, and then the known ones.
    let mut quoted = message.split('`').skip(1).step_by(2);
    let meant = quoted
        .next()
        .filter(|_| message.starts_with("unknown field"))
        .and_then(|key| Some((key, closest(key, quoted)?)));
    Error::Input(match meant {
        Some((key, known)) => format!("line {line}: unknown field `{key}`; did you mean `{known}`?"),
        None => format!("line {line}: {message}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const MICS: &str = "[[mic]]\nchannel = 1\nposition_m = [0, 0, 0]\n\
                        [[mic]]\nchannel = 2\nposition_m = [0.05, 0, 0]\n";

    #[test]
    fn every_key_is_read() {
        let head = "name = 'bar'\nchannels = 4\nreference_channels = [3]\nsample_rate_hz = 48000\ndevice = 'USB'\n\
                    facing = [0, -1, 0]\nrotation_deg = 90\nspeed_of_sound_m_s = 331\n";
        let array = parse(&format!("{head}{MICS}")).unwrap();
        assert_eq!(array.mics(), [Mic::new(1, [0.0; 3]), Mic::new(2, [0.05, 0.0, 0.0])]);
        assert_eq!((array.name(), array.device.as_deref()), ("bar", Some("USB")));
        assert_eq!((array.channels, array.sample_rate_hz), (Some(4), Some(48000)));
        assert_eq!((array.rotation_deg, array.speed_of_sound_m_s), (90.0, 331.0));
        assert_eq!(array.reference_channels(), [3]);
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
        assert!(message("acoustic_scale = 130").contains("give 0.5 to 3"));
        for (key, cause) in [
            ("delay_s = 1", "give seconds"),
            ("delay_s = nan", "give seconds"),
            ("gain_db = -inf", "-40 to 40"),
        ] {
            assert!(message(&format!("[[mic]]\nposition_m = [0, 0.1, 0]\n{key}")).contains(cause), "{key}");
        }
    }
}
