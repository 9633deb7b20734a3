//! Keeps an engine busy with one batch while the hops of the batch before are handed out.

use std::ops::Range;

use super::turning::Turning;
use crate::array::Array;
use crate::engine::cpu::CpuEngine;
use crate::engine::cuda::CudaEngine;
use crate::engine::{Batch, BatchOutput, Engine, Placed, Plan};
use crate::error::Result;
use crate::event::Event;
use crate::ingest::Ingest;
use crate::locate::{Estimator, Options};
use crate::model::{ANSWERS, AZIMUTHS, DIRECTIONS};
use crate::track::faintest_score;

/// After a GPU fault the device's memory cannot be read, so the CPU rebuilds the network's state
/// from this many hops: 2.3 s, a little more than its longest memory takes to fade.
const WARM_UP_HOPS: usize = 48;

pub(super) struct Runner {
    pub plan: Plan,
    pub engine: Placed<dyn Engine>,
    /// As a [`Batch`] has it.
    faintest_score: f32,
    /// The hops that the engine is working on, and whether it took them.
    submitted: Range<u64>,
    accepted: Result<()>,
    /// The hops of the last batch that was collected, and those of them that are still to be handed out.
    collected: Range<u64>,
    ready: Range<u64>,
    /// Room for a batch's rolls.
    rolls: Vec<u32>,
    /// A copy of that batch's output in the array's frame, since the engine is overwriting its own.
    network: Vec<f32>,
    srp: Vec<f32>,
}

impl Runner {
    pub fn new(array: &Array, options: &Options) -> Result<Self> {
        let plan = Plan::new(array, &options.model)?;
        let engine = Placed::<dyn Engine>::new(
            options.backend,
            |gpu| Ok(Box::new(CudaEngine::new(gpu, &plan, options.batch_hops)?)),
            // A batch gains the CPU nothing.
            || Box::new(CpuEngine::new(&plan, 1)),
        )?;
        let hops = engine.stage.max_hops();
        Ok(Self {
            rolls: Vec::with_capacity(hops),
            network: Vec::with_capacity(hops * AZIMUTHS * ANSWERS),
            srp: Vec::with_capacity(hops * DIRECTIONS),
            faintest_score: faintest_heeded(options),
            submitted: 0..0,
            accepted: Ok(()),
            collected: 0..0,
            ready: 0..0,
            plan,
            engine,
        })
    }

    pub fn configure(&mut self, options: &Options) {
        self.faintest_score = faintest_heeded(options);
    }

    /// For taking over from another runner, which has dealt with all before `hop`.
    pub fn starting_at(self, hop: u64) -> Self {
        Self { submitted: hop..hop, ..self }
    }

    /// The hops before the newest batch whose spectra it may ask for.
    pub fn past_hops(&self) -> usize {
        if self.engine.can_fall_back() { WARM_UP_HOPS + self.engine.stage.max_hops() } else { 0 }
    }

    pub fn is_busy(&self) -> bool {
        !self.submitted.is_empty()
    }

    /// The next hop whose output is ready.
    pub fn next_ready(&mut self) -> Option<u64> {
        self.ready.next()
    }

    /// The first hop of the batch that was collected last, or that failed.
    pub fn first_collected(&self) -> u64 {
        self.collected.start
    }

    /// The output of that batch.
    pub fn batch(&self) -> BatchOutput<'_> {
        BatchOutput { network: &self.network, srp: &self.srp }
    }

    /// Where in it a hop lies that `next_ready` has just given.
    pub fn place_of(&self, hop: u64) -> usize {
        (hop - self.collected.start) as usize
    }

    /// Collects the batch that the engine has, and submits the hops that `ingest` has completed since.
    pub fn exchange(&mut self, ingest: &Ingest, turning: &Turning, events: &mut Vec<Event>) -> Result<()> {
        let next = self.submitted.end..ingest.hops();
        self.collected = std::mem::replace(&mut self.submitted, next.clone());
        let outcome = self.collect(turning).or_else(|fault| {
            events
                .push(Event::GpuFault { message: fault.to_string(), survived: self.engine.can_fall_back() });
            let hops = self.engine.stage.max_hops();
            self.engine.fall_back(fault, || Box::new(CpuEngine::new(&self.plan, hops)))?;
            self.repeat_on_the_cpu(ingest, turning)
        });
        // A failure shows when the batch is collected, so that it is told at its own hop.
        self.accepted = self.submit(ingest, turning, next);
        outcome
    }

    pub fn reset(&mut self) {
        (self.submitted, self.collected, self.ready) = (0..0, 0..0, 0..0);
        self.accepted = self.engine.stage.reset();
    }

    fn submit(&mut self, ingest: &Ingest, turning: &Turning, hops: Range<u64>) -> Result<()> {
        if hops.is_empty() {
            return Ok(());
        }
        self.rolls.clear();
        self.rolls.extend(hops.clone().map(|hop| turning.pose(hop).roll));
        let (frames, workers) = (ingest.frames(hops), ingest.workers());
        self.engine.stage.submit(Batch {
            frames,
            rolls: &self.rolls,
            faintest_score: self.faintest_score,
            workers,
        })
    }

    fn collect(&mut self, turning: &Turning) -> Result<()> {
        std::mem::replace(&mut self.accepted, Ok(()))?;
        self.network.clear();
        self.srp.clear();
        if !self.collected.is_empty() {
            let output = self.engine.stage.collect()?;
            self.network.extend_from_slice(output.network);
            self.srp.extend_from_slice(output.srp);
            for (answers, hop) in self.network.chunks_mut(AZIMUTHS * ANSWERS).zip(self.collected.clone()) {
                answers.rotate_left(turning.pose(hop).roll as usize * ANSWERS);
            }
            self.ready = self.collected.clone();
        }
        Ok(())
    }

    fn repeat_on_the_cpu(&mut self, ingest: &Ingest, turning: &Turning) -> Result<()> {
        for hop in self.collected.start.saturating_sub(WARM_UP_HOPS as u64)..self.collected.start {
            self.submit(ingest, turning, hop..hop + 1)?;
            self.engine.stage.collect()?;
        }
        self.submit(ingest, turning, self.collected.clone())?;
        self.collect(turning)
    }
}

/// SRP-PHAT and a user's network find sources where pinna's network has no peak, and need all its hops.
fn faintest_heeded(options: &Options) -> f32 {
    if options.estimator == Estimator::Cnn && options.network.is_none() {
        faintest_score(options)
    } else {
        0.0
    }
}
