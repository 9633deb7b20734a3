//! How much device memory an engine takes, and how large a batch fits.

use super::chains::Outline;
use super::link::GROUP;
use super::rounds::Rounds;
use super::stack::Stack;
use super::whitening::Whitening;
use crate::engine::Plan;
use crate::error::Error;
use crate::model::{ANSWERS, AZIMUTHS, BANKS, DIRECTIONS, FRAMES_PER_HOP};

/// The `gate` kernel keeps this many running means of each bank, each a sum and a weight.
pub(super) const RUNNING_MEANS: usize = 5;
/// The small tables, and the spare bytes of some thirty-five buffers.
const ODDS_AND_ENDS: usize = 96 << 10;
/// A larger batch than fits in this is no faster.
const MOST_BYTES: usize = 256 << 20;

/// At most what `CudaEngine::new` allocates, pinned memory included.
pub(crate) fn bytes_needed(plan: &Plan, hops: usize) -> usize {
    let [fixed, per_hop] = costs(plan, hops);
    fixed + hops * per_hop
}

/// The bytes of every engine, and those of each hop. Beyond 1, `hops` makes no difference.
fn costs(plan: &Plan, hops: usize) -> [usize; 2] {
    let whitening = Whitening::bytes(plan);
    let gate = Stack::bytes(Outline::gate(plan), FRAMES_PER_HOP * hops);
    let trunk = Stack::bytes(Outline::trunk(plan), hops);
    let per_frame = BANKS * (4 + GROUP);
    let per_hop = (4 * BANKS + 1) * DIRECTIONS + AZIMUTHS * ANSWERS;
    [
        ODDS_AND_ENDS + Rounds::new(plan).bytes() + whitening[0] + gate[0] + trunk[0],
        whitening[1] + FRAMES_PER_HOP * (4 * per_frame + gate[1]) + 4 * per_hop + trunk[1],
    ]
}

/// Up to `wanted` hops, and at least one. It leaves half of what is free to other programs.
///
/// One hop is tried however little seems free, since a Jetson does not count the page cache,
/// which it would give up.
pub(super) fn hops_that_fit(plan: &Plan, wanted: usize, free_bytes: usize) -> usize {
    let [fixed, per_hop] = costs(plan, wanted);
    (MOST_BYTES.min(free_bytes / 2).saturating_sub(fixed) / per_hop).clamp(1, wanted)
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
    fn sixteen_live_microphones_take_under_2_mb_and_a_batch_shrinks_to_fit() {
        let plan = Plan::new(&Array::preset("minidsp-uma16-v2").unwrap(), &Model::default()).unwrap();
        assert!(bytes_needed(&plan, 1) < 2_000_000, "{}", bytes_needed(&plan, 1));
        let hops = hops_that_fit(&plan, 32, 20_000_000);
        assert!(bytes_needed(&plan, hops) <= 10_000_000 && bytes_needed(&plan, hops + 1) > 10_000_000);
        assert_eq!([usize::MAX, 0].map(|free_bytes| hops_that_fit(&plan, 32, free_bytes)), [32, 1]);
    }
}
