//! One source as the tracker knows it: where it is going, and whether it sounds and speaks.
//!
//! The constants were chosen on the validation scenes of the model's recipe.

use glam::Vec3;

use super::backdrop::Backdrop;
use super::climb::Climb;
use super::evidence::Evidence;
use super::motion::Motion;
use super::segments::Segmenter;
use crate::array::{Axes, Bearing, Turn, heard_angle, rise};
use crate::locate::{Options, Peak};
use crate::model::HOP_S;

/// The network holds a source for 0.3 s, and with this it is gone within a second of silence.
const LONGEST_HOLD_S: f32 = 0.5;
/// Hold that a peak of score 1 earns, so that a blip is not reported for long.
const HOLD_PER_PEAK_S: f32 = 0.02;
/// A peak below this part of a source's best is only the network's memory of it, and earns no hold.
const FADED: f32 = 0.6;
/// A source goes on down to this part of the threshold.
const SUSTAIN: f32 = 0.7;
/// Its confidence falls to no less than this part in one hop, so that a single poor one does not end it.
const FALLING: f32 = 0.75;
/// How far from a source a peak can be and still be its own, if it stands still.
const REACH_DEG: f32 = 20.0;
/// A peak that is so much higher or lower is another source's, even at the same azimuth.
const RISE_DEG: f32 = 24.0;
/// So is one that is so far above where a talker usually is. Other sources may fly.
const CLIMB_DEG: f32 = 20.0;
/// For a moving source these grow by how far it travels in this time, and in half the
/// time since its last peak.
const REACH_AHEAD_S: f32 = 0.9;
/// A source that is silent for longer than this stops moving, and must begin anew.
const COAST_S: f32 = 1.5;
/// The error of a peak of score 1, and of a vague one.
const PEAK_NOISE_DEG: f32 = 2.0;
const VAGUE_NOISE_DEG: f32 = 60.0;
/// The probabilities above which a source becomes a talker, and stays one.
const A_TALKER: f32 = 0.7;
const STILL_A_TALKER: f32 = 0.4;
/// Two sources that meet at less than this are taken for one.
const PASSING_DEG_S: f32 = 17.0;
/// A source that is faster than this leaves a second top behind it, which is no neighbour.
const STILL_DEG_S: f32 = 8.0;
/// So does a turn of the array whose yaw is a little late, for this long.
const SETTLING_S: f32 = 1.0;
/// A source that has been heard for less than this may have been a reflection or a mistake.
const ESTABLISHED_S: f32 = 0.4;
/// A new source that has been heard for no longer than this may be one peak and the network's memory of it.
const BLIP_S: f32 = 1.25 * HOP_S;
/// The forgetting factor of what a source has been over all its turns, for each peak: 10 s of sound.
const RECORD_FORGETTING: f32 = 0.995;

/// What is kept of a source through its pauses.
#[derive(Clone, Copy, Default)]
pub(super) struct Record {
    /// For how long it has sounded and spoken, where each peak counts as much as its score.
    pub heard_s: f32,
    pub spoken_s: f32,
}

#[derive(Clone, Copy)]
pub(super) struct Track {
    /// It gets an id when it is first reported.
    pub id: Option<u64>,
    /// It has a key from its first peak on.
    pub key: u64,
    pub record: Record,
    pub segmenter: Segmenter,
    pub motion: Motion,
    climb: Climb,
    /// Whether the array has turned so far that the source is on the side that it does not report.
    pub is_behind: bool,
    pub evidence: Evidence,
    pub confidence: f32,
    pub is_talker: bool,
    pub is_sounding: bool,
    /// That of its peak in this hop, or 0 if it has none.
    pub score: f32,
    /// The time since its last peak.
    pub silent_s: f32,
    /// How much longer it may count as sounding if no peak comes.
    hold_s: f32,
    /// How much longer the array's last turn may show in its peaks.
    settling_s: f32,
}

impl Track {
    /// `up` is the world's, in the model's frame.
    pub fn new(key: u64, record: Record, up: Vec3, peak: &Peak) -> Self {
        let mut track = Self {
            id: None,
            key,
            record,
            segmenter: Segmenter::default(),
            motion: Motion::new(peak.toward),
            climb: Climb::new(up),
            is_behind: false,
            evidence: Evidence::default(),
            confidence: 0.0,
            is_talker: false,
            is_sounding: false,
            score: 0.0,
            silent_s: 0.0,
            hold_s: 0.0,
            settling_s: 0.0,
        };
        track.update(peak, false);
        track
    }

    pub fn is_held(&self) -> bool {
        self.hold_s > 0.0
    }

    pub fn is_established(&self) -> bool {
        self.record.heard_s > ESTABLISHED_S
    }

    fn is_blip(&self) -> bool {
        self.id.is_none() && self.record.heard_s <= BLIP_S
    }

    pub fn is_cold(&self) -> bool {
        self.silent_s > COAST_S
    }

    /// How little it is worth remembering: a blip of a minute ago goes before a talker of ten.
    pub fn staleness(&self) -> f32 {
        self.silent_s / self.record.heard_s
    }

    pub fn bearing(&self, axes: Axes, yaw_deg: Option<f32>) -> Bearing {
        axes.bearing_at(yaw_deg, self.motion.place(), self.is_behind)
    }

