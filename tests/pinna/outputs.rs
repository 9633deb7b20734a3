//! Outputs destroy nothing, however their paths are spelt, and say when they are incomplete.

use std::io::Write;
use std::process::Stdio;

use crate::program::{Sandbox, lines};
use crate::rig::{Running, wait_until};
use crate::scene::{Scene, preset};

const ARRAY: &str = "--array respeaker-4mic-hat --headless --backend cpu";

fn scene() -> Scene {
    Scene::around(&preset("respeaker-4mic-hat"), 1.0).talker(130.0, 15.0, 0.0..1.0)
}

fn recorded() -> Sandbox {
    Sandbox::new().with("in.wav", scene().wav())
}

#[test]
fn a_descriptor_is_added_to_under_any_name() {
    let sandbox = recorded();
    sandbox.shell("ln -s /dev/stdout link");
    for output in ["/dev/stdout >>", "link >>", "/proc/self/fd/1 >>", "/dev/fd/3 3>>"] {
        for flag in ["replay in.wav $ARRAY --log", "replay in.wav $ARRAY --beam", "features in.wav --out"] {
            sandbox.shell(&format!("ARRAY='{ARRAY}'; echo kept > all; $PINNA {flag} {output} all"));
            let all = sandbox.read("all");
            assert!(all.starts_with(b"kept\n") && all.len() > 1000, "{flag} {output}");
        }
    }
}

#[test]
fn a_redirected_recording_is_a_whole_wav_file_that_flac_takes() {
    let sandbox = Sandbox::new();
    sandbox.card("Array", "Array", (4, 16000, "S16_LE"), &scene().pcm16());
    sandbox
        .shell(&format!("$PINNA live {ARRAY} --device Array --duration 0.5 --record /dev/stdout > raw.wav"));
    assert_eq!(sandbox.shell("flac --silent raw.wav; sox --i -s raw.flac").text(), "8000\n");
}

#[test]
fn an_output_whose_name_was_forgotten_replaces_no_recording() {
    let sandbox = recorded();
    sandbox.shell("for n in 0 1 2 3; do sox in.wav m$n.wav remix $((n + 1)); done; sox in.wav m.wav remix 1; cp in.wav all.wav");
    let (mono, all) = (sandbox.read("m.wav"), sandbox.read("all.wav"));
    for flag in ["--log", "--rttm", "--beam", "--plot"] {
        sandbox
            .refuses(&format!("replay {ARRAY} {flag} m.wav m0.wav m1.wav m2.wav m3.wav"), "would overwrite");
        sandbox.refuses(&format!("replay {ARRAY} {flag} all.wav in.wav"), "would overwrite");
    }
    sandbox.refuses("features --out all.wav in.wav", "would overwrite");
    sandbox.refuses(&format!("live {ARRAY} --log all.wav"), "would overwrite");
    assert!(sandbox.read("m.wav") == mono && sandbox.read("all.wav") == all);

    for _again in 0..2 {
        let outputs = "--log log --rttm rttm --beam beam.wav --plot plot.png --split split";
        sandbox.succeed(&format!("replay {ARRAY} {outputs} m0.wav m1.wav m2.wav m3.wav"));
    }
}

#[test]
fn two_outputs_never_share_a_file() {
    let sandbox = recorded();
    sandbox.shell("ln -s new.wav link; mkdir split; ln -s split other; mkfifo pipe");
    for (outputs, cause) in [
        ("--log link --beam new.wav", "both go to"),
        ("--log pipe --beam ./pipe", "both go to"),
        ("--log /dev/fd/1 --beam -", "both go to"),
        ("--split new --log new/a --rttm ./new/../new/a", "both go to"),
        ("--split split --beam ./split/source-1.wav", "--split uses"),
        ("--split other --beam split/source-1.wav", "--split uses"),
    ] {
        sandbox.refuses(&format!("replay in.wav {ARRAY} {outputs}"), cause);
    }
    sandbox.succeed(&format!("replay in.wav {ARRAY} --log /dev/null --beam /dev/null"));
}

#[test]
fn a_recording_outlasts_the_reader_of_the_beam() {
    let sandbox = Sandbox::new();
    sandbox.card("Array", "Array", (4, 16000, "S16_LE"), &scene().pcm16());
    let live = format!("$PINNA live {ARRAY} --device Array --duration 2 --beam -");
    let run =
        sandbox.shell(&format!("{live} --record raw.wav | head -c 100 > /dev/null; sox --i -s raw.wav"));
    assert!(
        run.text() == "32000\n" && run.stderr.matches("standard output has gone").count() == 1,
        "{}",
        run.stderr
    );
    let run = sandbox.shell(&format!("{live} --log log.jsonl | head -c 100"));
    assert!(run.stderr.contains("has gone; the run ends"), "{}", run.stderr);
}

#[test]
fn an_interrupted_run_says_so() {
    let sandbox = Sandbox::new();
    for (arguments, output) in
        [(format!("replay - {ARRAY} --log log"), "log"), ("features - --out f.npy".into(), "f.npy")]
    {
        let (reader, mut writer) = std::io::pipe().unwrap();
        let raw = format!("{arguments} --raw s16le --rate 16000 --channels 4");
        let running = Running::spawn(sandbox.command(&raw).stdin(reader).stdout(Stdio::null()));
        let second = scene().pcm16();
        std::thread::spawn(move || while writer.write_all(&second).is_ok() {});
        wait_until("some output", || sandbox.path(output).metadata().is_ok_and(|file| file.len() > 2000));
        assert!(running.end_with("TERM").stderr.contains("Interrupted a"));
    }
    assert_eq!(lines(&sandbox.text("log")).last().unwrap()["interrupted"], true);
    let whole = recorded().succeed(&format!("replay in.wav {ARRAY} --log -"));
    assert!(!whole.text().contains("interrupted") && !whole.stderr.contains("Interrupted"));
}
