//! All beams of a pipeline, which share one analysis: the main one, and one on each source that sounds.

use arrayvec::ArrayVec;
use glam::Vec3;

use super::analysis::Analysis;
use super::main_beam::{BeamTargets, CATCH_UP_STEPS, HELD, MainBeam};
use super::networks::Networks;
use super::options::{BeamOptions, MAX_LOOKAHEAD_STEPS, Steer};
use super::single::Shared;
use super::synthesis::FRAME;
use super::voices::{LONGEST_PRE_ROLL_STEPS, SourceAudio, Voices};
use super::wave::{MAX_WAVES, is_one_source};
use crate::array::{Array, Axes, unit_vector};
use crate::engine::Backend;
use crate::error::Result;
use crate::ingest::{Ingest, Position};
use crate::model::FRAME_STEP;
use crate::track::{KnownSource, KnownSources};

/// Which beams are wanted, and how they are formed.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'a> {
    pub options: &'a BeamOptions,
    pub main: bool,
    pub sources: bool,
}

pub(crate) struct Beams {
    axes: Axes,
    options: BeamOptions,
    shared: Shared,
    main: Option<MainBeam>,
    voices: Voices,
    hears_sources: bool,
    /// The sources of the newest estimate, and the direction that the main beam last held.
    known: KnownSources,
    held: Option<KnownSource>,
    yaw_deg: Option<f32>,
    /// The steps that have been listened to.
    steps: u64,
}

impl Beams {
    /// How far before the newest hop it reads the ingest's audio.
    pub const PAST_STEPS: usize = {
        let main = MAX_LOOKAHEAD_STEPS + CATCH_UP_STEPS;
        (if main > LONGEST_PRE_ROLL_STEPS { main } else { LONGEST_PRE_ROLL_STEPS }) as usize
            + FRAME / FRAME_STEP
    };

    /// The beams begin `now`. The learned beam's network runs on `backend`.
    pub fn new(array: &Array, backend: Backend, wanted: Wanted, now: Position) -> Result<Self> {
        let mut beams = Self {
            axes: array.axes(),
            options: wanted.options.clone(),
            shared: Shared { analysis: Analysis::new(array), networks: Networks::new(backend)? },
            main: None,
            voices: Voices::default(),
            hears_sources: false,
            known: KnownSources::new(),
            held: None,
            yaw_deg: None,
            steps: now.steps,
        };
        beams.configure(wanted);
        Ok(beams)
    }

    pub fn configure(&mut self, wanted: Wanted) {
        let (options, analysis) = (wanted.options, &self.shared.analysis);
        if (options.method, options.post_filter) != (self.options.method, self.options.post_filter) {
            let beams = self.main.iter_mut().flat_map(MainBeam::beams).chain(self.voices.beams());
            beams.for_each(|beam| beam.change_filter(analysis, options));
        }
        self.main.take_if(|_| !wanted.main);
        if wanted.main {
            self.main.get_or_insert_with(|| MainBeam::new(analysis, options, self.steps)).configure(options);
        }
        if wanted.sources {
            self.voices.provide(analysis, options);
        }
        self.held.take_if(|_| options.steer != self.options.steer);
        (self.options, self.hears_sources) = (options.clone(), wanted.sources);
        self.arrange_waves();
    }

    /// Runs every beam up to `now`, a step at a time, so that they share each analysis.
    pub fn advance(&mut self, ingest: &Ingest, now: Position) -> Result<()> {
        for step in std::mem::replace(&mut self.steps, now.steps)..now.steps {
            if self.main.is_some() || self.hears_sources {
                self.shared.analysis.go_to(ingest, step);
            }
            self.voices.advance(&mut self.shared, ingest, step + 1);
            self.main.iter_mut().for_each(|main| main.advance(&mut self.shared, ingest, step));
        }
        self.shared.networks.check()
    }

    /// Says that the array has turned by `turned_deg` to `yaw_deg`, before the next sources are given.
    pub fn turn(&mut self, yaw_deg: f32, turned_deg: f32) {
        // A direction that was held before the first yaw was one in the array's frame.
        if self.yaw_deg.replace(yaw_deg).is_none() && matches!(self.options.steer, Steer::Toward { .. }) {
            self.held = None;
        }
        self.shared.analysis.past_turns.push(self.steps, turned_deg);
        if let Some(KnownSource { toward, is_behind, .. }) = &mut self.held {
            *toward = (self.axes.turn(turned_deg).map(*toward, is_behind) * *toward).normalize();
        }
    }

