//! Segments: their times, their files, who spoke when, and how long an id is remembered.

use pinna::{Backend, Event, Pipeline, PipelineOptions};
use serde_json::Value;

use crate::program::Sandbox;
use crate::rig::Running;
use crate::scene::{Scene, fan, from_pcm16, level_db, placed, preset, sdr_db, voices};

/// Who sounds from where, and when: two talkers, the first of them twice, and a fan.
const TURNS: [(f32, f32, f32); 4] =
    [(40.0, 0.5, 2.5), (200.0, 2.0, 4.0), (40.0, 4.5, 6.5), (300.0, 7.0, 9.0)];

/// The scene, and the sound of each turn over its whole length.
fn meeting() -> (Scene, Vec<Vec<f32>>) {
    let ([first, second], fan, empty) =
        (voices(), fan(2.0), Scene::around(&preset("respeaker-4mic-hat"), 9.0));
    let sounds = TURNS.iter().zip([&first, &second, &first, &fan]);
    let sounds: Vec<_> = sounds.map(|(turn, sound)| placed(&sound[..32_000], turn.1, empty.len())).collect();
    (TURNS.iter().zip(&sounds).fold(empty, |scene, (turn, sound)| scene.sound(turn.0, 0.0, sound)), sounds)
}

fn number(value: &Value) -> f32 {
    value.as_f64().unwrap() as f32
}

#[test]
fn each_turn_is_one_segment_with_its_true_times_and_level() {
    let (sandbox, (scene, sounds)) = (Sandbox::new(), meeting());
    sandbox.listen(&scene, "");
    let (starts, ends) = (sandbox.events("segment_start"), sandbox.events("segment_end"));
    assert!(ends.iter().map(|end| &end["id"]).eq(&[1, 2, 1, 3]) && starts.len() == 4, "{ends:?}");
    for ((start, end), (azimuth_deg, start_s, end_s)) in starts.iter().zip(&ends).zip(TURNS) {
        assert!(
            start["start_s"] == end["start_s"] && number(&start["t"]) > number(&start["start_s"]),
            "{start} {end}"
        );
        assert!(
            (number(&end["start_s"]) - start_s).abs() < 0.15 && (number(&end["end_s"]) - end_s).abs() < 0.2,
            "{end}"
        );
        assert!(
            (number(&end["azimuth_deg"]) - azimuth_deg).abs() < 3.0 && end.get("path").is_none(),
            "{end}"
        );
        assert_eq!(number(&end["speech"]) > 0.5, end["id"] != 3, "{end}");
    }
    for turn in [2, 3] {
        let wanted_db = level_db(&sounds[turn], number(&ends[turn]["start_s"])..number(&ends[turn]["end_s"]));
        assert!(
            (number(&ends[turn]["level_dbfs"]) - wanted_db).abs() < 0.5,
            "{} is not {wanted_db}",
            ends[turn]
        );
    }
}

#[test]
fn a_short_pause_is_bridged_and_a_long_one_is_not() {
    for (pause_s, segments) in [(0.2, 1), (0.6, 2)] {
        let scene = Scene::around(&preset("respeaker-4mic-hat"), 4.0).sound(40.0, 0.3, &fan(1.0)).sound(
            40.0,
            1.3 + pause_s,
            &fan(1.0),
        );
        let (_, log) = Sandbox::new().listen(&scene, "");
        assert_eq!(log.iter().filter(|line| line["event"] == "segment_end").count(), segments, "{pause_s} s");
    }
}

