//! The main beam: one stream, which is the sum of a beam on each source that the steering has chosen.

use arrayvec::ArrayVec;
use serde::Serialize;

use super::analysis::{Analysis, Places};
use super::networks::Listener;
use super::options::{BeamOptions, Steer};
use super::single::{Beam, Shared};
use super::synthesis::{Cursor, FRAME, Step};
use super::turns::Turns;
use super::wave::MAX_WAVES;
use crate::array::{Axes, Bearing};
use crate::ingest::Ingest;
use crate::model::FRAME_STEP;
use crate::rounding::{logged_azimuth, logged_elevation};
use crate::track::{KnownSource, MAX_SOURCES};

/// The key of the wave in the direction that [`Steer::Toward`] or [`Steer::Source`] holds.
pub(super) const HELD: u64 = 0;
/// A beam or a detector that starts first goes back over this many steps. So its memories are warm,
/// and the 48 ms of a turn that have not been given out yet are heard in full.
pub(super) const CATCH_UP_STEPS: u64 = 12;
/// Its sound then rises over 4 ms, since it starts in the middle of a wave.
const RISE: usize = 64;
/// A beam that stops takes this many steps to fade out.
const FADE_STEPS: u64 = (FRAME / FRAME_STEP) as u64 - 1;
/// Below 500 Hz a small array cannot tell the sources apart, so their powers are compared from this chunk of bins up.
const LOWEST_CHUNK: usize = 2;

/// A direction in which the main beam listens. It serialises as it stands in the log.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BeamTarget {
    /// The source that is there, if it has been reported.
    pub id: Option<u64>,
    /// As a [`Source`](crate::Source) has it.
    #[serde(serialize_with = "logged_azimuth")]
    pub azimuth_deg: Option<f32>,
    /// As a [`Source`](crate::Source) has it.
    #[serde(serialize_with = "logged_elevation")]
    pub elevation_deg: Option<f32>,
    /// As a [`Source`](crate::Source) has it.
    #[serde(serialize_with = "logged_azimuth", skip_serializing_if = "Option::is_none")]
    pub world_azimuth_deg: Option<f32>,
}

pub(crate) type BeamTargets = ArrayVec<BeamTarget, MAX_WAVES>;

/// A beam, and the source that it is on.
struct Lane {
    beam: Beam,
    /// The source's key, and the last step for which the steering has chosen it.
    chosen: Option<(u64, u64)>,
    is_new: bool,
}

pub(super) struct MainBeam {
    steer: Steer,
    /// The beams run this many steps behind the steering.
    lookahead_steps: u64,
    turns: Turns,
    /// The step that the steering takes next, and what it chose at the last one.
    next_step: u64,
    chosen: Places,
    lanes: Vec<Lane>,
    cursor: Cursor,
    pub audio: Vec<f32>,
}

impl MainBeam {
    /// Its first sample is the first of `step`.
    pub fn new(analysis: &Analysis, options: &BeamOptions, step: u64) -> Self {
        let lane = |slot| Lane { beam: Beam::new(slot, analysis, options), chosen: None, is_new: false };
        Self {
            steer: options.steer,
            lookahead_steps: options.lookahead_steps(),
            turns: Turns::default(),
            next_step: step,
            chosen: Places::new(),
            lanes: (0..MAX_SOURCES).map(lane).collect(),
            cursor: Cursor::at(step),
            audio: Vec::with_capacity(2 * FRAME),
        }
    }

    pub fn reset(&mut self) {
        self.lanes.iter_mut().for_each(|lane| lane.chosen = None);
        (self.turns, self.next_step, self.chosen, self.cursor) = Default::default();
        self.audio.clear();
    }

    pub fn configure(&mut self, options: &BeamOptions) {
        if options.steer != self.steer {
            self.turns = Turns::default();
        }
        (self.steer, self.lookahead_steps) = (options.steer, options.lookahead_steps());
    }

    pub fn beams(&mut self) -> impl Iterator<Item = &mut Beam> {
        self.lanes.iter_mut().map(|lane| &mut lane.beam)
    }