    /// Takes the sources of the estimate that ends where the beams are.
    pub fn follow(&mut self, ingest: &Ingest, known: KnownSources) {
        self.known = known;
        self.arrange_waves();
        self.voices.follow(
            &mut self.shared,
            ingest,
            self.steps,
            if self.hears_sources { &self.known } else { &[] },
        );
    }

    /// Ends every beam with the input, which ends `now`.
    pub fn finish(&mut self, ingest: &Ingest, now: Position) {
        self.main.iter_mut().for_each(|main| main.finish(&mut self.shared, ingest, ingest.len_at(now)));
        self.voices.finish(&mut self.shared, ingest, ingest.len_at(now));
    }

    /// Begins anew, with the main beam steered by `steer`.
    pub fn reset(&mut self, steer: Steer) {
        self.shared.analysis.reset();
        self.main.iter_mut().for_each(MainBeam::reset);
        self.voices.reset();
        (self.known, self.held, self.yaw_deg, self.steps) = Default::default();
        let options = BeamOptions { steer, ..self.options.clone() };
        self.configure(Wanted { options: &options, main: self.main.is_some(), sources: self.hears_sources });
    }

    /// Says when the sample numbered 0 was, after the clock has been moved.
    pub fn set_origin(&mut self, origin_s: f64) {
        self.voices.origin_s = origin_s;
    }

    /// Where the main beam listens, if there is one.
    pub fn targets(&self) -> Option<BeamTargets> {
        self.main.as_ref().map(|main| main.targets(&self.shared.analysis, self.axes, self.yaw_deg))
    }

    pub fn main_audio(&self) -> &[f32] {
        self.main.as_ref().map_or(&[], |main| &main.audio)
    }

    pub fn source_audio(&self) -> impl Iterator<Item = SourceAudio<'_>> {
        self.voices.audio()
    }

    /// Drops the audio that has been handed out.
    pub fn clear_audio(&mut self) {
        self.main.iter_mut().for_each(|main| main.audio.clear());
        self.voices.clear_audio();
    }

    /// Gives the analysis a wave in the direction that is held, and one for each of the known sources.
    fn arrange_waves(&mut self) {
        self.held = self.main.as_ref().and_then(|_| self.held_source());
        let sources: ArrayVec<_, MAX_WAVES> =
            self.held.into_iter().chain(self.known.iter().copied()).take(MAX_WAVES).collect();
        self.shared.analysis.know(&sources);
    }

    /// The direction that the main beam holds, as a source of its own.
    fn held_source(&self) -> Option<KnownSource> {
        let is_near =
            |source: &&KnownSource, toward: Vec3| source.is_sounding && is_one_source(source.toward, toward);
        let KnownSource { toward, is_behind, .. } = match self.options.steer {
            Steer::Track | Steer::Talkers => None,
            Steer::Source(id) => {
                self.known.iter().find(|source| source.id == Some(id)).copied().or(self.held)
            }
            Steer::Toward { azimuth_deg, elevation_deg } => {
                let azimuth = (azimuth_deg % 360.0 - self.yaw_deg.unwrap_or(0.0)).to_radians();
                let at = |elevation_deg: f32| {
                    let toward = self.axes.to_model(unit_vector(azimuth, elevation_deg.to_radians()));
                    KnownSource {
                        is_behind: self.axes.is_behind(toward),
                        ..KnownSource::at(HELD, self.axes.fold(toward))
                    }
                };
                let mut heights_deg = self.known.iter().filter_map(|source| {
                    self.axes
                        .bearing(source.toward)
                        .elevation_deg
                        .filter(|&degrees| is_near(&source, at(degrees).toward))
                });
                Some(elevation_deg.or_else(|| heights_deg.next()).map(at).or(self.held).unwrap_or(at(0.0)))
            }
        }?;
        let there = self.known.iter().find(|source| is_near(source, toward));
        Some(KnownSource {
            id: there.and_then(|source| source.id),
            is_behind,
            is_sounding: there.is_some(),
            ..KnownSource::at(HELD, toward)
        })
    }
}
