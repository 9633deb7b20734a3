//! Blocks of one step, and their spectra for overlap-save.

use std::sync::Arc;

use fearless_simd::prelude::*;
use num_complex::Complex32;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

use crate::dsp::complex_simd::{LANES, Real, StoredX16};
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
    let mut sums = [0.0; LANES];
    for samples in block.as_chunks::<LANES>().0 {
        sums.iter_mut().zip(samples).for_each(|(sum, sample)| *sum += sample * sample);
    }
    sums.iter().sum::<f32>() / BLOCK as f32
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
        let mean = block.iter().sum::<f32>() / BLOCK as f32;
        let (last, offset) = self.past.unwrap_or((block[0], mean));
        self.past = Some((block[BLOCK - 1], offset + Self::OFFSET_RATE * (mean - offset)));
        let before = |n: usize| if n == 0 { last } else { block[n - 1] };
        std::array::from_fn(|n| block[n] - offset - EMPHASIS * (before(n) - offset))
    }

    /// Undoes it in a `block` that follows the sample `last`, and updates that.
    pub fn undo(block: &mut Block, last: &mut f32) {
        for sample in block {
            *sample += EMPHASIS * *last;
            *last = *sample;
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
pub(super) struct BlockFft {
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
    scratch: Vec<Complex32>,
}

impl BlockFft {
    const SIZED: &str = "the sizes and the ends are right";

    pub fn new() -> Self {
        let mut planner = RealFftPlanner::new();
        let (forward, inverse) = (planner.plan_fft_forward(2 * BLOCK), planner.plan_fft_inverse(2 * BLOCK));
        let scratch = vec![Complex32::ZERO; forward.get_scratch_len().max(inverse.get_scratch_len())];
        Self { forward, inverse, scratch }
    }

    pub fn forward(&mut self, mut blocks: [Block; 2]) -> Spectrum {
        let mut bins = [Complex32::ZERO; BLOCK + 1];
        self.forward
            .process_with_scratch(blocks.as_flattened_mut(), &mut bins, &mut self.scratch)
            .expect(Self::SIZED);
        std::array::from_fn(|chunk| StoredX16::of(&bins.as_chunks().0[chunk]))
    }

    pub fn inverse(&mut self, spectrum: &Spectrum) -> [Block; 2] {
        let (mut bins, mut blocks) = ([Complex32::ZERO; BLOCK + 1], [SILENCE; 2]);
        for (bins, chunk) in bins.as_chunks_mut().0.iter_mut().zip(spectrum) {
            *bins = chunk.to_bins().map(|bin| bin / (2 * BLOCK) as f32);
        }
        bins[0].im = 0.0;
        self.inverse
            .process_with_scratch(&mut bins, blocks.as_flattened_mut(), &mut self.scratch)
            .expect(Self::SIZED);
        blocks
    }
}
