//! Joins the peaks of successive hops into sources that keep their ids. It never looks ahead.

use arrayvec::ArrayVec;
use glam::Vec3;

use super::backdrop::Backdrop;
use super::history::{History, Observation};
use super::known::{KnownSource, KnownSources, MAX_TRACKS};
use super::segments::Subject;
use super::source::{MAX_SOURCES, Source};
use super::track::{Record, Track};
use crate::array::{Array, Axes, Bearing, Coverage};
use crate::event::Event;
use crate::locate::{MAX_PEAKS, Options, Peak, Peaks};

/// Peaks whose mass is below this score are passed over.
pub(crate) fn faintest_score(options: &Options) -> f32 {
    options.threshold * options.calibration().map_or(0.55, |calibration| calibration.faintest)
}

pub(crate) struct Tracker {
    axes: Axes,
    coverage: Coverage,
    yaw_deg: Option<f32>,
    tracks: ArrayVec<Track, MAX_TRACKS>,
    last_key: u64,
    last_id: u64,
    history: History,
    backdrop: Backdrop,
    sources: ArrayVec<Source, MAX_SOURCES>,
}

impl Tracker {
    pub fn new(array: &Array) -> Self {
        Self::empty(array.axes(), Coverage::of(array))
    }

    fn empty(axes: Axes, coverage: Coverage) -> Self {
        Self {
            axes,
            coverage,
            yaw_deg: None,
            tracks: ArrayVec::new(),
            last_key: 0,
            last_id: 0,
            history: History::new(),
            backdrop: Backdrop::START,
            sources: ArrayVec::new(),
        }
    }

    pub fn reset(&mut self) {
        *self = Self::empty(self.axes, self.coverage.clone());
    }

    /// The sources of the newest estimate.
    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    /// The yaw at the newest estimate.
    pub fn yaw_deg(&self) -> Option<f32> {
        self.yaw_deg
    }

    /// Where the source with this id is or last was, for as long as it is remembered.
    pub fn bearing_of(&self, id: u64) -> Option<Bearing> {
        let track = self.tracks.iter().find(|track| track.id == Some(id))?;
        Some(track.bearing(self.axes, self.yaw_deg))
    }

    /// Whether `peak` could be that of a source that is well known.
    pub fn expects(&self, peak: &Peak) -> bool {
        self.tracks.iter().any(|track| track.is_established() && track.distance(peak.toward) < 1.0)
    }

    /// Every source that is worth a beam's attention at `time_s`.
    pub fn known(&self, options: &Options, time_s: f64) -> KnownSources {
        let mut tracks: ArrayVec<_, MAX_TRACKS> = self.tracks.iter().collect();
        let rank = |track: &Track| {
            (!self.is_reported(track), !track.is_sounding, track.id.is_none() && track.silent_s > 0.0)
        };
        tracks.sort_unstable_by(|a, b| {
            rank(a).cmp(&rank(b)).then(a.staleness().total_cmp(&b.staleness())).then(a.key.cmp(&b.key))
        });
        let known = |track: &Track| {
            KnownSource::of(track, self.axes, self.is_wanted(track, options), self.is_reported(track), time_s)
        };
        tracks.into_iter().map(known).collect()
    }

    /// Keeps all sources where they are in the world, while the array turns by `turned_deg` to `yaw_deg`.
    pub fn turn(&mut self, yaw_deg: f32, turned_deg: f32) {
        let turn = self.axes.turn(turned_deg);
        self.tracks.iter_mut().for_each(|track| track.turn(turn));
        self.history.turn(turn);
        self.yaw_deg = Some(yaw_deg);
    }

    /// Takes one hop, and adds to `events` what becomes of the ids and their segments.
    pub fn step(&mut self, hop: Observation, options: &Options, events: &mut Vec<Event>) {
        self.backdrop.hear(hop.loudness);
        self.telling(events, |tracker| {
            tracker.tracks.iter_mut().for_each(Track::predict);
            tracker.forget(options);
            tracker.associate(hop.peaks.clone(), hop.is_lagging, options);
            tracker.judge(options);
            tracker.report(options);
        });
        self.history.push(hop);
        for index in 0..self.tracks.len() {
            let track = self.tracks[index];
            if !track.is_cold() {
                let (id, bearing) =
                    (track.id.filter(|_| self.is_reported(&track)), track.bearing(self.axes, self.yaw_deg));
                let owns = |peak: &Peak| track.distance(peak.toward) < 1.0;
                self.tracks[index].segmenter.step(
                    Subject { id, bearing, has_peak: track.silent_s == 0.0, owns },
                    &self.history,
                    events,
                );
            }
        }
    }

