//! Microphone arrays: where each microphone is, and which channel carries it.

mod axes;
mod channels;
mod cone;
mod export;
mod file;
mod import;
pub(crate) mod presets;
mod size;
mod turn;

use std::path::Path;

use glam::Vec3;

use crate::error::{Result, refuse};
use crate::text::count;
pub(crate) use axes::{Axes, Bearing, Shape, azimuth_gap_deg, heard_angle, rise, unit_vector};
pub use cone::Cone;
pub(crate) use cone::Coverage;
use size::{AIR_M_S, SPEEDS_M_S};
pub(crate) use turn::Turn;

pub(crate) const MAX_MICS: usize = 32;
pub(crate) const MAX_CHANNELS: usize = 64;
pub(crate) const MAX_REFERENCES: usize = 2;
const MIN_SPACING_M: f32 = 0.001;
/// The channels' delays lie within this of each other, and of zero.
const MAX_DELAY_S: f32 = 0.01;
const MAX_GAIN_DB: f32 = 40.0;

/// One microphone of an [`Array`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mic {
    /// The input channel that carries it, counted from 0.
    pub channel: usize,
    /// Where it is, in the array's own right-handed frame.
    pub position_m: [f32; 3],
    /// How late and how loud its channel is, which the ingest takes out.
    pub(crate) delay_s: f32,
    pub(crate) gain_db: f32,
}

impl Mic {
    /// The microphone on `channel` at `position_m`.
    pub fn new(channel: usize, position_m: [f32; 3]) -> Self {
        Self { channel, position_m, delay_s: 0.0, gain_db: 0.0 }
    }
}

/// Some of an array's microphones, by their places in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct MicSet(u32);

impl MicSet {
    pub fn contains(self, mic: usize) -> bool {
        self.0 >> mic & 1 == 1
    }

    pub fn toggle(&mut self, mic: usize) {
        self.0 ^= 1 << mic;
    }
}

/// From 2 to 32 microphones on a line, in a plane or in space.
///
/// It may be 2 m across in air, and as much more as sound is faster: 8.7 m in sea water.
///
/// ```
/// use pinna::{Array, Mic};
///
/// let preset = Array::preset("respeaker-usb-v2")?.with_rotation_deg(45.0)?;
/// let own = Array::new([Mic::new(0, [-0.05, 0.0, 0.0]), Mic::new(1, [0.05, 0.0, 0.0])])?;
/// assert_eq!((preset.mics().len(), own.mics().len()), (4, 2));
/// # Ok::<(), pinna::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    name: String,
    mics: Vec<Mic>,
    reference_channels: Vec<usize>,
    /// What the device delivers; `None` accepts any input with enough channels.
    pub(crate) channels: Option<usize>,
    pub(crate) sample_rate_hz: Option<u32>,
    /// Part of the sound card's name.
    pub(crate) device: Option<String>,
    facing: Option<[f32; 3]>,
    /// A source is reported only inside all of these. They are in the frame of `mics`.
    pub(crate) spatial_filters: Vec<Cone>,
    rotation_deg: f32,
    speed_of_sound_m_s: f32,
    /// A housing lengthens the paths between the microphones by this factor.
    acoustic_scale: f32,
    /// Before `rotation_deg` is applied.
    axes: Axes,
}

impl Array {
    /// An array of these microphones. Whether it suits its speed of sound shows when it is used.
    pub fn new(mics: impl IntoIterator<Item = Mic>) -> Result<Self> {
        let mics: Vec<Mic> = mics.into_iter().collect();
        check_mics(&mics)?;
        Ok(Self {
            name: format!("{} microphones", mics.len()),
            axes: Axes::fit(&positions(&mics), None)?,
            mics,
            reference_channels: Vec::new(),
            channels: None,
            sample_rate_hz: None,
            device: None,
            facing: None,
            spatial_filters: Vec::new(),
            rotation_deg: 0.0,
            speed_of_sound_m_s: AIR_M_S,
            acoustic_scale: 1.0,
        })
    }