    /// Steers on the frame that ends with `step`, and gives the sound that is due.
    pub fn advance(&mut self, shared: &mut Shared, ingest: &Ingest, step: u64) {
        self.next_step = step + 1;
        self.chosen = match self.steer {
            Steer::Track | Steer::Talkers => {
                self.detect(shared, ingest, step);
                let chosen = self.turns.choose(self.steer == Steer::Talkers);
                self.without_twins(chosen, &shared.analysis)
            }
            Steer::Source(_) | Steer::Toward { .. } => shared.analysis.place_of(HELD).into_iter().collect(),
        };
        for key in self.chosen.iter().filter_map(|&place| shared.analysis.waves[place].key()) {
            let own = self.lanes.iter().position(|lane| lane.chosen.is_some_and(|(other, _)| other == key));
            if let Some(index) = own.or_else(|| self.lanes.iter().position(|lane| lane.chosen.is_none())) {
                self.lanes[index].is_new |= own.is_none();
                self.lanes[index].chosen = Some((key, step));
            }
        }
        while self.cursor.step + self.lookahead_steps <= step {
            self.mix(shared, ingest, u64::MAX);
        }
    }

    /// Gives the rest of the sound, up to the sample numbered `end`, as it was last steered.
    pub fn finish(&mut self, shared: &mut Shared, ingest: &Ingest, end: u64) {
        for (_, last_step) in self.lanes.iter_mut().flat_map(|lane| &mut lane.chosen) {
            *last_step = if *last_step + 1 == self.next_step { u64::MAX - FADE_STEPS } else { *last_step };
        }
        while self.cursor.sample < end {
            self.mix(shared, ingest, end);
        }
    }

    pub fn targets(&self, analysis: &Analysis, axes: Axes, yaw_deg: Option<f32>) -> BeamTargets {
        let target = |KnownSource { id, toward, is_behind, .. }| {
            let Bearing { azimuth_deg, elevation_deg, world_azimuth_deg } =
                axes.bearing_at(yaw_deg, toward, is_behind);
            BeamTarget { id, azimuth_deg, elevation_deg, world_azimuth_deg }
        };
        self.chosen.iter().filter_map(|&place| analysis.waves[place].source).map(target).collect()
    }

    /// Two beams on one source would double it. The one that is already running stays.
    fn without_twins(&self, mut places: Places, analysis: &Analysis) -> Places {
        places.sort_unstable_by_key(|place| (!self.chosen.contains(place), analysis.waves[*place].key()));
        let mut kept = Places::new();
        for place in places {
            if !kept.iter().any(|&other| analysis.waves[place].twins[other]) {
                kept.push(place);
            }
        }
        kept
    }

    /// Runs the activity network on every known source. A new one first catches up.
    fn detect(&mut self, shared: &mut Shared, ingest: &Ingest, step: u64) {
        let Shared { analysis, networks } = shared;
        let new: Places =
            (0..MAX_WAVES).filter(|&place| self.turns.seat(place, analysis.waves[place].source)).collect();
        let all: Places = (0..MAX_WAVES).filter(|&place| analysis.waves[place].source.is_some()).collect();
        new.iter().for_each(|&place| networks.reset(Listener::Steering(place)));
        for past in step.saturating_sub(CATCH_UP_STEPS)..=step {
            for &place in if past == step { &all } else { &new } {
                analysis.go_to(ingest, past);
                let activity = networks.activity(Listener::Steering(place), analysis, place)[0];
                self.turns.hear(place, activity, analysis.waves[place].power_from(LOWEST_CHUNK));
            }
        }
    }

    /// Adds up the next step of all lanes.
    fn mix(&mut self, shared: &mut Shared, ingest: &Ingest, end: u64) {
        let (step, mut sum): (_, Step) = (self.cursor.step, [0.0; FRAME_STEP]);
        for lane in &mut self.lanes {
            let Some((key, last_step)) = lane.chosen else { continue };
            let rise = if std::mem::take(&mut lane.is_new) { RISE } else { 0 };
            if rise > 0 {
                lane.beam.reset(shared);
                (step.saturating_sub(CATCH_UP_STEPS)..step)
                    .for_each(|past| _ = lane.beam.run(shared, ingest, past, Some(key)));
            }
            let mut sound = lane.beam.run(shared, ingest, step, (step <= last_step).then_some(key));
            sound[..rise].iter_mut().enumerate().for_each(|(n, sample)| *sample *= n as f32 / RISE as f32);
            sum.iter_mut().zip(sound).for_each(|(sum, sample)| *sum += sample);
            lane.chosen.take_if(|_| step >= last_step + FADE_STEPS);
        }
        self.cursor.append(&sum, ingest, end, &mut self.audio);
    }
}
