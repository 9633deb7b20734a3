//! The learned beam on both engines against PyTorch, on what `recipe.beam.fixture` stored.

use glam::Vec3;
use safetensors::SafeTensors;

use super::analysis::Analysis;
use super::networks::{Listener, Networks};
use super::single::{Beam, Shared};
use super::synthesis::Cursor;
use crate::ingest::{Capacity, Ingest};
use crate::model::FRAME_STEP;
use crate::track::KnownSource;
use crate::{Array, Backend, BeamOptions, Mic};

fn stored<T: bytemuck::Pod>(name: &str) -> Vec<T> {
    let tensors =
        SafeTensors::deserialize(include_bytes!("../../tests/data/beam-parity.safetensors")).unwrap();
    bytemuck::pod_collect_to_vec(tensors.tensor(name).unwrap().data())
}

fn matches_pytorch(backend: Backend) {
    let array =
        Array::new(stored("mics_m").into_iter().enumerate().map(|(channel, at)| Mic::new(channel, at)))
            .unwrap();
    let samples: Vec<f32> =
        stored::<i16>("audio").into_iter().map(|sample| f32::from(sample) / 32768.0).collect();
    let mut ingest =
        Ingest::new(&array, 16000, 4, Capacity { batch_hops: 14, ..Capacity::default() }).unwrap();
    ingest.take(&mut &samples[..]).unwrap();
    let source =
        |(key, toward)| KnownSource { may_interfere: true, ..KnownSource::at(key, Vec3::from_array(toward)) };
    let sources: Vec<_> = (1..).zip(stored("toward")).map(source).collect();
    let (wanted, wanted_activities) = (stored::<f32>("output"), stored::<[f32; 3]>("activity"));

    let mut shared = Shared { analysis: Analysis::new(&array), networks: Networks::new(backend).unwrap() };
    // The second round shows that a reset leaves nothing behind, and the third that each slot has its own memory.
    for slot in [0, 0, 7] {
        shared.analysis.reset();
        shared.analysis.know(&sources);
        let (mut beam, mut cursor, mut output) =
            (Beam::new(slot, &shared.analysis, &BeamOptions::default()), Cursor::default(), Vec::new());
        beam.reset(&mut shared);
        (0..3).for_each(|place| shared.networks.reset(Listener::Steering(place)));
        for step in 0..wanted.len() / FRAME_STEP + 3 {
            cursor.append(
                &beam.run(&mut shared, &ingest, step as u64, Some(1)),
                &ingest,
                u64::MAX,
                &mut output,
            );
            for (place, wanted) in wanted_activities.get(step).into_iter().flatten().enumerate() {
                let activity =
                    shared.networks.activity(Listener::Steering(place), &shared.analysis, place)[0];
                assert!(
                    (activity - wanted).abs() < 1e-3,
                    "step {step}, source {place}: {activity} is not {wanted}"
                );
            }
        }
        shared.networks.check().unwrap();
        let error: f32 = output.iter().zip(&wanted).map(|(ours, theirs)| (ours - theirs).powi(2)).sum();
        let error_db = 10.0 * (error / wanted.iter().map(|sample| sample * sample).sum::<f32>()).log10();
        println!("the beam differs by {error_db:.0} dB");
        assert!(output.len() == wanted.len() && error_db < -70.0, "{error_db} dB");
    }
}

#[test]
fn the_cpu_matches_pytorch() {
    matches_pytorch(Backend::Cpu);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_matches_pytorch() {
    matches_pytorch(Backend::Cuda);
}
