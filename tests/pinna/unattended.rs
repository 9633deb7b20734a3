//! A run that nobody watches: under logrotate and under systemd.

use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use crate::live::{LIVE, start, talking_card};
use crate::program::{Sandbox, estimates, lines};
use crate::rig::{Running, wait_until};
use crate::scene::{Scene, preset, voices};

#[test]
fn a_log_that_is_moved_goes_on_under_its_name_and_loses_no_line() {
    let sandbox = talking_card();
    let running = start(&sandbox, LIVE);
    sandbox.shell("mv log.jsonl old.jsonl; : >> log.jsonl");
    running.signal("HUP");
    sandbox.wait_for_estimates(0.5);
    running.end_with("TERM");
    assert_eq!(sandbox.logged()[0]["event"], "start");
    let all = estimates(&(sandbox.text("old.jsonl") + &sandbox.text("log.jsonl")));
    assert!(all.windows(2).all(|pair| (pair[1].t - pair[0].t - 0.048).abs() < 1e-4));
}

#[test]
fn a_csv_that_is_emptied_or_deleted_gets_its_header_again() {
    let sandbox = talking_card();
    let running = Running::spawn(&mut sandbox.command(&format!("{LIVE} --log log.csv")));
    let text = || std::fs::read_to_string(sandbox.path("log.csv")).unwrap_or_default();
    for deed in [":", ": > log.csv", "rm log.csv"] {
        sandbox.shell(deed);
        wait_until("rows", || text().lines().count() > 3);
        assert!(text().starts_with("t,utc,") && text().matches("utc").count() == 1, "{deed}: {}", text());
    }
    running.end_with("TERM");
}

#[test]
fn deleted_audio_goes_on_in_new_files_that_the_log_names() {
    let (sandbox, room) = (Sandbox::new(), Scene::new(&preset("respeaker-usb-v2"), 16000, 6, 4.0));
    sandbox.card("Array", "ReSpeaker", (6, 16000, "S16_LE"), &room.sound(215.0, 0.0, &voices()[0]).pcm16());
    let running =
        start(&sandbox, &format!("{LIVE} --record raw.wav --beam beam.wav --split voices --rttm who.rttm"));
    wait_until("the source's file", || !sandbox.events("source_file").is_empty());
    sandbox.shell("rm raw.wav beam.wav voices/source-1.wav who.rttm");
    wait_until("new files", || {
        ["recording", "beam", "source_file"].map(|event| sandbox.events(event).len()) == [2; 3]
    });
    sandbox.wait_for_estimates(0.5);
    running.end_with("TERM");

    let replayed = lines(&sandbox.succeed("replay raw.wav --array respeaker-usb-v2 --log -").text());
    let (recordings, log) = (sandbox.events("recording"), sandbox.logged());
    let times_s = [&recordings[1], replayed.last().unwrap(), log.last().unwrap()];
    let [began_s, lasts_s, ended_s] = times_s.map(|line| line["t"].as_f64().unwrap());
    assert!((began_s + lasts_s - ended_s).abs() < 0.05, "{began_s} + {lasts_s} is not {ended_s}");
    assert!(sandbox.read("voices/source-1.wav").len() > 8000 && sandbox.text("who.rttm").contains("SPEAKER"));
}

#[test]
fn systemd_hears_that_it_is_ready_and_then_that_it_lives_also_without_its_card() {
    let sandbox = talking_card();
    let manager = UnixDatagram::bind(sandbox.path("notify")).unwrap();
    manager.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    let mut command = sandbox.command(&format!("{LIVE} --log log.jsonl"));
    let running =
        Running::spawn(command.env("NOTIFY_SOCKET", sandbox.path("notify")).env("WATCHDOG_USEC", "800000"));
    let next = || {
        let mut message = [0; 64];
        manager.recv(&mut message).map(|len| message[..len].to_vec()).unwrap()
    };
    assert_eq!(next(), b"READY=1\n");
    sandbox.fault("Array", "gone", true);
    (0..6).for_each(|_| assert_eq!(next(), b"WATCHDOG=1\n"));
    assert_eq!(sandbox.events("device_lost").len(), 1);
    running.end_with("TERM");
}
