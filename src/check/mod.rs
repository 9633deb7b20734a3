//! Tests that the microphones are alive, and wired as the array file says.
//!
//! While sound comes in, each channel is metered and the clearest excerpts are kept. At the end come
//! these questions, each only if the one before went well: are the slots in place, is every channel healthy,
//! are they all on time, does the sound fit the geometry, and does it come from the expected side?

mod arrivals;
mod calibration;
mod channel_stats;
mod coherence;
mod diffuse_fit;
mod excerpts;
mod geometry;
mod health;
mod heard;
mod order;
mod quantile;
mod references;
mod report;
mod reverberation;
mod side;
mod spectrum;
mod timing;
mod wiring;

use crate::array::Array;
use crate::dsp::RATE_HZ;
use crate::error::{Result, refuse};
use crate::ingest::Slots;
use arrivals::DelayEstimator;
use channel_stats::ChannelStats;
use coherence::Coherence;
use excerpts::Collector;
use geometry::positions_in_samples;
use references::ReferenceTrials;
use report::{Channel, Finding};
pub(crate) use report::{Report, Verdict};
use timing::{Drift, Timing};

/// Takes any length of sound in constant memory.
pub(crate) struct Checker {
    array: Array,
    expect_deg: Option<f32>,
    rate_hz: u32,
    /// The channels that are the card's own, and what their silent slots show, if it has any.
    card_channels: usize,
    slots: Option<Slots>,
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
            rate_hz,
            card_channels: channels - added,
            slots: Slots::new(array, rate_hz, channels, added),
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
        self.collector.push(&self.mended)?;
        self.slots.iter_mut().for_each(|slots| slots.undo(&mut self.mended, drop));
        Ok(())
    }

    pub fn finish(mut self) -> Result<Report> {
        let (references, removal) = self.trials.declared().unwrap_or_default();
        let describe = |(number, meter): (usize, &ChannelStats)| Channel {
            level_dbfs: meter.level_dbfs(),
            is_reference: references.contains(&number),
            state: None,
            delay_s_and_gain_db: None,
        };
        let mut channels: Vec<Channel> = self.meters.iter().enumerate().map(describe).collect();
        if let Some(by @ 1..) = self.slots.take().map(|slots| slots.shift()) {
            let shifted = self.array.shifted(by, self.card_channels);
            channels.iter_mut().enumerate().for_each(|(number, channel)| {
                channel.is_reference = shifted.reference_channels().contains(&number)
            });
            shifted.mics().iter().for_each(|mic| channels[mic.channel].state = Some(health::State::Untested));
            return Ok(Report::new(
                channels,
                vec![Finding::Shifted { by, is_undone: true }],
                Some(shifted.to_toml()),
            ));
        }

        let (heard, positions) = (self.collector.finish(), positions_in_samples(&self.array));
        let (coherence, timing) = (Coherence::new(&heard), Timing::new(&heard, &positions));
        let (delays, drift, gains_db) =
            (timing.delays(self.rate_hz), timing.drift(), heard.reverberation.gains_db());
        let are_on_time = drift.is_none() && delays.as_ref().is_none_or(|delays| !delays.are_proven);
        let meters: Vec<&ChannelStats> =
            self.channel_map.iter().map(|&channel| &self.meters[channel]).collect();
        let states = health::diagnose(&self.array, &meters, &heard, &coherence, are_on_time);
        for (&channel, state) in self.channel_map.iter().zip(states) {
            channels[channel].state = Some(state.among(&self.channel_map));
        }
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
        if let Some(Drift { mics: (first, second), ppm }) = drift {
            let drifting =
                Finding::Drifting { channels: [self.channel_map[first], self.channel_map[second]], ppm };
            return Ok(Report::new(channels, vec![drifting], None));
        }

        let arrivals = DelayEstimator::new().clear_arrivals(&heard);
        if let Some(delays) = &delays {
            for (mic, &channel) in self.channel_map.iter().enumerate() {
                channels[channel].delay_s_and_gain_db =
                    Some((delays.samples[mic] / RATE_HZ as f32, gains_db[mic]));
            }
        }
        let (mut findings, corrected) =
            calibration::judge(&self.array, &heard, &arrivals, &coherence, delays, self.expect_deg)?;
        findings.extend((!references.is_empty()).then_some(Finding::Echo(removal)));
        Ok(Report::new(channels, findings, corrected.as_ref().map(Array::to_toml)))
    }
}
