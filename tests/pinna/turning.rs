//! An array that turns, and is told so.

use std::io::Write;

use pinna::{Array, Backend, Pipeline, PipelineOptions};
use serde_json::Value;

use crate::live::{LIVE, start, talking_card};
use crate::program::{Sandbox, lines};
use crate::rig::wait_until;
use crate::scene::{Scene, array, azimuth_gap_deg, preset, sdr_db, voices};

/// From 1.5 s on it turns by 120° at 240° a second.
const YAW_FILE: &str = "t,yaw_deg\n1.5,0\n2,120\n";

fn yaw_deg(time_s: f32) -> f32 {
    (240.0 * (time_s - 1.5)).clamp(0.0, 120.0)
}

/// Adds a source that stands at `world_deg`, as a blend of what the array hears at every 4° of its turn.
fn with_source(scene: Scene, world_deg: f32, dry: &[f32]) -> Scene {
    (0..=30).map(|stop| 4.0 * stop as f32).fold(scene, |scene, stop_deg| {
        let share = |n: usize| (1.0 - (yaw_deg(n as f32 / 16e3) - stop_deg).abs() / 4.0).max(0.0);
        let part: Vec<f32> = dry.iter().enumerate().map(|(n, sample)| sample * share(n)).collect();
        scene.sound(world_deg - stop_deg, 0.0, &part)
    })
}

fn two_talkers(array: &Array) -> Scene {
    let [first, second] = voices();
    with_source(with_source(Scene::around(array, 4.0), 100.0, &first), 230.0, &second)
}

fn sources(log: &[Value]) -> impl Iterator<Item = (&Value, &Value)> {
    log.iter()
        .filter_map(|line| Some((line, line["sources"].as_array()?)))
        .flat_map(|(line, sources)| sources.iter().map(move |source| (line, source)))
}

fn degrees(value: &Value) -> f32 {
    value.as_f64().unwrap() as f32
}

#[test]
fn talkers_keep_their_ids_and_their_places_in_the_world() {
    let scene = two_talkers(&preset("respeaker-4mic-hat"));
    let sandbox = Sandbox::new().with("yaw.csv", YAW_FILE);
    let (_, log) = sandbox.listen(&scene, "--yaw yaw.csv");
    let first_deg = degrees(&sources(&log).next().unwrap().1["world_azimuth_deg"]);
    let places_deg = if azimuth_gap_deg(first_deg, 100.0) < 10.0 { [100.0, 230.0] } else { [230.0, 100.0] };
    assert!(sources(&log).count() > 100);
    for (line, source) in sources(&log) {
        let place_deg = places_deg.get(source["id"].as_u64().unwrap() as usize - 1).expect("a third id");
        let [world_deg, own_deg] = ["world_azimuth_deg", "azimuth_deg"].map(|name| degrees(&source[name]));
        assert!(azimuth_gap_deg(world_deg, *place_deg) < 8.0, "{line}");
        assert!(azimuth_gap_deg(own_deg + yaw_deg(degrees(&line["t"])), world_deg) < 0.1, "{line}");
    }
    assert!(sandbox.events("segment_end").iter().all(|event| event["world_azimuth_deg"].is_number()));
    let (_, untold) = sandbox.listen(&scene, "");
    assert!(sources(&untold).any(|(_, source)| source["id"] == 3), "the turn is no test");
    assert!(!sandbox.text("log.jsonl").contains("yaw") && !sandbox.text("log.jsonl").contains("world"));
}

#[test]
fn a_line_follows_a_talker_past_its_end() {
    let line = array([-0.09, -0.03, 0.03, 0.09].map(|x| [x, 0.0, 0.0]));
    let scene = with_source(Scene::around(&line, 4.0), 60.0, &voices()[0]);
    let (_, log) = Sandbox::new().with("yaw.csv", YAW_FILE).listen(&scene, "--yaw yaw.csv");
    let (_, last) = sources(&log).last().unwrap();
    assert!(last["id"] == 1 && azimuth_gap_deg(degrees(&last["world_azimuth_deg"]), 60.0) < 8.0, "{last}");
}

