//! Samples in, hops out: the one chain of stages behind the program and the library.

mod beamformer;
mod first_echo;
mod hop;
mod locator;
mod options;
mod runner;
mod telling;

use std::ops::Range;

use crate::array::{Array, Bearing, MicSet};
use crate::beam::{BeamTargets, Beams, Steer, Wanted};
use crate::dsp::check_rate;
use crate::echo::EchoState;
use crate::engine::Backend;
use crate::error::{Error, Result, refuse};
use crate::event::Event;
use crate::gcc::GccPlan;
use crate::ingest::{Capacity, Ingest, Position};
use crate::locate::{DirectionMap, Options, PeakFinder};
use crate::track::{MAX_TRACKS, Observation, Tracker};
pub use beamformer::Beamformer;
use first_echo::FirstEcho;
pub use hop::Hop;
pub use locator::{Estimate, Locator};
pub use options::PipelineOptions;
use runner::Runner;
use telling::Teller;

/// A shorter batch is not worth a thread.
const HOPS_TO_SHARE: usize = 8;
/// With this many threads the ingest keeps up with a server GPU.
const MAX_THREADS: usize = 4;

/// Finds and follows the sources around an array, and listens to them.
///
/// It is strictly causal, and gives the same hops however the input is cut into blocks. A steady
/// hop allocates nothing, unless [`Options::batch_hops`] asks for threads. For a recording or a sound
/// card, a [`Session`](crate::Session) feeds it.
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
    runner: Runner,
    finder: PeakFinder,
    first_echo: FirstEcho,
    tracker: Tracker,
    /// They are made when audio is first wanted.
    beams: Option<Beams>,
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

        let runner = Runner::new(array, &options.locate)?;
        let batch_hops = runner.engine.stage.max_hops();
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let threads = if batch_hops >= HOPS_TO_SHARE { cores().min(MAX_THREADS) } else { 1 };
        let capacity =
            Capacity { batch_hops, past_hops: runner.past_hops(), past_steps: Beams::PAST_STEPS, threads };
        let references = if options.echo_cancel { array.reference_channels() } else { &[] };
        let mut pipeline = Self {
            ingest: Ingest::new(
                &array.clone().with_reference_channels(references)?,
                rate_hz,
                channels,
                capacity,
            )?,
            finder: PeakFinder::new(array.axes(), &options.locate.model),
            first_echo: FirstEcho::default(),
            tracker: Tracker::new(array),
            beams: None,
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
            self.ingest.take(samples)?;
            if let Err(fault) = self.runner.exchange(&self.ingest, &mut self.draft.events) {
                // The beams' network shares the GPU, so it can only repeat the fault.
                let _ = self.run_beams(self.ingest.end_of_hop(self.runner.first_collected()));
                return Err(fault);
            }
        };
        // The beams learn of an estimate right where it ends, however the input was cut.
        self.listen_until(self.ingest.end_of_hop(hop))?;
        let mut peaks = self.finder.peaks(self.runner.output(hop), self.options.locate.estimator);
        self.first_echo.sift(&mut peaks, self.now.echo.age_s, |peak| self.tracker.expects(peak));
        let observation =
            Observation { time_s: self.time_s(), peaks: peaks.clone(), energy: self.now.energy };
        self.tracker.step(observation, &self.options.locate, &mut self.draft.events);
        self.tell_the_beams();
        tracing::trace!(hop, ?peaks, sources = ?self.tracker.sources(), "tracked a hop");

        if self.is_in_gap {
            self.teller.pass_gap(&self.now);
        } else {
            self.draft.has_estimate = true;
            self.draft.map = self.options.maps.then(|| self.finder.map(self.runner.output(hop)));
            self.draft.beam_targets = self.beams.as_ref().and_then(Beams::targets);
            self.teller.tell(&self.now, self.ingest.channel_map(), &mut self.draft.events);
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

    /// Forgets all that it has heard, so that the time and the ids begin anew. A beam that follows
    /// one source keeps to where that was, since its id will be another's.
    pub fn reset(&mut self) {
        tracing::debug!(time_s = self.time_s(), "resetting the pipeline");
        if let Steer::Source(id) = self.options.beam.steer {
            let bearing = self.tracker.bearing_of(id).or(self.beam_bearing());
            self.options.beam.steer = bearing.map_or(Steer::Track, Steer::toward);
        }
        self.ingest.reset();
        self.runner.reset();
        self.finder.reset();
        self.tracker.reset();
        self.beams.iter_mut().for_each(|beams| beams.reset(self.options.beam.steer));
        (self.now, self.skipped, self.teller, self.has_ended, self.first_echo) = Default::default();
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

    /// Points the main beam elsewhere. The change fades in over 64 ms.
    pub fn steer(&mut self, steer: Steer) -> Result<()> {
        self.options.beam.steer = steer.checked()?;
        self.beams.iter_mut().for_each(|beams| beams.configure(wanted(&self.options)));
        Ok(())
    }

    /// The options that hold now.
    pub fn options(&self) -> &PipelineOptions {
        &self.options
    }

    /// Changes the options from the next hop on. The back end, the model, the batch size and
    /// `echo_cancel` are fixed, and a change of them is refused.
    pub fn set_options(&mut self, options: &PipelineOptions) -> Result<()> {
        let (old, new) = (&self.options.locate, &options.locate);
        new.check(&self.array)?;
        options.beam.check()?;
        if (old.backend, old.batch_hops) != (new.backend, new.batch_hops) || !old.model.is(&new.model) {
            refuse!("the back end, the model and the batch size cannot change; make a new pipeline");
        }
        if self.options.echo_cancel != options.echo_cancel {
            refuse!("echo cancelling cannot be turned on or off; make a new pipeline");
        }
        let has_new_settings = settings(old) != settings(new);
        self.configure_beams(options)?;
        if has_new_settings {
            self.note(settings(new));
        }
        self.options = options.clone();
        Ok(())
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
        }
    }

    fn listen_until(&mut self, position: Position) -> Result<()> {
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

    fn configure_beams(&mut self, options: &PipelineOptions) -> Result<()> {
        self.open_draft();
        if let Some(beams) = &mut self.beams {
            beams.configure(wanted(options));
        } else if options.beam_audio || options.source_audio {
            let backend = if self.backend() == Backend::Cpu { Backend::Cpu } else { options.locate.backend };
            let mut beams = Beams::new(&self.array, backend, wanted(options), self.now)?;
            beams.set_origin(self.seconds(self.skipped));
            self.beams = Some(beams);
            self.tell_the_beams();
        }
        Ok(())
    }

    fn seconds(&self, len: u64) -> f64 {
        len as f64 / f64::from(self.ingest.rate_hz())
    }
}

fn wanted(options: &PipelineOptions) -> Wanted<'_> {
    Wanted { options: &options.beam, main: options.beam_audio, sources: options.source_audio }
}

