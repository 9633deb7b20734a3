//! The tables that follow from an array and a model, the same for both engines.

use std::f32::consts::TAU;

use glam::Vec3;

use super::baselines::{Baseline, reach_of};
use crate::array::{Array, Shape, pairs, unit_vector};
use crate::dsp::RATE_HZ;
use crate::error::Result;
use crate::gcc::{Banks, GccPlan};
use crate::model::{AZIMUTHS, BANKS, DIRECTIONS, FFT, Layer, Model, RINGS};

#[derive(Clone)]
pub(crate) struct Plan {
    pub model: Model,
    pub shape: Shape,
    pub mics: usize,
    /// Each pair reaches just the lags that sound can have between its microphones.
    pub gcc: GccPlan,
    pub baselines: Vec<Baseline>,
    /// The unit vectors at which the maps are steered.
    pub directions: Vec<Vec3>,
    /// For each bank, the cues that the sound does not change: the logarithms of the array's
    /// size in radians of phase and of the frequency, and whether the array is a line.
    pub fixed_cues: [[f32; 3]; BANKS],
    /// Each bank's share of the band, so that their weighted sum is plain SRP-PHAT.
    pub srp_weights: [f32; BANKS],
}

impl Plan {
    pub fn new(array: &Array, model: &Model) -> Result<Self> {
        let (weights, shape, mics) = (&model.0, array.axes().shape, array.model_positions_m());
        let banks = Banks::mel(FFT, RATE_HZ, BANKS, weights.low_hz, weights.high_hz)?;
        let baselines_m: Vec<_> = pairs(mics.len()).map(|(i, j)| mics[i] - mics[j]).collect();

        let steps_per_m = RATE_HZ as f32 / array.speed_of_sound_m_s() / weights.lag_step;
        let reaches = baselines_m.iter().map(|&baseline| reach_of(baseline * steps_per_m));
        let rings_deg = weights.rings_deg(shape);
        let toward = |direction: usize| {
            let azimuth = (direction / RINGS) as f32 * TAU / AZIMUTHS as f32;
            unit_vector(azimuth, rings_deg[direction % RINGS].to_radians())
        };

        let spacing_m =
            baselines_m.iter().map(|baseline| baseline.length()).sum::<f32>() / baselines_m.len() as f32;
        let centres_hz: Vec<f32> = banks.sums(|bin| bin as f32 * RATE_HZ as f32 / FFT as f32).collect();
        let fixed_cues = std::array::from_fn(|bank| {
            let phase = TAU * centres_hz[bank] / array.speed_of_sound_m_s() * spacing_m;
            [phase.ln(), (centres_hz[bank] / 1500.0).ln(), f32::from(shape == Shape::Line)]
        });
        Ok(Self {
            model: model.clone(),
            shape,
            mics: mics.len(),
            baselines: Baseline::all(&Vec::from_iter(mics.iter().map(|&mic| mic * steps_per_m))),
            directions: (0..DIRECTIONS).map(toward).collect(),
            fixed_cues,
            srp_weights: std::array::from_fn(|bank| {
                banks.spans[bank].bins as f32 / banks.weights.len() as f32
            }),
            gcc: GccPlan::new(FFT, banks, weights.lag_step.into(), 0.0, reaches),
        })
    }

    pub fn gate(&self) -> &[Layer] {
        &self.model.0.gate
    }

    pub fn trunk(&self) -> &[Layer] {
        self.model.0.trunk(self.shape)
    }
}
