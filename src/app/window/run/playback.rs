//! Steps a run at the pace of its input, does what the window asks, and takes the snapshots.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::RecvTimeoutError;

use super::clips::{Clips, TIMELINE_S};
use super::link::Link;
use super::snapshot::{Looking, Report, Request, Saved, Settings, Setup, Snapshot};
use super::spectrogram::{Heard, Spectrogram};
use super::taps::{InputTap, SkyTap};
use crate::app::job::Job;
use crate::app::run::Run;
use crate::app::terminal::say;
use crate::error::{Result, refuse};
use crate::output::{
    Announcer, BeamFile, Log, Recorder, SegmentFiles, Speaker, Splitter, Timeline, VirtualMic,
};
use crate::pipeline::PipelineOptions;
use crate::track::faintest_score;

const SHORTEST_PAUSE: Duration = Duration::from_millis(34);
/// Above this load the window is drawn seldom, since it may be taking the core that the run needs.
const BUSY_LOAD: f32 = 0.5;
const BUSY_PAUSE: Duration = Duration::from_millis(250);
/// A live run that has had this load for so long does without the beams that are only for the timeline.
const HIGH_LOAD: f32 = 0.8;
const LONGEST_STRAIN_S: f64 = 1.0;

pub(super) fn play(job: &Job, settings: Settings, link: &Link) -> Result<()> {
    let (mut run, story) = job.start(true)?;
    let window = link.window.clone();
    story.into_iter().for_each(|line| window.tell(Report::Note(line)));
    run.sinks.add(Announcer(move |line| window.tell(Report::Note(line))));
    run.sinks.add(Timeline::new(run.session.pipeline().array().axes(), Some(TIMELINE_S)));
    let (setup, now) = (Arc::new(Setup::of(job, &run.session)), Instant::now());
    let mut playback = Playback {
        job,
        link,
        run,
        setup,
        settings,
        due: now,
        next_picture: now,
        strain_s: 0.0,
        ended: false,
    };
    let outcome = playback.serve_views().and_then(|()| playback.until_closed());
    let finished = playback.run.finish(outcome.is_err() || !playback.ended && !playback.setup.live);
    say(playback.run.summary());
    outcome.and(finished)
}

struct Playback<'a> {
    job: &'a Job,
    link: &'a Link,
    run: Run,
    setup: Arc<Setup>,
    settings: Settings,
    /// When a recording's next block is to be played.
    due: Instant,
    next_picture: Instant,
    /// For how long the load has been high. It stays once that has been too long.
    strain_s: f64,
    ended: bool,
}

