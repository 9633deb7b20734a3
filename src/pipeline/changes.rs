//! What can be changed while a pipeline runs.

use super::{BAND_ABOVE_ECHO, Pipeline, PipelineOptions, Runner};
use crate::beam::{Beams, Steer, Wanted};
use crate::error::{Result, refuse};
use crate::event::Event;
use crate::ingest::Band;
use crate::locate::Options;
use crate::sky::Picker;

impl Pipeline {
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

    /// Changes the options from the next hop on. The back end, the model, the network, the band, the batch size
    /// and `echo_cancel` are fixed, and a change of them is refused.
    pub fn set_options(&mut self, options: &PipelineOptions) -> Result<()> {
        let (old, new) = (&self.options.locate, &options.locate);
        new.check(&self.array)?;
        options.beam.check()?;
        if (old.backend, old.band_hz, old.batch_hops) != (new.backend, new.band_hz, new.batch_hops)
            || !old.model.is(&new.model)
            || old.network != new.network
        {
            refuse!(
                "the back end, the model, the network, the band and the batch size cannot change; make a new pipeline"
            );
        }
        if self.options.echo_cancel != options.echo_cancel {
            refuse!("echo cancelling cannot be turned on or off; make a new pipeline");
        }
        let has_new_settings = settings(old) != settings(new);
        self.configure_beams(options)?;
        if has_new_settings {
            self.note(settings(new));
        }
        self.runner.configure(new);
        self.options = options.clone();
        Ok(())
    }

    /// Listens in another band, or in the model's own. All hops of the input so far must have been taken.
    pub(crate) fn set_band(&mut self, band_hz: Option<[f32; 2]>) -> Result<()> {
        let model = &self.options.locate.model.0;
        let band = Band::new(band_hz, [model.low_hz, model.high_hz], &self.array, self.ingest.rate_hz())?;
        if band.scale != self.band.scale {
            let options = Options { backend: self.backend_for_others(), ..self.options.locate.clone() };
            self.runner =
                Runner::new(&self.array.magnified(band.scale), &options)?.starting_at(self.ingest.hops());
            self.shown = None;
        }
        if band.is_moved() && !self.reference_map().is_empty() {
            self.note(Event::warning(BAND_ABOVE_ECHO));
        }
        self.ingest.listen_to(band, &self.array);
        (self.band, self.options.locate.band_hz) = (band, band_hz);
        self.sky = self.sky.take().map(|_| self.picker());
        self.note(settings(&self.options.locate));
        Ok(())
    }

    /// Says whether hops are to have the points of the sky map.
    pub(crate) fn set_sky(&mut self, is_wanted: bool) {
        self.sky = is_wanted.then(|| self.sky.take().unwrap_or_else(|| self.picker()));
    }

    fn picker(&self) -> Picker {
        let (bins, bin_hz) = self.band.locator_bins();
        Picker::new(&self.array, bins, bin_hz)
    }

    pub(super) fn configure_beams(&mut self, options: &PipelineOptions) -> Result<()> {
        self.open_draft();
        if let Some(beams) = &mut self.beams {
            beams.configure(wanted(options));
        } else if options.beam_audio || options.source_audio {
            let mut beams = Beams::new(&self.array, self.backend_for_others(), wanted(options), self.now)?;
            beams.set_origin(self.seconds(self.skipped));
            self.beams = Some(beams);
            self.tell_the_beams();
        }
        Ok(())
    }
}

fn wanted(options: &PipelineOptions) -> Wanted<'_> {
    Wanted { options: &options.beam, main: options.beam_audio, sources: options.source_audio }
}

fn settings(options: &Options) -> Event {
    let Options { estimator, threshold, only_speech, ref ignore, ref within, band_hz, .. } = *options;
    Event::Settings {
        estimator,
        threshold,
        only_speech,
        ignore: ignore.clone(),
        within: within.clone(),
        band_hz,
    }
}

#[cfg(test)]
mod tests {
    use std::f32::consts::TAU;

    use super::*;
    use crate::{Array, Backend, Mic};

    /// Bursts of tones from `low_hz` to `high_hz` at 48 kHz, which reach the second microphone `lag` samples late.
    fn bursts(low_hz: usize, high_hz: usize, lag: f32, n: usize) -> [f32; 2] {
        let tone =
            |hz: usize, time: f32| (TAU * (hz as f32 * time / 48e3 + (hz * hz % 97) as f32 / 97.0)).sin();
        let loudness = 0.01 * (TAU * n as f32 / 12e3).sin().max(0.0);
        let at = |time: f32| (low_hz..high_hz).step_by(70).map(|hz| loudness * tone(hz, time)).sum();
        [0.0, lag].map(|lag| at((n % 4800) as f32 - lag))
    }

    #[test]
    fn the_band_can_move_above_the_models_and_back_while_it_runs() {
        let array = Array::new([Mic::new(0, [0.02, 0.0, 0.0]), Mic::new(1, [-0.02, 0.0, 0.0])]).unwrap();
        let mut options = PipelineOptions::default();
        options.locate.backend = Backend::Cpu;
        let mut pipeline = Pipeline::new(&array, 48_000, 2, &options).unwrap();
        // A low source at 60°, and a high one at 120°.
        let lag = 0.02 / 343.0 * 48e3;
        let instant = |n| [bursts(300, 4000, lag, n), bursts(9000, 14_000, -lag, n)];
        let samples: Vec<f32> =
            (0..96_000).map(instant).flat_map(|[a, b]| [a[0] + b[0], a[1] + b[1]]).collect();

        for (band_hz, azimuth_deg) in [(None, 60.0), (Some([8500.0, 14_500.0]), 120.0), (None, 60.0)] {
            pipeline.set_band(band_hz).unwrap();
            let (mut block, mut last_deg) = (&samples[..], Vec::new());
            while let Some(hop) = pipeline.next_hop(&mut block).unwrap() {
                last_deg = hop.sources().iter().map(|source| source.main_angle_deg()).collect();
            }
            assert!(
                matches!(last_deg[..], [found] if (found - azimuth_deg).abs() < 5.0),
                "{band_hz:?}: {last_deg:?}"
            );
        }
    }
}
