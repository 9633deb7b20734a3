//! Keeps the loudspeaker's first sound, which came before it could be cancelled, from becoming a source.

use glam::Vec3;

use crate::array::heard_angle;
use crate::locate::{Peak, Peaks};

/// For this long the network still reports that sound, so no new source is believed.
const HOLD_S: f32 = 0.64;
/// For this long it remembers the direction, and takes any onset for that source's return.
const MEMORY_S: f32 = 2.3;
const SAME_DIRECTION_DEG: f32 = 20.0;

#[derive(Default)]
pub(super) struct FirstEcho {
    /// The first peak after the echo was found that was no known source's.
    toward: Option<Vec3>,
}

impl FirstEcho {
    /// Drops those `peaks` that may be the memory of an echo that was found `age_s` ago.
    pub fn sift(&mut self, peaks: &mut Peaks, age_s: Option<f32>, is_known: impl Fn(&Peak) -> bool) {
        match age_s {
            Some(..HOLD_S) => {
                self.toward =
                    self.toward.or(peaks.iter().find(|peak| !is_known(peak)).map(|peak| peak.toward));
                peaks.retain(|peak| is_known(peak));
            }
            Some(..MEMORY_S) => peaks.retain(|peak| {
                let is_elsewhere =
                    |toward| heard_angle(toward, peak.toward).to_degrees() > SAME_DIRECTION_DEG;
                is_known(peak) || self.toward.is_none_or(is_elsewhere)
            }),
            _ => self.toward = None,
        }
    }
}