    /// One of the commercial arrays that `pinna arrays` lists.
    pub fn preset(name: &str) -> Result<Self> {
        Self::from_toml(presets::find(name)?.file)
    }

    /// The names that [`preset`](Self::preset) takes.
    pub fn preset_names() -> impl Iterator<Item = &'static str> {
        presets::ALL.iter().map(|preset| preset.id)
    }

    /// The array in an array file, an ODAS configuration, Acoular's XML or a table of coordinates.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_in(path.as_ref(), None)
    }

    /// A preset, unless there is a file of that name or it looks like a path.
    pub(crate) fn named(name: &Path, speed_m_s: Option<f32>) -> Result<Self> {
        match name.to_str() {
            Some(preset) if !name.is_file() && !preset.contains(['/', '.']) => {
                speed_m_s.into_iter().try_fold(Self::preset(preset)?, Self::with_speed_of_sound_m_s)
            }
            _ => Self::load_in(name, speed_m_s),
        }
    }

    /// As [`load`](Self::load), with a speed of sound in place of the file's.
    pub(crate) fn load_in(path: &Path, speed_m_s: Option<f32>) -> Result<Self> {
        let array = speed_m_s.into_iter().try_fold(file::load(path)?, Self::with_speed_of_sound_m_s)?;
        array.check_size().map(|()| array).map_err(|error| error.about(path.display()))
    }

    /// The array that the text of an array file describes.
    pub fn from_toml(text: &str) -> Result<Self> {
        file::parse(text).and_then(|array| array.check_size().map(|()| array))
    }

    /// Turned counter-clockwise about z, in place of any earlier rotation.
    pub fn with_rotation_deg(mut self, rotation_deg: f32) -> Result<Self> {
        if !rotation_deg.is_finite() {
            refuse!("the rotation is {rotation_deg}; give a number of degrees");
        }
        self.rotation_deg = rotation_deg;
        Ok(self)
    }

    /// For air that is not at 20 °C, or another medium: from 250 to 2000 m/s.
    pub fn with_speed_of_sound_m_s(mut self, speed_m_s: f32) -> Result<Self> {
        if !SPEEDS_M_S.contains(&speed_m_s) {
            refuse!("the speed of sound is {speed_m_s} m/s; give 250 to 2000 (air at 20 °C has 343)");
        }
        self.speed_of_sound_m_s = speed_m_s;
        Ok(self)
    }

    /// For an array in a housing, in place of any earlier scale.
    pub(crate) fn with_acoustic_scale(mut self, scale: f32) -> Result<Self> {
        if !(0.5..=3.0).contains(&scale) {
            refuse!(
                "`acoustic_scale` is {scale}; give 0.5 to 3 (a bare array has 1, and one on a ball about 1.4)"
            );
        }
        self.acoustic_scale = scale;
        Ok(self)
    }

    /// Says which side of a line or a flat array the sources are on, since it cannot hear that.
    pub fn with_facing(mut self, facing: [f32; 3]) -> Result<Self> {
        self.axes = Axes::fit(&positions(&self.mics), Some(facing.into()))?;
        self.facing = Some(facing);
        Ok(self)
    }

    /// What the array file calls it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The microphones as they were given, without the rotation.
    pub fn mics(&self) -> &[Mic] {
        &self.mics
    }

    /// How many channels its device delivers, if the preset or the array file says.
    pub fn channels(&self) -> Option<usize> {
        self.channels
    }

    /// The rate to ask its device for, if the preset or the array file says.
    pub fn sample_rate_hz(&self) -> Option<u32> {
        self.sample_rate_hz
    }

    pub(crate) fn rotation_deg(&self) -> f32 {
        self.rotation_deg
    }

    pub(crate) fn speed_of_sound_m_s(&self) -> f32 {
        self.speed_of_sound_m_s
    }

    pub(crate) fn acoustic_scale(&self) -> f32 {
        self.acoustic_scale
    }

    /// The way between the model's frame and the one that directions are reported in.
    pub(crate) fn axes(&self) -> Axes {
        self.axes.turned(self.rotation_deg)
    }

    /// The microphones around their centre, in the model's frame, as far apart as sound finds them.
    pub(crate) fn model_positions_m(&self) -> Vec<Vec3> {
        let positions = positions(&self.mics);
        let centre = positions.iter().sum::<Vec3>() / positions.len() as f32;
        positions
            .iter()
            .map(|&position| self.axes.to_model((position - centre) * self.acoustic_scale))
            .collect()
    }

    /// The same in the frame that directions are reported in.
    pub(crate) fn turned_positions_m(&self) -> Vec<Vec3> {
        let axes = self.axes();
        self.model_positions_m().into_iter().map(|position| axes.from_model(position)).collect()
    }
}

