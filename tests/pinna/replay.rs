//! `pinna replay`: its log, its messages and its exit status.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;

use crate::program::{Run, Sandbox, assert_ends_at, demo_voice, estimates, lines};
use crate::scene::{Scene, preset};

const REPLAY: &str = "replay in.wav --array respeaker-usb-v2 --headless";

fn recorded() -> Sandbox {
    let scene = Scene::new(&preset("respeaker-usb-v2"), 16000, 6, 2.0).talker(215.0, 20.0, 0.5..2.0);
    Sandbox::new().with("in.wav", scene.wav())
}

#[test]
fn the_log_has_a_start_then_estimates_then_an_end() {
    let sandbox = recorded().with("out.jsonl", "an older log\n".repeat(9999));
    let run = sandbox.succeed(&format!("{REPLAY} --backend cpu --log out.jsonl"));
    assert!(run.stdout.is_empty() && run.stderr.contains("Running on the CPU"));
    assert!(run.stderr.contains("1 source in 2.0 s") && run.stderr.contains(" 215°"), "{}", run.stderr);

    let log = sandbox.text("out.jsonl");
    let lines = lines(&log);
    let (start, end) = (&lines[0], lines.last().unwrap());
    assert!(
        start["event"] == "start"
            && start["format"] == 1
            && start["backend"] == "cpu"
            && start["model"].is_string()
    );
    assert_eq!(start["array"]["mics"][3]["channel"], 4);
    assert!(end["event"] == "end" && end["t"] == 2.0);
    assert_eq!(log.lines().nth(1), Some(r#"{"t":0.064,"sources":[]}"#));
    assert_eq!(estimates(&log).len(), 41);
    let source = &lines[41]["sources"][0];
    assert!(source["id"] == 1 && source["confidence"].as_f64().unwrap() > 0.5);
    assert!((source["elevation_deg"].as_f64().unwrap() - 20.0).abs() < 8.0);
    assert_ends_at(&log, 215.0);
}

#[test]
fn flags_turn_the_array_and_choose_the_estimator_and_the_model() {
    let sandbox = recorded().with("copy.safetensors", include_bytes!("../../assets/model/pinna.safetensors"));
    assert_ends_at(&sandbox.succeed(&format!("{REPLAY} --log - --rotate -45")).text(), 170.0);
    assert_ends_at(&sandbox.succeed(&format!("{REPLAY} --log - --estimator srp")).text(), 215.0);
    assert_ends_at(&sandbox.succeed(&format!("{REPLAY} --log - --model copy.safetensors")).text(), 215.0);
}

#[test]
fn steering_no_beam_is_pointed_out() {
    assert!(recorded().succeed(&format!("{REPLAY} --steer 90")).stderr.contains("--steer does nothing"));
}

#[test]
fn diagnostics_come_only_on_request() {
    let [quiet, verbose, each_hop] =
        ["", "-v", "-vv"].map(|flag| recorded().succeed(&format!("{REPLAY} {flag}")).stderr);
    assert!(!quiet.contains("DEBUG") && verbose.contains("made a pipeline"), "{verbose}");
    assert_eq!([verbose, each_hop].map(|text| text.matches("tracked a hop").count()), [0, 41]);
}

#[test]
fn any_name_works_and_stays_text_in_the_log() {
    let odd = OsStr::from_bytes(b"=1+\"\n\xFF{}.wav");
    let array = "name = \"=a\\\"}\\n{\"\n[[mic]]\nposition_m = [0, 0, 0]\n[[mic]]\nposition_m = [0.1, 0, 0]";
    let sandbox = recorded().with("odd.toml", array);
    std::fs::rename(sandbox.path("in.wav"), sandbox.path("").join(odd)).unwrap();
    let mut command = sandbox.command("replay --array odd.toml --headless --log -");
    let run = Run::from(command.arg(odd).arg("--beam").arg(OsStr::from_bytes(b"\xFE\"")).output().unwrap());
    let log = lines(&run.text());
    assert!(run.status == 0 && log[0]["input"] == "=1+\"\n\u{fffd}{}.wav", "{}", run.stderr);
    assert!(log[0]["array"]["name"] == "=a\"}\n{" && log[1]["path"] == "\u{fffd}\"", "{log:?}");
}

#[test]
fn standard_input_gives_what_the_file_gives() {
    let sandbox = recorded();
    let mut command = sandbox.command("replay - --array respeaker-usb-v2 --headless --log -");
    let piped = Run::from(command.stdin(File::open(sandbox.path("in.wav")).unwrap()).output().unwrap());
    assert_eq!(estimates(&piped.text()), estimates(&sandbox.succeed(&format!("{REPLAY} --log -")).text()));
}

#[test]
fn wrong_input_is_refused_before_the_log_is_touched() {
    let sandbox =
        recorded().with("old.jsonl", "kept").with("empty.wav", "").with("notes.txt", "not audio at all");
    for (arguments, cause) in [
        ("missing.wav --array respeaker-usb-v2", "cannot open missing.wav"),
        ("empty.wav --array respeaker-usb-v2", "empty.wav: it is empty"),
        ("notes.txt --array respeaker-usb-v2", "neither WAV nor FLAC"),
        (". --array respeaker-usb-v2", "name a file"),
        ("in.wav --array respeker-usb-v2", "did you mean respeaker-usb-v2"),
        ("in.wav --array missing.toml", "cannot open missing.toml"),
        ("in.wav --array respeaker-usb-v2 --beam missing/out.wav", "there is no folder missing"),
        ("in.wav --array respeaker-usb-v2 --beam out.FLAC", "writes WAV; name it out.wav"),
        ("in.wav --array respeaker-usb-v2 --plot out.svg", "writes PNG"),
        ("in.wav --array respeaker-usb-v2 --plot .", "is a folder"),
        (&format!("in.wav --array respeaker-usb-v2 --beam {}", "long".repeat(99)), "cannot open"),
        ("in.wav --array respeaker-usb-v2 --split new --beam new/source-1.wav", "--split uses"),
        ("in.wav --array matrix-voice", "has 6 channels"),
        ("in.wav --array respeaker-usb-v2 --model in.wav", "not a safetensors file"),
        ("in.wav --array respeaker-usb-v2 --threshold 7", "the threshold is 7"),
        ("in.wav --array respeaker-usb-v2 --speed-of-sound 0", "the speed of sound"),
    ] {
        sandbox.refuses(&format!("replay {arguments} --headless --log old.jsonl"), cause);
        assert_eq!(sandbox.text("old.jsonl"), "kept");
    }
}

#[test]
fn an_input_is_never_overwritten_under_any_name() {
    let sandbox = recorded();
    let before = sandbox.read("in.wav");
    std::fs::hard_link(sandbox.path("in.wav"), sandbox.path("hard")).unwrap();
    std::os::unix::fs::symlink("in.wav", sandbox.path("soft")).unwrap();
    for name in ["in.wav", "./in.wav", "hard", "soft"] {
        sandbox.refuses(&format!("{REPLAY} --log {name}"), "is also an input");
    }
    assert_eq!(sandbox.read("in.wav"), before);
}

#[test]
fn asking_for_cuda_without_a_gpu_is_a_clear_failure() {
    let sandbox = recorded();
    let output =
        sandbox.command(&format!("{REPLAY} --backend cuda")).env("CUDA_VISIBLE_DEVICES", "").output();
    let run = Run::from(output.unwrap());
    assert!(
        run.status == 1 && run.stderr.contains("NVIDIA driver") && run.stderr.contains("--backend"),
        "{}",
        run.stderr
    );
}

#[test]
fn a_closed_pipe_ends_the_run_quietly_and_a_full_disk_does_not() {
    let sandbox = recorded();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let run = Run::from(sandbox.command(&format!("{REPLAY} --log -")).stdout(writer).output().unwrap());
    assert!(run.status == 0 && !run.stderr.contains("error"), "{}", run.stderr);

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert!(
        sandbox
            .command(&format!("{REPLAY} --log - --beam out.wav"))
            .stdout(writer)
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(sandbox.read("out.wav").len(), 80 + 2 * 32_000);

    let run = sandbox.run(&format!("{REPLAY} --log /dev/full"));
    assert!(run.status == 1 && run.stderr.contains("No space left"), "{}", run.stderr);
}

#[test]
fn a_fan_is_told_from_a_talker_and_either_can_be_left_out() {
    let mut rng = fastrand::Rng::with_seed(2);
    let fan = (0..40_000).map(|_| 0.02 * (rng.f32() - 0.5)).collect();
    let scene = Scene::around(&preset("respeaker-usb-v2"), 2.5).wave(100.0, 10.0, demo_voice(2.5));
    let sandbox = Sandbox::new().with("in.wav", scene.wave(350.0, 10.0, fan).wav());

    let log = lines(&sandbox.succeed(&format!("{REPLAY} --log -")).text());
    let sources = log.iter().rev().find_map(|line| line["sources"].as_array()).unwrap();
    let speech_at = |azimuth_deg: f64| {
        let is_there =
            |source: &&serde_json::Value| (source["azimuth_deg"].as_f64().unwrap() - azimuth_deg).abs() < 4.0;
        sources.iter().find(is_there).unwrap()["speech"].as_f64().unwrap()
    };
    assert!(speech_at(100.0) > 0.8 && speech_at(350.0) < 0.2, "{sources:?}");
    for (flags, left_deg) in
        [("--only speech", 100.0), ("--ignore 0", 100.0), ("--ignore 200 --ignore -270,40", 350.0)]
    {
        assert_ends_at(&sandbox.succeed(&format!("{REPLAY} --log - {flags}")).text(), left_deg);
    }
    sandbox.refuses(&format!("{REPLAY} --ignore 10,400"), "below 360");
}
