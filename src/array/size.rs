//! The limit on an array's size, which goes by the time that sound takes to cross it.

use std::ops::RangeInclusive;

use super::{Array, Mic, pairs, positions};
use crate::error::{Result, refuse};

/// In air. Beyond this, the delay across the array is too large a part of a 32 ms frame.
const MAX_APERTURE_M: f32 = 2.0;
pub(super) const AIR_M_S: f32 = 343.0;
pub(super) const SPEEDS_M_S: RangeInclusive<f32> = 250.0..=2000.0;

impl Array {
    /// As it is to sound whose waves are `factor` times as long.
    pub(crate) fn magnified(&self, factor: f32) -> Self {
        Self { acoustic_scale: self.acoustic_scale * factor, ..self.clone() }
    }

    /// Its largest distance, as long as sound finds that.
    fn heard_aperture_m(&self) -> f32 {
        self.acoustic_scale * aperture_m(&self.mics)
    }

    /// The time that sound takes to cross it.
    pub(crate) fn crossing_s(&self) -> f32 {
        self.heard_aperture_m() / self.speed_of_sound_m_s
    }

    /// How many times as large it could be.
    pub(crate) fn room_to_grow(&self) -> f32 {
        largest_m(self.speed_of_sound_m_s) / self.heard_aperture_m()
    }

    /// Refuses an array that sound takes too long to cross.
    pub(crate) fn check_size(&self) -> Result<()> {
        check_aperture(self.heard_aperture_m(), self.speed_of_sound_m_s).map_err(|error| {
            if self.acoustic_scale > 1.0 { error.about("with `acoustic_scale`") } else { error }
        })
    }
}

/// For as long as the speed of sound is not known.
pub(super) fn check_at_any_speed(mics: &[Mic]) -> Result<()> {
    match aperture_m(mics) {
        aperture_m if aperture_m > largest_m(*SPEEDS_M_S.end()) => check_aperture(aperture_m, AIR_M_S),
        _ => Ok(()),
    }
}

fn aperture_m(mics: &[Mic]) -> f32 {
    let positions = positions(mics);
    pairs(mics.len()).map(|(i, j)| positions[i].distance(positions[j])).fold(0.0, f32::max)
}

fn largest_m(speed_m_s: f32) -> f32 {
    MAX_APERTURE_M * (speed_m_s / AIR_M_S).max(1.0)
}

fn check_aperture(aperture_m: f32, speed_m_s: f32) -> Result<()> {
    if aperture_m > largest_m(speed_m_s) {
        refuse!(
            "the array is {aperture_m:.1} m across, and the limit is {} m at {speed_m_s} m/s; positions are in \
             metres, so divide millimetres by 1000 and centimetres by 100, or give the speed of sound under water",
            (10.0 * largest_m(speed_m_s)).floor() / 10.0
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_on_size_goes_by_the_time_that_sound_takes() {
        let pair = |metres: f32, speed_m_s: f32| {
            let mics = format!("[[mic]]\nposition_m = [0, 0, 0]\n[[mic]]\nposition_m = [{metres}, 0, 0]");
            Array::from_toml(&format!("speed_of_sound_m_s = {speed_m_s}\n{mics}"))
        };
        assert!(pair(8.7, 1500.0).is_ok() && pair(2.0, 250.0).is_ok());
        assert!(pair(8.8, 1500.0).unwrap_err().to_string().contains("the limit is 8.7 m at 1500 m/s"));
        assert!(pair(2.1, 343.0).unwrap_err().to_string().contains("the limit is 2 m at 343 m/s"));
    }
}