#[test]
fn each_segment_has_a_file_with_its_own_source_and_none_is_replaced() {
    let (sandbox, (scene, sounds)) = (Sandbox::new(), meeting());
    for suffix in ["", "-2"] {
        sandbox.listen(&scene, "--segments talk");
        for (end, sound) in sandbox.events("segment_end").iter().zip(&sounds) {
            let (start_s, end_s) = (number(&end["start_s"]), number(&end["end_s"]));
            assert_eq!(end["path"], format!("talk/{start_s:010.3}-{}{suffix}.wav", end["id"]));
            let audio = from_pcm16(&sandbox.read(end["path"].as_str().unwrap())[80..]);
            let wanted = &sound[((start_s - 0.15) * 16e3).round() as usize
                ..((end_s + 0.15).min(9.0) * 16e3).round() as usize];
            assert!(
                audio.len() == wanted.len() && sdr_db(wanted, &audio) > 15.0,
                "{end}: {} dB",
                sdr_db(wanted, &audio)
            );
        }
    }
    assert_eq!(std::fs::read_dir(sandbox.path("talk")).unwrap().count(), 8);
    sandbox.refuses("demo --headless --segments in.wav", "cannot make the folder in.wav");
}

#[test]
fn rttm_has_a_line_for_each_segment_of_speech() {
    let sandbox = Sandbox::new().with("our talk.wav", meeting().0.wav());
    let mut replay =
        sandbox.command("replay --array respeaker-4mic-hat --headless --log log.jsonl --rttm who.rttm");
    assert!(replay.arg("our talk.wav").output().unwrap().status.success());
    let line = |end: &Value| {
        let (start_s, end_s) = (number(&end["start_s"]), number(&end["end_s"]));
        format!("SPEAKER our_talk 1 {start_s:.3} {:.3} <NA> <NA> {} <NA> <NA>\n", end_s - start_s, end["id"])
    };
    assert_eq!(
        sandbox.text("who.rttm"),
        sandbox.events("segment_end")[..3].iter().map(line).collect::<String>()
    );
    sandbox.refuses("replay who.rttm --array respeaker-4mic-hat --rttm who.rttm", "is also an input");
}

#[test]
fn live_segments_are_written_as_they_end_and_an_earlier_rttm_is_kept() {
    let sandbox = Sandbox::new().with("who.rttm", "earlier");
    let scene = Scene::around(&preset("respeaker-4mic-hat"), 2.0).sound(40.0, 0.2, &voices()[0][..16_000]);
    sandbox.card("array", "Array", (4, 16000, "S16_LE"), &scene.pcm16());
    let live = "live --array respeaker-4mic-hat --device array --headless --log log.jsonl --segments talk --rttm who.rttm";
    let running = Running::spawn(&mut sandbox.command(live));
    crate::rig::wait_until("the second segment", || sandbox.events("segment_start").len() > 1);
    let first = &sandbox.events("segment_end")[0];
    assert!(level_db(&from_pcm16(&sandbox.read(first["path"].as_str().unwrap())[80..]), 0.0..1.0) > -35.0);
    running.end_with("TERM");
    let ends = sandbox.events("segment_end");
    assert!(
        ends.len() == sandbox.events("segment_start").len() && ends.iter().all(|end| end["path"].is_string())
    );
    assert!(sandbox.text("who.rttm") == "earlier" && sandbox.text("who-2.rttm").starts_with("SPEAKER"));
}

#[test]
fn someone_who_is_quiet_for_five_minutes_keeps_their_id_unless_the_memory_is_shorter() {
    let scene = Scene::around(&preset("respeaker-4mic-hat"), 2.0).sound(40.0, 0.0, &voices()[0][..16_000]);
    let default_s = PipelineOptions::default().locate.memory_s;
    for (memory_s, wanted_ids) in [(default_s, [1, 1]), (240.0, [1, 2]), (0.0, [1, 2])] {
        let mut options = PipelineOptions::default();
        (options.locate.backend, options.locate.memory_s) = (Backend::Cpu, memory_s);
        let (mut pipeline, mut ids) = (Pipeline::new(&scene.array, 16000, 4, &options).unwrap(), Vec::new());
        for mut block in [&scene.samples[..]; 2] {
            while let Some(hop) = pipeline.next_hop(&mut block).unwrap() {
                ids.extend(hop.events().iter().filter_map(|event| {
                    if let Event::SegmentEnd { id, .. } = event { Some(*id) } else { None }
                }));
            }
            pipeline.skip(300 * 16000);
        }
        assert_eq!(ids, wanted_ids, "{memory_s} s");
    }
    Sandbox::new().refuses("demo --headless --memory -1", "give 0 to 86400");
}
