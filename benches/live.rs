//! The whole chain's share of a core, the sound-to-log delay, and a long live run:
//! `cargo bench --bench live [-- MINUTES]`. With 0 minutes it needs no sound server.
#![allow(dead_code, clippy::unwrap_used)]

#[path = "../tests/pinna/program.rs"]
mod program;
#[path = "../tests/pinna/rig.rs"]
mod rig;
#[path = "../tests/pinna/scene.rs"]
mod scene;

use std::io::{BufRead, BufReader};
use std::time::{Duration, Instant, SystemTime};

use program::{Sandbox, estimates};
use rig::Running;
use scene::{Scene, placed, preset, voices};

const LIVE: &str = "live --array minidsp-uma8 --headless --backend cpu";

fn main() {
    let minutes = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(10.0);
    let scene = Scene::new(&preset("minidsp-uma8"), 48000, 8, 10.0).talker(40.0, 10.0, 0.0..7.0).talker(
        200.0,
        25.0,
        4.0..9.0,
    );
    share();
    delay(&scene);
    if minutes > 0.0 {
        endurance(&scene, minutes);
    }
}

/// Of echo cancelling, locating, the beam and segments, on the GPU if there is one. A talker speaks over the device.
fn share() {
    let ([talker, played], sandbox) = (voices(), Sandbox::new());
    let mut scene =
        Scene::around(&preset("respeaker-usb-v2"), 4.0).sound(40.0, 0.0, &talker).sound(200.0, 0.0, &played);
    let reference = placed(&played, 0.0, scene.len());
    scene.samples.chunks_mut(6).zip(reference).for_each(|(instant, sample)| instant[5] = sample);
    sandbox.card("Array", "ReSpeaker 4 Mic Array (UAC1.0)", (6, 16000, "S16_LE"), &scene.pcm16().repeat(8));
    let flags = "--headless --log log.jsonl --beam beam.wav --segments turns";
    let running = Running::spawn(&mut sandbox.command(&format!("live --array respeaker-usb-v2 {flags}")));
    let [first_s, last_s] = [4, 20].map(|wait_s| {
        std::thread::sleep(Duration::from_secs(wait_s));
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", running.id())).unwrap();
        stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum::<f64>()
    });
    running.end_with("TERM");
    assert!(
        sandbox.text("log.jsonl").contains("echo_removed_db") && !sandbox.events("segment_start").is_empty()
    );
    let backend = &sandbox.events("start")[0]["backend"];
    println!("the whole chain on {backend}: {:.1}% of a core", 100.0 * (last_s - first_s) / 20.0);
}

/// From the moment that the card samples an estimate's newest sound until its line is read from a pipe.
fn delay(scene: &Scene) {
    let sandbox = Sandbox::new();
    sandbox.card("Array", "micArray", (8, 48000, "S16_LE"), &scene.pcm16());
    let mut child = sandbox.command(&format!("{LIVE} --log - --duration 20")).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let arrivals: Vec<_> = lines
        .filter_map(|line| Some((SystemTime::UNIX_EPOCH.elapsed().ok()?, estimates(&line.ok()?).pop()?.t)))
        .collect();
    assert!(child.wait().unwrap().success());

    let started_s: f64 = sandbox.text("Array/started").parse().unwrap();
    let mut delays_ms: Vec<f64> =
        arrivals.iter().map(|(at, t)| 1e3 * (at.as_secs_f64() - started_s - t)).collect();
    delays_ms.sort_by(f64::total_cmp);
    let [median, p99] = [0.5, 0.99].map(|share| delays_ms[(share * delays_ms.len() as f64) as usize]);
    println!("newest sample to log, the card's buffer included: median {median:.1} ms, 99% {p99:.1} ms");
    println!("a sound that just misses a hop waits 48 ms more: {:.1} ms", p99 + 48.0);
}

fn endurance(scene: &Scene, minutes: f64) {
    let sandbox = Sandbox::new();
    let server = sandbox.pulse_server(scene);
    let running = Running::spawn(
        &mut sandbox.command(&format!("{LIVE} --device mic --log log.jsonl --record /dev/null")),
    );
    let (began, mut resident_mb) = (Instant::now(), Vec::new());
    while began.elapsed().as_secs_f64() < 60.0 * minutes {
        server.play(scene);
        let status = std::fs::read_to_string(format!("/proc/{}/status", running.id())).unwrap();
        let kilobytes = status
            .lines()
            .find_map(|line| line.strip_prefix("VmRSS:")?.trim_end_matches("kB").trim().parse::<f64>().ok());
        resident_mb.push(kilobytes.unwrap() / 1e3);
    }
    running.end_with("TERM");
    let drops = ["overrun", "queue_full", "device_lost", "log_lost", "recording_lost"]
        .map(|event| sandbox.events(event).len());
    let [first, middle, last] =
        [0, resident_mb.len() / 2, resident_mb.len() - 1].map(|index| resident_mb[index]);
    println!(
        "{minutes} minutes: {} estimates, {} drops",
        estimates(&sandbox.text("log.jsonl")).len(),
        drops.iter().sum::<usize>()
    );
    println!("resident memory after 10 s, halfway and at the end: {first:.1}, {middle:.1} and {last:.1} MB");
}
