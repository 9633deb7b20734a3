//! Joins the peaks of successive hops into sources that keep their ids. It never looks ahead.

use arrayvec::ArrayVec;
use glam::Vec3;

use super::estimate::{MAX_SOURCES, Source};
use super::motion::Motion;
use super::options::Options;
use super::peaks::{Peak, Peaks};
use crate::array::Frame;
use crate::model::HOP_S;

/// Sources that are remembered, sounding or not.
const MAX_TRACKS: usize = 16;
/// How long a silent source's place is remembered, so that it gets its id back.
pub(crate) const MEMORY_S: f32 = 60.0;
/// The network holds a source for 0.3 s, and with this it is gone within a second of silence.
const LONGEST_HOLD_S: f32 = 0.55;

// The rest were chosen on the scenes of `recipe.validation`.

/// Hold that a peak of score 1 earns, so that a blip is not reported for long.
const HOLD_PER_PEAK_S: f32 = 0.1;
/// A source goes on through peaks down to this part of the threshold.
const SUSTAIN: f32 = 0.7;
/// A source begins with this many thresholds of evidence: one clear peak, or a few doubtful ones.
const EVIDENCE_TO_BEGIN: f32 = 2.0;
/// What evidence keeps of itself each hop.
const EVIDENCE_KEEP: f32 = 0.9;
/// How far from a source a peak can be and still be its own.
const REACH_DEG: f32 = 20.0;
/// A source that is silent for longer than this stops moving, and must begin anew.
const COAST_S: f32 = 1.5;
/// The error of a peak of score 1.
const PEAK_NOISE_DEG: f32 = 1.7;
/// What the mean of the speech probability keeps of itself with each peak.
const SPEECH_KEEP: f32 = 0.9;
/// The probabilities above which a source becomes a talker, and stays one.
const A_TALKER: f32 = 0.7;
const STILL_A_TALKER: f32 = 0.4;
/// Two sources that meet at less than this are taken for one.
const PASSING_DEG_S: f32 = 12.0;

#[derive(Clone, Copy)]
struct Track {
    /// Given when it is first reported.
    id: Option<u64>,
    motion: Motion,
    confidence: f32,
    /// The mean of its recent peaks' speech probabilities, and their weight.
    speech: f32,
    speech_weight: f32,
    is_talker: bool,
    /// The sum of its recent peaks' scores.
    evidence: f32,
    /// Whether the evidence has been enough since it last fell silent.
    confirmed: bool,
    /// Since its last peak.
    silent_s: f32,
    /// How much longer it counts as sounding if no peak comes.
    hold_s: f32,
}

impl Track {
    fn new(peak: &Peak) -> Self {
        let motion = Motion::new(peak.toward);
        Self {
            id: None,
            motion,
            confidence: peak.score,
            speech: 0.0,
            speech_weight: 0.0,
            is_talker: false,
            evidence: 0.0,
            confirmed: false,
            silent_s: 0.0,
            hold_s: 0.0,
        }
    }

    fn is_sounding(&self) -> bool {
        self.confirmed && self.hold_s > 0.0
    }

    fn is_cold(&self) -> bool {
        self.silent_s > COAST_S
    }

    fn predict(&mut self) {
        self.silent_s += HOP_S;
        self.hold_s = (self.hold_s - HOP_S).max(0.0);
        self.evidence *= EVIDENCE_KEEP;
        if self.is_cold() {
            self.confirmed = false;
        } else {
            self.motion.predict();
        }
    }

    /// How far `toward` is from it, as a part of the furthest that a peak of its own could be.
    fn distance(&self, toward: Vec3) -> f32 {
        let Motion { toward: own, velocity, .. } = self.motion;
        // Elevation is heard less sharply than azimuth, so it counts for less.
        let rise = own.z.clamp(-1.0, 1.0).asin() - toward.z.clamp(-1.0, 1.0).asin();
        let apart = (own.angle_between(toward).powi(2) - 0.8 * rise * rise).max(0.0).sqrt();
        let strayed = velocity.length() * self.silent_s.min(COAST_S) / 2.0;
        apart / (REACH_DEG.to_radians() + strayed)
    }

