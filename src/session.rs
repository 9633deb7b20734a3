//! A recording or a sound card, run through a pipeline.

use std::ops::Range;
use std::time::{Duration, Instant};

use crossbeam_channel::RecvTimeoutError;
use jiff::{SignedDuration, Timestamp};

use crate::array::Array;
use crate::engine::Backend;
use crate::error::Result;
use crate::event::Event;
use crate::ingest::Slots;
use crate::input::{Block, GapCause, Input, Message, Supply};
use crate::model::HOP_S;
use crate::pipeline::{Hop, Pipeline, PipelineOptions};
use crate::rounding::rounded;

/// Up to this much of a gap becomes silence, so that a recording keeps the log's time and the
/// network's memory fades as it would have. The clock jumps over the rest.
const LONGEST_FILL_S: f64 = 5.0;
/// How long one call waits for input.
const PATIENCE: Duration = Duration::from_millis(100);
/// A block of several batches keeps a GPU busy, and one of few samples stays in the host's cache.
const GPU_BLOCK_BATCHES: usize = 6;
const GPU_BLOCK_SAMPLES: usize = 4 << 20;
/// On the CPU a long block would only take memory, but each block wakes the threads that read and write.
const CPU_BLOCK_HOPS: usize = 8;
const CPU_BLOCK_SAMPLES: usize = 1 << 18;

/// Reads an [`Input`] and gives its hops, which are those of the `pinna` program.
///
/// A sound card that fails is opened again, shifted slots are put back, and audio that was lost is told
/// as an [`Event`]. Up to 2 s of live audio wait for a caller that is slow to take its hops.
///
/// ```no_run
/// use pinna::{Array, Input, PipelineOptions, Session};
///
/// let array = Array::preset("respeaker-usb-v2")?;
/// let mut session = Session::new(Input::card(&array, None)?, &array, &PipelineOptions::default())?;
/// while let Some(hop) = session.next_hop()? {
///     println!("{:.3} s: {:?} {:?}", hop.time_s(), hop.sources(), hop.events());
/// }
/// # Ok::<(), pinna::Error>(())
/// ```
pub struct Session {
    supply: Supply,
    /// There are none unless the array's slots can show a shift.
    slots: Option<Slots>,
    pipeline: Pipeline,
    /// The block in hand as it came, and decoded at the start of `samples`.
    bytes: Vec<u8>,
    samples: Vec<f32>,
    /// The end of those samples that the pipeline has not taken yet.
    untaken: Range<usize>,
    is_block_handed_out: bool,
    /// A block that waits until the gap before it has been bridged.
    bridge: Option<Bridge>,
    /// The samples per channel since the start, the lost ones too, and where to stop.
    position: u64,
    end: u64,
    /// The newest block from the input: when it arrived, and the time in the input at which it ends.
    arrived: Instant,
    arrived_s: f64,
    is_device_lost: bool,
    has_ended: bool,
}

/// The way over a gap, which takes several calls of `receive`.
struct Bridge {
    /// The samples per channel that are still to be given as silence, and then to be skipped.
    to_fill: u64,
    to_skip: u64,
    /// The event that tells of the gap, until it has been told.
    event: Option<Event>,
    block: Block,
}

/// How many instants of `input` are read at a time.
fn block_len(input: &Input, backend: Backend, batch_hops: usize) -> usize {
    let (format, is_file) = (input.format(), input.len().is_some());
    let hop_len = format.len(HOP_S.into()) as usize;
    let hops_in = |samples: usize| samples / format.channels / hop_len;
    let hops = match backend {
        // The drift of a reference is corrected between blocks, so they are alike on both engines.
        _ if input.has_separate_reference() => batch_hops.min(CPU_BLOCK_HOPS),
        Backend::Cuda if is_file && batch_hops > 1 => match hops_in(GPU_BLOCK_SAMPLES) {
            few if few < batch_hops => few.max(1),
            many => (many / batch_hops).min(GPU_BLOCK_BATCHES) * batch_hops,
        },
        // A pipe gives little at a time anyway.
        Backend::Cuda => batch_hops,
        _ if is_file => hops_in(CPU_BLOCK_SAMPLES).max(CPU_BLOCK_HOPS).min(batch_hops),
        _ => batch_hops.min(CPU_BLOCK_HOPS),
    };
    hops * hop_len
}

