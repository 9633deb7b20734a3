//! The sky map: how much of the sound comes from each azimuth and elevation.
//!
//! A beam's own map is as blurred as the beam is wide. But one bin of one frame mostly holds one source,
//! above all where it has just grown louder, and the direction of one source can be told far more finely.
//! So the clearest such points each vote for the directions that fit them best.
//!
//! Picking the points is cheap, and is done by the pipeline. The voting is left to whoever looks.

mod map;
mod picture;
mod points;
mod projection;

pub(crate) use map::SkyMap;
pub(crate) use picture::SkyPicture;
pub(crate) use points::{Picker, Point};
pub(crate) use projection::Projection;
