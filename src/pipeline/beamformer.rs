//! The ingest and the main beam alone, for callers who bring their own directions.

use crate::array::Array;
use crate::beam::{self, BeamOptions, Beams, Steer};
use crate::dsp::RATE_HZ;
use crate::error::Result;
use crate::ingest::{Capacity, Ingest};
use crate::track::Source;

/// Listens in a direction that it is given, and gives mono audio at [`RATE_HZ`](Self::RATE_HZ).
///
/// It finds no sources itself. To follow a talker use a [`Pipeline`](crate::Pipeline), which steers
/// its beam at every hop, however long the blocks are.
///
/// ```
/// use pinna::{Array, BeamOptions, Beamformer, Steer};
///
/// let mut options = BeamOptions::default();
/// options.steer = Steer::Toward { azimuth_deg: 90.0, elevation_deg: None };
/// let mut beam = Beamformer::new(&Array::preset("respeaker-usb-v2")?, 16_000, 6, &options)?;
///
/// let (one_second, mut heard) = (vec![0.0; 6 * 16_000], Vec::new());
/// beam.process(&one_second, &mut heard)?;
/// beam.finish(&mut heard)?;
/// assert_eq!(heard.len(), 16_000);
/// # Ok::<(), pinna::Error>(())
/// ```
pub struct Beamformer {
    options: BeamOptions,
    ingest: Ingest,
    beams: Beams,
}

impl Beamformer {
    /// The rate of the output, whatever that of the input.
    pub const RATE_HZ: u32 = RATE_HZ;

    /// For interleaved input of `channels` channels at `rate_hz`, from 8 to 192 kHz.
    pub fn new(array: &Array, rate_hz: u32, channels: usize, options: &BeamOptions) -> Result<Self> {
        let ingest = Ingest::new(array, rate_hz, channels, Capacity::default())?;
        let mut beamformer = Self { options: options.clone(), ingest, beams: Beams::new(array) };
        beamformer.steer(options.steer).map(|()| beamformer)
    }

    /// The longest that a sound takes from the input to the output: 64 to 68 ms.
    pub fn delay_s(&self) -> f64 {
        (beam::FRAME as u64 + self.ingest.delay()) as f64 / f64::from(RATE_HZ)
    }

    /// Points it elsewhere. The change fades in over 64 ms.
    pub fn steer(&mut self, steer: Steer) -> Result<()> {
        self.options.steer = steer.checked()?;
        self.beams.configure(&self.ingest, self.ingest.now(), &self.options, true, false);
        Ok(())
    }

    /// Tells it the sources of the newest estimate, which hold for all of the next block. So blocks
    /// should be no longer than the 48 ms between two estimates.
    pub fn follow(&mut self, sources: &[Source]) {
        self.beams.follow(&self.ingest, self.ingest.now(), sources, &[]);
    }

    /// Takes the next block of interleaved samples, of any length, and appends to `out` what it
    /// completes. The output's nth sample is the sound at the array's centre at time n / `RATE_HZ`.
    pub fn process(&mut self, mut samples: &[f32], out: &mut Vec<f32>) -> Result<()> {
        while !samples.is_empty() {
            self.ingest.take(&mut samples)?;
            self.beams.advance(&self.ingest, self.ingest.now());
            out.extend(self.beams.main_audio());
            self.beams.clear_audio();
        }
        Ok(())
    }

    /// Appends the rest, after which the output is as long as the input.
    pub fn finish(mut self, out: &mut Vec<f32>) -> Result<()> {
        self.ingest.finish();
        self.beams.finish(&self.ingest, self.ingest.now());
        out.extend(self.beams.main_audio());
        Ok(())
    }
}
