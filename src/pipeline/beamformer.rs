//! The ingest and the main beam alone, for callers who bring their own directions.

use crate::array::{Array, Axes};
use crate::beam::{self, BeamOptions, Beams, Steer, Wanted};
use crate::dsp::RATE_HZ;
use crate::engine::Backend;
use crate::error::Result;
use crate::ingest::{Capacity, Ingest};
use crate::model::FRAME_STEP;
use crate::track::{KnownSource, KnownSources, MAX_SOURCES, MAX_TRACKS, Source};

/// Listens in a direction that it is given, and gives mono audio at [`RATE_HZ`](Self::RATE_HZ).
///
/// It finds no sources itself. To follow a talker use a [`Pipeline`](crate::Pipeline), which steers
/// its beam at every hop, however long the blocks are. This one always runs on the CPU.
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
    axes: Axes,
    /// The sources that it has been told of, the most recent first.
    known: KnownSources,
}

impl Beamformer {
    /// The rate of the output, whatever that of the input.
    pub const RATE_HZ: u32 = RATE_HZ;

    /// For interleaved input of `channels` channels at `rate_hz`, from 8 to 192 kHz.
    pub fn new(array: &Array, rate_hz: u32, channels: usize, options: &BeamOptions) -> Result<Self> {
        options.check()?;
        let ingest = Ingest::new(
            array,
            rate_hz,
            channels,
            Capacity { past_steps: Beams::PAST_STEPS, ..Capacity::default() },
        )?;
        let beams =
            Beams::new(array, Backend::Cpu, Wanted { options, main: true, sources: false }, ingest.now())?;
        Ok(Self { options: options.clone(), ingest, beams, axes: array.axes(), known: KnownSources::new() })
    }

    /// The longest that a sound takes from the input to the output: 64 to 68 ms, and the look-ahead.
    pub fn delay_s(&self) -> f64 {
        let lookahead = self.options.lookahead_steps() * FRAME_STEP as u64;
        (beam::FRAME as u64 + self.ingest.delay() + lookahead) as f64 / f64::from(RATE_HZ)
    }

    /// Points it elsewhere. The change fades in over 64 ms.
    pub fn steer(&mut self, steer: Steer) -> Result<()> {
        self.options.steer = steer.checked()?;
        self.beams.configure(Wanted { options: &self.options, main: true, sources: false });
        Ok(())
    }

    /// Tells it the sources of the newest estimate, which hold for all of the next block. So blocks
    /// should be no longer than the 48 ms between two estimates.
    pub fn follow(&mut self, sources: &[Source]) {
        let sources = &sources[..sources.len().min(MAX_SOURCES)];
        let silent =
            self.known.iter().filter(|known| sources.iter().all(|source| Some(source.id) != known.id));
        let silent = silent.map(|&known| KnownSource {
            is_sounding: false,
            is_present: false,
            is_reported: false,
            ..known
        });
        self.known = sources
            .iter()
            .map(|source| {
                KnownSource::reported(
                    source,
                    self.known.iter().find(|known| known.id == Some(source.id)),
                    self.axes,
                )
            })
            .chain(silent)
            .take(MAX_TRACKS)
            .collect();
        self.beams.follow(&self.ingest, self.known.clone());
    }

    /// Takes the next block of interleaved samples, of any length, and appends to `out` what it
    /// completes. The output's nth sample is the sound at the array's centre at time n / `RATE_HZ`.
    pub fn process(&mut self, mut samples: &[f32], out: &mut Vec<f32>) -> Result<()> {
        while !samples.is_empty() {
            self.ingest.take(&mut samples)?;
            self.beams.advance(&self.ingest, self.ingest.now())?;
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
