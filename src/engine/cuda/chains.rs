//! Cuts a stack of layers into as few launches as it allows, and gathers their weights.

use std::ops::Range;

use super::arguments::{Layer as StoredLayer, Layers, Starts};
use super::link::{CHUNK, Link, TILE, chunks_of, groups_of, width_after};
use super::planner::Kernel;
use super::weights::{Step, biases_of, stream_of};
use crate::engine::Plan;
use crate::engine::tiles::Axis;
use crate::model::{AZIMUTHS, BANKS, Layer, Role};

/// A stack of layers, and what it runs over.
#[derive(Clone, Copy)]
pub(super) struct Outline<'a> {
    pub layers: &'a [Layer],
    pub axis: Axis,
    /// The first launch's. The others only convolve.
    pub kernel: Kernel,
}

impl<'a> Outline<'a> {
    pub fn gate(plan: &'a Plan) -> Self {
        Self { layers: plan.gate(), axis: Axis { positions: BANKS, circular: false }, kernel: Kernel::Gate }
    }

    pub fn trunk(plan: &'a Plan) -> Self {
        Self {
            layers: plan.trunk(),
            axis: Axis { positions: AZIMUTHS, circular: true },
            kernel: Kernel::Vote,
        }
    }

    /// The floats that a position of the input takes up.
    pub fn input_width(self) -> usize {
        chunks_of(&self.layers[0]) * CHUNK
    }
}

/// What one launch runs.
pub(super) struct Stretch {
    pub link: Link,
    pub layers: Layers,
    pub starts: Starts,
    pub biases: Range<usize>,
    /// The floats that a position takes up before it and after it.
    pub widths: [usize; 2],
    /// If it ends in a memory layer that needs a launch of its own, that layer's part of the memories.
    pub remembers: Option<Range<usize>>,
}

#[derive(Default)]
pub(super) struct Chains {
    pub stretches: Vec<Stretch>,
    pub weights: Vec<Step>,
    pub biases: Vec<[f32; 4]>,
    /// In floats.
    pub memories_len: usize,
}

impl Chains {
    /// Where a run has just one item, a memory layer needs nothing from other blocks.
    pub fn new(Outline { layers, axis, mut kernel }: Outline, is_lone: bool) -> Self {
        // A block of `vote` has none of its neighbours' votes, so it can only pass its own on to such a layer.
        let passing = (kernel == Kernel::Vote && layers[0].taps > 1).then(|| identity(layers[0].inputs));
        let (mut own, layers) = (Self::default(), Vec::from_iter(passing.iter().chain(layers)));
        let mut rest = &layers[..];
        while !rest.is_empty() {
            let deferred = rest.iter().position(|layer| layer.role == Role::Memory && !is_lone);
            let (link, len) = (1..=deferred.map_or(rest.len(), |index| index + 1))
                .map_while(|len| Link::new(kernel, axis, &rest[..len]).zip(Some(len)))
                .last()
                .expect("one layer always fits");
            let rows = if is_lone { link.runs * link.blocks * TILE } else { axis.positions };
            own.add(link, &rest[..len], rows, deferred == Some(len - 1));
            (rest, kernel) = (&rest[len..], Kernel::Convolve);
        }
        own
    }

    /// The most floats that a position takes up between two launches.
    pub fn width(&self) -> usize {
        self.stretches[1..].iter().map(|stretch| stretch.widths[0]).max().unwrap_or(0)
    }

    /// The values and gates that one item leaves to a launch of `remember`.
    pub fn gated_len(&self) -> usize {
        let memories = self.stretches.iter().flat_map(|stretch| &stretch.remembers);
        memories.map(|memory| 2 * memory.len()).max().unwrap_or(0)
    }

    /// A memory layer gets room for `rows` positions.
    fn add(&mut self, link: Link, layers: &[&Layer], rows: usize, defers_memory: bool) {
        let (first_bias, first_memory, mut stored) =
            (self.biases.len(), self.memories_len, Layers::default());
        for (index, layer) in layers.iter().enumerate() {
            stored[index] = StoredLayer {
                role: match layer.role {
                    Role::Plain => 1,
                    Role::Head => 2,
                    Role::Residual => 3,
                    Role::Memory => 4,
                },
                groups: groups_of(layer) as u32,
                taps: layer.taps as u32,
                steps: (layer.taps * chunks_of(layer)) as u32,
                to_next_tap: link.tap_bytes(layer) as u32,
                to_next_chunk: link.plane_bytes.wrapping_sub(layer.taps * link.tap_bytes(layer)) as u32,
                input: link.inputs[index % 2] as u32,
                biases: (self.biases.len() - first_bias) as u32,
                memory: self.memories_len as u32 / 2,
            };
            self.memories_len += if layer.role == Role::Memory { rows * width_after(layer) } else { 0 };
            self.biases.extend(biases_of(layer));
        }
        let starts = std::array::from_fn(|warp| {
            let start = self.weights.len() as u32;
            if warp < link.team() {
                self.weights.extend(stream_of(layers, warp, link.team()));
            }
            start
        });
        self.stretches.push(Stretch {
            link,
            layers: stored,
            starts,
            biases: first_bias..self.biases.len(),
            widths: [chunks_of(layers[0]) * CHUNK, width_after(layers[layers.len() - 1])],
            remembers: defers_memory.then_some(first_memory..self.memories_len),
        });
    }
}

fn identity(channels: usize) -> Layer {
    Layer {
        role: Role::Plain,
        inputs: channels,
        outputs: channels,
        taps: 1,
        dilation: 1,
        weights: (0..channels * channels).map(|index| f32::from(index % (channels + 1) == 0)).collect(),
        bias: vec![0.0; channels],
    }
}
