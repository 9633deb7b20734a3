//! A user's own network, run on each frame of the input as that comes.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::array::{Array, pairs};
use crate::engine::cpu::CpuOnnx;
use crate::engine::cuda::CudaOnnx;
use crate::engine::{Backend, OnnxEngine, Placed};
use crate::error::{Result, refuse};
use crate::event::Event;
use crate::gcc::{Framer, GccPlan};
use crate::locate::DeclaredDirections;
use crate::onnx::{Fitted, OnnxNetwork, OnnxOptions, Runtime};

pub(crate) struct OwnNetwork {
    pub name: String,
    pub options: OnnxOptions,
    pub gcc: GccPlan,
    pub engine: Placed<dyn OnnxEngine>,
    pub(super) directions: Option<DeclaredDirections>,
    runtime: Arc<Runtime>,
    framer: Framer,
    /// The outputs that the hops have not reached yet, each with the input's length at the end of its frame.
    waiting: VecDeque<(u64, Vec<f32>)>,
}

impl OwnNetwork {
    /// Tries `network` on the CPU, so that what is wrong with it is said before a GPU is looked for.
    pub(super) fn fit(
        network: &OnnxNetwork,
        array: &Array,
        rate_hz: u32,
        backend: Backend,
    ) -> Result<Fitted> {
        let fitted = network.fit(rate_hz, pairs(array.mics().len()).count(), backend != Backend::Cpu)?;
        if let (Some(Err(lacking)), Backend::Cuda) = (&fitted.program, backend) {
            refuse!(
                "{}: pinna has no CUDA kernel for {lacking}; with the back end auto it runs on the CPU",
                network.name()
            );
        }
        Ok(fitted)
    }

    /// It adds to `events` why it runs on the CPU, unless that was asked for.
    pub(super) fn new(
        network: &OnnxNetwork,
        fitted: Fitted,
        array: &Array,
        channels: usize,
        backend: Backend,
        events: &mut Vec<Event>,
    ) -> Result<Self> {
        let (Fitted { options, gcc, runtime, program, for_silence }, name) = (fitted, network.name());
        let directions =
            DeclaredDirections::new(&options, &for_silence, array).map_err(|error| error.about(name))?;
        let mics = array.channel_map(channels)?;
        let on_cpu = || -> Box<dyn OnnxEngine> { Box::new(CpuOnnx::new(&gcc, runtime.clone())) };
        let engine = match &program {
            Some(Ok(program)) => Placed::new(
                backend,
                |gpu| Ok(Box::new(CudaOnnx::new(gpu, mics.len(), &gcc, program)?) as _),
                on_cpu,
            )?,
            _ => Placed::on_cpu(on_cpu()),
        };
        let cause =
            program.and_then(Result::err).map(|lacking| format!("pinna has no CUDA kernel for {lacking}"));
        if let Some(cause) = cause.or(engine.gpu_failure().map(ToString::to_string)) {
            events.push(Event::warning(format_args!("{name} runs on the CPU, since {cause}")));
        }
        let framer = Framer::new(channels, &mics, options.features.fft, options.features.hop_len()?);
        Ok(Self {
            name: name.to_owned(),
            options,
            gcc,
            engine,
            directions,
            runtime,
            framer,
            waiting: VecDeque::new(),
        })
    }

    /// Runs it on each frame that the interleaved `samples` complete.
    pub(super) fn take(&mut self, mut samples: &[f32], events: &mut Vec<Event>) -> Result<()> {
        while self.framer.advance(&mut samples) {
            let output = self.engine.stage.run(self.framer.spectra()).or_else(|fault| {
                if self.engine.backend() == Backend::Cuda {
                    events.push(Event::GpuFault {
                        message: fault.to_string(),
                        survived: self.engine.can_fall_back(),
                    });
                }
                self.engine.fall_back(fault, || Box::new(CpuOnnx::new(&self.gcc, self.runtime.clone())))?;
                self.engine.stage.run(self.framer.spectra())
            });
            self.waiting.push_back((self.framer.taken(), output?));
        }
        Ok(())
    }

    /// The next output whose frame has ended by `input_len`, and where it ended.
    pub(super) fn next_output(&mut self, input_len: u64) -> Option<(u64, Vec<f32>)> {
        let (end, output) = self.waiting.pop_front_if(|&mut (end, _)| end <= input_len)?;
        self.directions.iter_mut().for_each(|directions| directions.take(&output));
        Some((end, output))
    }

    pub(super) fn reset(&mut self) {
        self.framer.reset();
        self.waiting.clear();
        self.directions.iter_mut().for_each(DeclaredDirections::reset);
    }
}
