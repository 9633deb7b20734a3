//! `pinna live`, through real cpal and ALSA.

use std::io::Write;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use crate::program::{Run, Sandbox, assert_ends_at, estimates, lines};
use crate::rig::{Running, wait_until};
use crate::scene::{Scene, preset};

pub const LIVE: &str = "live --array respeaker-usb-v2 --headless --backend cpu";

pub fn talker() -> Scene {
    Scene::new(&preset("respeaker-usb-v2"), 16000, 6, 2.0).talker(215.0, 20.0, 0.0..2.0)
}

/// With a card on which a talker at 215° never stops.
pub fn talking_card() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.card("Array", "ReSpeaker", (6, 16000, "S16_LE"), &talker().pcm16());
    sandbox
}

/// Starts `arguments` with a log, and waits until it is under way.
pub fn start(sandbox: &Sandbox, arguments: &str) -> Running {
    let running = Running::spawn(&mut sandbox.command(&format!("{arguments} --log log.jsonl")));
    sandbox.wait_for_estimates(0.5);
    running
}

/// Asserts a second and a half of estimates of one source, within 3° of `azimuth_deg`.
fn assert_heard(sandbox: &Sandbox, azimuth_deg: f32) {
    let heard: Vec<f32> = estimates(&sandbox.text("log.jsonl"))
        .into_iter()
        .flat_map(|estimate| estimate.azimuths_deg)
        .collect();
    assert!(heard.len() > 30 && heard.iter().all(|heard| (heard - azimuth_deg).abs() < 3.0), "{heard:?}");
}

