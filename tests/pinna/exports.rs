//! What other programs take from pinna: the feature tensor, and tracks in ODAS's format.

use std::f64::consts::{PI, TAU};
use std::io::Read;
use std::net::TcpListener;

use num_complex::Complex64;
use serde_json::Value;

use crate::live::{talker, talking_card};
use crate::program::Sandbox;
use crate::rig::Running;
use crate::scene::{Scene, preset};

/// Checks a few values of the tensor against the formula, evaluated from the samples up.
fn features_match_the_formula(backend: &str) {
    let scene = Scene::new(&preset("respeaker-usb-v2"), 22050, 6, 0.5).talker(20.0, 0.0, 0.0..0.5);
    let sandbox = Sandbox::new().with("in.wav", scene.wav());
    let flags =
        "--fft 512 --hop 700 --banks 10 --fmax 9000 --max-lag 6 --lag-step 0.5 --array respeaker-usb-v2";
    sandbox.succeed(&format!("features in.wav --out f.npy --backend {backend} {flags}"));
    let file = sandbox.read("f.npy");
    assert!(
        String::from_utf8_lossy(&file[..128]).contains("'shape': (16, 6, 10, 25)")
            && file.len() == 128 + 4 * 16 * 6 * 10 * 25
    );

    let samples: Vec<f64> =
        scene.pcm16().as_chunks().0.iter().map(|&bytes| i16::from_le_bytes(bytes).into()).collect();
    let bin_of = |frame: usize, channel: usize, bin: usize| {
        let term = |n: usize| {
            samples[(700 * frame + n) * 6 + channel]
                * (PI * n as f64 / 512.0).sin().powi(2)
                * Complex64::cis(-TAU * (bin * n) as f64 / 512.0)
        };
        (0..512).map(term).sum::<Complex64>()
    };
    let mel = |hz: f64| (1.0 + hz / 700.0).ln();
    for (frame, pair, (i, j), bank, lag) in
        [(0, 0, (1, 2), 0, 0), (7, 1, (1, 3), 9, 4), (15, 5, (3, 4), 5, 24)]
    {
        let weight = |bin: usize| {
            (1.0 - ((mel(bin as f64 * 22050.0 / 512.0) - mel(100.0)) / (mel(9000.0) - mel(100.0)) * 11.0
                - 1.0
                - bank as f64)
                .abs())
            .max(0.0)
        };
        let term = |bin: usize| {
            let cross = bin_of(frame, i, bin) * bin_of(frame, j, bin).conj();
            weight(bin)
                * (cross / cross.norm()
                    * Complex64::cis(-TAU * bin as f64 * (lag as f64 / 2.0 - 6.0) / 512.0))
                .re
        };
        let expected = (0..=256).map(term).sum::<f64>() / (0..=256).map(weight).sum::<f64>();
        let found =
            f32::from_le_bytes(file[128..].as_chunks().0[((frame * 6 + pair) * 10 + bank) * 25 + lag]);
        assert!((f64::from(found) - expected).abs() < 1e-5, "{found} is not {expected}");
    }
    for (flags, cause) in [
        ("--fft 32", "at most half the FFT"),
        ("--fft 128", "holds no bin"),
        ("--fft 16384", "fewer than one frame"),
        ("--lag-step 1e-9", "longer step"),
    ] {
        sandbox.refuses(&format!("features in.wav --out f.npy {flags}"), cause);
    }
    assert_eq!(sandbox.read("f.npy"), file);
}

#[test]
fn features_match_the_formula_on_the_cpu() {
    features_match_the_formula("cpu");
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_features_match_the_formula() {
    features_match_the_formula("cuda");
}

#[test]
fn a_named_pipe_gets_what_a_file_gets_and_a_stream_has_no_number_of_frames() {
    let sandbox = Sandbox::new().with("in.wav", talker().wav());
    sandbox.succeed("features in.wav --out f.npy");
    sandbox.shell("mkfifo pipe; cat pipe > piped & $PINNA features in.wav --out pipe; wait");
    assert_eq!(sandbox.read("piped"), sandbox.read("f.npy"));
    sandbox
        .shell("cat pipe > log & $PINNA replay in.wav --array respeaker-usb-v2 --headless --log pipe; wait");
    assert!(sandbox.text("log").lines().last().unwrap().contains("\"end\""));
    let streamed = sandbox
        .shell("tail -c +45 in.wav | $PINNA features - --raw s16le --rate 16000 --channels 6 --out -")
        .stdout;
    assert!(String::from_utf8_lossy(&streamed[..128]).contains("'shape': (-1, 15, 40, 121)"));
    assert_eq!(streamed[128..], sandbox.read("f.npy")[128..]);
}

#[test]
fn a_cards_features_come_a_frame_at_a_time_and_replace_no_file() {
    const FRAME_BYTES: usize = 4 * 6 * 10 * 9;
    let features = "features --array respeaker-usb-v2 --banks 10 --max-lag 4";
    let sandbox = talking_card().with("in.wav", talker().wav());
    sandbox.succeed(&format!("{features} in.wav --out f.npy"));
    let recorded = sandbox.read("f.npy");

    // Far less than any buffer holds arrives, and the run ends when its reader has gone.
    let first = sandbox
        .shell(&format!("$PINNA {features} --device ReSpeaker --out - | head -c {}", 128 + FRAME_BYTES));
    assert_eq!(first.stdout[128..], recorded[128..128 + FRAME_BYTES]);

    sandbox.succeed(&format!("{features} --device ReSpeaker --duration 1 --out f.npy"));
    let live = sandbox.read("f-2.npy");
    assert!(
        String::from_utf8_lossy(&live[..128]).contains("(6, 6, 10, 9)") && sandbox.read("f.npy") == recorded
    );
    assert_eq!(live[128..], recorded[128..128 + 6 * FRAME_BYTES]);
}

#[test]
fn odas_gets_four_slots_and_unbroken_stamps_and_is_found_again() {
    let (sandbox, listener) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let scene = Scene::around(&preset("respeaker-usb-v2"), 2.0).talker(90.0, 10.0, 0.0..2.0);
    sandbox.card("Array", "ReSpeaker", (6, 16000, "S16_LE"), &scene.pcm16());
    let running = Running::spawn(&mut sandbox.command(&format!(
        "live --array respeaker-usb-v2 --headless --odas {}",
        listener.local_addr().unwrap()
    )));
    for _connection in 0..2 {
        let mut text = String::new();
        listener.accept().unwrap().0.take(6000).read_to_string(&mut text).unwrap();
        let pieces: Vec<&str> = text[1..].split("}\n{").collect();
        let messages: Vec<Value> = pieces[..pieces.len() - 1]
            .iter()
            .map(|piece| serde_json::from_str(&format!("{{{piece}}}")).unwrap())
            .collect();
        assert!(
            messages
                .windows(2)
                .all(|pair| pair[1]["timeStamp"] == pair[0]["timeStamp"].as_u64().unwrap() + 1)
        );
        let slots = messages.last().unwrap()["src"].as_array().unwrap();
        assert!(
            slots.len() == 4
                && slots[0]["tag"] == "dynamic"
                && slots[0]["y"].as_f64().unwrap() > 0.95
                && slots[1]["id"] == 0,
            "{slots:?}"
        );
    }
    drop(listener);
    running.end_with("TERM");
    sandbox.refuses("demo --odas nowhere", "HOST:PORT");
}
