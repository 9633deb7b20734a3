//! Measures when a sound reaches each microphone, by GCC-PHAT and with no use of the geometry.

use std::cmp::Ordering;
use std::sync::Arc;

use num_complex::Complex32;
use realfft::{ComplexToReal, RealFftPlanner};

use super::heard::{Excerpt, Heard};
use crate::array::pairs;
use crate::model::{BINS, FFT};

/// Correlations have this many points per sample.
const OVERSAMPLING: usize = 8;
/// 7.5 ms: the widest array, and some to spare.
const MAX_LAG: isize = 120 * OVERSAMPLING as isize;
/// The least mean correlation of a source. Diffuse noise in simulated rooms reaches 0.13, and
/// speech 10 m away in a real hall 0.24.
const CLEAR: f32 = 0.16;
/// Standard deviations by which a correlation must also exceed that of independent noise.
const SIGNIFICANT: f32 = 5.0;
/// Excerpts weaker than this part of the strongest are mostly reverberation.
const COMPANY: f32 = 0.5;

/// One sound's passage over the array.
pub(super) struct Arrival {
    /// By how many samples each microphone is ahead of their mean.
    pub leads: Vec<f32>,
    /// The mean correlation of all pairs at these leads, at most 1.
    pub strength: f32,
}

impl Arrival {
    pub fn weight(&self) -> f32 {
        self.strength * self.strength
    }

    /// As it would be if no channel had these `delays`.
    pub fn without(&self, delays: &[f32]) -> Self {
        let mean = delays.iter().sum::<f32>() / delays.len() as f32;
        Self {
            leads: self.leads.iter().zip(delays).map(|(lead, delay)| lead + delay - mean).collect(),
            ..*self
        }
    }
}

/// One pair's correlation, at lags from `-MAX_LAG` up. It is positive if the second is ahead.
pub(super) struct Correlation {
    values: Vec<f32>,
    peak_lag: isize,
}

impl Correlation {
    fn at(&self, lag: isize) -> f32 {
        self.values.get((lag + MAX_LAG) as usize).copied().unwrap_or(0.0)
    }

    pub fn peak(&self) -> f32 {
        self.at(self.peak_lag)
    }

    pub fn peak_samples(&self) -> f32 {
        self.peak_lag as f32 / OVERSAMPLING as f32
    }

    pub fn trough(&self) -> f32 {
        self.values.iter().copied().fold(0.0, f32::min)
    }
}

pub(super) struct DelayEstimator {
    inverse: Arc<dyn ComplexToReal<f32>>,
}

impl DelayEstimator {
    pub fn new() -> Self {
        Self { inverse: RealFftPlanner::new().plan_fft_inverse(FFT * OVERSAMPLING) }
    }

    pub fn correlate(&self, excerpt: &Excerpt, first: usize, second: usize) -> Correlation {
        let (mut cross, mut total) = ([Complex32::ZERO; BINS], f32::MIN_POSITIVE);
        for (spectra, weights) in excerpt.spectra.iter().zip(&excerpt.weights) {
            let (first, second) = (&spectra[first].phasors, &spectra[second].phasors);
            for bin in 1..BINS {
                cross[bin] += weights[bin] * first[bin] * second[bin].conj();
            }
            total += weights.iter().sum::<f32>();
        }
        self.transform(cross.map(|sum| 0.5 * sum / total))
    }

    /// The correlation that has this cross-spectrum.
    pub fn transform(&self, cross: [Complex32; BINS]) -> Correlation {
        let (mut padded, mut lags) = (self.inverse.make_input_vec(), self.inverse.make_output_vec());
        padded[1..BINS].copy_from_slice(&cross[1..]);
        self.inverse.process(&mut padded, &mut lags).expect("the first and the last bin are zero");
        lags.rotate_right(MAX_LAG as usize);
        let values = lags[..=2 * MAX_LAG as usize].to_vec();
        Correlation { peak_lag: best(-MAX_LAG..=MAX_LAG, |lag| values[(lag + MAX_LAG) as usize]), values }
    }

    /// The arrivals that stand out from noise and reverberation, the strongest first.
    pub fn clear_arrivals(&self, heard: &Heard) -> Vec<Arrival> {
        let clear = |excerpt: &Excerpt| {
            let arrival = self.arrival(excerpt, heard.mics);
            (arrival.strength > CLEAR.max(SIGNIFICANT * chance(excerpt))).then_some(arrival)
        };
        let mut arrivals: Vec<Arrival> = heard.excerpts.iter().filter_map(clear).collect();
        arrivals.sort_by(|a, b| b.strength.total_cmp(&a.strength));
        let strongest = arrivals.first().map_or(0.0, |arrival| arrival.strength);
        arrivals.retain(|arrival| arrival.strength >= COMPANY * strongest);
        arrivals
    }

    /// The leads that all pairs agree on best. Pairs left to themselves may each pick another talker.
    fn arrival(&self, excerpt: &Excerpt, mics: usize) -> Arrival {
        // `[second][first]`, for first < second.
        let row = |second| (0..second).map(|first| self.correlate(excerpt, first, second)).collect();
        let table: Vec<Vec<Correlation>> = (0..mics).map(row).collect();
        let at = |from: usize, to: usize, lag: isize| {
            if from < to { table[to][from].at(lag) } else { table[from][to].at(-lag) }
        };
        let peak_lag = |from: usize, to: usize| match from.cmp(&to) {
            Ordering::Less => table[to][from].peak_lag,
            Ordering::Equal => 0,
            Ordering::Greater => -table[from][to].peak_lag,
        };
        let agreement =
            |leads: &[isize]| pairs(mics).map(|(i, j)| at(i, j, leads[j] - leads[i])).sum::<f32>();

        // Start from the peaks against one microphone, then let each move to suit all the others.
        let against = |reference| (0..mics).map(|mic| peak_lag(reference, mic)).collect::<Vec<_>>();
        let starts = (0..mics).map(against);
        let mut leads = starts.max_by(|a, b| agreement(a).total_cmp(&agreement(b))).unwrap_or_default();
        for mic in (0..mics).chain(0..mics) {
            let others = (0..mics).filter(|&other| other != mic);
            let support = |lead| others.clone().map(|other| at(other, mic, lead - leads[other])).sum();
            let proposed = others.clone().map(|other| leads[other] + peak_lag(other, mic));
            let nearby = leads[mic] - OVERSAMPLING as isize..=leads[mic] + OVERSAMPLING as isize;
            leads[mic] = best(proposed.chain(nearby), support);
        }
        let mean = leads.iter().sum::<isize>() as f32 / mics as f32;
        Arrival {
            strength: agreement(&leads) / pairs(mics).count() as f32,
            leads: leads.iter().map(|&lead| (lead as f32 - mean) / OVERSAMPLING as f32).collect(),
        }
    }
}

/// The standard deviation of the correlation of independent noise, under this excerpt's weights.
fn chance(excerpt: &Excerpt) -> f32 {
    let weights = || excerpt.weights.iter().flatten();
    (0.5 * weights().map(|weight| weight * weight).sum::<f32>()).sqrt() / weights().sum::<f32>()
}

/// The lag with the highest score.
fn best(lags: impl Iterator<Item = isize>, score: impl Fn(isize) -> f32) -> isize {
    lags.map(|lag| (lag, score(lag)))
        .fold((0, f32::MIN), |best, next| if next.1 > best.1 { next } else { best })
        .0
}
