//! How much device memory an engine takes, and how large a batch fits.

use crate::engine::Plan;
use crate::error::Error;
use crate::model::{ANSWERS, AZIMUTHS, BANKS, BINS, CUES, DIRECTIONS, FRAMES_PER_HOP, HEADS, Layer, VOTES};

/// As in maps.cu.
pub(super) const PAIRS_AT_ONCE: usize = 14;
/// A larger batch than fits in this is no faster.
const MOST_BYTES: usize = 256 << 20;

/// At most what `CudaEngine::new` allocates, pinned memory included.
pub(crate) fn bytes_needed(plan: &Plan, hops: usize) -> usize {
    let (pairs, layers) = (plan.gcc.pairs.len(), || plan.gate().iter().chain(plan.trunk()));
    let widest = |layers: &[Layer]| layers.iter().map(|layer| layer.outputs).max().unwrap_or(0);
    let weights: usize = layers().map(|layer| layer.weights.len() + (1 + AZIMUTHS) * layer.outputs).sum();
    let tables = (pairs + PAIRS_AT_ONCE) * (DIRECTIONS + 4) + 4 * plan.gcc.longest_reach() + 4096;

    let spectra = 2 * BINS * plan.mics + BINS + 2;
    let per_bank = DIRECTIONS + 4 + CUES + 2 * HEADS + 2 * widest(plan.gate());
    let per_frame = spectra + 2 * BINS * pairs + plan.gcc.frame_len + BANKS * per_bank;
    let per_hop = AZIMUTHS * (VOTES + 2 * widest(plan.trunk())) + AZIMUTHS * ANSWERS + DIRECTIONS + 1;
    4 * (weights + tables + hops * (FRAMES_PER_HOP * per_frame + per_hop))
}

/// Up to `wanted` hops, and at least one. It leaves half of what is free to other programs.
///
/// One hop is tried however little seems free, since a Jetson does not count the page cache,
/// which it would give up.
pub(super) fn hops_that_fit(plan: &Plan, wanted: usize, free_bytes: usize) -> usize {
    (1..=wanted).rev().find(|&hops| bytes_needed(plan, hops) <= MOST_BYTES.min(free_bytes / 2)).unwrap_or(1)
}

pub(super) fn too_little(plan: &Plan, free_bytes: usize) -> Error {
    let [needed_mb, free_mb] = [bytes_needed(plan, 1), free_bytes].map(|bytes| bytes as f64 / 1e6);
    Error::Gpu(format!(
        "the GPU has {free_mb:.1} MB free, and this array needs {needed_mb:.1} MB; close another program that uses it"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Array, Model};

    #[test]
    fn sixteen_live_microphones_take_under_7_mb_and_a_batch_shrinks_to_fit() {
        let plan = Plan::new(&Array::preset("minidsp-uma16-v2").unwrap(), &Model::default()).unwrap();
        assert!(bytes_needed(&plan, 1) < 7_000_000, "{}", bytes_needed(&plan, 1));
        let hops = hops_that_fit(&plan, 32, 100_000_000);
        assert!(bytes_needed(&plan, hops) <= 50_000_000 && bytes_needed(&plan, hops + 1) > 50_000_000);
        assert_eq!([usize::MAX, 0].map(|free_bytes| hops_that_fit(&plan, 32, free_bytes)), [32, 1]);
    }
}
