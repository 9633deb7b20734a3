//! Cuts one source's sound into segments, by how the score of its peaks rises and falls.
//!
//! The locator's network answers a moment after a sound begins, and holds it through a short pause.
//! Both lags are taken out. The constants were chosen on the meetings of `recipe.listening`.

use super::history::{History, LONGEST_LEAD_S, Observation};
use crate::array::Bearing;
use crate::event::Event;
use crate::locate::Peak;
use crate::model::HOP_S;
use crate::rounding::rounded;

/// A sound begins where a score of at least this has risen by so much in a hop.
const FAINTEST: f32 = 0.1;
const RISE: f32 = 0.05;
/// A source that stays reported for so many hops after a segment has not ended, but grown fainter.
const IDLE_HOPS: u32 = 10;
/// The forgetting factor of a sound's best score, for a hop: 3 s.
const BEST_FORGETTING: f32 = 0.985;
/// It is still there while its score is above the first of these parts of its best, and over
/// once that has been below the second for so many hops.
const STRONG: f32 = 0.8;
const WEAK: f32 = 0.5;
const WEAK_HOPS: u32 = 3;
/// From this best score on, a sound is no chance peak.
const CLEAR: f32 = 0.3;
/// How late the score rises and falls. With the weak hops, they keep segments 0.3 s apart.
const START_LAG_S: f64 = 0.07;
const END_LAG_S: f64 = 0.22;
/// The level that digital silence is given.
const SILENT_DBFS: f64 = -150.0;

#[derive(Clone, Copy, Default)]
pub(super) struct Segmenter {
    /// Whether it has gone through the history.
    is_up_to_date: bool,
    last_score: f32,
    /// The hops for which the source has been reported and has had no sound.
    idle_hops: u32,
    sound: Option<Sound>,
}

/// A stretch of peaks, which becomes a segment if its source is reported.
#[derive(Clone, Copy, Default)]
struct Sound {
    start_s: f64,
    best: f32,
    last_strong_s: f64,
    weak_hops: u32,
    /// The sum of its peaks' scores, and the same weighted by their probability of speech.
    heard: f64,
    spoken: f64,
    /// Once its start has been told: the source's id, and the energy at the start.
    told: Option<(u64, f64)>,
}

/// The source that a segmenter is for, as it is in the newest hop.
pub(super) struct Subject<F> {
    /// It has one here only while it is reported.
    pub id: Option<u64>,
    pub bearing: Bearing,
    /// Whether the tracker has given it a peak, which it does only with clear ones.
    pub has_peak: bool,
    /// Whether a peak lies near enough to be its own.
    pub owns: F,
}

impl Segmenter {
    /// When its segment began, if one has been told and has not ended.
    pub fn start_s(&self) -> Option<f64> {
        self.sound.filter(|sound| sound.told.is_some()).map(|sound| sound.start_s)
    }

    /// Whether it clearly sounds, and is not fading.
    pub fn is_strong(&self) -> bool {
        self.sound.is_some_and(|sound| sound.weak_hops == 0 && sound.best >= CLEAR)
    }

    /// Takes the newest hop of `history`, or at the first call all of them.
    pub fn step(
        &mut self,
        source: Subject<impl Fn(&Peak) -> bool>,
        history: &History,
        events: &mut Vec<Event>,
    ) {
        let Some(now) = history.iter().next_back() else { return };
        let is_up_to_date = std::mem::replace(&mut self.is_up_to_date, true);
        for hop in history.iter().skip(if is_up_to_date { history.iter().len() - 1 } else { 0 }) {
            // A segment cannot outlast the reports of its source, since its audio ends with them.
            let is_cut_off = source.id.is_none() && self.start_s().is_some();
            self.hear(hop, hop.peaks.iter().find(|peak| !is_cut_off && (source.owns)(peak)));
            if let Some(sound) = self.sound.take_if(|sound| sound.weak_hops >= WEAK_HOPS) {
                events.extend(sound.ended(
                    sound.last_strong_s - END_LAG_S,
                    now.time_s,
                    source.bearing,
                    history,
                ));
            }
        }
        self.idle_hops = if source.id.is_some() && self.sound.is_none() { self.idle_hops + 1 } else { 0 };
        if let (Some(id), Some(sound @ Sound { told: None, weak_hops: 0, .. })) = (source.id, &mut self.sound)
            && source.has_peak
        {
            let start_s = rounded(sound.start_s.max(earliest_s(now.time_s)), 3);
            (sound.start_s, sound.told) = (start_s, Some((id, history.energy_at(start_s))));
            let Bearing { azimuth_deg, elevation_deg, world_azimuth_deg } = source.bearing;
            events.push(Event::SegmentStart { id, start_s, azimuth_deg, elevation_deg, world_azimuth_deg });
        }
    }

    /// Ends its segment, since nothing can be heard after `time_s`.
    pub fn cut(&mut self, time_s: f64, bearing: Bearing, history: &History, events: &mut Vec<Event>) {
        let Some(sound) = std::mem::take(self).sound else { return };
        let goes_on = history.iter().next_back().is_some_and(|newest| newest.time_s == sound.last_strong_s);
        let end_s = if goes_on { time_s } else { sound.last_strong_s - END_LAG_S };
        events.extend(sound.ended(end_s, time_s, bearing, history));
    }

    fn hear(&mut self, hop: &Observation, peak: Option<&Peak>) {
        let (score, speech) = peak.map_or((0.0, 0.0), |peak| (peak.score, peak.speech));
        let has_risen = score >= FAINTEST && score > self.last_score + RISE;
        self.last_score = score;
        if self.sound.is_none() && (has_risen || self.idle_hops >= IDLE_HOPS && score > 0.0) {
            self.sound = Some(Sound { start_s: hop.time_s - START_LAG_S, ..Sound::default() });
        }
        let Some(sound) = &mut self.sound else { return };
        sound.best = score.max(BEST_FORGETTING * sound.best);
        sound.weak_hops = if score < WEAK * sound.best { sound.weak_hops + 1 } else { 0 };
        if score >= STRONG * sound.best {
            sound.last_strong_s = hop.time_s;
        }
        (sound.heard, sound.spoken) =
            (sound.heard + f64::from(score), sound.spoken + f64::from(score * speech));
    }
}

impl Sound {
    /// The event for its end, if its start was told.
    fn ended(self, end_s: f64, now_s: f64, bearing: Bearing, history: &History) -> Option<Event> {
        let (Self { start_s, .. }, (id, start_energy)) = (self, self.told?);
        let end_s = rounded(end_s.max(earliest_s(now_s)).max(start_s + f64::from(HOP_S)).min(now_s), 3);
        let power = (history.energy_at(end_s) - start_energy) / (end_s - start_s);
        Some(Event::SegmentEnd {
            id,
            start_s,
            end_s,
            azimuth_deg: bearing.azimuth_deg,
            elevation_deg: bearing.elevation_deg,
            world_azimuth_deg: bearing.world_azimuth_deg,
            speech: rounded(self.spoken / self.heard, 3) as f32,
            level_dbfs: rounded((10.0 * power.log10()).max(SILENT_DBFS), 1) as f32,
            path: None,
        })
    }
}

fn earliest_s(now_s: f64) -> f64 {
    (now_s - f64::from(LONGEST_LEAD_S)).max(0.0)
}