#[test]
fn a_beam_stays_on_its_direction_in_the_world_also_when_it_looks_ahead() {
    let (scene, [wanted, _]) = (two_talkers(&preset("matrix-voice")), voices());
    let sandbox = Sandbox::new().with("yaw.csv", YAW_FILE);
    let sdr_db = |flags: &str| {
        let (beam, _) = sandbox.listen(&scene, &format!("--steer 100,10 {flags}"));
        sdr_db(&wanted[16000..48000], &beam[16000..48000])
    };
    let heard_db = ["--yaw yaw.csv", "--yaw yaw.csv --lookahead 600", ""].map(sdr_db);
    assert!(heard_db[0] > 10.0 && heard_db[1] > heard_db[0] - 3.0 && heard_db[2] < 3.0, "{heard_db:?}");
}

#[test]
fn the_library_gives_the_same_however_the_input_is_cut_and_refuses_a_yaw_that_goes_back() {
    let scene = two_talkers(&preset("respeaker-4mic-hat"));
    let run = |block_len: usize| {
        let mut options = PipelineOptions::default();
        options.locate.backend = Backend::Cpu;
        let (mut pipeline, mut heard) =
            (Pipeline::new(&scene.array, 16000, 4, &options).unwrap(), Vec::new());
        pipeline.set_yaw(1.5, 300.0).and_then(|()| pipeline.set_yaw(2.0, 60.0)).unwrap();
        assert!(pipeline.set_yaw(1.9, 0.0).is_err() && pipeline.set_yaw(3.0, f64::NAN).is_err());
        for mut block in scene.samples.chunks(4 * block_len) {
            while let Some(hop) = pipeline.next_hop(&mut block).unwrap() {
                heard.push((hop.yaw_deg(), hop.sources().to_vec()));
            }
        }
        heard
    };
    let whole = run(scene.len());
    assert!(whole == run(77) && whole.last().unwrap().0 == Some(60.0));
}

#[test]
fn a_live_log_keeps_the_yaw_from_a_pipe_and_a_replay_with_it_gives_the_same() {
    let sandbox = talking_card();
    sandbox.shell("mkfifo yaw");
    let running = start(&sandbox, &format!("{LIVE} --yaw yaw --record raw.wav"));
    for (text, yaw_deg) in [("30\n", 30.0), ("oops\n36\n", 36.0)] {
        std::fs::File::options()
            .write(true)
            .open(sandbox.path("yaw"))
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
        wait_until("the yaw", || sandbox.logged().iter().any(|line| line["yaw_deg"] == yaw_deg));
    }
    sandbox.wait_for_estimates(0.3);
    running.end_with("TERM");

    let replayed = lines(
        &sandbox
            .succeed("replay raw.wav --array respeaker-usb-v2 --backend cpu --yaw log.jsonl --log -")
            .text(),
    );
    let with_yaw: Vec<Value> =
        sandbox.logged().into_iter().filter(|line| line.get("yaw_deg").is_some()).collect();
    assert!(sources(&with_yaw).count() > 5);
    for line in &with_yaw {
        let again =
            replayed.iter().find(|again| again["t"] == line["t"] && again.get("sources").is_some()).unwrap();
        assert_eq!((&again["yaw_deg"], &again["sources"]), (&line["yaw_deg"], &line["sources"]));
    }
}

#[test]
fn a_csv_log_gains_its_columns_and_a_bad_yaw_file_is_refused_before_any_output() {
    let sandbox =
        Sandbox::new().with("yaw.csv", "0,-20\n").with("back.csv", "1,0\n0.5,3\n").with("empty.csv", "");
    sandbox.succeed("demo --headless --yaw yaw.csv --log log.csv");
    let log = sandbox.text("log.csv");
    assert!(
        log.lines().next().unwrap().ends_with("speech,world_azimuth_deg,yaw_deg") && log.ends_with(",-20\n")
    );
    sandbox.succeed("demo --headless --yaw log.csv");
    for (flags, cause) in [
        ("--yaw back.csv", "back.csv: line 2: t goes back"),
        ("--yaw empty.csv", "no yaw in it"),
        ("--yaw missing.csv", "check the path"),
        ("--yaw log.csv", "is also an input"),
    ] {
        sandbox.refuses(&format!("demo --headless --log log.csv {flags}"), cause);
    }
    assert_eq!(sandbox.text("log.csv"), log);
}