    /// A `shared` peak is that of two sources together, and says little about where either is.
    fn update(&mut self, peak: &Peak, shared: bool, threshold: f32) {
        if self.is_cold() {
            *self = Self { id: self.id, ..Self::new(peak) };
        }
        self.motion
            .correct(peak.toward, if shared { REACH_DEG } else { PEAK_NOISE_DEG } / peak.score.powi(2));
        self.confidence += (peak.score - self.confidence) * 0.3;
        self.evidence += peak.score;
        self.speech_weight = SPEECH_KEEP * self.speech_weight + peak.score;
        self.speech += (peak.speech - self.speech) * peak.score / self.speech_weight;
        self.is_talker = self.speech > if self.is_talker { STILL_A_TALKER } else { A_TALKER };
        self.confirmed |= peak.score >= threshold && self.evidence >= threshold * EVIDENCE_TO_BEGIN;
        self.silent_s = 0.0;
        self.hold_s = (self.hold_s + HOP_S + HOLD_PER_PEAK_S * peak.score).min(LONGEST_HOLD_S);
    }

    /// Whether the two could be passing each other, rather than being one source twice.
    fn is_passing(&self, other: &Self) -> bool {
        self.is_sounding()
            && other.is_sounding()
            && self.motion.velocity.distance(other.motion.velocity) > PASSING_DEG_S.to_radians()
    }
}

pub(super) struct Tracker {
    frame: Frame,
    tracks: ArrayVec<Track, MAX_TRACKS>,
    last_id: u64,
    sources: ArrayVec<Source, MAX_SOURCES>,
}

impl Tracker {
    pub fn new(frame: Frame) -> Self {
        Self { frame, tracks: ArrayVec::new(), last_id: 0, sources: ArrayVec::new() }
    }

    /// Takes one hop's peaks, and returns the sources to report.
    pub fn step(&mut self, mut peaks: Peaks, options: &Options) -> &[Source] {
        let threshold = options.threshold;
        self.tracks.iter_mut().for_each(Track::predict);
        self.tracks
            .retain(|track| if track.id.is_some() { track.silent_s < MEMORY_S } else { track.hold_s > 0.0 });
        peaks.retain(|peak| peak.score >= threshold * SUSTAIN);

        let mut matched: [Option<Peak>; MAX_TRACKS] = [None; MAX_TRACKS];
        while let Some((track, peak)) = self.closest(&matched, &peaks) {
            matched[track] = Some(peaks.remove(peak));
        }
        let before = self.tracks.clone();
        for (index, peak) in matched.iter().enumerate() {
            let Some(peak) = peak else { continue };
            let passing = (0..before.len()).find(|&other| {
                matched[other].is_none()
                    && before[other].distance(peak.toward) < 1.0
                    && before[other].is_passing(&before[index])
            });
            for track in [index].into_iter().chain(passing) {
                self.tracks[track].update(peak, passing.is_some(), threshold);
            }
        }
        for peak in &peaks {
            if self.tracks.iter().all(|track| track.silent_s > 0.0 || track.distance(peak.toward) > 1.0) {
                self.start(peak, threshold);
            }
        }
        self.report(options)
    }

