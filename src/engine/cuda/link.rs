//! The layers of one launch: how its blocks share the positions, and the layout of their shared memory.

use super::planner::{Kernel, THREADS, WARP};
use crate::engine::tiles::Axis;
use crate::model::{Layer, Role};

// As in layers.cuh.
pub(super) const TILE: usize = 8;
pub(super) const GROUP: usize = 16;
pub(super) const CHUNK: usize = 4 * TILE;
pub(super) const ROW_BYTES: usize = 4 * CHUNK;
pub(super) const MOST_LAYERS: usize = 4;
/// `convolve` fetches a chunk of its input with so many threads.
const THREADS_PER_CHUNK: usize = 64;
/// Every GPU has 48 kB, of which a kernel may declare some. One layer always fits.
const MOST_SHARED_BYTES: usize = 40 << 10;

/// Shared memory has the biases, the rectified inputs of the even layers, those of the odd ones, and the signal.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub kernel: Kernel,
    /// The runs of positions, how far apart those of a run lie, and how many the longest has.
    pub runs: usize,
    pub dilation: usize,
    pub run_len: usize,
    /// For each run.
    pub blocks: usize,
    pub threads: usize,
    pub plane_bytes: usize,
    /// Where the block's first position lies in each part of shared memory.
    pub inputs: [usize; 2],
    pub signal: usize,
    pub shared_bytes: usize,
}

impl Link {
    /// `None` if the layers cannot run in one launch.
    pub fn new(kernel: Kernel, axis: Axis, layers: &[&Layer]) -> Option<Self> {
        let (first, reach) = (layers.first()?, |layer: &Layer| layer.taps / 2);
        // A block of the gate has all positions. Any other gets the rows that the first layer needs, and no more.
        let (dilation, own_rows, halo) = match kernel {
            Kernel::Gate => {
                (1, axis.positions, layers.iter().map(|layer| reach(layer) * layer.dilation).max()?)
            }
            _ if layers[1..].iter().any(|layer| layer.taps > 1) => return None,
            _ => (if first.taps > 1 { first.dilation } else { 1 }, TILE, reach(first)),
        };
        // The padding puts the same row of different planes into different banks.
        let plane_bytes = (own_rows + 2 * halo) * ROW_BYTES + 16;
        let bytes = |holds: fn(usize, &Layer) -> bool| {
            let held = layers.iter().enumerate().filter(|(index, layer)| holds(*index, layer));
            held.map(|(_, layer)| chunks_of(layer) * plane_bytes).max().unwrap_or(0)
        };
        let [even, odd] = [bytes(|index, _| index % 2 == 0), bytes(|index, _| index % 2 == 1)];
        let biases = layers.iter().map(|layer| groups_of(layer) * GROUP / 4).sum::<usize>();
        let first_row = 16 * biases + halo * ROW_BYTES;
        let shared_bytes =
            16 * biases + even + odd + bytes(|_, layer| matches!(layer.role, Role::Residual | Role::Memory));

        // A warp that idles through the first layer is not worth starting for a single step of a later one.
        let later = layers[1..].iter().filter(|layer| chunks_of(layer) > 1);
        let most_groups = later.chain([first]).map(|layer| groups_of(layer)).max()?;
        let wanted_threads =
            (most_groups * WARP as usize).max(biases).max(chunks_of(first) * THREADS_PER_CHUNK);
        let (runs, run_len) = axis.runs(dilation);
        (layers.len() <= MOST_LAYERS && shared_bytes <= MOST_SHARED_BYTES).then_some(Self {
            kernel,
            runs,
            dilation,
            run_len,
            blocks: run_len.div_ceil(own_rows),
            threads: match kernel {
                Kernel::Convolve => wanted_threads.next_multiple_of(THREADS_PER_CHUNK).min(THREADS),
                _ => THREADS,
            },
            plane_bytes,
            inputs: [first_row, first_row + even],
            signal: first_row + even + odd,
            shared_bytes,
        })
    }

    /// The warps that share the groups of one tile.
    pub fn team(&self) -> usize {
        let tiles = if self.kernel == Kernel::Gate { self.run_len / TILE } else { 1 };
        self.threads / WARP as usize / tiles
    }

    /// From the row of one of `layer`'s taps to that of the next.
    pub fn tap_bytes(&self, layer: &Layer) -> usize {
        ROW_BYTES * if self.kernel == Kernel::Gate { layer.dilation } else { 1 }
    }
}

pub(super) fn chunks_of(layer: &Layer) -> usize {
    layer.inputs.div_ceil(CHUNK)
}

/// The channels that it leaves, padded with zeros to the chunks that the next layer takes.
pub(super) fn width_after(layer: &Layer) -> usize {
    match layer.role {
        Role::Head => layer.outputs.next_multiple_of(GROUP),
        Role::Memory => layer.inputs.next_multiple_of(CHUNK),
        Role::Plain | Role::Residual => layer.outputs.next_multiple_of(CHUNK),
    }
}

pub(super) fn groups_of(layer: &Layer) -> usize {
    width_after(layer) / GROUP * if layer.role == Role::Memory { 2 } else { 1 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{AZIMUTHS, BANKS, CUES, MAX_OUTPUTS};

    #[test]
    fn the_largest_layers_that_a_model_may_have_fit_on_their_own() {
        let layer = |role, inputs| Layer {
            role,
            inputs,
            outputs: MAX_OUTPUTS,
            taps: 9,
            dilation: BANKS,
            weights: Vec::new(),
            bias: Vec::new(),
        };
        let [banks, azimuths] =
            [(BANKS, false), (AZIMUTHS, true)].map(|(positions, circular)| Axis { positions, circular });
        assert!(Link::new(Kernel::Gate, banks, &[&layer(Role::Plain, CUES)]).is_some());
        assert!(Link::new(Kernel::Convolve, azimuths, &[&layer(Role::Residual, MAX_OUTPUTS)]).is_some());
    }
}
