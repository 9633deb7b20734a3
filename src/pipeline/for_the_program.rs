//! What a session and the program need of a pipeline besides its public calls.

use std::ops::Range;

use super::{Hop, OwnNetwork, Pipeline, shown};
use crate::array::{Array, Bearing, MicSet};
use crate::beam::BeamTarget;
use crate::dsp::RATE_HZ;
use crate::echo::EchoState;
use crate::engine::Backend;
use crate::engine::cpu::CpuFilterBank;
use crate::error::Result;
use crate::event::Event;
use crate::gcc::GccPlan;
use crate::ingest::Band;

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
            sky_points: self.sky.as_ref().map_or(&[], |sky| &sky.picked),
            echo_removed_db: self.now.echo.removed_db,
            yaw_deg: self.tracker.yaw_deg(),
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
        self.time_at(self.now)
    }

    /// The time up to which it has taken input. With batches, that is ahead of the hops.
    #[cfg(feature = "python")]
    pub(crate) fn taken_s(&self) -> f64 {
        self.time_at(self.ingest.now())
    }

    pub(crate) fn array(&self) -> &Array {
        &self.array
    }

    pub(crate) fn band(&self) -> Band {
        self.band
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
        let BeamTarget { azimuth_deg, elevation_deg, world_azimuth_deg, .. } =
            *self.beams.as_ref()?.targets()?.first()?;
        Some(Bearing { azimuth_deg, elevation_deg, world_azimuth_deg })
    }

    /// The GPU's name, or the CPU's vector instructions.
    pub(crate) fn device(&self) -> &str {
        self.runner.engine.stage.device()
    }

    /// The back end with its device.
    pub(crate) fn processor(&self) -> String {
        format!("{} ({})", if self.backend() == Backend::Cuda { "CUDA" } else { "CPU" }, self.device())
    }

    pub(crate) fn own_network(&self) -> Option<&OwnNetwork> {
        self.own_network.as_ref()
    }

    /// The plan of the correlations that are shown, which are those of a user's network if there is one.
    pub(crate) fn gcc(&self) -> &GccPlan {
        self.own_network().map_or(&self.runner.plan.gcc, |network| &network.gcc)
    }

    /// The rate that that plan's bins and lags count in. A high band raises it.
    pub(crate) fn gcc_rate_hz(&self) -> f32 {
        self.own_network().map_or(RATE_HZ as f32 * self.band.scale, |_| self.ingest.rate_hz() as f32)
    }

    /// The newest of them for these pairs, as `[pair][bank][lag]`. The locator's are the mean of a hop's frames.
    pub(crate) fn correlations(&mut self, pairs: Range<usize>) -> Result<Vec<f32>> {
        let gcc = self.gcc();
        let offset = |pair: usize| gcc.pairs.get(pair).map_or(gcc.frame_len, |pair| pair.offset as usize);
        let (part, hops, plan) =
            (offset(pairs.start)..offset(pairs.end), self.ingest.hops(), &self.runner.plan);
        match self.own_network() {
            Some(network) => network.engine.stage.features(part),
            None if hops == 0 => Ok(vec![0.0; part.len()]),
            None => {
                let filter_bank = self.shown.get_or_insert_with(|| CpuFilterBank::new(&plan.gcc));
                Ok(shown::correlations(plan, filter_bank, self.ingest.frames(hops - 1..hops).spectra, pairs))
            }
        }
    }
}