    /// The best of the pairs of an unmatched track and a peak within its reach.
    fn closest(&self, matched: &[Option<Peak>], peaks: &[Peak]) -> Option<(usize, usize)> {
        let free = self.tracks.iter().enumerate().filter(|&(index, _)| matched[index].is_none());
        let pairs = free.flat_map(|(index, track)| {
            peaks.iter().enumerate().filter_map(move |(peak, Peak { toward, score, .. })| {
                let distance = track.distance(*toward);
                // A known source comes before a doubtful one, and a sounding one before a silent one.
                let doubt = f32::from(track.id.is_none())
                    + 0.5 * f32::from(track.is_cold())
                    + 0.2 * f32::from(!track.is_sounding());
                (distance < 1.0).then_some((distance + doubt - 0.5 * score, index, peak))
            })
        });
        pairs.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, track, peak)| (track, peak))
    }

    fn start(&mut self, peak: &Peak, threshold: f32) {
        if self.tracks.is_full() {
            let stalest =
                (0..MAX_TRACKS).max_by(|&a, &b| self.tracks[a].silent_s.total_cmp(&self.tracks[b].silent_s));
            self.tracks.remove(stalest.unwrap_or(0));
        }
        let mut track = Track::new(peak);
        track.update(peak, false, threshold);
        self.tracks.push(track);
    }

    fn report(&mut self, options: &Options) -> &[Source] {
        // Unwanted sources are still tracked, so that their peaks do not draw a wanted one away.
        let is_wanted = |track: &Track| {
            let azimuth_deg = self.frame.bearing(track.motion.toward).azimuth_deg;
            let ignored = azimuth_deg
                .is_some_and(|degrees| options.ignore.iter().any(|sector| sector.contains(degrees)));
            !ignored && (track.is_talker || !options.only_speech)
        };
        let mut sounding: ArrayVec<_, MAX_TRACKS> =
            self.tracks.iter_mut().filter(|track| track.is_sounding() && is_wanted(track)).collect();
        sounding.sort_unstable_by(|a, b| b.evidence.total_cmp(&a.evidence));
        self.sources.clear();
        for track in sounding.into_iter().take(MAX_SOURCES) {
            let id = *track.id.get_or_insert_with(|| {
                self.last_id += 1;
                self.last_id
            });
            let bearing = self.frame.bearing(track.motion.toward);
            let (azimuth_deg, elevation_deg) = (bearing.azimuth_deg, bearing.elevation_deg);
            self.sources.push(Source {
                id,
                azimuth_deg,
                elevation_deg,
                confidence: track.confidence,
                speech: track.speech,
            });
        }
        self.sources.sort_unstable_by_key(|source| source.id);
        &self.sources
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Array;
    use crate::array::{azimuth_gap_deg, unit_vector};

    /// The sources after each hop, when `azimuths_deg` gives the peaks at a time.
    fn follow(seconds: f32, azimuths_deg: impl Fn(f32) -> Vec<f32>) -> Vec<(f32, Vec<Source>)> {
        let mut tracker = Tracker::new(Array::preset("matrix-voice").unwrap().frame());
        let peak = |azimuth_deg: f32| Peak {
            toward: unit_vector(azimuth_deg.to_radians(), 0.2),
            score: 0.9,
            speech: 1.0,
        };
        let times_s = (0..(seconds / HOP_S) as usize).map(|hop| hop as f32 * HOP_S);
        times_s
            .map(|time_s| {
                (
                    time_s,
                    tracker
                        .step(azimuths_deg(time_s).into_iter().map(peak).collect(), &Options::default())
                        .to_vec(),
                )
            })
            .collect()
    }

    fn gap_deg(source: &Source, azimuth_deg: f32) -> f32 {
        azimuth_gap_deg(source.main_angle_deg(), azimuth_deg)
    }

    #[test]
    fn a_walker_passes_north_smoothly_under_one_id() {
        for (time_s, sources) in follow(3.0, |time_s| vec![300.0 + 45.0 * time_s]) {
            assert!(sources.len() == 1 && sources[0].id == 1, "{time_s} s: {sources:?}");
            assert!(gap_deg(&sources[0], 300.0 + 45.0 * time_s) < 2.0, "{time_s} s: {sources:?}");
        }
    }

    #[test]
    fn two_walkers_keep_their_ids_though_their_peaks_merge() {
        let peaks = |time_s: f32| match 60.0 - 20.0 * time_s {
            apart if apart.abs() < 9.0 => vec![100.0],
            apart => vec![100.0 - apart, 100.0 + apart],
        };
        let (_, last) = follow(6.0, peaks).pop().unwrap();
        assert_eq!(last.iter().map(|source| source.id).collect::<Vec<_>>(), [1, 2]);
        assert!(gap_deg(&last[0], 159.0) < 3.0 && gap_deg(&last[1], 41.0) < 3.0, "{last:?}");
    }

    #[test]
    fn no_more_than_four_are_reported_and_old_places_make_room() {
        let steps =
            follow(40.0, |time_s| (0..6).map(|n| 60.0 * n as f32 + 25.0 * (time_s / 4.0).floor()).collect());
        assert!(steps.iter().all(|(_, sources)| sources.len() == 4));
    }
}