fn settings(options: &Options) -> Event {
    let Options { estimator, threshold, only_speech, ref ignore, ref within, .. } = *options;
    Event::Settings { estimator, threshold, only_speech, ignore: ignore.clone(), within: within.clone() }
}

/// What a session and the program need besides.
impl Pipeline {
    /// The hop that [`advance`](Self::advance) has just made ready.
    pub(crate) fn hop(&self) -> Hop<'_> {
        Hop {
            time_s: self.time_s(),
            sources: self.draft.has_estimate.then(|| self.tracker.sources()),
            events: &self.draft.events,
            beams: self.beams.as_ref(),
            beam_targets: self.draft.beam_targets.as_deref(),
            map: self.draft.map.as_ref(),
            echo_removed_db: self.now.echo.removed_db,
            follows_skip: self.draft.follows_skip,
            utc: None,
            input: &[],
        }
    }

    /// Adds an event from outside to the next hop.
    pub(crate) fn note(&mut self, event: Event) {
        self.open_draft();
        self.draft.events.push(event);
    }

    /// Says whether the input only stands in for lost audio, and so should give no estimates.
    pub(crate) fn set_in_gap(&mut self, is_in_gap: bool) {
        self.is_in_gap = is_in_gap;
    }

    pub(crate) fn time_s(&self) -> f64 {
        self.seconds(self.now.input_len.saturating_add(self.skipped))
    }

    pub(crate) fn array(&self) -> &Array {
        &self.array
    }

    /// Each microphone's place among the input's channels.
    pub(crate) fn channel_map(&self) -> &[usize] {
        self.ingest.channel_map()
    }

    /// The channels whose echo is cancelled.
    pub(crate) fn reference_map(&self) -> &[usize] {
        self.ingest.reference_map()
    }

    pub(crate) fn dead_mics(&self) -> MicSet {
        self.teller.dead_mics()
    }

    pub(crate) fn echo(&self) -> EchoState {
        self.now.echo
    }

    /// Where the main beam points, if it runs and points anywhere.
    pub(crate) fn beam_bearing(&self) -> Option<Bearing> {
        self.beams
            .as_ref()?
            .targets()?
            .first()
            .map(|target| Bearing { azimuth_deg: target.azimuth_deg, elevation_deg: target.elevation_deg })
    }

    /// The GPU's name, or the CPU's vector instructions.
    pub(crate) fn device(&self) -> &str {
        self.runner.engine.stage.device()
    }

    /// The back end with its device.
    pub(crate) fn processor(&self) -> String {
        format!("{} ({})", if self.backend() == Backend::Cuda { "CUDA" } else { "CPU" }, self.device())
    }

    pub(crate) fn gcc(&self) -> &GccPlan {
        &self.runner.plan.gcc
    }

    /// The mean correlations of the newest hop's frames for these pairs, as `[pair][bank][lag]`.
    pub(crate) fn correlations(&self, pairs: Range<usize>) -> Result<Vec<f32>> {
        let gcc = self.gcc();
        let offset = |pair: usize| gcc.pairs.get(pair).map_or(gcc.frame_len, |pair| pair.offset as usize);
        let [first, second, third] =
            self.runner.engine.stage.correlations(offset(pairs.start)..offset(pairs.end))?;
        Ok(first.iter().zip(second).zip(third).map(|((a, b), c)| (a + b + c) / 3.0).collect())
    }
}
