//! Which channels of an input carry an array's microphones, and which carry what its device plays.

use super::{Array, MAX_CHANNELS, MAX_REFERENCES};
use crate::dsp::check_rate;
use crate::error::{Result, refuse};
use crate::text::count;

impl Array {
    /// Names the one or two channels that carry what the device's own loudspeaker plays, so that its
    /// echo is cancelled. They replace any earlier ones, and with none there is no cancelling.
    pub fn with_reference_channels(mut self, channels: &[usize]) -> Result<Self> {
        if channels.len() > MAX_REFERENCES {
            refuse!("there are {} reference channels; give at most {MAX_REFERENCES}", channels.len());
        }
        let end = self.channels.unwrap_or(MAX_CHANNELS);
        for (place, channel) in channels.iter().enumerate() {
            if *channel >= end {
                refuse!("a reference is on channel {channel}; the channels run from 0 to {}", end - 1);
            }
            if self.mics.iter().any(|mic| mic.channel == *channel) || channels[..place].contains(channel) {
                refuse!("channel {channel} is used twice; give each microphone and each reference its own");
            }
        }
        self.reference_channels = channels.to_vec();
        Ok(self)
    }

    /// The channels that carry what its device plays.
    pub fn reference_channels(&self) -> &[usize] {
        &self.reference_channels
    }

    /// The array in an input of `channels` channels, of which the last `added` are references from elsewhere.
    pub(crate) fn with_added_references(&self, channels: usize, added: usize) -> Result<Self> {
        let mut array = self.clone();
        if added > 0 {
            let own = channels - added;
            array
                .mics
                .iter_mut()
                .zip(self.channel_map(own)?)
                .for_each(|(mic, channel)| mic.channel = channel);
            (array.channels, array.reference_channels) = (Some(channels), (own..channels).collect());
        }
        Ok(array)
    }

    /// With what its device delivers.
    pub(super) fn with_input(self, channels: Option<usize>, sample_rate_hz: Option<u32>) -> Result<Self> {
        let last = self.needed_channels() - 1;
        if let Some(channels) = channels.filter(|&channels| channels <= last || channels > MAX_CHANNELS) {
            refuse!(
                "`channels` is {channels}, and a microphone is on channel {last}; \
             channels count from 0, so give {} to {MAX_CHANNELS}",
                last + 1
            );
        }
        sample_rate_hz.map(check_rate).transpose()?;
        Ok(Self { channels, sample_rate_hz, ..self })
    }

    /// The references among `channels` channels. A recording of just the microphones has none.
    pub(crate) fn reference_map(&self, channels: usize) -> Result<&[usize]> {
        let missing = self.reference_channels.iter().filter(|&&channel| channel >= channels).count();
        if channels == self.mics.len() || missing == self.reference_channels.len() {
            return Ok(&[]);
        }
        if missing > 0 {
            refuse!(
                "the input has {}, but the array \"{}\" has its references on {:?}; correct `reference_channels`",
                count(channels, "channel"),
                self.name,
                self.reference_channels
            );
        }
        Ok(&self.reference_channels)
    }

    /// Says which of `channels` channels are used, if there are more than the array accounts for.
    pub(crate) fn remark_on_spare(&self, channels: usize) -> Option<String> {
        let used: Vec<String> = self.mics.iter().map(|mic| mic.channel.to_string()).collect();
        let is_by_default = self.needed_channels() == used.len();
        let cure = if is_by_default {
            "; if they are on others, give each its `channel` in the array file"
        } else {
            ""
        };
        (self.channels.is_none() && channels > used.len() + self.reference_channels.len()).then(|| {
            format!("the input has {channels} channels, and the microphones are taken from {}, counted from 0{cure}", used.join(", "))
        })
    }

    /// The fewest channels that reach every microphone.
    pub(crate) fn needed_channels(&self) -> usize {
        self.mics.iter().map(|mic| mic.channel + 1).max().unwrap_or(0)
    }

    /// Each microphone's channel in an input of `channels` channels.
    pub(crate) fn channel_map(&self, channels: usize) -> Result<Vec<usize>> {
        let stated: Vec<usize> = self.mics.iter().map(|mic| mic.channel).collect();
        let needed = self.needed_channels();
        let name = &self.name;
        match self.channels {
            _ if channels > MAX_CHANNELS => {
                refuse!("the input has {channels} channels, and the limit is {MAX_CHANNELS}")
            }
            // A recording of just the microphones, without the device's other channels.
            Some(device) if channels != device && channels == stated.len() => {
                Ok(stated.iter().map(|own| stated.iter().filter(|other| *other < own).count()).collect())
            }
            Some(device) if channels != device => refuse!(
                "the input has {}, but the array \"{name}\" delivers {device}; \
                 name the array that recorded it, or correct `channels` in the array file",
                count(channels, "channel")
            ),
            None if channels < needed => refuse!(
                "the input has {}, but the array \"{name}\" needs {needed}: \
                 it has a microphone on channel {}, and channels count from 0",
                count(channels, "channel"),
                needed - 1
            ),
            _ => Ok(stated),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Array, Mic};

    #[test]
    fn a_preset_fits_its_device_or_a_file_of_just_its_microphones() {
        let array = Array::preset("respeaker-usb-v2").unwrap();
        assert_eq!(array.channel_map(6).unwrap(), [1, 2, 3, 4]);
        assert_eq!(array.channel_map(4).unwrap(), [0, 1, 2, 3]);
        assert!(array.channel_map(8).unwrap_err().to_string().contains("delivers 6"));
    }

    #[test]
    fn without_a_channel_count_any_input_with_enough_channels_fits() {
        let array = Array::new([Mic::new(2, [0.0; 3]), Mic::new(1, [0.1, 0.0, 0.0])]).unwrap();
        assert_eq!(array.channel_map(8).unwrap(), [2, 1]);
        assert!(array.remark_on_spare(8).unwrap().contains("taken from 2, 1,"));
        assert!(array.channel_map(2).unwrap_err().to_string().contains("needs 3"));
    }

    #[test]
    fn references_are_the_devices_own_or_those_added_after_its_channels() {
        let array = Array::preset("respeaker-usb-v2").unwrap();
        assert_eq!((array.reference_map(6).unwrap(), array.reference_map(4).unwrap()), (&[5][..], &[][..]));
        for (channels, mics) in [(8, [1, 2, 3, 4]), (6, [0, 1, 2, 3])] {
            let added = array.with_added_references(channels, 2).unwrap();
            assert_eq!(added.channel_map(channels).unwrap(), mics);
            assert_eq!(added.reference_map(channels).unwrap(), [channels - 2, channels - 1]);
        }
        let message = |channels| array.clone().with_reference_channels(channels).unwrap_err().to_string();
        assert!(message(&[4]).contains("channel 4 is used twice") && message(&[0, 0]).contains("twice"));
        assert!(message(&[6]).contains("from 0 to 5") && message(&[0, 5, 7]).contains("at most 2"));
    }
}
