//! Samples in, hops out: the one chain of stages behind the program and the library.

mod beamformer;
mod changes;
mod first_echo;
mod for_the_program;
mod held_tone;
mod hop;
mod locator;
mod options;
mod own_network;
mod runner;
mod shown;
mod telling;
mod turning;

use crate::array::Array;
use crate::beam::{BeamTargets, Beams, Steer};
use crate::dsp::check_rate;
use crate::engine::Backend;
use crate::engine::cpu::CpuFilterBank;
use crate::error::{Error, Result, refuse};
use crate::event::Event;
use crate::ingest::{Band, Capacity, Ingest, Position};
use crate::locate::{DirectionMap, Estimator, PeakFinder, Peaks};
use crate::sky::Picker;
use crate::track::{MAX_TRACKS, Observation, Tracker};
pub use beamformer::Beamformer;
use first_echo::FirstEcho;
use held_tone::HeldTone;
pub use hop::Hop;
pub use locator::{Estimate, Locator};
pub use options::PipelineOptions;
pub(crate) use own_network::OwnNetwork;
use runner::Runner;
use telling::Teller;
use turning::{HEARD_EARLIER, Pose, Turning};

/// A shorter batch is not worth a thread.
const HOPS_TO_SHARE: usize = 8;
/// With this many threads, the stages that they share are no longer the slowest.
const MAX_THREADS: usize = 12;
/// An array that turns by less in a hop counts as still.
const STILL_DEG: f32 = 0.5;
const BAND_ABOVE_ECHO: &str = "no echo is cancelled with a band that reaches so high";

/// Finds and follows the sources around an array, and listens to them.
///
/// It is strictly causal, and gives the same hops however the input is cut into blocks. A steady
/// hop allocates nothing, unless [`batch_hops`](crate::Options::batch_hops) asks for threads or there is a
/// network of your own. For a recording or a sound card, a [`Session`](crate::Session) feeds it.
///
/// ```
/// use pinna::{Array, Pipeline, PipelineOptions};
///
/// let mut options = PipelineOptions::default();
/// options.beam_audio = true;
/// let mut pipeline = Pipeline::new(&Array::preset("respeaker-usb-v2")?, 16_000, 6, &options)?;
///
/// let (one_second, mut heard) = (vec![0.0; 6 * 16_000], Vec::<f32>::new());
/// let mut block = &one_second[..];
/// while let Some(hop) = pipeline.next_hop(&mut block)? {
///     println!("{:.3} s: {:?}", hop.time_s(), hop.sources());
///     heard.extend(hop.beam());
/// }
/// heard.extend(pipeline.finish().beam());
/// assert_eq!(heard.len(), 16_000);
/// # Ok::<(), pinna::Error>(())
/// ```
pub struct Pipeline {
    array: Array,
    options: PipelineOptions,
    ingest: Ingest,
    band: Band,
    turning: Turning,
    runner: Runner,
    own_network: Option<OwnNetwork>,
    finder: PeakFinder,
    held_tone: HeldTone,
    first_echo: FirstEcho,
    tracker: Tracker,
    /// They are made when audio is first wanted.
    beams: Option<Beams>,
    /// There is none unless somebody looks at the sky map.
    sky: Option<Picker>,
    /// The same for the correlations.
    shown: Option<CpuFilterBank>,
    /// How far the hops have got. The ingest can be two batches ahead.
    now: Position,
    /// The samples per channel that the clock has been moved over.
    skipped: u64,
    teller: Teller,
    is_in_gap: bool,
    has_ended: bool,
    draft: Draft,
}

/// What the next hop will hold besides audio, or what the last one holds until it is replaced.
#[derive(Default)]
struct Draft {
    is_handed_out: bool,
    has_estimate: bool,
    follows_skip: bool,
    events: Vec<Event>,
    map: Option<DirectionMap>,
    beam_targets: Option<BeamTargets>,
}

