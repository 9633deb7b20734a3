//! The beamformer: all microphones in, the sound from one direction out.

mod aim;
mod band;
mod field;
mod filter;
mod frames;
mod options;
mod pack;

use crate::array::{Array, Bearing};
use crate::error::Result;
use crate::front::Resampler;
use crate::locate::Source;
use crate::model::RATE_HZ;
use aim::Aim;
use filter::Filter;
use frames::{Analysis, FRAME, STEP, Synthesis};
pub use options::{BeamMethod, BeamOptions, Steer};

/// Listens in one direction, and gives mono audio at [`RATE_HZ`](Self::RATE_HZ).
///
/// It works alone when it is steered to a fixed direction. Told of a [`Locator`](crate::Locator)'s
/// sources, it can also follow one, and it suppresses the others better.
///
/// ```
/// use pinna::{Array, BeamOptions, Beamformer, Locator, Options, Steer};
///
/// let array = Array::preset("respeaker-usb-v2")?;
/// let mut locator = Locator::new(&array, 16_000, 6, &Options::default())?;
/// let mut beam = Beamformer::new(&array, 16_000, 6, &BeamOptions::default())?;
/// beam.steer(Steer::Toward { azimuth_deg: 90.0, elevation_deg: None })?;
///
/// let (one_second, mut heard) = (vec![0.0; 6 * 16_000], Vec::new());
/// for block in one_second.chunks(6 * 256) {
///     beam.process(block, &mut heard)?;
///     locator.process(block, |estimate| beam.follow(estimate.sources))?;
/// }
/// beam.finish(&mut heard)?;
/// assert_eq!(heard.len(), 16_000);
/// # Ok::<(), pinna::Error>(())
/// ```
pub struct Beamformer {
    resampler: Resampler,
    analysis: Analysis,
    aim: Aim,
    filter: Filter,
    synthesis: Synthesis,
    /// Samples still to come out that are from before the input began.
    lead_in: usize,
    given: u64,
}

impl Beamformer {
    /// The rate of the output, whatever that of the input.
    pub const RATE_HZ: u32 = RATE_HZ;

    /// For interleaved input of `channels` channels at `rate_hz`, from 8 to 192 kHz.
    pub fn new(array: &Array, rate_hz: u32, channels: usize, options: &BeamOptions) -> Result<Self> {
        let resampler = Resampler::new(rate_hz, channels, array.channel_map(channels)?, STEP)?;
        Ok(Self {
            analysis: Analysis::new(array.mics().len()),
            aim: Aim::new(array.frame(), options.steer.checked()?),
            filter: Filter::new(array, options),
            synthesis: Synthesis::new(),
            lead_in: FRAME - STEP + resampler.delay(),
            given: 0,
            resampler,
        })
    }

    /// The longest that a sound takes from the input to the output: 64 to 68 ms.
    pub fn delay_s(&self) -> f64 {
        (FRAME + self.resampler.delay()) as f64 / f64::from(RATE_HZ)
    }

    /// Points it elsewhere. The change fades in over 64 ms.
    pub fn steer(&mut self, steer: Steer) -> Result<()> {
        steer.checked().map(|steer| self.aim.steer(steer))
    }

    /// Tells it the sources of the newest estimate.
    pub fn follow(&mut self, sources: &[Source]) {
        self.aim.follow(sources);
    }

    /// Takes the next block of interleaved samples, of any length, and appends to `out` what it
    /// completes. The output's nth sample is the sound at the array's centre at time n / `RATE_HZ`.
    pub fn process(&mut self, mut samples: &[f32], out: &mut Vec<f32>) -> Result<()> {
        while let Some(step) = self.resampler.advance(&mut samples)? {
            self.analysis.advance(step);
            self.filter.run(&self.analysis.spectra, &mut self.aim, &mut self.synthesis.spectrum);
            let early = self.lead_in.min(STEP);
            self.lead_in -= early;
            self.given += (STEP - early) as u64;
            out.extend(&self.synthesis.advance()[early..]);
        }
        Ok(())
    }

    /// Appends the rest, after which the output is as long as the input.
    pub fn finish(mut self, out: &mut Vec<f32>) -> Result<()> {
        let due = (self.resampler.time_s() * f64::from(RATE_HZ)).round() as u64;
        let silence = vec![0.0; STEP * self.resampler.channels()];
        while self.given < due {
            self.process(&silence, out)?;
        }
        out.truncate(out.len() - (self.given - due) as usize);
        Ok(())
    }

    /// Where it points, if anywhere yet.
    pub(crate) fn bearing(&self) -> Option<Bearing> {
        self.aim.waves.first().map(|target| self.aim.frame.bearing(target.toward))
    }
}