/// Asserts that `t` has kept up with the clock, however much was lost on the way.
fn assert_time_is_true(log: &[Value]) {
    let offset_s = |line: &Value| {
        line["utc"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_duration().as_secs_f64()
            - line["t"].as_f64().unwrap()
    };
    // A busy machine delivers some blocks late, but none early.
    let earliest_s = |lines: &[Value]| lines.iter().map(offset_s).fold(f64::MAX, f64::min);
    let drift_s = earliest_s(&log[log.len() - 8..]) - earliest_s(&log[2..10]);
    assert!(drift_s.abs() < 0.25, "t is {drift_s} s behind the clock");
    assert!(log.is_sorted_by_key(|line| line["t"].as_f64()));
}

#[test]
fn a_talker_is_found_and_recorded_bit_for_bit_and_replays_the_same() {
    for (array, channels, rate_hz) in [("respeaker-usb-v2", 6, 16000), ("minidsp-uma8", 8, 48000)] {
        let scene = Scene::new(&preset(array), rate_hz, channels, 2.0).talker(77.0, 15.0, 0.0..2.0);
        let sandbox = Sandbox::new();
        let server = sandbox.pulse_server(&scene);
        let running =
            start(&sandbox, &format!("live --array {array} --device mic --headless --record raw.wav"));
        server.play(&scene);
        sandbox.wait_for_estimates(0.3);
        running.end_with("INT");
        assert_heard(&sandbox, 77.0);

        let recorded: Vec<u8> =
            sandbox.read("raw.wav")[104..].chunks(4).flat_map(|word| [word[2], word[3]]).collect();
        let played = scene.pcm16();
        assert!(
            recorded.windows(played.len()).any(|window| window == played),
            "{array} was not recorded exactly"
        );
        let replay = sandbox.succeed(&format!("replay raw.wav --array {array} --headless --log -"));
        assert_eq!(estimates(&replay.text()), estimates(&sandbox.text("log.jsonl")));
        assert_eq!(sandbox.logged().last().unwrap()["event"], "end");
    }
}

#[test]
fn it_outlives_the_sound_server() {
    let (sandbox, scene) = (Sandbox::new(), talker());
    let server = sandbox.pulse_server(&scene);
    let running = start(&sandbox, &format!("{LIVE} --device mic"));
    drop(server);
    wait_until("the loss", || !sandbox.events("device_lost").is_empty());
    std::thread::sleep(Duration::from_millis(1500));
    let server = sandbox.pulse_server(&scene);
    wait_until("the return", || !sandbox.events("device_back").is_empty());
    server.play(&scene);
    let run = running.end_with("TERM");

    assert_eq!((sandbox.events("device_lost").len(), sandbox.events("device_back").len()), (1, 1));
    assert!(sandbox.events("device_back")[0]["lost_s"].as_f64().unwrap() > 1.4);
    assert_heard(&sandbox, 215.0);
    assert!(!run.stderr.contains("ALSA"), "{}", run.stderr);
    assert_time_is_true(&sandbox.logged());
}

#[test]
fn an_overrun_is_one_event_and_the_recording_keeps_its_time() {
    let sandbox = talking_card();
    let running = start(&sandbox, &format!("{LIVE} --record raw.wav"));
    running.signal("STOP");
    std::thread::sleep(Duration::from_millis(1500));
    running.signal("CONT");
    sandbox.wait_for_estimates(1.0);
    running.end_with("TERM");

    let overruns = sandbox.events("overrun");
    assert!(overruns.len() == 1 && overruns[0]["lost_s"].as_f64().unwrap() > 1.4, "{overruns:?}");
    assert!(sandbox.events("device_lost").is_empty());
    assert_time_is_true(&sandbox.logged());
    let replayed =
        estimates(&sandbox.succeed("replay raw.wav --array respeaker-usb-v2 --backend cpu --log -").text());
    assert!(estimates(&sandbox.text("log.jsonl")).iter().all(|estimate| replayed.contains(estimate)));
}

#[test]
fn a_stall_and_a_long_absence_are_one_event_each() {
    let sandbox = talking_card();
    let running = start(&sandbox, &format!("{LIVE} --record raw.wav"));
    for (fault, lasting_ms, outages) in [("stalled", 2500, 1), ("gone", 5200, 2)] {
        sandbox.fault("Array", fault, true);
        std::thread::sleep(Duration::from_millis(lasting_ms));
        sandbox.fault("Array", fault, false);
        wait_until("the return", || sandbox.events("device_back").len() == outages);
        sandbox.wait_for_estimates(0.6);
    }
    running.end_with("TERM");

    let causes: Vec<Value> =
        sandbox.events("device_lost").iter().map(|event| event["cause"].clone()).collect();
    assert_eq!(causes, ["stalled", "disconnected"]);
    assert_time_is_true(&sandbox.logged());
    assert_ends_at(&sandbox.text("log.jsonl"), 215.0);
    // The long gap is not written out as silence.
    assert_eq!(sandbox.events("recording")[1]["path"], "raw-2.wav");
}

#[test]
fn a_duration_runs_out_while_the_card_is_gone() {
    let sandbox = talking_card();
    let running = start(&sandbox, &format!("{LIVE} --duration 3"));
    sandbox.fault("Array", "gone", true);
    assert_eq!(running.wait().status, 0);
    assert_eq!(sandbox.logged().last().unwrap()["event"], "end");
}

#[test]
fn a_killed_run_leaves_readable_files_and_the_next_one_keeps_them() {
    let sandbox = talking_card();
    let running = start(&sandbox, &format!("{LIVE} --record raw.wav"));
    running.signal("KILL");
    running.wait();
    let (log, recording) = (sandbox.text("log.jsonl"), sandbox.read("raw.wav"));
    let replay = sandbox.succeed("replay raw.wav --array respeaker-usb-v2 --log -");
    assert!(
        !replay.stderr.contains("warning") && estimates(&replay.text()).len() + 3 >= estimates(&log).len()
    );

    let torn = format!("{log}{{\"t\":9");
    let sandbox = sandbox.with("log.jsonl", &torn);
    sandbox.succeed(&format!("{LIVE} --record raw.wav --log log.jsonl --duration 0.5"));
    let added = sandbox.text("log.jsonl").strip_prefix(&format!("{torn}\n")).map(lines).unwrap();
    assert!(added[0]["event"] == "start" && added.last().unwrap()["t"] == 0.5);
    assert_eq!(sandbox.read("raw.wav"), recording);
    assert_eq!(sandbox.read("raw-2.wav")[104..], talker().pcm16()[..8000 * 12]);
}

#[test]
fn csv_has_one_header_and_a_row_for_each_source() {
    let sandbox = talking_card();
    (0..2).for_each(|_| drop(sandbox.succeed(&format!("{LIVE} --log log.csv --duration 0.6"))));
    let text = sandbox.text("log.csv");
    let (header, rows) = text.split_once('\n').unwrap();
    assert!(
        header.starts_with("t,utc,id,azimuth_deg,elevation_deg,confidence") && rows.lines().count() > 12,
        "{text}"
    );
    for cells in rows.lines().map(|row| row.split(',').collect::<Vec<_>>()) {
        assert!(
            cells[1].ends_with('Z')
                && cells[2] == "1"
                && (cells[3].parse::<f32>().unwrap() - 215.0).abs() < 4.0,
            "{cells:?}"
        );
    }
}

#[test]
fn each_file_of_a_rotation_begins_with_the_start() {
    let sandbox = talking_card();
    sandbox.succeed(&format!("{LIVE} --log log.jsonl --log-max-mb 0.0015 --log-keep 2 --duration 1.5"));
    for name in ["log.jsonl", "log.jsonl.1", "log.jsonl.2"] {
        assert!(sandbox.read(name).len() <= 1500 && lines(&sandbox.text(name))[0]["event"] == "start");
    }
    assert!(!sandbox.path("log.jsonl.3").exists());
}

#[test]
fn a_full_disk_loses_only_what_does_not_fit() {
    let sandbox = talking_card();
    let running = start(&sandbox, &format!("{LIVE} --record raw.wav"));
    let limit = |bytes: &str| {
        let arguments = [format!("--pid={}", running.id()), format!("--fsize={bytes}:")];
        assert!(Command::new("prlimit").args(arguments).status().unwrap().success());
    };
    // The limit falls in the middle of a line.
    limit(&(sandbox.read("log.jsonl").len() + 700).to_string());
    std::thread::sleep(Duration::from_millis(1500));
    limit("unlimited");
    wait_until("the count", || !sandbox.events("log_lost").is_empty());
    sandbox.wait_for_estimates(0.3);
    let run = running.end_with("TERM");

    assert!(run.stderr.contains("cannot write the log log.jsonl: File too large"), "{}", run.stderr);
    let (log, replay) =
        (sandbox.logged(), sandbox.succeed("replay raw.wav --array respeaker-usb-v2 --log -"));
    let total =
        |event, field| sandbox.events(event).iter().map(|event| event[field].as_f64().unwrap()).sum::<f64>();
    let end_s = |log: &[Value]| log.last().unwrap()["t"].as_f64().unwrap();
    assert!((end_s(&lines(&replay.text())) + total("recording_lost", "lost_s") - end_s(&log)).abs() < 1e-3);
    let due = ((end_s(&log) - 0.016) / 0.048 + 1e-6).floor();
    assert_eq!(estimates(&sandbox.text("log.jsonl")).len() as f64 + total("log_lost", "lines"), due);
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let sandbox = talking_card();
    let run = Run::from(sandbox.command(&format!("{LIVE} --log -")).stdout(writer).output().unwrap());
    assert!(
        run.status == 0 && !run.stderr.contains("error") && !run.stderr.contains("warning"),
        "{}",
        run.stderr
    );
    sandbox.refuses(&format!("{LIVE} --log - --record -"), "both go to -");
}

#[test]
fn a_blocked_standard_error_stops_neither_the_audio_nor_a_signal() {
    let (sandbox, (_reader, writer)) = (talking_card(), std::io::pipe().unwrap());
    let mut filler = writer.try_clone().unwrap();
    std::thread::spawn(move || while filler.write_all(&[0; 4096]).is_ok() {});
    let running = Running::spawn(sandbox.command(&format!("{LIVE} -vv --log log.jsonl")).stderr(writer));
    sandbox.wait_for_estimates(3.0);
    running.end_with("TERM");
    assert!(sandbox.events("queue_full").is_empty() && sandbox.logged().last().unwrap()["event"] == "end");
}

#[test]
fn a_named_pipe_with_no_reader_holds_nothing_up_and_a_late_reader_gets_everything() {
    let sandbox = talking_card();
    assert!(Command::new("mkfifo").arg(sandbox.path("pipe")).status().unwrap().success());
    let run = sandbox.succeed(&format!("{LIVE} --beam pipe --log log.jsonl --duration 1.5"));
    assert!(run.stderr.contains("nothing reads pipe yet"), "{}", run.stderr);
    assert!(
        estimates(&sandbox.text("log.jsonl")).len() == 30
            && sandbox.events("recording_lost")[0]["lost_s"] == 1.5
    );

    let running = start(&sandbox, &format!("{LIVE} --beam pipe --duration 3"));
    assert_eq!(sandbox.read("pipe").len(), 80 + 2 * 3 * 16000);
    assert_eq!(running.wait().status, 0);
}

#[test]
fn a_microphone_that_dies_is_left_out_until_it_returns() {
    let mut scene = Scene::new(&preset("respeaker-6mic"), 16000, 8, 4.0).talker(215.0, 20.0, 0.0..4.0);
    for instant in scene.samples.chunks_mut(8).take(40_000).skip(16_000) {
        instant[2] = 1e-4 * (instant[7] * 1e4).sin();
    }
    let sandbox = Sandbox::new().with("in.wav", scene.wav());
    sandbox.succeed("replay in.wav --array respeaker-6mic --log log.jsonl");
    for (event, due_s) in [("mic_dead", 1.3), ("mic_back", 2.8)] {
        let events = sandbox.events(event);
        assert!(
            events.len() == 1
                && events[0]["channel"] == 2
                && (events[0]["t"].as_f64().unwrap() - due_s).abs() < 0.3,
            "{events:?}"
        );
    }
    let followed = |azimuths_deg: &[f32]| azimuths_deg.len() == 1 && (azimuths_deg[0] - 215.0).abs() < 3.0;
    assert!(
        estimates(&sandbox.text("log.jsonl"))[8..].iter().all(|estimate| followed(&estimate.azimuths_deg))
    );
}
