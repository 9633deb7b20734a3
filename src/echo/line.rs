//! The recent past of the references, which can be read at any delay, also between two samples.

use std::f32::consts::PI;

use super::block::{BLOCK, Block, Emphasis, SILENCE};
use crate::dsp::sinc;

/// The interpolating filter reaches this many samples each way.
const REACH: usize = 12;

pub(super) struct DelayLine {
    /// `[reference][slot]`, emphasised, where a step's slot is its number modulo the line's length.
    blocks: Vec<Vec<Block>>,
    emphasis: Vec<Emphasis>,
    /// The steps that have been pushed.
    pub steps: u64,
}

impl DelayLine {
    /// It holds `len` steps.
    pub fn new(references: usize, len: usize) -> Self {
        Self {
            blocks: vec![vec![SILENCE; len]; references],
            emphasis: vec![Emphasis::default(); references],
            steps: 0,
        }
    }

    pub fn reset(&mut self) {
        self.emphasis.fill(Emphasis::default());
        self.steps = 0;
    }

    pub fn push<'a>(&mut self, references: impl Iterator<Item = &'a Block>) {
        for ((slots, emphasis), block) in self.blocks.iter_mut().zip(&mut self.emphasis).zip(references) {
            let slot = (self.steps % slots.len() as u64) as usize;
            slots[slot] = emphasis.apply(block);
        }
        self.steps += 1;
    }

    /// The sum of the references in `step`.
    pub fn mix(&self, step: i64) -> Block {
        let mut sum = SILENCE;
        for block in (0..self.blocks.len()).map(|reference| self.block(reference, step)) {
            sum.iter_mut().zip(block).for_each(|(sum, sample)| *sum += sample);
        }
        sum
    }

    /// One reference in `step`, as it sounds `delay` samples late. That may be negative.
    pub fn read(&self, reference: usize, step: i64, delay: f64) -> Block {
        let (whole, fraction) = (delay.floor() as i64, (delay - delay.floor()) as f32);
        let first = step * BLOCK as i64 - whole - REACH as i64;
        let (first_step, skipped) = (first.div_euclid(BLOCK as i64), first.rem_euclid(BLOCK as i64) as usize);
        let around = [0, 1, 2].map(|later| *self.block(reference, first_step + later));
        let mut out = SILENCE;
        for (tap, samples) in around.as_flattened()[skipped..].windows(BLOCK).take(2 * REACH).enumerate() {
            // This is a sinc under a Hann window.
            let phase = PI * (tap as f32 - REACH as f32 + fraction);
            let weight = sinc(phase) * (0.5 * phase / REACH as f32).cos().powi(2);
            out.iter_mut().zip(samples).for_each(|(sum, sample)| *sum += weight * sample);
        }
        out
    }

    /// A step that it does not hold is silence.
    fn block(&self, reference: usize, step: i64) -> &Block {
        let (slots, end) = (&self.blocks[reference], self.steps as i64);
        let is_held = ((end - slots.len() as i64).max(0)..end).contains(&step);
        if is_held { &slots[step as usize % slots.len()] } else { &SILENCE }
    }
}
