//! What the beams are told of each source that the tracker knows, whether or not it is reported.

use arrayvec::ArrayVec;
use glam::Vec3;

use super::source::Source;
use super::track::Track;
use crate::array::Axes;

/// Sources that are remembered, sounding or not.
pub(crate) const MAX_TRACKS: usize = 16;

/// The weight of one report in a source's probability of speech.
const SPEECH_RATE: f32 = 0.02;

/// Those that matter most come first.
pub(crate) type KnownSources = ArrayVec<KnownSource, MAX_TRACKS>;

#[derive(Clone, Copy, Debug)]
pub(crate) struct KnownSource {
    /// It tells sources apart from their first peak on, and is counted from 1.
    pub key: u64,
    /// It has one once it has been reported.
    pub id: Option<u64>,
    /// A unit vector in the model's axes.
    pub toward: Vec3,
    /// Whether it is really on the side that the array does not report.
    pub is_behind: bool,
    /// A source counts as sounding for up to a second after its sound, and as present for 0.3 s.
    pub is_sounding: bool,
    pub is_present: bool,
    /// Whether the options let it be reported, and whether it is.
    pub is_wanted: bool,
    pub is_reported: bool,
    /// The probability that it is a talker, over its last turns.
    pub speech: f32,
    /// Whether it is sure enough to be worth a null in a beam on another.
    pub may_interfere: bool,
    /// How long ago its present segment began.
    pub segment_s: f32,
}

impl KnownSource {
    pub(super) fn of(track: &Track, axes: Axes, is_wanted: bool, is_reported: bool, time_s: f64) -> Self {
        let &Track { key, id, record, is_behind, is_sounding, .. } = track;
        Self {
            key,
            id,
            toward: axes.fold(track.motion.place()),
            is_behind,
            is_sounding,
            is_present: track.segmenter.is_strong(),
            is_wanted,
            is_reported,
            speech: record.spoken_s / record.heard_s,
            may_interfere: is_sounding || track.is_established(),
            segment_s: track.segmenter.start_s().map_or(0.0, |start_s| (time_s - start_s) as f32),
        }
    }

    /// What a report tells of its source, with what was known of that `before`.
    pub fn reported(source: &Source, before: Option<&Self>, axes: Axes) -> Self {
        Self {
            id: Some(source.id),
            is_sounding: true,
            is_present: true,
            is_wanted: true,
            is_reported: true,
            speech: before.map_or(source.speech, |before| {
                before.speech + SPEECH_RATE * (source.speech - before.speech)
            }),
            may_interfere: true,
            ..Self::at(source.id.max(1), axes.fold(axes.to_model(source.toward())))
        }
    }

    /// A direction of which nothing else is known.
    pub fn at(key: u64, toward: Vec3) -> Self {
        Self {
            key,
            id: None,
            toward,
            is_behind: false,
            is_sounding: false,
            is_present: false,
            is_wanted: false,
            is_reported: false,
            speech: 0.0,
            may_interfere: false,
            segment_s: 0.0,
        }
    }
}
