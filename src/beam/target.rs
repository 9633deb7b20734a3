//! Decides, from the steering and the tracked sources, which wave is the target and which are not.

use arrayvec::ArrayVec;
use glam::Vec3;

use super::band::MAX_WAVES;
use super::options::Steer;
use crate::array::{Axes, Bearing, unit_vector};
use crate::track::{MAX_SOURCES, Source};

/// A source this near the target is taken to be it, and gets no null.
const SAME_DEG: f32 = 20.0;
/// To take the beam from a source that still sounds, another must be 6 dB louder for a second.
const LOUDER: f32 = 4.0;
const FRAMES_TO_TAKE_OVER: u32 = 62;
/// The forgetting factor of a source's loudness, for a frame: half a second.
const LOUDNESS_FORGETTING: f32 = 0.97;

#[derive(Clone, Copy)]
pub(super) struct Wave {
    /// A unit vector in the model's frame.
    pub toward: Vec3,
    /// The tracked source that it is, if it is one.
    pub id: Option<u64>,
    loudness: f32,
}

pub(super) struct Target {
    pub axes: Axes,
    steer: Steer,
    sources: ArrayVec<Source, MAX_SOURCES>,
    /// The target first. Empty until there has been one.
    pub waves: ArrayVec<Wave, MAX_WAVES>,
    /// The source that [`Steer::Track`] is with.
    followed: Option<u64>,
    /// Frames for which another has been far louder.
    outshone: u32,
}

impl Target {
    pub fn new(axes: Axes, steer: Steer) -> Self {
        let mut target = Self {
            axes,
            steer,
            sources: ArrayVec::new(),
            waves: ArrayVec::new(),
            followed: None,
            outshone: 0,
        };
        target.arrange();
        target
    }

    pub fn steer(&mut self, steer: Steer) {
        self.steer = steer;
        self.arrange();
    }

    pub fn follow(&mut self, sources: &[Source]) {
        self.sources = sources.iter().copied().take(MAX_SOURCES).collect();
        self.arrange();
    }

    /// Where it points, if anywhere yet.
    pub fn bearing(&self) -> Option<Bearing> {
        self.waves.first().map(|target| self.axes.bearing(target.toward))
    }

    /// Takes each wave's power in one frame.
    pub fn listen(&mut self, power: impl Fn(usize) -> f32) {
        for (index, wave) in self.waves.iter_mut().enumerate() {
            wave.loudness += (1.0 - LOUDNESS_FORGETTING) * (power(index) - wave.loudness);
        }
        let loudest = self.waves.iter().max_by(|a, b| a.loudness.total_cmp(&b.loudness));
        let rival = loudest
            .filter(|wave| self.steer == Steer::Track && wave.loudness > LOUDER * self.waves[0].loudness);
        self.outshone = if rival.is_some() { self.outshone + 1 } else { 0 };
        if let Some(rival) = rival.filter(|_| self.outshone >= FRAMES_TO_TAKE_OVER) {
            self.followed = rival.id;
            self.arrange();
        }
    }

    fn arrange(&mut self) {
        let fold = |toward: Vec3| self.axes.fold(self.axes.to_model(toward));
        let loudness =
            |id: u64| self.waves.iter().find(|wave| wave.id == Some(id)).map_or(0.0, |wave| wave.loudness);
        let wave = |source: &Source| Wave {
            toward: fold(source.toward()),
            id: Some(source.id),
            loudness: loudness(source.id),
        };
        let with_id = |id: Option<u64>| self.sources.iter().find(|source| Some(source.id) == id);
        let is_near =
            |source: &Source, toward: Vec3| fold(source.toward()).dot(toward) > SAME_DEG.to_radians().cos();

        let tracked = match self.steer {
            Steer::Track => with_id(self.followed).or_else(|| {
                let rank = |source: &Source| (loudness(source.id), source.confidence);
                self.sources
                    .iter()
                    .reduce(|best, source| if rank(source) > rank(best) { source } else { best })
            }),
            Steer::Source(id) => with_id(Some(id)),
            Steer::Toward { .. } => None,
        };
        let target = if let Steer::Toward { azimuth_deg, elevation_deg } = self.steer {
            let at = |elevation_deg: f32| {
                fold(unit_vector((azimuth_deg % 360.0).to_radians(), elevation_deg.to_radians()))
            };
            let heights_deg = self
                .sources
                .iter()
                .filter_map(|source| source.elevation_deg.filter(|&degrees| is_near(source, at(degrees))));
            let toward =
                at(heights_deg.fold(elevation_deg, |given, heard| given.or(Some(heard))).unwrap_or(0.0));
            Some(Wave {
                toward,
                id: self.sources.iter().find(|source| is_near(source, toward)).map(|source| source.id),
                loudness: 0.0,
            })
        } else {
            tracked.map(wave).or(self.waves.first().map(|&last| Wave { id: None, ..last }))
        };
        let Some(target) = target else { return };
        let others = self.sources.iter().filter(|source| !is_near(source, target.toward)).map(wave);
        let waves = [target].into_iter().chain(others).collect();
        (self.followed, self.waves) = (target.id, waves);
    }
}
