//! `--virtual-mic`, against a private PulseAudio server.

use std::process::{Command, Stdio};

use crate::program::Sandbox;
use crate::rig::{Running, wait_until};
use crate::scene::{Scene, preset, voices};

const REPLAY: &str = "replay in.wav --array respeaker-4mic-hat --headless --steer 40";

fn talk() -> (Sandbox, Scene) {
    let [first, second] = voices();
    let scene = Scene::around(&preset("respeaker-4mic-hat"), 24.0).sound(
        40.0,
        0.0,
        &[first, second].concat().repeat(3),
    );
    (Sandbox::new().with("in.wav", scene.wav()), scene)
}

/// How many of the server's inputs are called `beam`, or `beam` and a number.
fn microphones(sandbox: &Sandbox) -> usize {
    let mut pactl = Command::new("pactl");
    let listed =
        Sandbox::confine(&sandbox.path(""), pactl.args(["list", "short", "sources"])).output().unwrap();
    String::from_utf8(listed.stdout).unwrap().matches("\tbeam").count()
}

#[test]
fn another_program_records_the_beam_as_it_is_now_and_the_microphone_goes_at_the_end() {
    let (sandbox, scene) = talk();
    let _server = sandbox.pulse_server(&scene);
    let running = Running::spawn(
        &mut sandbox.command(&format!("{REPLAY} --virtual-mic beam --beam out.wav --log log.jsonl")),
    );
    sandbox.wait_for_estimates(1.0);
    sandbox.refuses(&format!("{REPLAY} --virtual-mic beam"), "another pinna has the microphone beam");

    let (mut parec, heard) =
        (Command::new("parec"), std::fs::File::create(sandbox.path("heard.raw")).unwrap());
    parec.args("-d beam --raw --format=s16le --rate=16000 --channels=1 --latency-msec=50".split(' '));
    let recorder =
        Running::spawn(Sandbox::confine(&sandbox.path(""), &mut parec).stdout(heard).stderr(Stdio::null()));
    wait_until("a second of the beam", || sandbox.read("heard.raw").len() > 40_000);
    drop(recorder);
    running.end_with("TERM");

    let (heard, beam) = (&sandbox.read("heard.raw")[8000..40_000], sandbox.read("out.wav"));
    let place = beam.windows(heard.len()).position(|window| window == heard);
    assert!(place.is_some_and(|bytes| bytes > 24_000) && heard.iter().any(|&byte| byte != 0), "{place:?}");
    assert_eq!(microphones(&sandbox), 0);
}

#[test]
fn the_microphone_of_a_run_that_was_killed_is_replaced() {
    let (sandbox, scene) = talk();
    let _server = sandbox.pulse_server(&scene);
    let killed = Running::spawn(&mut sandbox.command(&format!("{REPLAY} --virtual-mic beam")));
    wait_until("the microphone", || microphones(&sandbox) == 1);
    drop(killed);
    let running =
        Running::spawn(&mut sandbox.command(&format!("{REPLAY} --virtual-mic beam --log log.jsonl")));
    sandbox.wait_for_estimates(0.1);
    assert_eq!(microphones(&sandbox), 1);
    running.end_with("INT");
    assert_eq!(microphones(&sandbox), 0);
    sandbox
        .refuses(&format!("{REPLAY} --virtual-mic mic.monitor"), "already has an input called mic.monitor");
}

#[test]
fn a_missing_server_and_an_odd_name_are_said_before_any_file_is_touched() {
    let sandbox = Sandbox::new().with("out.wav", "earlier");
    let run = sandbox.run("demo --headless --virtual-mic beam --beam out.wav");
    assert!(run.status == 1 && run.stderr.contains("start PulseAudio or PipeWire"), "{}", run.stderr);
    assert!(sandbox.text("out.wav") == "earlier" && !sandbox.path("pinna-beam").exists());
    sandbox.refuses("demo --headless --virtual-mic a\"b", "give a name such as pinna");
}
