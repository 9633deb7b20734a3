//! The window's CPU time with live input, under Xvfb: `cargo bench --bench window`.
#![allow(dead_code, clippy::unwrap_used)]

#[path = "../tests/pinna/program.rs"]
mod program;
#[path = "../tests/pinna/rig.rs"]
mod rig;
#[path = "../tests/pinna/scene.rs"]
mod scene;

use std::time::Instant;

use program::Sandbox;
use rig::Running;
use scene::{Scene, preset};

const SECONDS: f64 = 20.0;
/// Linux gives a thread's time in hundredths of a second.
const TICK_S: f64 = 0.01;

fn main() {
    println!("Percent of a core        headless  run  window  rasteriser  drops");
    for (array, card, channels, rate_hz) in
        [("respeaker-usb-v2", "ReSpeaker", 6, 16_000), ("minidsp-uma16-v2", "UMA16", 16, 48_000)]
    {
        let scene = Scene::new(&preset(array), rate_hz, channels, 10.0);
        let scene = scene.talker(40.0, 30.0, 0.0..7.0).talker(200.0, 50.0, 4.0..9.0);
        let [(headless, _), ([window, run, rasteriser], drops)] = ["--headless", ""].map(|flag| {
            let sandbox = Sandbox::new();
            sandbox.card("Array", card, (channels, rate_hz, "S16_LE"), &scene.pcm16());
            measure(
                &sandbox,
                &format!("live --array {array} --device {card} --backend cpu --log log.jsonl {flag}"),
            )
        });
        let headless: f64 = headless.iter().sum();
        println!("{array:24} {headless:8.1} {run:4.1} {window:7.1} {rasteriser:11.1} {drops:6}");
    }
}

/// The percent of a core that each kind of thread takes, and how often audio was lost.
fn measure(sandbox: &Sandbox, arguments: &str) -> ([f64; 3], usize) {
    let (server, display) = sandbox.display();
    let running = Running::spawn(sandbox.command(arguments.trim()).env("DISPLAY", &display));
    sandbox.wait_for_estimates(2.0);
    let (began, before_s) = (Instant::now(), times_s(running.id()));
    std::thread::sleep(std::time::Duration::from_secs_f64(SECONDS));
    let (elapsed_s, after_s) = (began.elapsed().as_secs_f64(), times_s(running.id()));
    assert!(!running.end_with("TERM").stderr.contains("Going on headless"));
    server.end_with("TERM");
    assert!(!sandbox.events("segment_end").is_empty());
    let drops = sandbox.events("queue_full").len() + sandbox.events("overrun").len();
    (std::array::from_fn(|kind| 100.0 * (after_s[kind] - before_s[kind]) / elapsed_s), drops)
}

/// Those of the main thread, of the program's others, and of Mesa's, which stand in for a graphics card.
fn times_s(process: u32) -> [f64; 3] {
    let mut times_s = [0.0; 3];
    for thread in std::fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten() {
        let stat = std::fs::read_to_string(thread.path().join("stat")).unwrap();
        let (name, fields) = stat.rsplit_once(") ").unwrap();
        let ticks: f64 = fields.split(' ').skip(11).take(2).map(|field| field.parse::<f64>().unwrap()).sum();
        let is_main = thread.file_name().to_str() == Some(&process.to_string());
        times_s[if is_main { 0 } else { 1 + usize::from(name.contains("llvmpipe")) }] += TICK_S * ticks;
    }
    times_s
}
