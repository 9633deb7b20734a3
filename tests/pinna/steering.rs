//! Whom the main beam listens to in a conversation.

use std::ops::Range;

use pinna::{BeamOptions, Beamformer};
use serde_json::Value;

use crate::program::Sandbox;
use crate::scene::{Scene, fan, level_db, placed, preset, sdr_db, voices};

fn room(seconds: f32) -> Scene {
    Scene::around(&preset("respeaker-6mic"), seconds)
}

fn part(audio: &[f32], during_s: Range<f32>) -> &[f32] {
    &audio[(during_s.start * 16e3) as usize..(during_s.end * 16e3) as usize]
}

/// The azimuths that the log gives for the beam at `time_s`.
fn aims_deg(log: &[Value], time_s: f64) -> Vec<f64> {
    let line =
        log.iter().find(|line| line["sources"].is_array() && line["t"].as_f64() >= Some(time_s)).unwrap();
    line["beam"]
        .as_array()
        .unwrap()
        .iter()
        .map(|aim| (aim["azimuth_deg"].as_f64().unwrap() / 10.0).round() * 10.0)
        .collect()
}

#[test]
fn track_passes_a_talker_and_neither_a_fan_nor_an_offset() {
    let [voice, _] = voices();
    let mut scene = room(9.0).sound(200.0, 0.0, &fan(9.0)).sound(40.0, 3.0, &voice);
    scene.samples.iter_mut().for_each(|sample| *sample += 0.1);
    let (beam, log) = Sandbox::new().listen(&scene, "");
    assert!(sdr_db(part(&voice, 0.5..4.0), part(&beam, 3.5..7.0)) > 12.0);
    assert!(level_db(&beam, 0.0..3.0) < -55.0 && level_db(&beam, 8.0..9.0) < -55.0);
    assert_eq!([2.0, 5.0, 8.5].map(|time_s| aims_deg(&log, time_s)), [vec![], vec![40.0], vec![]]);
}

#[test]
fn every_turn_is_heard_from_its_first_syllable() {
    // Each turn begins in the middle of a loud vowel, 0.1 s after the one before it has ended.
    let [first, second] = voices().map(|voice| {
        let loudest =
            |&a: &f32, &b: &f32| level_db(&voice, a..a + 0.1).total_cmp(&level_db(&voice, b..b + 0.1));
        let start_s = (0..25).map(|tenths| tenths as f32 / 10.0).max_by(loudest).unwrap();
        part(&voice, start_s..start_s + 1.4).to_vec()
    });
    let turns = [(40.0, 0.5, &first), (200.0, 2.0, &second), (40.0, 3.5, &first), (200.0, 5.0, &second)];
    let scene = turns
        .iter()
        .fold(room(7.0), |scene, &(azimuth_deg, start_s, voice)| scene.sound(azimuth_deg, start_s, voice));
    // A talker who is new must first be located, unless the beam looks ahead.
    for (flags, waits_s) in [("", [0.1, 0.1, 0.0, 0.0]), ("--lookahead 200", [0.0; 4])] {
        let (beam, _) = Sandbox::new().listen(&scene, flags);
        assert_eq!(beam.len(), scene.len());
        for ((_, start_s, voice), wait_s) in turns.into_iter().zip(waits_s) {
            let syllable_s = start_s + wait_s..start_s + wait_s + 0.1;
            let gain_db = level_db(&beam, syllable_s.clone())
                - level_db(&placed(voice, start_s, beam.len()), syllable_s);
            assert!(gain_db.abs() < 1.5, "{flags} at {start_s} s: {gain_db} dB");
        }
    }
}

#[test]
fn talkers_passes_all_at_once_but_for_those_who_are_hidden() {
    let [first, second] = voices();
    let scene = room(4.0).sound(40.0, 0.0, &first).sound(200.0, 0.0, &second);
    let both: Vec<f32> = first.iter().zip(&second).map(|(a, b)| a + b).collect();
    for (flags, wanted, wanted_deg) in [("", &both, vec![40.0, 200.0]), ("--ignore 200", &first, vec![40.0])]
    {
        let (beam, log) = Sandbox::new().listen(&scene, &format!("--steer talkers {flags}"));
        let (sdr_db, mut aims_deg) =
            (sdr_db(part(wanted, 0.6..4.0), part(&beam, 0.6..4.0)), aims_deg(&log, 2.0));
        aims_deg.sort_by(f64::total_cmp);
        assert!(sdr_db > 15.0 && aims_deg == wanted_deg, "{flags}: {sdr_db} dB from {aims_deg:?}");
    }
}

#[test]
fn the_look_ahead_adds_to_the_delay_and_has_a_limit() {
    let mut options = BeamOptions::default();
    options.lookahead_ms = 160.0;
    let (mut beam, mut out) =
        (Beamformer::new(&preset("respeaker-2mic"), 16000, 2, &options).unwrap(), Vec::new());
    beam.process(&[0.0; 2 * 4096], &mut out).unwrap();
    assert_eq!((beam.delay_s(), out.len()), (0.224, 4096 - 768 - 2560));
    for lookahead in ["1001", "-1", "nan"] {
        Sandbox::new()
            .refuses(&format!("demo --headless --beam out.wav --lookahead {lookahead}"), "give 0 to 1000");
    }
}