impl Pipeline {
    /// For interleaved input of `channels` channels at `rate_hz`, from 8 to 192 kHz.
    pub fn new(array: &Array, rate_hz: u32, channels: usize, options: &PipelineOptions) -> Result<Self> {
        options.locate.check(array)?;
        options.beam.check()?;
        // What is wrong with the input is said before a GPU is looked for.
        check_rate(rate_hz).and_then(|()| array.channel_map(channels))?;
        let model = &options.locate.model.0;
        let band = Band::new(options.locate.band_hz, [model.low_hz, model.high_hz], array, rate_hz)?;
        let fit = |network| Ok((network, OwnNetwork::fit(network, array, rate_hz, options.locate.backend)?));
        let fitted = options.locate.network.as_ref().map(fit).transpose()?;

        let runner = Runner::new(&array.magnified(band.scale), &options.locate)?;
        let batch_hops = runner.engine.stage.max_hops();
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let threads = if batch_hops >= HOPS_TO_SHARE { cores().min(MAX_THREADS) } else { 1 };
        let capacity =
            Capacity { batch_hops, past_hops: runner.past_hops(), past_steps: Beams::PAST_STEPS, threads };
        let cancels = options.echo_cancel && !band.is_moved();
        let in_use =
            array.clone().with_reference_channels(if cancels { array.reference_channels() } else { &[] })?;
        let mut ingest = Ingest::new(&in_use, rate_hz, channels, capacity)?;
        ingest.listen_to(band, array);
        let mut pipeline = Self {
            ingest,
            band,
            turning: Turning::new(array.axes(), runner.past_hops() + 2 * batch_hops),
            own_network: None,
            finder: PeakFinder::new(array.axes(), &options.locate.model, batch_hops),
            held_tone: HeldTone::default(),
            first_echo: FirstEcho::default(),
            tracker: Tracker::new(array),
            beams: None,
            sky: None,
            shown: None,
            now: Position::default(),
            skipped: 0,
            teller: Teller::default(),
            is_in_gap: false,
            has_ended: false,
            draft: Draft { events: Vec::with_capacity(2 * MAX_TRACKS), ..Draft::default() },
            array: array.clone(),
            options: options.clone(),
            runner,
        };
        pipeline.configure_beams(options)?;
        if let Some((network, fitted)) = fitted {
            let (backend, events) = (pipeline.backend_for_others(), &mut pipeline.draft.events);
            pipeline.own_network = Some(OwnNetwork::new(network, fitted, array, channels, backend, events)?);
        }
        if options.echo_cancel && !cancels && !array.reference_map(channels)?.is_empty() {
            pipeline.note(Event::warning(BAND_ABOVE_ECHO));
        }
        let (processor, gpu_failure) = (pipeline.processor(), pipeline.gpu_failure());
        tracing::debug!(
            array = array.name(),
            rate_hz,
            channels,
            processor,
            ?gpu_failure,
            batch_hops,
            threads,
            "made a pipeline"
        );
        Ok(pipeline)
    }

