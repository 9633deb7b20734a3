//! Blocks of one step, and their spectra for overlap-save.

use fearless_simd::prelude::*;
use num_complex::Complex32;

use crate::dsp::complex_simd::{LANES, Real, StoredX16};
use crate::dsp::{SplitFft, sum_of};
use crate::model::FRAME_STEP;

pub(crate) const BLOCK: usize = FRAME_STEP;
/// The bins of two blocks, in vectors. Only the one at half the rate is left out.
pub(super) const CHUNKS: usize = BLOCK / LANES;

pub(crate) type Block = [f32; BLOCK];
pub(super) type Spectrum = [StoredX16; CHUNKS];
/// A power for each bin of a [`Spectrum`].
pub(crate) type Powers = [f32; BLOCK];

pub(super) const SILENCE: Block = [0.0; BLOCK];
/// This is added to every power that divides, so that digital silence gives zeros.
pub(super) const TINY: f32 = 1e-20;
/// Everything adapts on sound that has passed 1 − 0.9 z⁻¹. That flattens its spectrum, so that the
/// bass does not leak over the treble through the blocks' square windows.
const EMPHASIS: f32 = 0.9;

#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, powers: &Powers, chunk: usize) -> Real<S> {
    Real::load_array_ref(simd, &powers.as_chunks().0[chunk])
}

#[inline(always)]
pub(super) fn store<S: Simd>(values: Real<S>, powers: &mut Powers, chunk: usize) {
    values.store_array(&mut powers.as_chunks_mut().0[chunk]);
}

pub(super) fn mean_square(block: &Block) -> f32 {
    mean_of(block, |sample| sample * sample)
}

fn mean_of(block: &Block, value: impl Fn(f32) -> f32) -> f32 {
    sum_of(block, value) / BLOCK as f32
}

/// The pre-emphasis of one channel, which also takes out its offset.
#[derive(Clone, Copy, Default)]
pub(super) struct Emphasis {
    /// The last sample and the slow mean, once there has been a block.
    past: Option<(f32, f32)>,
}

impl Emphasis {
    /// The weight of a block in the slow mean: 1.6 s.
    const OFFSET_RATE: f32 = 0.01;

    pub fn apply(&mut self, block: &Block) -> Block {
        let mean = mean_of(block, |sample| sample);
        let (last, offset) = self.past.unwrap_or((block[0], mean));
        self.past = Some((block[BLOCK - 1], offset + Self::OFFSET_RATE * (mean - offset)));
        let mut before = [last; BLOCK];
        before[1..].copy_from_slice(&block[..BLOCK - 1]);
        std::array::from_fn(|n| block[n] - offset - EMPHASIS * (before[n] - offset))
    }

    /// Undoes it in a `block` that follows the sample `last`, and updates that.
    pub fn undo(block: &mut Block, last: &mut f32) {
        // Only one sample in four waits for the one before.
        for samples in block.as_chunks_mut::<4>().0 {
            let (mut own, mut fading) = (0.0, 1.0);
            for sample in &mut *samples {
                (own, fading) = (*sample + EMPHASIS * own, EMPHASIS * fading);
                *sample = own + fading * *last;
            }
            *last = samples[3];
        }
    }

    /// The factor by which it multiplies the power in `bin`.
    pub fn power_gain(bin: usize) -> f32 {
        (1.0 - Complex32::from_polar(EMPHASIS, radians_per_sample(bin))).norm_sqr()
    }
}

pub(super) fn radians_per_sample(bin: usize) -> f32 {
    std::f32::consts::PI * bin as f32 / BLOCK as f32
}

/// The FFT of two blocks, with no window.
pub(super) struct BlockFft(SplitFft);

impl BlockFft {
    pub fn new() -> Self {
        Self(SplitFft::new(2 * BLOCK))
    }

    pub fn forward(&mut self, blocks: [Block; 2]) -> Spectrum {
        let mut spectrum = Spectrum::default();
        self.0.forward(blocks.as_flattened(), &mut spectrum);
        spectrum
    }

    pub fn inverse(&mut self, spectrum: &Spectrum) -> [Block; 2] {
        let mut blocks = [SILENCE; 2];
        self.0.inverse(spectrum, blocks.as_flattened_mut());
        blocks
    }
}
