//! Brings a model of format 1 up to date. It has no zone for stacked sources, and no calibration.

use super::calibration::Sum;
use super::{Calibration, Layer, STACKED, ZONES};

pub(super) const FIRST_ZONES: usize = STACKED;
/// A logit of presence that no threshold reaches down to.
const NEVER: f32 = -30.0;
/// The checksum of the file of `pinna-1`, whose calibration was kept in the program.
const PINNA_1: u32 = 0x16DD_A995;

pub(super) fn calibration(file: &[u8]) -> Option<Calibration> {
    (crc32fast::hash(file) == PINNA_1).then_some(Calibration {
        direct: Sum::of_first(&[1.29, 1.43, 3.93, -0.78], -0.91),
        units: Default::default(),
        faintest: 0.55,
    })
}

/// Moves the answers of `head` apart, into the room that its padding has, and adds an empty zone.
pub(super) fn add_stacked_zone(head: &mut Layer) {
    for outputs in head.weights.chunks_exact_mut(head.outputs).chain([&mut head.bias[..]]) {
        for kind in (0..3).rev() {
            outputs.copy_within(kind * FIRST_ZONES..(kind + 1) * FIRST_ZONES, kind * ZONES);
            outputs[kind * ZONES + STACKED] = 0.0;
        }
    }
    head.bias[STACKED] = NEVER;
}