impl Playback<'_> {
    fn until_closed(&mut self) -> Result<()> {
        loop {
            let waiting = self.ended || self.settings.paused && !self.setup.live;
            let request = if waiting {
                self.link.inbox.recv().map_err(Into::into)
            } else {
                self.link.request_before(self.due)
            };
            let asked = request.is_ok();
            match request {
                Ok(request) => self.obey(request).unwrap_or_else(|error| self.link.fail(&error)),
                Err(RecvTimeoutError::Timeout) => self.advance()?,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            if asked || self.ended || !self.settings.paused && Instant::now() >= self.next_picture {
                self.publish(asked || self.ended);
            }
        }
    }

    fn advance(&mut self) -> Result<()> {
        let before_s = self.run.time_s();
        if !self.run.step()? {
            if self.settings.looping && self.setup.duration_s.is_some() {
                return self.seek(0.0);
            }
            self.ended = true;
            return self.run.finish(false);
        }
        let step_s = self.run.time_s() - before_s;
        if self.setup.live {
            return self.watch_load(step_s);
        }
        let played = Duration::from_secs_f64(step_s / f64::from(self.settings.speed));
        // After a pause or a hiccup it goes on from here, and does not race to catch up.
        self.due = (self.due + played).max(Instant::now() - played);
        Ok(())
    }

    fn watch_load(&mut self, step_s: f64) -> Result<()> {
        if self.strain_s < LONGEST_STRAIN_S {
            self.strain_s = if self.run.meter.load > HIGH_LOAD { self.strain_s + step_s } else { 0.0 };
            if self.strain_s >= LONGEST_STRAIN_S {
                self.link.window.tell(Report::Note(
                    "the load is high, so the timeline keeps no audio of its segments".into(),
                ));
                self.serve_views()?;
            }
        }
        Ok(())
    }

    fn obey(&mut self, request: Request) -> Result<()> {
        match request {
            Request::Follow(settings) => {
                let is_steered_anew = settings.steer != self.settings.steer;
                self.settings = settings.clone();
                self.change(|PipelineOptions { locate, beam, .. }| {
                    (locate.estimator, locate.threshold) = (settings.estimator, settings.threshold);
                    (locate.only_speech, locate.ignore) = (settings.only_speech, settings.ignore);
                    beam.steer = if is_steered_anew { settings.steer } else { beam.steer };
                })?;
            }
            // While a slider is dragged, only its last place matters.
            Request::Seek(_) if self.link.inbox.len() > 4 => {}
            Request::Seek(time_s) => self.seek(time_s)?,
            Request::Band(band_hz) => {
                self.run.session.pipeline_mut().set_band(band_hz)?;
                self.setup = Arc::new(Setup::of(self.job, &self.run.session));
            }
            Request::Save(saved, path) => self.save(saved, &path)?,
            Request::StopSaving(saved) => self.stop_saving(saved)?,
            Request::Listen(false) => drop(self.run.sinks.remove::<Speaker>()),
            Request::Listen(true) if self.run.sinks.has::<Speaker>() => {}
            Request::Listen(true) => self.run.play_through(self.job.run.beam.output())?,
            Request::Tap(..) if self.ended => {}
            Request::Tap(blocks, seconds) => {
                self.run.sinks.remove::<InputTap>();
                self.run.sinks.add(InputTap::new(blocks, seconds, self.setup.format));
            }
        }
        self.serve_views()?;
        self.run.flush()
    }

    fn save(&mut self, saved: Saved, path: &Path) -> Result<()> {
        if self.ended {
            refuse!("the recording has ended, so there is nothing to save; play it again, or go back in it");
        }
        self.stop_saving(saved)?;
        let (mode, Run { sinks, session, .. }) = (self.run.mode(), &mut self.run);
        match saved {
            Saved::Channels => sinks.add(Recorder::create(path, mode, self.setup.format)?),
            Saved::Beam => sinks.add(BeamFile::create(path, mode)?),
            Saved::Segments => sinks.add(SegmentFiles::create(path, mode)?),
            Saved::Log => sinks.add(Log::open(path, mode, None, session, self.job.run.yaw.is_some())?),
        }
        self.link.window.tell(Report::Note(format!("saving to {}", path.display())));
        Ok(())
    }

    fn stop_saving(&mut self, saved: Saved) -> Result<()> {
        let (sinks, hop) = (&mut self.run.sinks, self.run.session.hop());
        match saved {
            Saved::Channels => sinks.end::<Recorder>(&hop),
            Saved::Beam => sinks.end::<BeamFile>(&hop),
            Saved::Segments => sinks.end::<SegmentFiles>(&hop),
            Saved::Log => sinks.end::<Log>(&hop),
        }
    }

    /// Has the pipeline make all that the open views and the outputs need, and no more.
    fn serve_views(&mut self) -> Result<()> {
        let Looking { sky, spectrogram, segments, .. } = self.settings.looking;
        let Run { sinks, session, .. } = &mut self.run;
        if sinks.get::<Spectrogram>().map(|shown| shown.heard) != spectrogram {
            sinks.remove::<Spectrogram>();
        }
        sinks.keep(spectrogram, |heard| Spectrogram::new(heard, self.setup.format));
        sinks.keep(sky.then_some(()), |()| SkyTap::default());
        sinks.keep(segments.then_some(()), |()| Clips::new());
        session.pipeline_mut().set_sky(sky);

        let is_beam_heard = sinks.has::<Speaker>() || sinks.has::<VirtualMic>();
        let beam_audio = is_beam_heard || sinks.has::<BeamFile>() || spectrogram == Some(Heard::Beam);
        let is_saved = sinks.has::<SegmentFiles>() || sinks.has::<Splitter>();
        let source_audio = is_saved || segments && self.strain_s < LONGEST_STRAIN_S;
        sinks.get_mut::<Clips>().into_iter().for_each(|clips| clips.has_audio = source_audio);
        self.change(|options| {
            (options.maps, options.beam_audio, options.source_audio) = (true, beam_audio, source_audio)
        })
    }

    fn change(&mut self, change: impl FnOnce(&mut PipelineOptions)) -> Result<()> {
        let pipeline = self.run.session.pipeline_mut();
        let mut options = pipeline.options().clone();
        change(&mut options);
        pipeline.set_options(&options)
    }

    fn seek(&mut self, time_s: f64) -> Result<()> {
        let from = self.run.session.supply().format.len(time_s);
        self.run.seek(self.job.recording_from(from)?, from)?;
        let steer = self.run.session.pipeline().options().beam.steer;
        if steer != self.settings.steer {
            self.link.window.tell(Report::Steered(steer));
        }
        self.ended = false;
        if self.settings.paused {
            // Enough for a picture of the new place.
            (0..4).try_for_each(|_| self.run.step().map(drop))?;
        }
        Ok(())
    }

    /// Unless it is `urgent`, nothing is gathered while the last snapshot lies unread, so the
    /// correlations are fetched only when someone looks.
    fn publish(&mut self, urgent: bool) {
        if urgent || self.link.is_snapshot_wanted() {
            let began = Instant::now();
            self.link.post(self.snapshot());
            let is_busy = self.setup.live && self.run.meter.load > BUSY_LOAD;
            // However many pairs are looked at, pictures take a tenth of the time at most.
            self.next_picture =
                began + if is_busy { BUSY_PAUSE } else { SHORTEST_PAUSE }.max(10 * began.elapsed());
        }
    }

    fn snapshot(&mut self) -> Snapshot {
        let Run { session, sinks, meter, newest, .. } = &mut self.run;
        let device_lost = session.is_device_lost();
        let (pipeline, wanted) = (session.pipeline_mut(), &self.settings.looking.pairs);
        let pairs = wanted.start..wanted.end.min(self.setup.gcc.pairs.len());
        // If the GPU has failed, the next hop deals with it.
        let correlations = (!pairs.is_empty()).then(|| pipeline.correlations(pairs.clone()).ok()).flatten();
        let (correlations, pairs) = correlations.map_or((Vec::new(), 0..0), |values| (values, pairs));
        let is_saved = |saved: &Saved| match saved {
            Saved::Channels => sinks.has::<Recorder>(),
            Saved::Beam => sinks.has::<BeamFile>(),
            Saved::Segments => sinks.has::<SegmentFiles>(),
            Saved::Log => sinks.has::<Log>(),
        };
        Snapshot {
            setup: Some(Arc::clone(&self.setup)),
            time_s: pipeline.time_s(),
            sources: newest.sources.to_vec(),
            map: newest.map,
            faintest_score: faintest_score(&pipeline.options().locate),
            saving: Saved::ALL.into_iter().filter(is_saved).collect(),
            timeline: sinks.get::<Timeline>().cloned(),
            clips: sinks.get::<Clips>().map(Clips::all).unwrap_or_default(),
            spectrogram: sinks.get::<Spectrogram>().map(|spectrogram| spectrogram.picture.clone()),
            sky_points: sinks.get_mut::<SkyTap>().map(SkyTap::take_points).unwrap_or_default(),
            correlations,
            pairs,
            levels: meter.levels.clone(),
            dead_mics: pipeline.dead_mics(),
            processor: pipeline.processor(),
            load: meter.load,
            drops: newest.drops,
            echo_removed_db: pipeline.echo().removed_db,
            device_lost,
            ended: self.ended,
            playing: sinks.has::<Speaker>(),
            beam: pipeline.beam_bearing(),
            yaw_deg: pipeline.hop().yaw_deg().unwrap_or(0.0),
        }
    }
}