impl Session {
    /// Makes a pipeline for `input`, and then starts that.
    pub fn new(mut input: Input, array: &Array, options: &PipelineOptions) -> Result<Self> {
        let format = input.format();
        let remark = array.remark_on_spare(format.channels - format.references);
        let slots = Slots::new(array, format.rate_hz, format.channels, format.references);
        let array = array.with_added_references(format.channels, format.references)?;
        let mut pipeline = Pipeline::new(&array, format.rate_hz, format.channels, options)?;
        remark.into_iter().for_each(|remark| pipeline.note(Event::warning(remark)));
        let block_len = block_len(&input, pipeline.backend(), options.locate.batch_hops);
        // Beside a GPU this thread sets the pace. On the CPU it is cheaper to decode into its own cache.
        if pipeline.backend() == Backend::Cuda {
            input.decode_ahead();
        }
        // Capture starts only now, since loading the kernels can take longer than the queue lasts.
        let supply = input.start(block_len)?;
        Ok(Self {
            bytes: Vec::with_capacity(supply.block_len() * format.stride()),
            samples: Vec::with_capacity(supply.block_len() * format.channels),
            untaken: 0..0,
            is_block_handed_out: false,
            bridge: None,
            position: 0,
            end: u64::MAX,
            arrived: Instant::now(),
            arrived_s: 0.0,
            is_device_lost: false,
            has_ended: false,
            slots,
            pipeline,
            supply,
        })
    }

    /// Waits for the next hop. After the last one, which ends all audio and sources, it gives `None`.
    ///
    /// While a sound card is away there is a hop without an estimate every 0.1 s, so that the caller
    /// hears of that and stays in control.
    pub fn next_hop(&mut self) -> Result<Option<Hop<'_>>> {
        if self.has_ended {
            return Ok(None);
        }
        while !self.step()? {}
        Ok(Some(self.hop()))
    }

    /// The pipeline, to ask where it runs.
    pub fn pipeline(&self) -> &Pipeline {
        &self.pipeline
    }

    /// The pipeline, to steer it and to change its options between two hops.
    pub fn pipeline_mut(&mut self) -> &mut Pipeline {
        &mut self.pipeline
    }
}

/// The steps of `next_hop`, which the program takes itself, since it also wants each block's end.
impl Session {
    /// Works or waits for a moment, and says whether a hop is ready then.
    pub(crate) fn step(&mut self) -> Result<bool> {
        if self.advance()? {
            return Ok(true);
        }
        if !self.receive()? {
            self.finish();
            return Ok(true);
        }
        let is_waiting_for_card = self.is_device_lost && self.bridge.is_none();
        if is_waiting_for_card {
            self.flush();
        }
        Ok(is_waiting_for_card)
    }

    /// Takes the next block or event from the input, if it comes soon. Returns false at the end.
    pub(crate) fn receive(&mut self) -> Result<bool> {
        self.drop_block();
        if let Some(bridge) = self.bridge.take() {
            self.cross(bridge);
            return Ok(true);
        }
        // A card that is gone sends nothing, but a duration still runs out.
        let waited = if self.is_device_lost {
            self.supply.format.len(self.arrived.elapsed().as_secs_f64())
        } else {
            0
        };
        if self.position + waited >= self.end {
            return Ok(false);
        }
        match self.supply.next(PATIENCE, self.pipeline.echo().slip_s) {
            Ok(Message::Audio(block)) => self.accept(block),
            Ok(Message::Event(event)) => {
                self.is_device_lost |= matches!(event, Event::DeviceLost { .. });
                self.pipeline.note(event);
            }
            Ok(Message::Failed(error)) => return Err(error),
            Err(RecvTimeoutError::Disconnected) => return Ok(false),
            Err(RecvTimeoutError::Timeout) => {}
        }
        Ok(true)
    }

    /// Works until the block's next hop is ready, and says whether there is one.
    pub(crate) fn advance(&mut self) -> Result<bool> {
        let mut rest = &self.samples[self.untaken.clone()];
        let advanced = self.pipeline.advance(&mut rest);
        self.untaken.start = self.untaken.end - rest.len();
        advanced
    }

