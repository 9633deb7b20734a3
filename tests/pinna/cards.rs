//! What real cards and sound servers do to the audio: small periods, shifted slots, copies and muting.

use std::time::Duration;

use crate::live::{LIVE, start, talker};
use crate::program::{Sandbox, assert_ends_at, estimates};
use crate::rig::wait_until;
use crate::scene::{Scene, preset};

#[test]
fn nothing_is_lost_while_capture_is_held_up_for_most_of_the_cards_buffer() {
    // Tegra's I2S driver allows 4 kB in a period, which is 2.7 ms of this. So many make 1.4 s.
    let scene = Scene::new(&preset("matrix-voice"), 48000, 8, 4.0).talker(77.0, 15.0, 0.0..4.0);
    let audio: Vec<u8> =
        scene.samples.iter().flat_map(|sample| ((sample * 2e9) as i32).to_le_bytes()).collect();
    let sandbox = Sandbox::new();
    sandbox.card("APE", "NVIDIA Jetson APE", (8, 48000, "S32_LE"), &audio).limit_card("APE", 4096, 512);
    let running = start(
        &sandbox,
        "live --array matrix-voice --device hw:APE,0 --headless --record raw.wav --duration 4",
    );
    running.signal("STOP");
    std::thread::sleep(Duration::from_millis(1100));
    running.signal("CONT");
    let run = running.wait();
    assert!(run.status == 0 && sandbox.read("raw.wav")[104..] == audio, "{}", run.stderr);
}

#[test]
fn a_card_with_two_periods_goes_through_cpal_and_one_with_more_does_not() {
    for (periods, buffer) in [(2, "TwoPeriods"), (8, "Larger")] {
        let sandbox = Sandbox::new();
        sandbox
            .card("Array", "ReSpeaker", (6, 16000, "S16_LE"), &talker().pcm16())
            .limit_card("Array", 4608, periods);
        let run = sandbox.succeed(&format!("{LIVE} -v --duration 0.2 --record raw.wav"));
        assert!(run.stderr.contains(&format!("buffer: {buffer}")), "{}", run.stderr);
        assert!(sandbox.read("raw.wav")[104..].iter().any(|&byte| byte != 0));
    }
}

#[test]
fn shifted_slots_are_undone_at_each_opening_and_in_the_recording() {
    let shifted = |by: usize| {
        let mut scene = Scene::new(&preset("respeaker-6mic"), 16000, 8, 2.0).talker(215.0, 20.0, 0.0..2.0);
        for instant in scene.samples.chunks_mut(8) {
            instant[6..].fill(0.0);
            instant.rotate_right(by);
        }
        scene.pcm16()
    };
    let sandbox = Sandbox::new();
    sandbox.card("seeed", "seeed-8mic-voicecard", (8, 16000, "S16_LE"), &shifted(2));
    let running = start(&sandbox, "live --array respeaker-6mic --headless --backend cpu --record raw.wav");
    sandbox.fault("seeed", "gone", true);
    wait_until("the loss", || !sandbox.events("device_lost").is_empty());
    std::fs::write(sandbox.path("seeed/audio"), shifted(5)).unwrap();
    sandbox.fault("seeed", "gone", false);
    sandbox.wait_for_estimates(1.0);
    running.end_with("TERM");

    let assert_undone = || {
        let shifts: Vec<_> =
            sandbox.events("slots_shifted").iter().map(|event| event["by"].clone()).collect();
        assert!(shifts == [2, 5] && sandbox.events("mic_dead").is_empty(), "{shifts:?}");
        let mut heard =
            estimates(&sandbox.text("log.jsonl")).into_iter().flat_map(|estimate| estimate.azimuths_deg);
        assert!(heard.all(|azimuth_deg| (azimuth_deg - 215.0).abs() < 5.0));
        assert_ends_at(&sandbox.text("log.jsonl"), 215.0);
    };
    assert_undone();
    sandbox.succeed("replay raw.wav --array respeaker-6mic --backend cpu --log log.jsonl");
    assert_undone();
}

#[test]
fn channels_that_a_sound_server_has_made_up_are_named_at_once() {
    let sandbox = Sandbox::new();
    let mut scene = Scene::new(&preset("respeaker-usb-v2"), 16000, 6, 1.0).talker(215.0, 20.0, 0.0..1.0);
    let replay = |scene: &Scene| {
        std::fs::write(sandbox.path("in.wav"), scene.wav()).unwrap();
        sandbox.succeed("replay in.wav --array respeaker-usb-v2 --log log.jsonl").stderr
    };
    assert!(!replay(&scene).contains("warning"));
    for instant in scene.samples.chunks_mut(6) {
        let (left, right) = (instant[2], instant[1]);
        instant.copy_from_slice(&[left, right, left, right, 0.5 * (left + right), 0.0]);
    }
    assert!(replay(&scene).contains("warning: the channels [3, 4] are copies or mixes"));
    let events = sandbox.events("channels_mixed");
    assert!(events.len() == 1 && events[0]["t"].as_f64() < Some(0.5), "{events:?}");
}

#[test]
fn a_muted_input_and_its_end_are_logged() {
    let mut scene = Scene::new(&preset("respeaker-usb-v2"), 16000, 6, 5.0).talker(215.0, 20.0, 0.0..5.0);
    // The first silence is too short to tell of.
    for seconds in [0.5..1.0, 2.0..4.0] {
        scene.samples[(seconds.start * 96e3) as usize..(seconds.end * 96e3) as usize].fill(0.01);
    }
    let sandbox = Sandbox::new().with("in.wav", scene.wav());
    sandbox.succeed("replay in.wav --array respeaker-usb-v2 --log log.jsonl");
    for (event, due_s) in [("input_silent", 3.0), ("input_back", 4.0)] {
        let events = sandbox.events(event);
        assert!(events.len() == 1 && (events[0]["t"].as_f64().unwrap() - due_s).abs() < 0.1, "{events:?}");
    }
}
