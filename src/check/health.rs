//! Names the channels that are dead, duplicated, mixed, clipped, inverted or only noise.

use std::ops::Range;

use super::channel_stats::ChannelStats;
use super::coherence::Coherence;
use super::geometry::positions_in_samples;
use super::heard::Heard;
use super::quantile::median;
use crate::array::{Array, pairs};

/// So far below the others is no working microphone. Those of real arrays differ by up to 5 dB.
const DEAD_DB: f32 = 25.0;
/// With fewer changing samples than this, a channel is no evidence that there was anything to hear.
const FEWEST_CHANGES: u64 = 1000;
/// The share of time that a channel may be silent alone; converters can start a little apart.
const GAP_SHARE: f32 = 0.05;
/// One sample in 1000. Unclipped recordings reach their extremes once in 10 000 or less.
const CLIPPED_SHARE: f32 = 1e-3;
/// Real microphones stay below this even side by side, since each has its own hiss.
const COPY_SAMENESS: f32 = 0.9999;
/// Fewer frames than these, half a second, make coherence a matter of luck.
const FEWEST_FRAMES: usize = 32;
/// Independent noise has a kinship of 0.1 ± 0.1, and microphones in one room have tens to hundreds.
const UNRELATED: f32 = 0.7;
const RELATED: f32 = 4.0;
/// The part of the usual kinship that hum and crosstalk may give an open input.
const CROSSTALK: f32 = 0.015;
/// The level of hiss varies by under 1 dB, and that of speech by 5 dB or more.
const STEADY_DB: f32 = 1.5;
const LIVELY_DB: f32 = 4.0;
/// At 94 to 190 Hz, microphones up to 24 samples (half a metre) apart hear sound in phase.
const BASS_BINS: Range<usize> = 3..7;
const IN_PHASE_SAMPLES: f32 = 24.0;
const OPPOSED: f32 = -0.4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum State {
    Healthy,
    /// Like all the rest it is silent or very short, which says nothing about it.
    Silent,
    /// The card's slots are shifted, and that comes first.
    Untested,
    Dead,
    Intermittent {
        share: f32,
    },
    Duplicate {
        of: usize,
    },
    Mixed,
    Clipped {
        share: f32,
    },
    NoiseOnly,
    Inverted,
}

impl State {
    /// Naming another microphone by its channel.
    pub fn among(self, channel_map: &[usize]) -> Self {
        match self {
            Self::Duplicate { of } => Self::Duplicate { of: channel_map[of] },
            other => other,
        }
    }
}

/// Each microphone's state. Of several faults, it is the one that may explain the others. A channel that is
/// very late looks inverted, so polarity is judged only if the channels `are_on_time`.
pub(super) fn diagnose(
    array: &Array,
    meters: &[&ChannelStats],
    heard: &Heard,
    coherence: &Coherence,
    are_on_time: bool,
) -> Vec<State> {
    let mics = meters.len();
    let sounding = meters.iter().filter(|meter| meter.changes() >= FEWEST_CHANGES);
    let Some(usual_dbfs) = median(sounding.map(|meter| meter.level_dbfs())) else {
        return vec![State::Silent; mics];
    };
    let enough = coherence.frames >= FEWEST_FRAMES;
    let noise_only = if enough { noise_only(heard, coherence) } else { vec![false; mics] };
    let positions = positions_in_samples(array);
    let compact = pairs(mics).all(|(i, j)| positions[i].distance(positions[j]) <= IN_PHASE_SAMPLES);
    let bass = |mic| median(others(mic, mics).map(|other| coherence.real(mic, other, BASS_BINS)));

    let state = |mic: usize| {
        let (gaps, clipped) = (heard.envelopes[mic].gap_share(), meters[mic].clipped_share());
        if meters[mic].level_dbfs() < usual_dbfs - DEAD_DB {
            State::Dead
        } else if gaps > GAP_SHARE {
            State::Intermittent { share: gaps }
        } else if let Some(of) = (0..mic).find(|&other| coherence.sameness(mic, other) > COPY_SAMENESS) {
            State::Duplicate { of }
        } else if heard.mixed.contains(mic) {
            State::Mixed
        } else if noise_only[mic] {
            State::NoiseOnly
        } else if clipped > CLIPPED_SHARE {
            State::Clipped { share: clipped }
        } else if enough && compact && are_on_time && bass(mic).is_some_and(|bass| bass < OPPOSED) {
            State::Inverted
        } else {
            State::Healthy
        }
    };
    (0..mics).map(state).collect()
}

/// Which microphones share no sound with any other, although there was some to hear.
fn noise_only(heard: &Heard, coherence: &Coherence) -> Vec<bool> {
    let closest =
        |mic| others(mic, heard.mics).map(|other| coherence.kinship(mic, other)).fold(0.0, f32::max);
    let kinships: Vec<f32> = (0..heard.mics).map(closest).collect();
    let usual = median(kinships.iter().copied().filter(|&kinship| kinship > RELATED));
    // A microphone whose partners are all broken has no kin either, but it still follows speech.
    let lively = heard.envelopes.iter().any(|envelope| envelope.swing_db() > LIVELY_DB);
    let is_noise = |mic: usize| match usual {
        Some(usual) => kinships[mic] < UNRELATED.max(CROSSTALK * usual),
        None => lively && kinships[mic] < UNRELATED && heard.envelopes[mic].swing_db() < STEADY_DB,
    };
    (0..heard.mics).map(is_noise).collect()
}

fn others(mic: usize, mics: usize) -> impl Iterator<Item = usize> {
    (0..mics).filter(move |&other| other != mic)
}
