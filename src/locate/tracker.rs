//! Joins the peaks of successive hops into sources that keep their ids. It never looks ahead.
//!
//! Directions are unit vectors, so nothing special happens at 0°/360° or at the poles.

use arrayvec::ArrayVec;
use glam::Vec3;

use super::estimate::{MAX_SOURCES, Source};
use super::peaks::Peak;
use crate::array::Frame;
use crate::model::HOP_S;

fn k(name: &str, default: f32) -> f32 {
    use std::sync::LazyLock;
    static V: LazyLock<std::collections::HashMap<String, f32>> = LazyLock::new(|| std::env::vars().filter_map(|(a, b)| Some((a, b.parse().ok()?))).collect());
    V.get(name).copied().unwrap_or(default)
}

/// Sources that are remembered, sounding or not.
const MAX_TRACKS: usize = 16;
/// How long a silent source's place is remembered, so that it gets its id back.
const MEMORY_S: f32 = 60.0;

#[derive(Clone, Copy)]
struct Track {
    id: u64,
    toward: Vec3,
    /// In radians per second, at right angles to `toward`.
    velocity: Vec3,
    /// The Kalman filter's covariance, the same along both ways across the sphere.
    variance: Covariance,
    confidence: f32,
    /// Since its last peak.
    silent_s: f32,
    /// How much longer it will be reported if no peak comes.
    hold_s: f32,
    reported: bool,
}

#[derive(Clone, Copy)]
struct Covariance {
    place: f32,
    mixed: f32,
    speed: f32,
}

impl Track {
    fn new(id: u64, peak: Peak) -> Self {
        let variance = Covariance { place: 1.0, mixed: 0.0, speed: k("V0", 15.0).to_radians().powi(2) };
        Self { id, toward: peak.toward, velocity: Vec3::ZERO, variance, confidence: peak.score, silent_s: 0.0, hold_s: 0.0, reported: false }
    }

    /// Moves it on by one hop.
    fn predict(&mut self) {
        self.silent_s += HOP_S;
        self.hold_s = (self.hold_s - HOP_S).max(0.0);
        if self.silent_s > k("COAST", 1.0) {
            self.velocity = Vec3::ZERO;
            return;
        }
        self.toward = (self.toward + self.velocity * HOP_S).normalize();
        self.velocity = self.velocity.reject_from_normalized(self.toward);
        let Covariance { place, mixed, speed } = self.variance;
        self.variance = Covariance {
            place: place + HOP_S * (2.0 * mixed + HOP_S * speed),
            mixed: mixed + HOP_S * speed,
            speed: speed + HOP_S * k("Q", 10.0).to_radians().powi(2),
        };
    }

    /// How far `peak` is from it, as a part of the furthest that a peak of its own could be.
    fn distance(&self, peak: &Peak) -> f32 {
        // Elevation is heard less sharply than azimuth, so it counts for less.
        let (a, b) = (self.toward, peak.toward);
        let rise = a.z.clamp(-1.0, 1.0).asin() - b.z.clamp(-1.0, 1.0).asin();
        let apart = (a.angle_between(b).powi(2) - 0.8 * rise * rise).max(0.0).sqrt();
        apart.to_degrees() / (k("GATE", 14.0) + self.velocity.length().to_degrees() * self.silent_s * 0.5)
    }

    fn update(&mut self, peak: &Peak) {
        if self.silent_s > k("COAST", 1.0) {
            *self = Self { toward: self.toward, ..Self::new(self.id, *peak) };
        }
        let Covariance { place, mixed, speed } = self.variance;
        let total = place + (k("R", 2.0).to_radians() / peak.score).powi(2);
        let miss = peak.toward - self.toward;
        self.toward = (self.toward + miss * (place / total)).normalize_or(peak.toward);
        self.velocity += miss * (mixed / total);
        self.variance = Covariance { place: place * (1.0 - place / total), mixed: mixed * (1.0 - place / total), speed: speed - mixed * mixed / total };

        self.confidence += (peak.score - self.confidence) * k("CS", 0.3);
        self.silent_s = 0.0;
        self.hold_s = (self.hold_s + HOP_S + k("EARN", 0.15) * peak.score).min(k("HOLD", 0.55));
    }
}

pub(super) struct Tracker {
    frame: Frame,
    pub threshold: f32,
    tracks: ArrayVec<Track, MAX_TRACKS>,
    last_id: u64,
    sources: ArrayVec<Source, MAX_SOURCES>,
}

impl Tracker {
    pub fn new(frame: Frame, threshold: f32) -> Self {
        Self { frame, threshold, tracks: ArrayVec::new(), last_id: 0, sources: ArrayVec::new() }
    }

    /// Takes one hop's peaks, the strongest first, and returns the sources to report.
    pub fn step(&mut self, peaks: &[Peak]) -> &[Source] {
        self.tracks.iter_mut().for_each(Track::predict);
        self.tracks.retain(|track| track.silent_s < MEMORY_S);

        for peak in peaks {
            let strong = peak.score >= self.threshold;
            if peak.score < self.threshold * k("SUS", 0.6) { break; }
            let cost = |track: &Track| track.distance(peak) + if track.hold_s > 0.0 { 0.0 } else { 1.0 };
            let taken = self.tracks.iter().any(|track| track.silent_s == 0.0 && track.distance(peak) < 0.7);
            let nearest = self
                .tracks
                .iter_mut()
                .filter(|track| track.silent_s > 0.0 && track.distance(peak) < 1.0)
                .filter(|track| strong || track.silent_s < k("WARM", 1.5))
                .min_by(|a, b| cost(a).total_cmp(&cost(b)));
            match nearest {
                Some(track) => track.update(peak),
                None if strong && !taken => self.start(peak),
                None => {}
            }
        }
        self.report()
    }

    fn start(&mut self, peak: &Peak) {
        if self.tracks.is_full() {
            let stalest = (0..MAX_TRACKS).max_by(|&a, &b| self.tracks[a].silent_s.total_cmp(&self.tracks[b].silent_s));
            self.tracks.remove(stalest.unwrap_or(0));
        }
        self.last_id += 1;
        let mut track = Track::new(self.last_id, *peak);
        track.update(peak);
        self.tracks.push(track);
    }

    fn report(&mut self) -> &[Source] {
        let mut held: ArrayVec<&mut Track, MAX_TRACKS> = self.tracks.iter_mut().filter(|track| track.hold_s > 0.0).collect();
        let rank = |track: &Track| track.confidence * track.hold_s;
        held.sort_unstable_by(|a, b| rank(b).total_cmp(&rank(a)));
        held.truncate(MAX_SOURCES);
        held.sort_unstable_by_key(|track| track.id);
        self.sources.clear();
        for track in held {
            track.reported = true;
            let bearing = self.frame.bearing(track.toward);
            self.sources.push(Source { id: track.id, azimuth_deg: bearing.azimuth_deg, elevation_deg: bearing.elevation_deg, confidence: track.confidence });
        }
        &self.sources
    }
}