    /// Takes interleaved samples from the front of `samples`, and gives the next hop that they
    /// complete. Call it until it gives `None`, and then go on with the next block.
    ///
    /// A block may have any length and any scale. Samples that are not finite count as zero.
    pub fn next_hop(&mut self, samples: &mut &[f32]) -> Result<Option<Hop<'_>>> {
        Ok(self.advance(samples)?.then(|| self.hop()))
    }

    /// Works until the next hop is ready, and says whether `samples` sufficed for that.
    pub(crate) fn advance(&mut self, samples: &mut &[f32]) -> Result<bool> {
        if self.has_ended {
            refuse!("the pipeline has been finished; reset it before giving it more input");
        }
        self.open_draft();
        let hop = loop {
            if let Some(hop) = self.runner.next_ready() {
                break hop;
            }
            if samples.is_empty() && !self.runner.is_busy() {
                self.listen_until(self.ingest.now())?;
                return Ok(false);
            }
            let (first_hop, before) = (self.ingest.hops(), *samples);
            self.ingest.take(samples)?;
            if let Some(network) = &mut self.own_network {
                network.take(&before[..before.len() - samples.len()], &mut self.draft.events)?;
            }
            for hop in first_hop..self.ingest.hops() {
                self.turning.read_off(hop, self.time_at(self.ingest.end_of_hop(hop)));
                self.sky.iter_mut().for_each(|sky| sky.take(self.ingest.frames(hop..hop + 1).spectra));
            }
            if let Err(fault) = self.runner.exchange(&self.ingest, &self.turning, &mut self.draft.events) {
                // The beams' network shares the GPU, so it can only repeat the fault.
                let _ = self.run_beams(self.ingest.end_of_hop(self.runner.first_collected()));
                return Err(fault);
            }
            self.finder.take(self.runner.batch(), self.ingest.workers());
        };
        // The beams learn of an estimate right where it ends, however the input was cut.
        self.listen_until(self.ingest.end_of_hop(hop))?;
        let pose = self.turning.pose(hop);
        let mut peaks = self.peaks(hop, pose);
        self.turn(pose, &mut peaks);
        self.first_echo.sift(&mut peaks, self.now.echo.age_s, |peak| self.tracker.expects(peak));
        let observation = Observation {
            time_s: self.time_s(),
            peaks: peaks.clone(),
            is_lagging: pose.is_lagging,
            energy: self.now.energy,
            loudness: self.now.loudness,
        };
        self.tracker.step(observation, &self.options.locate, &mut self.draft.events);
        self.tell_the_beams();
        tracing::trace!(hop, ?peaks, sources = ?self.tracker.sources(), "tracked a hop");

        if self.is_in_gap {
            self.teller.pass_gap(&self.now);
        } else {
            self.draft.has_estimate = true;
            self.draft.map = self.options.maps.then(|| self.map(hop));
            self.draft.beam_targets = self.beams.as_ref().and_then(Beams::targets);
            self.teller.tell(&self.now, self.ingest.channel_map(), self.band, &mut self.draft.events);
        }
        self.draft.is_handed_out = true;
        Ok(true)
    }

    /// Gives the audio and the events that would otherwise wait for the next hop. Calling it after
    /// each block keeps the beam's delay at 64 to 68 ms; without it, audio is up to 32 ms later.
    pub fn flush(&mut self) -> Hop<'_> {
        self.open_draft();
        self.draft.is_handed_out = true;
        self.hop()
    }

    /// Ends the input. The hop has the rest of all audio, and stops every source.
    pub fn finish(&mut self) -> Hop<'_> {
        self.open_draft();
        if !std::mem::replace(&mut self.has_ended, true) {
            self.ingest.finish();
            self.beams.iter_mut().for_each(|beams| beams.finish(&self.ingest, self.now));
            self.tracker.pass_time(self.time_s(), 0.0, &self.options.locate, &mut self.draft.events);
        }
        self.flush()
    }

    /// Forgets all that it has heard, and the yaw, so that the time and the ids begin anew. A beam that follows
    /// one source keeps to where that was, since its id will be another's.
    pub fn reset(&mut self) {
        tracing::debug!(time_s = self.time_s(), "resetting the pipeline");
        if let Steer::Source(id) = self.options.beam.steer {
            let bearing = self.tracker.bearing_of(id).or(self.beam_bearing());
            self.options.beam.steer = bearing.map_or(Steer::Track, Steer::toward);
        }
        self.ingest.reset();
        self.turning.reset();
        self.runner.reset();
        self.own_network.iter_mut().for_each(OwnNetwork::reset);
        self.finder.reset();
        self.tracker.reset();
        self.beams.iter_mut().for_each(|beams| beams.reset(self.options.beam.steer));
        (self.now, self.skipped, self.teller, self.has_ended, self.held_tone, self.first_echo) =
            Default::default();
        self.note(Event::Reset);
    }

    /// Moves the clock over `len` samples per channel that were lost. The sources age by that time.
    pub fn skip(&mut self, len: u64) {
        self.open_draft();
        self.tracker.pass_time(
            self.time_s(),
            self.seconds(len) as f32,
            &self.options.locate,
            &mut self.draft.events,
        );
        (self.skipped, self.draft.follows_skip) = (self.skipped.saturating_add(len), true);
        self.tell_the_beams();
    }

    /// Says how far the array has turned counter-clockwise at `time_s`, on the clock of [`Hop::time_s`].
    /// Sources and beams then stay with the world, at up to 240° a second.
    ///
    /// Give the yaws in the order of their times, each before the samples of that time. Between two the
    /// array turns evenly and the shorter way, unless they are over 360° apart. The last one holds.
    pub fn set_yaw(&mut self, time_s: f64, yaw_deg: f64) -> Result<()> {
        self.turning.give(time_s, yaw_deg, self.time_s())
    }

    /// Where it runs: never [`Backend::Auto`].
    pub fn backend(&self) -> Backend {
        self.runner.engine.backend()
    }

    /// Why [`Backend::Auto`] took the CPU, if it did: at the start, or after a fault of the GPU.
    /// The sources keep their ids through such a change.
    pub fn gpu_failure(&self) -> Option<&Error> {
        self.runner.engine.gpu_failure()
    }

    /// Clears what the last hop held, once that has been handed out.
    fn open_draft(&mut self) {
        if self.draft.is_handed_out {
            self.draft.events.clear();
            self.draft = Draft { events: std::mem::take(&mut self.draft.events), ..Draft::default() };
            self.beams.iter_mut().for_each(Beams::clear_audio);
            self.sky.iter_mut().for_each(|sky| sky.picked.clear());
        }
    }

    fn peaks(&mut self, hop: u64, pose: Pose) -> Peaks {
        let (batch, place) = (self.runner.batch(), self.runner.place_of(hop));
        let (output, estimator) = (batch.hop(place), self.options.locate.estimator);
        let mut found = self.finder.peaks(batch, place, pose.roll as usize, estimator);
        let holds = estimator == Estimator::Cnn && pose.turned_deg.abs() < STILL_DEG;
        self.held_tone.sift(&mut found, self.now.tone.filter(|_| holds));
        let declared =
            self.own_network.as_mut().and_then(|network| Some(network.directions.as_mut()?.peaks(output)));
        declared.filter(|_| estimator == Estimator::Cnn).unwrap_or(found)
    }

    fn map(&self, hop: u64) -> DirectionMap {
        let mut map = self.finder.map(self.runner.batch().hop(self.runner.place_of(hop)));
        self.own_network
            .iter()
            .flat_map(|network| &network.directions)
            .for_each(|declared| declared.draw_over(&mut map));
        map
    }

    /// Brings all that is known, and the `peaks` of a hop, to where the array stands at its end.
    fn turn(&mut self, pose: Pose, peaks: &mut Peaks) {
        let Some(yaw_deg) = pose.yaw_deg else { return };
        let since_heard = self.array.axes().turn(HEARD_EARLIER * pose.turned_deg);
        peaks.iter_mut().for_each(|peak| peak.toward = since_heard.of(peak.toward, false));
        self.tracker.turn(yaw_deg, pose.turned_deg);
        self.beams.iter_mut().for_each(|beams| beams.turn(yaw_deg, pose.turned_deg));
    }

    fn listen_until(&mut self, position: Position) -> Result<()> {
        while let Some((end, output)) =
            self.own_network.as_mut().and_then(|network| network.next_output(position.input_len))
        {
            let time_s = self.seconds(end.saturating_add(self.skipped));
            self.draft.events.extend((!self.is_in_gap).then_some(Event::Network { time_s, output }));
        }
        self.run_beams(position).inspect_err(|fault| {
            self.draft.events.push(Event::GpuFault { message: fault.to_string(), survived: false });
        })
    }

    fn run_beams(&mut self, position: Position) -> Result<()> {
        self.now = position;
        self.beams.as_mut().map_or(Ok(()), |beams| beams.advance(&self.ingest, position))
    }

    fn tell_the_beams(&mut self) {
        let (time_s, origin_s) = (self.time_s(), self.seconds(self.skipped));
        if let Some(beams) = &mut self.beams {
            beams.follow(&self.ingest, self.tracker.known(&self.options.locate, time_s));
            beams.set_origin(origin_s);
        }
    }

    /// Where the locator has no GPU, no other stage looks for one.
    fn backend_for_others(&self) -> Backend {
        if self.backend() == Backend::Cpu { Backend::Cpu } else { self.options.locate.backend }
    }

    fn time_at(&self, position: Position) -> f64 {
        self.seconds(position.input_len.saturating_add(self.skipped))
    }

    fn seconds(&self, len: u64) -> f64 {
        len as f64 / f64::from(self.ingest.rate_hz())
    }
}
