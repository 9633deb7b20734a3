//! The CPU engine: the twin of the CUDA one, in portable vectors (AVX2 where found, NEON).

mod cues;
mod filter_bank;
mod layers;
mod steer;
mod vector;
mod votes;

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use num_complex::Complex32;

use crate::array::pairs;
use crate::engine::{Answers, Batch, Engine, Plan};
use crate::error::Result;
use crate::model::{ANSWERS, AZIMUTHS, BANKS, BINS, CUES, DIRECTIONS, FRAMES_PER_HOP, HEADS, VOTES};
use cues::Cues;
pub(crate) use filter_bank::CpuFilterBank;
use layers::Stack;
use steer::{BankMaps, Steering};

/// A value for each bank. Banks lie innermost on the CPU, so that each is a lane of a vector.
type PerBank = [f32; BANKS];

pub(crate) struct CpuEngine {
    plan: Plan,
    level: Level,
    filter_bank: CpuFilterBank,
    steering: Steering,
    cues: Cues,
    gate: Stack,
    trunk: Stack,
    /// `[frame][bin]`, of one pair.
    cross: [[Complex32; BINS]; FRAMES_PER_HOP],
    /// `[frame][pair][lag]`
    correlations: [Vec<PerBank>; FRAMES_PER_HOP],
    maps: [BankMaps; FRAMES_PER_HOP],
    votes: Vec<f32>,
    network: Vec<f32>,
    srp: Vec<f32>,
}

impl CpuEngine {
    pub fn new(plan: &Plan, max_hops: usize) -> Self {
        Self {
            level: Level::new(),
            filter_bank: CpuFilterBank::new(&plan.gcc),
            steering: Steering::new(plan),
            cues: Cues::default(),
            gate: Stack::along_banks(plan.gate()),
            trunk: Stack::around_azimuths(plan.trunk()),
            cross: [[Complex32::ZERO; BINS]; FRAMES_PER_HOP],
            correlations: std::array::from_fn(|_| vec![[0.0; BANKS]; plan.gcc.frame_len / BANKS]),
            maps: std::array::from_fn(|_| BankMaps::new()),
            votes: vec![0.0; AZIMUTHS * VOTES],
            network: vec![0.0; max_hops * AZIMUTHS * ANSWERS],
            srp: vec![0.0; max_hops * DIRECTIONS],
            plan: plan.clone(),
        }
    }

    fn hop(&mut self, hop: usize, spectra: &[[Complex32; BINS]], sounding: &[f32]) {
        let (plan, level) = (&self.plan, self.level);
        let frames: [_; FRAMES_PER_HOP] =
            std::array::from_fn(|frame| &spectra[frame * plan.mics..][..plan.mics]);

        for ((i, j), pair) in pairs(plan.mics).zip(&plan.gcc.pairs) {
            for (cross, frame) in self.cross.iter_mut().zip(frames) {
                dispatch!(level, simd => filter_bank::cross_power(simd, &frame[i], &frame[j], cross));
            }
            let mut out = self
                .correlations
                .each_mut()
                .map(|all| &mut all[pair.offset as usize / BANKS..][..pair.lags()]);
            let cross = self.cross.each_ref().map(|cross| &cross[..]);
            self.filter_bank.correlate(cross, pair.reach as usize, |frame, bank, lag, value| {
                out[frame][lag][bank] = value
            });
        }

        let mut gates = [[[0.0; 2 * HEADS]; BANKS]; FRAMES_PER_HOP];
        for (frame, maps) in self.maps.iter_mut().enumerate() {
            dispatch!(level, simd => steer::steer(simd, &self.steering, &self.correlations[frame], sounding[frame], maps));
            let cues: [[f32; CUES]; BANKS] = self.cues.next(plan, frames[frame], sounding[frame], maps);
            gates[frame].as_flattened_mut().copy_from_slice(self.gate.run(level, cues.as_flattened()));
        }

        let srp = &mut self.srp[hop * DIRECTIONS..][..DIRECTIONS];
        dispatch!(level, simd => votes::vote(simd, &self.maps, &gates, &plan.srp_weights, &mut self.votes, srp));
        let answers = self.trunk.run(level, &self.votes);
        self.network[hop * answers.len()..][..answers.len()].copy_from_slice(answers);
    }
}

impl Engine for CpuEngine {
    fn max_hops(&self) -> usize {
        self.srp.len() / DIRECTIONS
    }

    fn run(&mut self, batch: &Batch) -> Result<Answers<'_>> {
        let spectra = batch.spectra().as_chunks().0.chunks(FRAMES_PER_HOP * self.plan.mics);
        for (hop, (spectra, sounding)) in spectra.zip(batch.sounding().chunks(FRAMES_PER_HOP)).enumerate() {
            self.hop(hop, spectra, sounding);
        }
        let hops = batch.hops();
        Ok(Answers {
            network: &self.network[..hops * AZIMUTHS * ANSWERS],
            srp: &self.srp[..hops * DIRECTIONS],
        })
    }

    fn correlations(&self, part: Range<usize>) -> Result<[Vec<f32>; FRAMES_PER_HOP]> {
        let pairs = self.plan.gcc.pairs.iter().filter(|pair| part.contains(&(pair.offset as usize)));
        Ok(self.correlations.each_ref().map(|all| {
            let by_lag = pairs.clone().map(|pair| &all[pair.offset as usize / BANKS..][..pair.lags()]);
            by_lag
                .flat_map(|lags| (0..BANKS).flat_map(move |bank| lags.iter().map(move |banks| banks[bank])))
                .collect()
        }))
    }

    fn device(&self) -> &str {
        vector::name(self.level)
    }
}