/// All pairs of `mics` microphones, in the order (0, 1), (0, 2), …, (1, 2), …
pub(crate) fn pairs(mics: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..mics).flat_map(move |first| (first + 1..mics).map(move |second| (first, second)))
}

fn positions(mics: &[Mic]) -> Vec<Vec3> {
    mics.iter().map(|mic| mic.position_m.into()).collect()
}

fn check_mics(mics: &[Mic]) -> Result<()> {
    if !(2..=MAX_MICS).contains(&mics.len()) {
        refuse!("the array has {}; it needs 2 to {MAX_MICS}", count(mics.len(), "microphone"));
    }
    for &Mic { channel, position_m, delay_s, gain_db } in mics {
        if channel >= MAX_CHANNELS {
            refuse!("a microphone is on channel {channel}; channels run from 0 to {}", MAX_CHANNELS - 1);
        }
        if !Vec3::from(position_m).is_finite() {
            refuse!("the microphone on channel {channel} is at {position_m:?}; give finite numbers");
        }
        if !(-MAX_DELAY_S..=MAX_DELAY_S).contains(&delay_s)
            || mics.iter().any(|other| delay_s - other.delay_s > MAX_DELAY_S)
        {
            refuse!(
                "channel {channel} has a `delay_s` of {delay_s}; give seconds, within {MAX_DELAY_S} of 0 and of the other channels'"
            );
        }
        if !(-MAX_GAIN_DB..=MAX_GAIN_DB).contains(&gain_db) {
            refuse!("channel {channel} has a `gain_db` of {gain_db}; give -{MAX_GAIN_DB} to {MAX_GAIN_DB}");
        }
    }
    for (first, second) in pairs(mics.len()).map(|(i, j)| (mics[i], mics[j])) {
        let (a, b) = (first.channel, second.channel);
        if a == b {
            refuse!("channel {a} is used twice; give each microphone its own");
        }
        let apart_m = Vec3::from(first.position_m).distance(second.position_m.into());
        if apart_m < MIN_SPACING_M {
            refuse!(
                "the microphones on channels {a} and {b} are in the same place (under 1 mm apart); \
                 correct a position, or leave one out"
            );
        }
    }
    size::check_at_any_speed(mics)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(mics: &[(usize, [f32; 3])]) -> String {
        Array::new(mics.iter().map(|&(channel, at)| Mic::new(channel, at))).unwrap_err().to_string()
    }

    #[test]
    fn impossible_arrays_are_refused_with_the_cause() {
        let origin = (0, [0.0; 3]);
        assert!(message(&[origin]).contains("has 1 microphone;"));
        assert!(message(&[origin, (0, [0.1, 0.0, 0.0])]).contains("channel 0 is used twice"));
        assert!(message(&[origin, (1, [0.0; 3])]).contains("same place"));
        assert!(message(&[origin, (1, [f32::NAN, 0.0, 0.0])]).contains("finite"));
        assert!(message(&[origin, (1, [64.0, 0.0, 0.0])]).contains("millimetres"));
        assert!(message(&[origin, (1, [3e38, -3e38, 0.0])]).contains("the limit is 2 m"));
        assert!(message(&[origin, (64, [0.1, 0.0, 0.0])]).contains("0 to 63"));
        let many: Vec<_> = (0..33).map(|i| (i, [i as f32 * 0.01, 0.0, 0.0])).collect();
        assert!(message(&many).contains("2 to 32"));
    }
}
