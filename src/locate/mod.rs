//! From an engine's output to the directions that sound in one hop.

mod declared;
mod direction_map;
mod finder;
mod options;
mod peaks;

pub(crate) use declared::DeclaredDirections;
pub use direction_map::DirectionMap;
pub(crate) use direction_map::POINTS;
pub(crate) use finder::PeakFinder;
pub use options::{Estimator, Options, Sector};
pub(crate) use peaks::{MAX_PEAKS, Peak, Peaks, sigmoid};
