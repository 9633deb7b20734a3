//! Joins the peaks of successive hops into sources that keep their ids. It never looks ahead.

use arrayvec::ArrayVec;

use super::source::{MAX_SOURCES, Source};
use super::track::Track;
use crate::array::{Axes, Bearing};
use crate::event::Event;
use crate::locate::{Options, Peak, Peaks};

/// Sources that are remembered, sounding or not.
pub(crate) const MAX_TRACKS: usize = 16;
/// How long a silent source's place is remembered, so that it gets its id back.
const MEMORY_S: f32 = 60.0;

/// Peaks with a lower score are passed over. A source that gives this one steadily earns about
/// the threshold's confidence.
pub(crate) fn faintest_score(threshold: f32) -> f32 {
    0.55 * threshold
}

pub(crate) struct Tracker {
    axes: Axes,
    tracks: ArrayVec<Track, MAX_TRACKS>,
    last_id: u64,
    sources: ArrayVec<Source, MAX_SOURCES>,
}

impl Tracker {
    pub fn new(axes: Axes) -> Self {
        Self { axes, tracks: ArrayVec::new(), last_id: 0, sources: ArrayVec::new() }
    }

    pub fn reset(&mut self) {
        *self = Self::new(self.axes);
    }

    /// The sources of the newest estimate.
    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    /// Where the source with this id is or last was, for as long as it is remembered.
    pub fn bearing_of(&self, id: u64) -> Option<Bearing> {
        let track = self.tracks.iter().find(|track| track.id == Some(id))?;
        Some(self.axes.bearing(track.motion.place()))
    }

    /// Takes one hop's peaks, and adds to `events` what becomes of the ids.
    pub fn step(&mut self, peaks: Peaks, options: &Options, events: &mut Vec<Event>) {
        self.telling(events, |tracker| {
            tracker.tracks.iter_mut().for_each(Track::predict);
            tracker.forget();
            tracker.associate(peaks, options);
            tracker.report(options);
        });
    }

    /// Moves on over `seconds` in which nothing could be heard. Every source stops, and may be forgotten.
    pub fn pass_time(&mut self, seconds: f32, events: &mut Vec<Event>) {
        self.telling(events, |tracker| {
            tracker.tracks.iter_mut().for_each(|track| track.pass_time(seconds));
            tracker.forget();
            tracker.sources.clear();
        });
    }

    /// Makes `change`, and tells which ids it has stopped, started and forgotten.
    fn telling(&mut self, events: &mut Vec<Event>, change: impl FnOnce(&mut Self)) {
        type Ids = ArrayVec<u64, MAX_TRACKS>;
        let reported = |tracker: &Self| -> Ids { tracker.sources.iter().map(|source| source.id).collect() };
        let known = |tracker: &Self| -> Ids { tracker.tracks.iter().filter_map(|track| track.id).collect() };
        let only_in = |ids: &Ids, other: &Ids| -> Ids {
            ids.iter().copied().filter(|id| !other.contains(id)).collect()
        };
        let (was_reported, was_known) = (reported(self), known(self));
        change(self);
        let is_reported = reported(self);
        events.extend(only_in(&was_reported, &is_reported).into_iter().map(|id| Event::SourceStopped { id }));
        events.extend(only_in(&is_reported, &was_reported).into_iter().map(|id| Event::SourceStarted { id }));
        events.extend(only_in(&was_known, &known(self)).into_iter().map(|id| Event::SourceForgotten { id }));
    }

    fn forget(&mut self) {
        self.tracks
            .retain(|track| if track.id.is_some() { track.silent_s < MEMORY_S } else { track.is_held() });
    }

