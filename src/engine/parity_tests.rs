//! Both engines against PyTorch, on the input and output that `recipe.fixture` stored, and against each other.

use safetensors::SafeTensors;

use super::cpu::CpuEngine;
use super::cuda::{CudaEngine, Gpu, as_it_is_and_as_a_nano, passes_with_a_stand_in};
use super::{Batch, Engine, Plan};
use crate::array::{Array, Mic, Shape};
use crate::dsp::RATE_HZ;
use crate::ingest::{Capacity, Ingest};
use crate::model::{ANSWERS, AZIMUTHS, Model, Role, ZONES};

const FIXTURE: &[u8] = include_bytes!("../../tests/data/parity.safetensors");
/// A model with random weights, which has its answers to the same audio among its tensors.
const OTHER_LAYERS: &[u8] = include_bytes!("../../tests/data/other-layers.safetensors");

fn stored<T: bytemuck::Pod>(file: &[u8], shape: Shape, name: &str) -> Vec<T> {
    let tensors = SafeTensors::deserialize(file).unwrap();
    bytemuck::pod_collect_to_vec(tensors.tensor(&format!("{}.{name}", shape.name())).unwrap().data())
}

/// Each with the file that has its answers.
fn models() -> [(Model, &'static [u8]); 2] {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, OTHER_LAYERS).unwrap();
    [(Model::default(), FIXTURE), (Model::load(&file).unwrap(), OTHER_LAYERS)]
}

#[derive(Default)]
struct Outputs {
    network: Vec<f32>,
    srp: Vec<f32>,
}

/// What an engine makes of the stored audio of one shape of array. It hears that twice, with a
/// reset in between. `roll` gives each hop's.
fn run<E: Engine>(model: &Model, shape: Shape, roll: fn(u64) -> u32, engine: impl Fn(&Plan) -> E) -> Outputs {
    let positions = stored::<[f32; 3]>(FIXTURE, shape, "mics_m");
    let array =
        Array::new(positions.into_iter().enumerate().map(|(channel, at)| Mic::new(channel, at))).unwrap();
    let plan = Plan::new(&array, model).unwrap();
    assert_eq!(plan.shape, shape);

    let (mut engine, mut outputs) = (engine(&plan), Outputs::default());
    let capacity = Capacity { batch_hops: engine.max_hops(), ..Capacity::default() };
    let samples: Vec<f32> = stored::<i16>(FIXTURE, shape, "audio")
        .into_iter()
        .map(|sample| f32::from(sample) / 32768.0)
        .collect();
    for _ in 0..2 {
        let (mut ingest, mut rest) =
            (Ingest::new(&array, RATE_HZ, plan.mics, capacity).unwrap(), &samples[..]);
        engine.reset().unwrap();
        outputs = Outputs::default();
        while !rest.is_empty() {
            let first_hop = ingest.hops();
            ingest.take(&mut rest).unwrap();
            let frames = ingest.frames(first_hop..ingest.hops());
            let rolls: Vec<u32> = (first_hop..ingest.hops()).map(roll).collect();
            engine
                .submit(Batch { frames, rolls: &rolls, faintest_score: 0.0, workers: ingest.workers() })
                .unwrap();
            let output = engine.collect().unwrap();
            outputs.network.extend(output.network);
            outputs.srp.extend(output.srp);
        }
    }
    outputs
}

fn assert_close(ours: &[f32], theirs: &[f32], tolerance: f32, what: &str) {
    assert_eq!(ours.len(), theirs.len(), "{what}");
    let errors = || ours.iter().zip(theirs).map(|(a, b)| (a - b).abs());
    let worst = errors().fold(0.0, f32::max);
    assert!(errors().all(|error| error <= tolerance), "{what} is off by {worst}, or not finite");
    println!("{what}: worst difference {worst:.1e}");
}

/// A model of the first format has fewer zones than an engine gives.
fn assert_answers(network: &[f32], file: &[u8], shape: Shape) {
    let theirs: Vec<f32> = stored(file, shape, "answers");
    let zones = theirs.len() * ANSWERS / network.len() / 3;
    let kinds = network.chunks(ANSWERS).flat_map(|answers| answers[..3 * ZONES].chunks(ZONES));
    assert_close(
        &kinds.flat_map(|kind| &kind[..zones]).copied().collect::<Vec<_>>(),
        &theirs,
        2e-3,
        shape.name(),
    );
}

#[test]
fn the_cpu_matches_pytorch_also_with_other_layers() {
    for (model, answers) in models() {
        for shape in Shape::ALL {
            assert_answers(
                &run(&model, shape, |_| 0, |plan| CpuEngine::new(plan, 2)).network,
                answers,
                shape,
            );
        }
    }
}

#[test]
fn a_roll_moves_the_answers_on_and_leaves_srp_alone() {
    let run = |roll| run(&Model::default(), Shape::Flat, roll, |plan| CpuEngine::new(plan, 2));
    let (mut plain, rolled) = (run(|_| 0), run(|_| 17));
    plain.network.chunks_mut(AZIMUTHS * ANSWERS).for_each(|hop| hop.rotate_right(17 * ANSWERS));
    // Winograd's tiles fall on other azimuths, so the rounding differs.
    assert_close(&rolled.network, &plain.network, 5e-4, "the answers");
    assert_eq!(rolled.srp, plain.srp);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_matches_pytorch_also_with_other_layers() {
    for (gpu, (model, answers)) in
        as_it_is_and_as_a_nano().into_iter().flat_map(|gpu| models().map(|model| (gpu.clone(), model)))
    {
        for (shape, hops) in Shape::ALL.into_iter().flat_map(|shape| [(shape, 1), (shape, 4)]) {
            let cuda = run(&model, shape, |_| 0, |plan| CudaEngine::new(gpu.clone(), plan, hops).unwrap());
            assert_answers(&cuda.network, answers, shape);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_gives_the_answers_and_maps_of_the_cpu_while_the_array_turns() {
    let (model, roll) = (Model::default(), |hop| (7 * hop % 72) as u32);
    for gpu in as_it_is_and_as_a_nano() {
        for (shape, hops) in Shape::ALL.into_iter().flat_map(|shape| [(shape, 1), (shape, 4)]) {
            let cuda = run(&model, shape, roll, |plan| CudaEngine::new(gpu.clone(), plan, hops).unwrap());
            let cpu = run(&model, shape, roll, |plan| CpuEngine::new(plan, 1));
            assert_close(&cuda.network, &cpu.network, 2e-3, shape.name());
            assert_close(&cuda.srp, &cpu.srp, 1e-5, "SRP");
        }
    }
}

/// These reach every way in which a stack is cut into launches: too many layers for one, too much shared memory,
/// and a first layer of the trunk with several taps.
#[test]
#[ignore = "needs a GPU"]
fn gpu_gives_the_answers_of_the_cpu_with_unusual_layers() {
    use Role::{Head, Memory, Plain, Residual};
    let models = [
        Model::with_layers(
            &[(Plain, 256, 9, 32), (Plain, 8, 3, 5), (Head, 8, 1, 1)],
            &[
                (Plain, 8, 3, 7),
                (Memory, 16, 1, 1),
                (Plain, 104, 1, 1),
                (Memory, 208, 1, 1),
                (Head, ANSWERS, 3, 24),
            ],
        ),
        Model::with_layers(
            &[
                (Plain, 8, 3, 0),
                (Residual, 8, 5, 3),
                (Plain, 40, 1, 1),
                (Residual, 40, 3, 9),
                (Head, 8, 3, 0),
            ],
            &[
                (Plain, 8, 1, 1),
                (Residual, 8, 1, 1),
                (Residual, 8, 1, 1),
                (Plain, 8, 1, 1),
                (Memory, 16, 1, 1),
                (Head, ANSWERS, 9, 31),
            ],
        ),
    ];
    let gpu = Gpu::open().unwrap();
    for (model, hops) in models.iter().flat_map(|model| [(model, 1), (model, 4)]) {
        let cuda = run(model, Shape::Line, |_| 0, |plan| CudaEngine::new(gpu.clone(), plan, hops).unwrap());
        let cpu = run(model, Shape::Line, |_| 0, |plan| CpuEngine::new(plan, 1));
        assert!(cpu.network.iter().any(|answer| answer.abs() > 0.3));
        assert_close(&cuda.network, &cpu.network, 2e-3, "the answers");
    }
}

#[test]
fn the_emulated_kernels_give_those_answers_too() {
    passes_with_a_stand_in("with_unusual_layers", true);
}