    /// The hop that `advance` has made ready.
    pub(crate) fn hop(&self) -> Hop<'_> {
        let mut hop = self.pipeline.hop();
        hop.utc = self.utc_at(hop.time_s());
        hop
    }

    /// What has happened since the last hop. The first such hop after a block carries the block itself.
    pub(crate) fn flush(&mut self) -> Hop<'_> {
        self.pipeline.flush();
        let is_new = !std::mem::replace(&mut self.is_block_handed_out, true);
        let mut hop = self.hop();
        hop.input = if is_new { &self.bytes } else { &[] };
        hop
    }

    /// The hop that ends the run.
    pub(crate) fn finish(&mut self) -> Hop<'_> {
        self.has_ended = true;
        self.pipeline.finish();
        self.hop()
    }

    /// Goes on with `input`, which is the same recording from `position` on. The pipeline is reset.
    pub(crate) fn seek(&mut self, input: Input, position: u64) -> Result<()> {
        self.supply = input.start(self.supply.block_len())?;
        self.slots.iter_mut().for_each(Slots::unsettle);
        self.pipeline.reset();
        self.pipeline.skip(position);
        self.drop_block();
        (self.position, self.has_ended) = (position, false);
        Ok(())
    }

    pub(crate) fn stop_after(&mut self, duration_s: f64) {
        self.end = self.supply.format.len(duration_s);
    }

    pub(crate) fn supply(&self) -> &Supply {
        &self.supply
    }

    /// The time at which the block in hand ends.
    pub(crate) fn block_end_s(&self) -> f64 {
        self.supply.format.seconds(self.position)
    }

    /// The block in hand, interleaved.
    pub(crate) fn samples(&self) -> &[f32] {
        &self.samples[..self.untaken.end]
    }

    pub(crate) fn is_device_lost(&self) -> bool {
        self.is_device_lost
    }

    #[cfg(feature = "python")]
    pub(crate) fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// When the newest block arrived, and the time in the input at which it ends.
    #[cfg(feature = "python")]
    pub(crate) fn arrival(&self) -> (Instant, f64) {
        (self.arrived, self.arrived_s)
    }

    fn accept(&mut self, mut block: Block) {
        if let Some(gap) = block.gap.take() {
            self.slots.iter_mut().for_each(Slots::unsettle);
            let len = gap.len.min(self.end - self.position);
            let to_fill = len.min(self.supply.format.len(LONGEST_FILL_S));
            let lost_s = rounded(self.supply.format.seconds(gap.len), 3);
            let event = Some(match gap.cause {
                GapCause::QueueFull => Event::QueueFull { lost_s },
                GapCause::Overrun => Event::Overrun { lost_s },
                GapCause::Reopened => Event::DeviceBack { lost_s },
            });
            return self.cross(Bridge { to_fill, to_skip: len - to_fill, event, block });
        }
        // The supply gets a buffer back at once, so the queue is never the shorter for the block in hand.
        std::mem::swap(&mut self.bytes, &mut block.bytes);
        if block.samples.is_empty() {
            self.decode();
        } else {
            std::mem::swap(&mut self.samples, &mut block.samples);
        }
        self.take_in_hand();
        (self.arrived, self.arrived_s) =
            (block.arrived.unwrap_or_else(Instant::now), self.supply.format.seconds(self.position));
        self.supply.recycle(block);
    }

    /// Takes the next step over a gap: a block of silence, then the event, and then the block after it.
    fn cross(&mut self, mut bridge: Bridge) {
        let format = self.supply.format;
        self.pipeline.set_in_gap(bridge.to_fill > 0);
        if bridge.to_fill > 0 {
            let len = bridge.to_fill.min(self.supply.block_len() as u64);
            bridge.to_fill -= len;
            self.bytes.resize(len as usize * format.stride(), format.encoding.silence());
            self.decode();
            self.take_in_hand();
        } else if let Some(event) = bridge.event.take() {
            if bridge.to_skip > 0 {
                self.position += bridge.to_skip;
                self.pipeline.skip(bridge.to_skip);
            }
            self.pipeline.note(event);
            self.is_device_lost = false;
        } else {
            return self.accept(bridge.block);
        }
        self.bridge = Some(bridge);
    }

    fn decode(&mut self) {
        let encoding = self.supply.format.encoding;
        let len = self.bytes.len() / encoding.bytes();
        self.samples.resize(self.samples.len().max(len), 0.0);
        encoding.decode_into(&self.bytes, &mut self.samples[..len]);
    }

    /// Makes `bytes` and their `samples` the block in hand, as far as the duration allows.
    fn take_in_hand(&mut self) {
        let format = self.supply.format;
        let len = ((self.bytes.len() / format.stride()) as u64).min(self.end - self.position);
        self.bytes.truncate(len as usize * format.stride());
        (self.position, self.untaken) = (self.position + len, 0..len as usize * format.channels);
        if let Some(slots) = &mut self.slots {
            slots.undo(&mut self.samples[self.untaken.clone()], |by| {
                self.pipeline.note(Event::SlotsShifted { by })
            });
        }
    }

    fn drop_block(&mut self) {
        self.bytes.clear();
        (self.untaken, self.is_block_handed_out) = (0..0, false);
    }

    /// When the sample at `time_s` arrived, or would have, if the input is live.
    fn utc_at(&self, time_s: f64) -> Option<Timestamp> {
        let age_s =
            self.supply.is_live().then(|| self.arrived.elapsed().as_secs_f64() + self.arrived_s - time_s)?;
        Timestamp::now().checked_sub(SignedDuration::try_from_secs_f64(age_s).ok()?).ok()
    }
}