    /// Moves on from `time_s` over `seconds` in which nothing could be heard. Every source stops, and
    /// may be forgotten.
    pub fn pass_time(&mut self, time_s: f64, seconds: f32, options: &Options, events: &mut Vec<Event>) {
        for track in &mut self.tracks {
            let bearing = track.bearing(self.axes, self.yaw_deg);
            track.segmenter.cut(time_s, bearing, &self.history, events);
        }
        self.history.clear();
        self.telling(events, |tracker| {
            tracker.tracks.iter_mut().for_each(|track| track.pass_time(seconds));
            tracker.forget(options);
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

    fn forget(&mut self, options: &Options) {
        let is_remembered = |track: &Track| track.id.is_some() && track.silent_s < options.memory_s;
        self.tracks
            .retain(|track| track.is_held() || track.segmenter.start_s().is_some() || is_remembered(track));
    }

    fn is_reported(&self, track: &Track) -> bool {
        self.sources.iter().any(|source| Some(source.id) == track.id)
    }

    /// Unwanted sources are still tracked, so that their peaks do not draw a wanted one away.
    fn is_wanted(&self, track: &Track, options: &Options) -> bool {
        let azimuth_deg = self.axes.bearing(track.motion.place()).azimuth_deg;
        let ignored =
            azimuth_deg.is_some_and(|degrees| options.ignore.iter().any(|sector| sector.contains(degrees)));
        !ignored
            && self.coverage.holds(track.motion.place(), &options.within)
            && (track.is_talker || !options.only_speech)
    }

    /// Gives each peak to its track, or starts one for it.
    fn associate(&mut self, mut peaks: Peaks, is_lagging: bool, options: &Options) {
        peaks.retain(|peak| peak.mass() >= faintest_score(options));

        let mut matched: [Option<Peak>; MAX_TRACKS] = [None; MAX_TRACKS];
        let mut left: ArrayVec<_, MAX_PEAKS> = peaks.iter().copied().map(Some).collect();
        for (_, track, peak) in self.pairs(&peaks) {
            matched[track] = matched[track].or_else(|| left[peak].take());
        }
        let before = self.tracks.clone();
        for (index, peak) in matched.iter().enumerate() {
            let Some(peak) = peak else { continue };
            let passing = (0..before.len()).find(|&other| {
                matched[other].is_none()
                    && before[other].is_passing(&before[index])
                    && before[other].distance(peak.toward) < 1.0
            });
            for track in [index].into_iter().chain(passing) {
                self.tracks[track].update(peak, passing.is_some() || is_lagging);
            }
        }
        for peak in left.iter().flatten().filter(|_| !is_lagging) {
            if !self.tracks.iter().any(|track| track.explains(peak)) {
                self.start(peak);
            }
        }
    }

    /// Each track with each peak that is within its reach, after the cost of that match. The best comes first.
    fn pairs(&self, peaks: &[Peak]) -> ArrayVec<(f32, usize, usize), { MAX_TRACKS * MAX_PEAKS }> {
        let pairs = self.tracks.iter().enumerate().flat_map(|(index, track)| {
            peaks.iter().enumerate().filter_map(move |(peak, Peak { toward, score, .. })| {
                let distance = track.distance(*toward);
                // A known source comes before a doubtful one, and a sounding one before a silent one.
                let doubt = f32::from(track.id.is_none())
                    + 0.5 * f32::from(track.is_cold())
                    + 0.2 * f32::from(!track.is_sounding);
                (distance < 1.0).then_some((distance + doubt - 0.5 * score, index, peak))
            })
        });
        let mut pairs = ArrayVec::from_iter(pairs);
        pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then((a.1, a.2).cmp(&(b.1, b.2))));
        pairs
    }

    fn start(&mut self, peak: &Peak) {
        if self.tracks.is_full() {
            let idle = (0..MAX_TRACKS).filter(|&index| self.tracks[index].segmenter.start_s().is_none());
            let stalest =
                idle.max_by(|&a, &b| self.tracks[a].staleness().total_cmp(&self.tracks[b].staleness()));
            let Some(stalest) = stalest else { return };
            self.tracks.remove(stalest);
        }
        self.last_key += 1;
        self.tracks.push(Track::new(self.last_key, Record::default(), self.axes.to_model(Vec3::Z), peak));
    }

    fn judge(&mut self, options: &Options) {
        for index in 0..self.tracks.len() {
            let track = &self.tracks[index];
            let shade = if track.is_held() { track.shade(&self.tracks) } else { 0.0 };
            self.tracks[index].judge(&self.backdrop, shade, !self.sources.is_empty(), options);
        }
    }

    fn report(&mut self, options: &Options) {
        let is_due = |track: &Track| track.is_sounding && self.is_wanted(track, options);
        let mut due: ArrayVec<_, MAX_TRACKS> =
            (0..self.tracks.len()).filter(|&index| is_due(&self.tracks[index])).collect();
        let confidence = |&index: &usize| self.tracks[index].confidence;
        due.sort_unstable_by(|a, b| confidence(b).total_cmp(&confidence(a)));
        self.sources.clear();
        for index in due.into_iter().take(MAX_SOURCES) {
            let track = &mut self.tracks[index];
            let id = *track.id.get_or_insert_with(|| {
                self.last_id += 1;
                self.last_id
            });
            // The recipe fits a model's calibration to these lines.
            tracing::trace!(id, features = ?track.evidence.features(), "weighed a source");
            let Bearing { azimuth_deg, elevation_deg, world_azimuth_deg } =
                track.bearing(self.axes, self.yaw_deg);
            self.sources.push(Source {
                id,
                azimuth_deg,
                elevation_deg,
                world_azimuth_deg,
                confidence: track.confidence,
                speech: track.evidence.speech(),
                activity: track.score,
            });
        }
        self.sources.sort_unstable_by_key(|source| source.id);
    }
}
