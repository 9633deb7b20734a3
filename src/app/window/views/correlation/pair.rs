//! The microphones of a pair.

use crate::app::window::run::Setup;
use crate::array::pairs;

pub(super) fn mics_of(setup: &Setup, pair: usize) -> (usize, usize) {
    pairs(setup.array.mics().len()).nth(pair).unwrap_or((0, 1))
}

pub(super) fn channels_of(setup: &Setup, pair: usize) -> (usize, usize) {
    let (first, second) = mics_of(setup, pair);
    (setup.array.mics()[first].channel, setup.array.mics()[second].channel)
}
