//! Corrected copies of an array, and the text of its array file.

use glam::Vec3;
use toml::Value;

use super::{Array, Mic, check_mics, positions};
use crate::error::Result;

impl Array {
    /// The same positions, of which the `place`th now has the channel of microphone `order[place]`.
    pub(crate) fn rewired(&self, order: &[usize]) -> Self {
        let rewire = |(mic, &other): (&Mic, &usize)| Mic { position_m: mic.position_m, ..self.mics[other] };
        Self { mics: self.mics.iter().zip(order).map(rewire).collect(), ..self.clone() }
    }

    /// The same shape, `factor` times as large, to the nearest 10 µm.
    pub(crate) fn scaled(&self, factor: f32) -> Result<Self> {
        let scale =
            |(mic, at): (&Mic, Vec3)| Mic { position_m: ((at * factor * 1e5).round() / 1e5).into(), ..*mic };
        self.with_mics(self.mics.iter().zip(positions(&self.mics)).map(scale).collect())
    }

    /// The same on a card of `channels` channels whose slots all come `by` later.
    pub(crate) fn shifted(&self, by: usize, channels: usize) -> Self {
        let shift = |channel: &usize| (channel + by) % channels;
        let mics = self.mics.iter().map(|mic| Mic { channel: shift(&mic.channel), ..*mic }).collect();
        Self { mics, reference_channels: self.reference_channels.iter().map(shift).collect(), ..self.clone() }
    }

    /// The same with microphones that are so much later and louder still, to the nearest 0.1 µs and 0.1 dB.
    pub(crate) fn calibrated(&self, delays_s: &[f32], gains_db: &[f32]) -> Result<Self> {
        let calibrate = |(place, mic): (usize, &Mic)| Mic {
            delay_s: ((mic.delay_s + delays_s[place]) * 1e7).round() / 1e7,
            gain_db: ((mic.gain_db + gains_db[place]) * 10.0).round() / 10.0,
            ..*mic
        };
        self.with_mics(self.mics.iter().enumerate().map(calibrate).collect())
    }

    fn with_mics(&self, mics: Vec<Mic>) -> Result<Self> {
        check_mics(&mics)?;
        let array = Self { mics, ..self.clone() };
        array.check_size().map(|()| array)
    }

    /// An array file that [`Array::from_toml`] reads back as this array.
    pub(crate) fn to_toml(&self) -> String {
        let references = self.reference_channels();
        let filters: Vec<_> = self.spatial_filters.iter().map(|cone| cone.angles_deg()).collect();
        // `{:?}` writes the shortest digits that give the same `f32`, in a form that TOML accepts.
        let keys = [
            ("name", Some(Value::from(self.name.as_str()).to_string())),
            ("channels", self.channels.map(|channels| channels.to_string())),
            ("reference_channels", (!references.is_empty()).then(|| format!("{references:?}"))),
            ("sample_rate_hz", self.sample_rate_hz.map(|rate_hz| rate_hz.to_string())),
            ("device", self.device.as_deref().map(|device| Value::from(device).to_string())),
            ("facing", self.facing.map(|facing| format!("{facing:?}"))),
            ("spatial_filters_deg", (!filters.is_empty()).then(|| format!("{filters:?}"))),
            ("rotation_deg", Some(format!("{:?}", self.rotation_deg))),
            ("speed_of_sound_m_s", Some(format!("{:?}", self.speed_of_sound_m_s))),
            ("acoustic_scale", (self.acoustic_scale != 1.0).then(|| format!("{:?}", self.acoustic_scale))),
        ];
        let head = keys.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}\n", value?)));
        let table = |mic: &Mic| {
            let stated = [("delay_s", mic.delay_s), ("gain_db", mic.gain_db)]
                .into_iter()
                .filter(|&(_, value)| value != 0.0);
            let calibration: String = stated.map(|(key, value)| format!("{key} = {value:?}\n")).collect();
            format!("\n[[mic]]\nchannel = {}\nposition_m = {:?}\n{calibration}", mic.channel, mic.position_m)
        };
        head.chain(self.mics.iter().map(table)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_survives_the_round_trip() {
        let text = "name = \"a \\\"b\\\"\\n[[mic]]\"\nchannels = 4\nsample_rate_hz = 48000\ndevice = '1\\2'\n\
                    reference_channels = [3, 2]\nfacing = [0, -1, 0]\nrotation_deg = 12.5\nspeed_of_sound_m_s = 331\n\
                    spatial_filters_deg = [[270, 10, 45]]\nacoustic_scale = 1.3\n\
                    [[mic]]\nposition_m = [1e-9, 0, 0]\n[[mic]]\nposition_m = [0.0457, 0, 0]\ndelay_s = 6.25e-5\ngain_db = -3\n";
        let array = Array::from_toml(text).unwrap();
        assert_eq!(Array::from_toml(&array.to_toml()).unwrap(), array);
    }
}
