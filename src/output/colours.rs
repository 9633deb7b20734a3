//! The colours that the window and the plot share.

use std::sync::LazyLock;

/// Okabe and Ito's colours, which the colour-blind can tell apart, and two more.
const SOURCES: [[u8; 3]; 8] = [
    [230, 159, 0],
    [86, 180, 233],
    [0, 178, 130],
    [214, 131, 177],
    [225, 94, 30],
    [200, 190, 50],
    [130, 130, 245],
    [150, 200, 90],
];

pub(crate) fn colour_of(id: u64) -> [u8; 3] {
    SOURCES[(id as usize + SOURCES.len() - 1) % SOURCES.len()]
}

/// From black at 0 through red to pale yellow at 1.
pub(crate) fn heat(brightness: f32) -> [u8; 3] {
    static TABLE: LazyLock<[[u8; 3]; 256]> =
        LazyLock::new(|| std::array::from_fn(|step| colorous::INFERNO.eval_rational(step, 256).into_array()));
    TABLE[usize::from((255.0 * brightness) as u8)]
}