    pub fn turn(&mut self, turn: Turn) {
        let before = self.motion.toward;
        self.motion.transform(turn.map(before, &mut self.is_behind));
        self.climb.turn(before, self.motion.toward);
        if before.distance(self.motion.toward) > STILL_DEG_S.to_radians() * HOP_S {
            self.settling_s = SETTLING_S;
        }
    }

    /// Moves on by one hop.
    pub fn predict(&mut self) {
        (self.score, self.silent_s) = (0.0, self.silent_s + HOP_S);
        self.hold_s = (self.hold_s - HOP_S).max(0.0);
        self.settling_s = (self.settling_s - HOP_S).max(0.0);
        // A cold one begins anew at its next peak, and would only fade into slow subnormal numbers.
        if !self.is_cold() {
            self.evidence.fade();
            self.motion.predict();
        }
    }

    /// Moves on over a time in which nothing could be heard.
    pub fn pass_time(&mut self, seconds: f32) {
        (self.silent_s, self.hold_s, self.is_sounding) = (self.silent_s + seconds, 0.0, false);
    }

    /// How far `toward` is from it, as a part of the furthest that a peak of its own could be.
    pub fn distance(&self, toward: Vec3) -> f32 {
        let Motion { toward: own, velocity, .. } = self.motion;
        let ahead_s = REACH_AHEAD_S + self.silent_s.min(COAST_S) / 2.0;
        let strayed = velocity.length() * ahead_s;
        let walked = velocity.dot(self.climb.up.cross(own).normalize_or_zero()).abs() * ahead_s;
        let around = heard_angle(own, toward) / (REACH_DEG.to_radians() + strayed);
        let rise = rise(own, toward).abs() / (RISE_DEG.to_radians() + strayed);
        let climb = if self.is_talker { self.climb.to(toward) } else { 0.0 };
        let rise = rise.max(climb / (CLIMB_DEG.to_radians() + walked));
        if rise > 1.0 { around.max(rise) } else { around }
    }

    /// Whether it has had a peak in this hop, and `other` is only a second one of its own.
    pub fn explains(&self, other: &Peak) -> bool {
        let is_still = self.motion.velocity.length() < STILL_DEG_S.to_radians() && self.settling_s == 0.0;
        let is_neighbour = is_still && Peak::new(self.motion.toward, self.score, 0.0).stands_apart(other);
        self.silent_s == 0.0 && self.distance(other.toward) <= 1.0 && !is_neighbour
    }

    /// A vague peak, such as that of two sources together, says little about where it is.
    pub fn update(&mut self, peak: &Peak, is_vague: bool) {
        if self.is_cold() {
            let anew = Self::new(self.key, self.record, self.climb.up, peak);
            *self = Self { id: self.id, is_behind: self.is_behind, ..anew };
            return;
        }
        let noise_deg = if is_vague { VAGUE_NOISE_DEG } else { PEAK_NOISE_DEG } / peak.score.powi(2);
        self.motion.correct(peak.toward, noise_deg);
        self.climb.follow(peak.toward, peak.score);
        self.evidence.add(peak, heard_angle(self.motion.toward, peak.toward).to_degrees());
        self.is_talker = self.evidence.speech() > if self.is_talker { STILL_A_TALKER } else { A_TALKER };
        self.record.heard_s = RECORD_FORGETTING * self.record.heard_s + HOP_S * peak.score;
        self.record.spoken_s = RECORD_FORGETTING * self.record.spoken_s + HOP_S * peak.score * peak.speech;
        (self.score, self.silent_s) = (peak.score, 0.0);
        if peak.score >= FADED * self.evidence.best {
            self.hold_s = (self.hold_s + HOP_S + HOLD_PER_PEAK_S * peak.score).min(LONGEST_HOLD_S);
        }
    }

    /// The deepest shadow that one of the other `tracks` casts on it.
    pub fn shade(&self, tracks: &[Self]) -> f32 {
        let others = tracks.iter().filter(|other| other.key != self.key && !other.is_cold());
        let apart_deg = |other: &Self| heard_angle(self.motion.toward, other.motion.toward).to_degrees();
        others.map(|other| other.evidence.shadow(apart_deg(other))).fold(0.0, f32::max)
    }

    /// Decides whether it sounds, once all tracks have had their peaks.
    pub fn judge(&mut self, backdrop: &Backdrop, shade: f32, any_reported: bool, options: &Options) {
        self.evidence.compare(backdrop, shade);
        let least = if self.is_sounding { SUSTAIN * options.threshold } else { options.threshold };
        let confidence = || self.evidence.confidence(options.calibration()).max(FALLING * self.confidence);
        self.confidence = if self.is_held() { confidence() } else { 0.0 };
        // An onset of a source that is reported can give a ghost.
        let may_be_ghost = any_reported && self.is_blip();
        self.is_sounding = self.is_held() && self.confidence >= least && !may_be_ghost;
    }

    /// Whether the two could be passing each other, rather than being one source twice.
    pub fn is_passing(&self, other: &Self) -> bool {
        [self, other].iter().all(|track| track.id.is_some() && track.is_held())
            && self.motion.velocity.distance(other.motion.velocity) > PASSING_DEG_S.to_radians()
    }
}
