//! Each stage's time for one hop on the CPU, and the whole locator's: `cargo bench --features bench --bench cpu`.
#![allow(dead_code, clippy::unwrap_used)]

#[path = "../tests/pinna/scene.rs"]
mod scene;

use std::time::Duration;

use criterion::{BenchmarkId, Criterion};
use pinna::__bench::Stages;
use pinna::{Backend, Locator};
use scene::{Scene, options, ring};

const HOP_LEN: usize = 768;

fn main() {
    let criterion = Criterion::default().warm_up_time(Duration::from_millis(200));
    let mut criterion =
        criterion.measurement_time(Duration::from_secs(1)).sample_size(20).configure_from_args();
    for mics in [2, 4, 8, 16, 32] {
        let array = ring(mics, 0.05);
        let samples = Scene::around(&array, 1.0).talker(40.0, 10.0, 0.0..1.0).samples;
        let samples = &samples[..(256 + 20 * HOP_LEN) * mics];
        let mut hops = samples.chunks_exact(HOP_LEN * mics).cycle();
        let mut hop = Stages::new(&array, samples).unwrap();

        let mut group = criterion.benchmark_group("hop");
        for (name, stage) in Stages::ALL {
            group.bench_function(BenchmarkId::new(name, mics), |bencher| bencher.iter(|| stage(&mut hop)));
        }
        group.bench_function(BenchmarkId::new("fft", mics), |bencher| {
            bencher.iter(|| hop.ingest(hops.next().unwrap()).unwrap())
        });
        let mut locator = Locator::new(&array, 16000, mics, &options(Backend::Cpu)).unwrap();
        group.bench_function(BenchmarkId::new("all", mics), |bencher| {
            bencher.iter(|| locator.process(hops.next().unwrap(), |_| ()).unwrap())
        });
        group.finish();
    }
    criterion.final_summary();
}
