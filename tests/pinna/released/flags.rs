//! Every command, flag, value and exit status of version 0.1.0.

use std::net::TcpListener;

use super::stored;
use crate::program::{Sandbox, estimates, lines};

const ARRAY: &str = "--array array.toml --rotate -10 --speed-of-sound 340";
const RAW: &str = "--rate 16000 --channels 4 --raw";

fn sandbox() -> Sandbox {
    let read = |name| std::fs::read(stored(name)).unwrap();
    let recording = read("recording-1.wav");
    let sandbox = Sandbox::new().with("in.raw", &recording[80..]).with("in.wav", &recording);
    sandbox.card("Array", "Stored", (4, 16000, "S16_LE"), &recording[80..]);
    sandbox.own_input("nowhere", "type null");
    sandbox.with("array.toml", read("array-1.toml")).with("model", read("model-1.safetensors"))
}

#[test]
fn demo_live_and_replay_take_all_their_flags() {
    let viewer = TcpListener::bind("127.0.0.1:0").unwrap();
    let shared = format!(
        "--headless --log log.jsonl --backend cpu --estimator cnn --model model --threshold 0.5 --only speech \
         --ignore 200 --ignore -90,20 --odas {} --beam beam.wav --split voices --steer 60,10 \
         --beamformer mvdr --no-post-filter",
        viewer.local_addr().unwrap()
    );
    let live = "--device Array --record raw.wav --duration 1 --log-max-mb 1 --log-keep 2 --play nowhere";
    for (command, own_file) in [
        ("demo".to_owned(), "beam.wav"),
        (format!("live {ARRAY} {live}"), "raw.wav"),
        (format!("replay in.raw {RAW} s16le {ARRAY} --plot plot.png"), "plot.png"),
    ] {
        let sandbox = sandbox();
        sandbox.succeed(&format!("{command} {shared}"));
        let log = sandbox.logged();
        assert!(log[0]["threshold"] == 0.5 && log[0]["only_speech"] == true, "{}", log[0]);
        assert!(log[0]["ignore"][1]["azimuth_deg"] == 270.0 && log[0]["ignore"][1]["width_deg"] == 20.0);
        assert_eq!(sandbox.events("beam")[0]["path"], "beam.wav");
        let file = &sandbox.events("source_file")[0];
        assert!(file["id"] == 1 && file["path"] == "voices/source-1.wav" && file["start_s"].is_number());
        assert!(
            ["beam.wav", "voices/source-1.wav", own_file].iter().all(|name| sandbox.read(name).len() > 9000)
        );
    }
}

#[test]
fn every_choice_is_still_offered() {
    let sandbox = sandbox();
    let replay = |flags: &str| sandbox.succeed(&format!("replay --headless {ARRAY} {flags}")).text();
    for (encoding, bytes) in [("u8", 1), ("s16le", 2), ("s24le", 3), ("s32le", 4), ("f32le", 4), ("f64le", 8)]
    {
        assert_eq!(
            lines(&replay(&format!("in.raw {RAW} {encoding} --log -"))).last().unwrap()["t"],
            3.0 / bytes as f64
        );
    }
    for flags in [
        "--backend auto --estimator srp --steer track --beamformer delay-sum --beam out.wav",
        "--steer -30 --beamformer superdirective --beam out.wav",
    ] {
        assert_eq!(estimates(&replay(&format!("in.wav {flags} --log -"))).len(), 30);
    }
    replay("in.wav --log log.csv");
    assert!(sandbox.text("log.csv").starts_with("t,utc,id,azimuth_deg,elevation_deg,confidence,speech"));
}

#[test]
fn the_other_commands_and_the_exit_statuses() {
    let sandbox = sandbox();
    let features =
        "--fft 256 --hop 128 --banks 4 --fmin 200 --fmax 4000 --max-lag 4 --lag-step 0.5 --eps 1e-9";
    let run = sandbox
        .succeed(&format!("features in.raw {RAW} s16le --array array.toml --out - {features} --backend cpu"));
    assert!(String::from_utf8_lossy(&run.stdout[..128]).contains("(186, 6, 4, 17)"));

    for (arguments, printed) in [
        ("--version", "pinna "),
        ("--help", "replay"),
        ("arrays", "ps3-eye"),
        ("arrays ps3-eye", "[[mic]]"),
        ("devices", "hw:CARD=Array,DEV=0"),
        ("doctor", "passed"),
        ("generate man", ".TH"),
        ("generate bash", "complete"),
        ("generate zsh", "compdef"),
        ("generate fish", "complete"),
    ] {
        assert!(sandbox.succeed(arguments).text().contains(printed), "{arguments}");
    }
    for (arguments, status) in [
        (format!("check in.wav {ARRAY} --expect 50"), 0),
        (format!("check {ARRAY} --device Array"), 0),
        (format!("check in.raw {RAW} s16le {ARRAY} --expect 230"), 1),
        (format!("replay missing.wav {ARRAY} --headless"), 2),
    ] {
        let run = sandbox.run(&arguments);
        assert_eq!(run.status, status, "{arguments}: {}", run.stderr);
    }
    let mut command = sandbox.command(&format!("replay in.wav {ARRAY} --headless --backend cuda"));
    assert_eq!(command.env("CUDA_VISIBLE_DEVICES", "").status().unwrap().code(), Some(1));
}
