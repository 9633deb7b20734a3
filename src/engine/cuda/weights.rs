//! A layer's weights and biases, in the order in which the warps of layers.cuh take them.

use std::collections::VecDeque;

use super::link::{CHUNK, GROUP, chunks_of, groups_of};
use super::planner::WARP;
use crate::model::{Layer, Role};

/// As in layers.cuh.
const AHEAD: usize = 3;

/// `[input of a slice][slice][quad]`
pub(super) type Step = [[f32; 4]; 4 * WARP as usize];

pub(super) fn biases_of(layer: &Layer) -> impl Iterator<Item = [f32; 4]> {
    (0..groups_of(layer) * GROUP / 4).map(|quad| quad_of(layer, &layer.bias, quad))
}

/// What one `warp` of a `team` fetches while it goes through `layers`.
///
/// It has `AHEAD` sets of weights. Each group's steps take them in turn from the first, and each fetches what its set
/// is needed for next.
pub(super) fn stream_of(layers: &[&Layer], warp: usize, team: usize) -> Vec<Step> {
    let (mut sets, mut fetches) = (vec![VecDeque::new(); AHEAD], Vec::from_iter(0..AHEAD));
    for &layer in layers {
        for group in (warp..groups_of(layer)).step_by(team) {
            for step in 0..layer.taps * chunks_of(layer) {
                sets[step % AHEAD].push_back(step_of(layer, group, step));
                fetches.push(step % AHEAD);
            }
        }
    }
    let mut steps = Vec::new();
    for set in fetches {
        if sets.iter().any(|set| !set.is_empty()) {
            steps.push(sets[set].pop_front().unwrap_or([[0.0; 4]; _]));
        }
    }
    steps
}

fn step_of(layer: &Layer, group: usize, step: usize) -> Step {
    let (chunk, tap) = (step / layer.taps, step % layer.taps);
    let weights = &layer.weights[tap * layer.inputs * layer.outputs..][..layer.inputs * layer.outputs];
    std::array::from_fn(|index| {
        let (of_slice, lane) = (index / WARP as usize, index % WARP as usize);
        let row = weights.chunks(layer.outputs).nth(chunk * CHUNK + lane / 4 * 4 + of_slice);
        quad_of(layer, row.unwrap_or(&[]), group * GROUP / 4 + lane % 4)
    })
}

/// Four of the kernel's outputs, from a `row` of the layer's. A memory's values lie in twos, each two before its gates.
fn quad_of(layer: &Layer, row: &[f32], quad: usize) -> [f32; 4] {
    std::array::from_fn(|i| {
        let channel = 2 * quad + i % 2;
        let output = match layer.role {
            Role::Memory => (channel < layer.inputs).then_some(channel + i / 2 * layer.inputs),
            _ => Some(4 * quad + i),
        };
        output.and_then(|output| row.get(output).copied()).unwrap_or(0.0)
    })
}
