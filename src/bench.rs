//! The way in for `benches/`. It is no part of the API, and changes without notice.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use num_complex::Complex32;

use crate::dsp::RATE_HZ;
use crate::engine::cpu::CpuEngine;
pub use crate::engine::cuda::FilterBankKernel;
use crate::engine::cuda::{CudaEngine, CudaNetwork, CudaOnnx, Gpu};
use crate::engine::{Batch, Engine, Network, OnnxEngine, Plan};
use crate::error::{Error, Result};
use crate::ingest::{BinPowers, Capacity, Frames, Ingest};
use crate::locate::PeakFinder;
use crate::model::beam::{BAND_INPUTS, BAND_OUTPUTS, BANDS, BeamModel, POSITIONS};
use crate::model::{AZIMUTHS, BANKS, BINS, DIRECTIONS, FRAMES_PER_HOP, HEADS, Layer};
use crate::track::{Observation, Tracker};
use crate::workers::Workers;
use crate::{Array, OnnxNetwork, OnnxOptions, Options};

type Stage = (&'static str, fn(&mut Stages));

/// The spectra of one hop, and what is needed to run any stage on them.
pub struct Stages {
    plan: Plan,
    ingest: Ingest,
    spectra: Vec<[Complex32; BINS]>,
    powers: Vec<BinPowers>,
    sounding: Vec<f32>,
    cpu: CpuEngine,
    finder: PeakFinder,
    tracker: Tracker,
    options: Options,
}

impl Stages {
    /// `samples` has a channel for each microphone, at 16 kHz, and ends with the hop.
    pub fn new(array: &Array, mut samples: &[f32]) -> Result<Self> {
        let options = Options::default();
        let plan = Plan::new(array, &options.model)?;
        let (mut ingest, mut cpu) =
            (Ingest::new(array, RATE_HZ, plan.mics, Capacity::default())?, CpuEngine::new(&plan, 1));
        while !samples.is_empty() {
            ingest.take(&mut samples)?;
        }
        let frames = ingest.frames(ingest.hops() - 1..ingest.hops());
        cpu.submit(Batch { frames, rolls: &[0], faintest_score: 0.0, workers: &Workers::default() })?;
        Ok(Self {
            spectra: frames.spectra.as_chunks().0.to_vec(),
            powers: frames.powers.to_vec(),
            sounding: frames.sounding.to_vec(),
            finder: PeakFinder::new(array.axes(), &options.model, 1),
            tracker: Tracker::new(array),
            plan,
            ingest,
            cpu,
            options,
        })
    }

    /// Those of the filter bank, the steering, the gate, the votes and the trunk. Pairs with the same baseline
    /// count once.
    pub fn multiply_adds(&self) -> usize {
        let Plan { baselines, gcc, .. } = &self.plan;
        let lags: usize = baselines.iter().map(|baseline| baseline.reach() + 1).sum();
        let per_bank = DIRECTIONS * (2 * baselines.len() + HEADS) + weights_of(self.plan.gate());
        FRAMES_PER_HOP * (2 * lags * gcc.banks.weights.len() + BANKS * per_bank)
            + AZIMUTHS * weights_of(self.plan.trunk())
    }

    /// The ingest, with its FFTs.
    pub fn ingest(&mut self, mut samples: &[f32]) -> Result<()> {
        while !samples.is_empty() {
            self.ingest.take(&mut samples)?;
        }
        Ok(())
    }

    /// The stages of the CPU engine and then the tracker, by name.
    pub const ALL: [Stage; 6] = [
        ("whiten", |hop| {
            hop.cpu.weigh(&hop.powers);
            hop.cpu.whiten(&hop.spectra);
        }),
        ("steer", |hop| hop.cpu.steer(&hop.sounding)),
        ("gate", |hop| hop.cpu.gate(&hop.sounding)),
        ("vote", |hop| hop.cpu.vote(0)),
        ("trunk", |hop| hop.cpu.answer()),
        ("track", |hop| {
            hop.finder.take(hop.cpu.answers(1), &Workers::default());
            let peaks = hop.finder.peaks(hop.cpu.answers(1), 0, 0, hop.options.estimator);
            hop.tracker.step(Observation { peaks, ..Observation::default() }, &hop.options, &mut Vec::new());
        }),
    ];

    /// A function that runs the hop through a new engine, and leaves the network's map in its argument.
    pub fn engine(&self, on: Processor) -> Result<impl FnMut(&mut Vec<f32>) -> Result<()>> {
        let mut engine: Box<dyn Engine> = match on {
            Processor::Cpu => Box::new(CpuEngine::new(&self.plan, 1)),
            Processor::Gpu(wait) => Box::new(CudaEngine::new(wait.open()?, &self.plan, 1)?),
        };
        Ok(move |map: &mut Vec<f32>| {
            engine.submit(Batch {
                frames: Frames {
                    spectra: self.spectra.as_flattened(),
                    powers: &self.powers,
                    sounding: &self.sounding,
                },
                rolls: &[0],
                faintest_score: 0.0,
                workers: &Workers::default(),
            })?;
            engine.collect().map(|output| output.network.clone_into(map))
        })
    }
}

fn weights_of(layers: &[Layer]) -> usize {
    layers.iter().map(|layer| layer.weights.len()).sum()
}

/// For one frame of one beam.
pub fn beam_multiply_adds() -> usize {
    POSITIONS * weights_of(&BeamModel::embedded().beam)
}

/// Runs one frame through the beam's network.
pub fn run_beam_on_gpu() -> Result<()> {
    let mut network = CudaNetwork::new(Gpu::open()?, &BeamModel::embedded().beam, POSITIONS, 1)?;
    network.run(0, &[0.5; BANDS * BAND_INPUTS], &mut [0.0; BANDS * BAND_OUTPUTS])
}

/// A user's network on the default features of four microphones at 16 kHz.
pub struct NetworkOnGpu(Arc<Gpu>, CudaOnnx);

impl NetworkOnGpu {
    /// All its operators must have kernels.
    pub fn new(path: &Path, wait: Wait) -> Result<Self> {
        let fitted = OnnxNetwork::load(path, &OnnxOptions::default())?.fit(RATE_HZ, 6, true)?;
        let program = fitted.program.expect("it may use a GPU").map_err(Error::Gpu)?;
        let gpu = wait.open()?;
        Ok(Self(gpu.clone(), CudaOnnx::new(gpu, 4, &fitted.gcc, &program)?))
    }

    /// `spectra` is `[mic][bin]`.
    pub fn run(&mut self, spectra: &[Complex32]) -> Result<Vec<f32>> {
        self.1.run(spectra)
    }

    /// Of the whole GPU.
    pub fn used_bytes(&self) -> Result<usize> {
        self.0.used_bytes()
    }
}

/// What an engine runs on.
#[derive(Clone, Copy)]
pub enum Processor {
    /// The calling thread.
    Cpu,
    /// The first GPU.
    Gpu(Wait),
}

/// How the host waits for a GPU.
#[derive(Clone, Copy, Debug)]
pub enum Wait {
    /// As in the product: it spins while the work is brief.
    Usual,
    /// However long the work takes.
    Spinning,
    /// As on a slow GPU.
    Sleeping,
}

impl Wait {
    fn open(self) -> Result<Arc<Gpu>> {
        match self {
            Self::Usual => Gpu::open(),
            Self::Spinning => Gpu::open_spinning_for(Duration::MAX),
            Self::Sleeping => Gpu::open_spinning_for(Duration::ZERO),
        }
    }
}
