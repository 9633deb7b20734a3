//! Tests that the microphones are alive, and wired as the array file says.
//!
//! While sound comes in, each channel is metered and the clearest excerpts are kept. At the end
//! come three questions, each only if the one before went well: is every channel healthy, does
//! the sound fit the geometry, and does it come from the expected side?

mod arrivals;
mod channel_stats;
mod coherence;
mod excerpts;
mod geometry;
mod health;
mod heard;
mod order;
mod quantile;
mod references;
mod report;
mod side;
mod wiring;

use crate::array::Array;
use crate::error::{Result, refuse};
use arrivals::DelayEstimator;
use channel_stats::ChannelStats;
use coherence::Coherence;
use excerpts::Collector;
use references::ReferenceTrials;
use report::{Channel, Finding};
pub(crate) use report::{Report, Verdict};

/// Takes any length of sound in constant memory.
pub(crate) struct Checker {
    array: Array,
    expect_deg: Option<f32>,
    /// Each microphone's place among the input's channels.
    channel_map: Vec<usize>,
    /// One for each channel of the input.
    meters: Vec<ChannelStats>,
    /// The latest block, without its NaNs.
    mended: Vec<f32>,
    collector: Collector,
    trials: ReferenceTrials,
}

impl Checker {
    /// `expect_deg` is the azimuth that the sound is known to come from, in the reported frame. The last
    /// `added` of the channels are references from elsewhere.
    pub fn new(
        array: &Array,
        rate_hz: u32,
        channels: usize,
        added: usize,
        expect_deg: Option<f32>,
    ) -> Result<Self> {
        if let Some(expect_deg) = expect_deg {
            side::check_expectation(array, expect_deg)?;
        }
        let in_input = array.with_added_references(channels, added)?;
        let channel_map = in_input.channel_map(channels)?;
        Ok(Self {
            array: array.clone(),
            expect_deg: expect_deg.map(|expect_deg| expect_deg.rem_euclid(360.0)),
            collector: Collector::new(&in_input, rate_hz, channels)?,
            trials: ReferenceTrials::new(&in_input, rate_hz, channels)?,
            channel_map,
            meters: vec![ChannelStats::default(); channels],
            mended: Vec::new(),
        })
    }

    /// `samples` are interleaved, the same number for each channel.
    pub fn push(&mut self, samples: &[f32]) -> Result<()> {
        let channels = self.meters.len();
        if !samples.len().is_multiple_of(channels) {
            refuse!("{} samples do not divide among {channels} channels", samples.len());
        }
        self.mended.clear();
        for instant in samples.chunks_exact(channels) {
            self.mended
                .extend(self.meters.iter_mut().zip(instant).map(|(meter, &sample)| meter.take(sample)));
        }
        self.trials.push(&self.mended)?;
        self.collector.push(&self.mended)
    }

    pub fn finish(self) -> Result<Report> {
        let heard = self.collector.finish();
        let coherence = Coherence::new(&heard);
        let meters: Vec<&ChannelStats> =
            self.channel_map.iter().map(|&channel| &self.meters[channel]).collect();
        let states = health::diagnose(&self.array, &meters, &heard, &coherence);

        let (references, removal) = self.trials.declared().unwrap_or_default();
        let describe = |(number, meter): (usize, &ChannelStats)| {
            let mic = self.channel_map.iter().position(|&channel| channel == number);
            Channel {
                level_dbfs: meter.level_dbfs(),
                is_reference: references.contains(&number),
                state: mic.map(|mic| states[mic].among(&self.channel_map)),
            }
        };
        let channels: Vec<Channel> = self.meters.iter().enumerate().map(describe).collect();
        if channels.iter().any(Channel::is_faulty) {
            return Ok(Report::new(channels, vec![Finding::Untested], None));
        }
        let undeclared = self.trials.undeclared();
        if !undeclared.is_empty() {
            // The loudspeaker is too near to fit any geometry, so that waits until it is cancelled.
            let found: Vec<usize> = undeclared.iter().map(|&(channel, _)| channel).collect();
            let corrected = self.array.with_reference_channels(&found)?.to_toml();
            let findings =
                undeclared.into_iter().map(|(channel, removal)| Finding::Undeclared { channel, removal });
            return Ok(Report::new(channels, findings.collect(), Some(corrected)));
        }
        let arrivals = DelayEstimator::new().clear_arrivals(&heard);
        let (mut findings, corrected) = if arrivals.is_empty() {
            (vec![Finding::NoSource], None)
        } else {
            wiring::judge(&self.array, &arrivals, &coherence, self.expect_deg)?
        };
        findings.extend((!references.is_empty()).then_some(Finding::Echo(removal)));
        Ok(Report::new(channels, findings, corrected.as_ref().map(Array::to_toml)))
    }
}
