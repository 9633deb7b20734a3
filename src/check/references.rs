//! Measures how much echo the references remove, and finds a channel that is one and is not declared.

use crate::array::{Array, MAX_REFERENCES, Mic};
use crate::error::Result;
use crate::ingest::{Capacity, Ingest};

/// A channel is tried as a reference in at most the first minute, and at most this many are.
const TRIAL_STEPS: u64 = 3750;
const MOST_CANDIDATES: usize = 8;
/// A reference takes at least this much off the microphones.
const USEFUL_DB: f32 = 3.0;
/// So does another microphone. A reference is told from that by taking off this much more than a
/// microphone does, or by coming earlier than sound could from 1 m beyond the array.
const BETTER_DB: f32 = 3.0;
const EARLIER_M: f32 = 1.0;

/// The best that cancelling has done with some references.
#[derive(Clone, Copy)]
pub(super) struct Removal {
    pub db: f32,
    pub lag_s: f32,
}

struct Trial {
    references: Vec<usize>,
    ingest: Ingest,
    best: Option<Removal>,
    /// The steps in which there was an echo.
    steps: u32,
}

impl Trial {
    /// The first steps of an echo say little.
    const SETTLING_STEPS: u32 = 30;

    fn new(array: &Array, rate_hz: u32, channels: usize) -> Result<Self> {
        let ingest = Ingest::new(array, rate_hz, channels, Capacity::default())?;
        Ok(Self { references: array.reference_map(channels)?.to_vec(), ingest, best: None, steps: 0 })
    }

    fn push(&mut self, mut samples: &[f32]) -> Result<()> {
        while !samples.is_empty() && self.ingest.now().steps < TRIAL_STEPS {
            let first = self.ingest.now().steps;
            self.ingest.take(&mut samples)?;
            for echo in (first..self.ingest.now().steps).map(|step| self.ingest.end_of_step(step).echo) {
                let Some((db, lag_s)) = echo.removed_db.zip(echo.lag_s) else { continue };
                self.steps += 1;
                if self.steps > Self::SETTLING_STEPS && self.best.is_none_or(|best| db > best.db) {
                    self.best = Some(Removal { db, lag_s });
                }
            }
        }
        Ok(())
    }
}

pub(super) struct ReferenceTrials {
    declared: Option<Trial>,
    /// Each spare channel as the reference of two microphones, and as a control a third microphone.
    candidates: Vec<Trial>,
    control: Option<Trial>,
    earliest_sound_s: f32,
}

impl ReferenceTrials {
    pub fn new(array: &Array, rate_hz: u32, channels: usize) -> Result<Self> {
        let (mics, declared) = (array.channel_map(channels)?, array.reference_map(channels)?);
        // The positions play no part in cancelling.
        let trial = |heard: [usize; 2], reference: usize| {
            let pair = Array::new([Mic::new(heard[0], [0.0; 3]), Mic::new(heard[1], [0.1, 0.0, 0.0])])?;
            Trial::new(&pair.with_reference_channels(&[reference])?, rate_hz, channels)
        };
        let spare = (0..channels).filter(|channel| declared.is_empty() && !mics.contains(channel));
        let candidates = spare.take(MOST_CANDIDATES).map(|channel| trial([mics[0], mics[1]], channel));
        let candidates = candidates.collect::<Result<Vec<_>>>()?;
        let third = mics.get(2).filter(|_| !candidates.is_empty());
        let radius_m = array.model_positions_m().iter().map(|position| position.length()).fold(0.0, f32::max);
        Ok(Self {
            declared: (!declared.is_empty()).then(|| Trial::new(array, rate_hz, channels)).transpose()?,
            control: third.map(|&third| trial([mics[0], mics[1]], third)).transpose()?,
            candidates,
            earliest_sound_s: (2.0 * radius_m + EARLIER_M) / array.speed_of_sound_m_s(),
        })
    }

    pub fn push(&mut self, samples: &[f32]) -> Result<()> {
        let mut all = self.declared.iter_mut().chain(&mut self.candidates).chain(&mut self.control);
        all.try_for_each(|trial| trial.push(samples))
    }

    /// The declared references, if there are any, and what they removed, if they had an echo.
    pub fn declared(&self) -> Option<(&[usize], Option<Removal>)> {
        self.declared.as_ref().map(|trial| (&trial.references[..], trial.best))
    }

    /// The channels that look like references.
    pub fn undeclared(&self) -> Vec<(usize, Removal)> {
        let best_db = |trial: &Trial| trial.best.map_or(0.0, |best| best.db);
        // Two microphones have no control, and one of them takes off about this much in a room.
        let control_db = self.control.as_ref().map_or(12.0, best_db);
        let is_reference = |removal: &Removal| {
            removal.db > USEFUL_DB
                && (removal.lag_s > self.earliest_sound_s || removal.db > control_db + BETTER_DB)
        };
        let found = self
            .candidates
            .iter()
            .filter_map(|trial| Some((trial.references[0], trial.best.filter(is_reference)?)));
        found.take(MAX_REFERENCES).collect()
    }
}
