//! A user's network from spectra to output, beside PyTorch: `cargo bench --features bench --bench network`.
//!
//! It needs `python3` with PyTorch and CuPy, and an otherwise idle GPU. The result is checked before it is timed.
#![allow(clippy::unwrap_used)]

use std::process::{Command, Stdio};
use std::time::Instant;

use pinna::__bench::{NetworkOnGpu, Wait};

fn main() -> pinna::Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let mut python = Command::new("python3");
    let peer =
        python.arg("benches/network_peer.py").arg(folder.path()).stderr(Stdio::inherit()).output().unwrap();
    assert!(peer.status.success(), "the peer failed");
    let figures = Vec::from_iter(
        String::from_utf8(peer.stdout).unwrap().split_whitespace().flat_map(str::parse::<f64>),
    );
    let read = |name| std::fs::read(folder.path().join(name)).unwrap();
    let (spectra, wanted) = (
        bytemuck::pod_collect_to_vec(&read("spectra")),
        bytemuck::pod_collect_to_vec::<_, f32>(&read("output")),
    );

    println!("                 µs  GPU, MB  host, MB");
    println!("PyTorch     {:7.1} {:8.0} {:9.0}", figures[0], figures[1], figures[2] / 1e3);
    for wait in [Wait::Usual, Wait::Spinning, Wait::Sleeping] {
        let mut network = NetworkOnGpu::new(&folder.path().join("he.onnx"), wait)?;
        let output = network.run(&spectra)?;
        assert!(
            output.len() == 360 && output.iter().zip(&wanted).all(|(a, b)| (a - b).abs() < 1e-4),
            "ours is wrong"
        );
        let time = |_| {
            let began = Instant::now();
            network.run(&spectra).map(|_| began.elapsed())
        };
        let mut times: Vec<_> = (0..3000).map(time).collect::<pinna::Result<_>>()?;
        times.sort();
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let host_kb: f64 =
            status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
        let (us, gpu_mb) = (times[1500].as_secs_f64() * 1e6, network.used_bytes()? as f64 / 1e6);
        println!("{:11} {us:7.1} {gpu_mb:8.0} {:9.0}", format!("{wait:?}"), host_kb / 1e3);
    }
    Ok(())
}