    /// Gives each peak to its track, or starts one for it.
    fn associate(&mut self, mut peaks: Peaks, options: &Options) {
        peaks.retain(|peak| peak.score >= faintest_score(options.threshold));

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
                self.tracks[track].update(peak, passing.is_some());
            }
        }
        for peak in &peaks {
            if self.tracks.iter().all(|track| track.silent_s > 0.0 || track.distance(peak.toward) > 1.0) {
                self.start(peak);
            }
        }
        self.tracks.iter_mut().for_each(|track| track.judge(options.threshold));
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
                    + 0.2 * f32::from(!track.is_sounding);
                (distance < 1.0).then_some((distance + doubt - 0.5 * score, index, peak))
            })
        });
        pairs.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, track, peak)| (track, peak))
    }

    fn start(&mut self, peak: &Peak) {
        if self.tracks.is_full() {
            let stalest =
                (0..MAX_TRACKS).max_by(|&a, &b| self.tracks[a].silent_s.total_cmp(&self.tracks[b].silent_s));
            self.tracks.remove(stalest.unwrap_or(0));
        }
        self.tracks.push(Track::new(peak));
    }

    fn report(&mut self, options: &Options) {
        // Unwanted sources are still tracked, so that their peaks do not draw a wanted one away.
        let is_wanted = |track: &Track| {
            let azimuth_deg = self.axes.bearing(track.motion.place()).azimuth_deg;
            let ignored = azimuth_deg
                .is_some_and(|degrees| options.ignore.iter().any(|sector| sector.contains(degrees)));
            !ignored && (track.is_talker || !options.only_speech)
        };
        let mut sounding: ArrayVec<_, MAX_TRACKS> =
            self.tracks.iter_mut().filter(|track| track.is_sounding && is_wanted(track)).collect();
        sounding.sort_unstable_by(|a, b| b.evidence.confidence().total_cmp(&a.evidence.confidence()));
        self.sources.clear();
        for track in sounding.into_iter().take(MAX_SOURCES) {
            let id = *track.id.get_or_insert_with(|| {
                self.last_id += 1;
                self.last_id
            });
            let bearing = self.axes.bearing(track.motion.place());
            let (azimuth_deg, elevation_deg) = (bearing.azimuth_deg, bearing.elevation_deg);
            self.sources.push(Source {
                id,
                azimuth_deg,
                elevation_deg,
                confidence: track.evidence.confidence(),
                speech: track.speech,
            });
        }
        self.sources.sort_unstable_by_key(|source| source.id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Array;
    use crate::array::{azimuth_gap_deg, unit_vector};
    use crate::model::HOP_S;

    /// The sources after each hop, when `azimuths_deg` gives the peaks at a time.
    fn follow(seconds: f32, azimuths_deg: impl Fn(f32) -> Vec<f32>) -> Vec<(f32, Vec<Source>)> {
        let mut tracker = Tracker::new(Array::preset("matrix-voice").unwrap().axes());
        let peak = |azimuth_deg: f32| Peak {
            toward: unit_vector(azimuth_deg.to_radians(), 0.2),
            score: 0.9,
            speech: 1.0,
        };
        let times_s = (0..(seconds / HOP_S) as usize).map(|hop| hop as f32 * HOP_S);
        let step = |time_s| {
            tracker.step(
                azimuths_deg(time_s).into_iter().map(peak).collect(),
                &Options::default(),
                &mut Vec::new(),
            );
            (time_s, tracker.sources().to_vec())
        };
        times_s.map(step).collect()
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
    fn a_walker_who_turns_round_is_followed_closely() {
        let azimuth_deg = |time_s: f32| 180.0 + 45.0 * time_s.sin();
        for (time_s, sources) in follow(9.0, |time_s| vec![azimuth_deg(time_s)]) {
            assert!(sources.len() == 1 && sources[0].id == 1, "{time_s} s: {sources:?}");
            assert!(gap_deg(&sources[0], azimuth_deg(time_s)) < 4.0, "{time_s} s: {sources:?}");
        }
    }

    #[test]
    fn a_faint_peak_is_a_source_unless_it_is_what_is_left_of_a_clear_one() {
        let sources_after = |first_score: f32| {
            let mut tracker = Tracker::new(Array::preset("matrix-voice").unwrap().axes());
            let scores = [[first_score; 20], [0.42; 20]].concat().into_iter();
            let peaks = scores.map(|score| [Peak { toward: glam::Vec3::X, score, speech: 1.0 }]);
            peaks.for_each(|peak| {
                tracker.step(peak.into_iter().collect(), &Options::default(), &mut Vec::new())
            });
            tracker.sources().len()
        };
        assert_eq!([0.42, 0.95].map(sources_after), [1, 0]);
    }

    #[test]
    fn no_more_than_four_are_reported_and_old_places_make_room() {
        let steps =
            follow(40.0, |time_s| (0..6).map(|n| 60.0 * n as f32 + 25.0 * (time_s / 4.0).floor()).collect());
        assert!(steps.iter().all(|(_, sources)| sources.len() == 4));
    }
}
