//! Cuts a stack of layers into as few launches as it allows, and lays out their weights and tiles.

use std::ops::Range;

use super::planner::{Kernel, THREADS, WARP};
use crate::engine::Plan;
use crate::engine::tiles::{Axis, Tile};
use crate::model::{AZIMUTHS, BANKS, Layer, Role};

// As in layers.cuh.
const TILE: usize = 8;
pub(super) const GROUP: usize = 16;
const CHUNK: usize = 4 * TILE;
const NOWHERE: u32 = u32::MAX;
/// Every GPU has 48 kB, of which a kernel may declare some.
const MOST_STAGED_BYTES: usize = 40 << 10;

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
        self.layers[0].inputs.next_multiple_of(CHUNK)
    }

    /// The same between the layers.
    pub fn width(self) -> usize {
        self.layers[1..].iter().map(|layer| layer.inputs.next_multiple_of(CHUNK)).max().unwrap_or(0)
    }
}

/// The layers of one launch.
pub(super) struct Link {
    pub kernel: Kernel,
    pub layers: Range<usize>,
    /// For each item.
    pub blocks: usize,
    /// Of a block.
    pub threads: usize,
    pub shared_bytes: usize,
    /// If it ends in a memory layer that needs a launch of its own, that layer's part of the memories.
    pub remembers: Option<Range<usize>>,
}

/// The first three fields are those of `Chain` in layers.cuh.
#[derive(Default)]
pub(super) struct Chains {
    pub layers: Vec<[u32; 8]>,
    pub tables: Vec<u32>,
    pub weights: Vec<[f32; 4]>,
    pub links: Vec<Link>,
    /// In floats.
    pub memories_len: usize,
}

impl Chains {
    /// Where a run has just one item, a memory layer needs nothing from other blocks.
    pub fn new(outline: Outline, is_lone: bool) -> Self {
        let (mut own, mut tiles) = (Self::default(), outline.axis.tiles(1, TILE));
        let link = |kernel, first, blocks| Link {
            kernel,
            layers: first..first,
            blocks,
            threads: THREADS,
            shared_bytes: 0,
            remembers: None,
        };
        if outline.kernel != Kernel::Convolve {
            own.links.push(link(
                outline.kernel,
                0,
                if outline.kernel == Kernel::Gate { 1 } else { tiles.len() },
            ));
        }
        for (index, layer) in outline.layers.iter().enumerate() {
            let staged_bytes =
                |tiles: usize| 4 * tiles * (TILE + layer.taps - 1) * layer.inputs.next_multiple_of(CHUNK);
            if layer.taps > 1 {
                tiles = outline.axis.tiles(layer.dilation, TILE);
            }
            let follows = own.links.last().is_some_and(|last| {
                let has_its_inputs = layer.taps == 1 || last.blocks == 1;
                has_its_inputs
                    && last.remembers.is_none()
                    && staged_bytes(tiles.len() / last.blocks) <= MOST_STAGED_BYTES
            });
            let mut last =
                own.links.pop_if(|_| follows).unwrap_or_else(|| link(Kernel::Convolve, index, tiles.len()));

            let input_width = if index == 0 { outline.input_width() } else { outline.width() };
            let memories_before = own.memories_len;
            own.add(layer, outline, input_width, tiles.chunks(tiles.len() / last.blocks));
            if last.kernel == Kernel::Convolve && last.layers.is_empty() {
                // A warp that had no group would still go through the staging.
                last.threads = THREADS.min(layer.outputs.div_ceil(GROUP) * WARP as usize);
            }
            last.layers.end += 1;
            last.shared_bytes = last.shared_bytes.max(staged_bytes(tiles.len() / last.blocks));
            last.remembers =
                (layer.role == Role::Memory && !is_lone).then_some(memories_before..own.memories_len);
            own.links.push(last);
        }
        own
    }

    /// The values and gates that one item leaves to a launch of `remember`.
    pub fn gated_len(&self) -> usize {
        self.links.iter().flat_map(|link| &link.remembers).map(|memory| 2 * memory.len()).max().unwrap_or(0)
    }

    /// As `Layer` in layers.cuh.
    fn add(&mut self, layer: &Layer, outline: Outline, input_width: usize, blocks: std::slice::Chunks<Tile>) {
        let (chunks, groups) = (layer.inputs.div_ceil(CHUNK), layer.outputs.div_ceil(GROUP));
        let tiles = blocks.clone().map(<[Tile]>::len).max().unwrap_or(0);
        let (table, weights, memory) = (self.tables.len(), self.weights.len(), self.memories_len / 2);
        let fields = [layer.role as usize, tiles, groups, layer.taps, chunks, table, weights, memory];
        self.layers.push(fields.map(|field| field as u32));
        self.memories_len +=
            if layer.role == Role::Memory { outline.axis.positions * layer.inputs } else { 0 };

        let stored = |index: Option<usize>| index.map_or(NOWHERE, |index| index as u32);
        for tiles in blocks {
            for row in tiles.iter().flat_map(|tile| tile.rows(layer.taps).take(TILE + layer.taps - 1)) {
                let source = |chunk| stored(row.map(|position| (position * input_width + chunk * CHUNK) / 4));
                self.tables.extend((0..chunks).map(source));
            }
            self.tables.extend(tiles.iter().flat_map(|tile| tile.rows(1).take(TILE)).map(stored));
        }

        for group in 0..groups {
            let quad = |row: &[f32], lane: usize| {
                std::array::from_fn(|i| {
                    *row.get(output_at(layer, group * GROUP + lane % 4 * 4 + i)).unwrap_or(&0.0)
                })
            };
            self.weights.extend((0..WARP as usize).map(|lane| quad(&layer.bias, lane)));
            for tap in layer.weights.chunks(layer.inputs * layer.outputs) {
                for first in (0..chunks).flat_map(|chunk| (chunk * CHUNK..).take(4)) {
                    let row =
                        |lane: usize| tap.chunks(layer.outputs).nth(first + lane / 4 * 4).unwrap_or(&[]);
                    self.weights.extend((0..WARP as usize).map(|lane| quad(row(lane), lane)));
                }
            }
        }
    }
}

/// Which of a layer's outputs the kernel has at `place`. A memory's values lie in twos, each two before its gates.
fn output_at(layer: &Layer, place: usize) -> usize {
    match layer.role {
        Role::Memory => place / 4 * 2 + place % 2 + place / 2 % 2 * layer.inputs,
        _ => place,
    }
}
