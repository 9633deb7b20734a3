//! Steady tones, whose reflections soon point anywhere.

use std::f32::consts::TAU;

use crate::scene::{Moment, Scene, azimuth_gap_deg, fan, placed, preset, voices};

/// A sine of `hz`, whose onset is as hard as a buzzer's.
fn tone(hz: f32, seconds: f32) -> Vec<f32> {
    (0..(seconds * 16e3) as usize).map(|n| 0.1 * (TAU * (hz * n as f32 / 16e3).fract()).sin()).collect()
}

fn is_only_at(moment: &Moment, azimuth_deg: f32) -> bool {
    matches!(moment.sources[..], [source] if azimuth_gap_deg(source.azimuth_deg.unwrap(), azimuth_deg) < 8.0)
}

#[test]
fn a_tone_in_a_room_stays_where_it_began_and_goes_when_it_ends() {
    for (hz, azimuth_deg) in [(1130.0, 40.0), (1710.0, 200.0), (2440.0, 290.0)] {
        let (dry, room) = (tone(hz, 7.0), Scene::around(&preset("respeaker-6mic"), 9.5));
        let late = [vec![0.0; 8000], dry.clone()].concat();
        for moment in room.sound(azimuth_deg, 0.5, &dry).reverberation(&late).locate() {
            assert!(
                !(1.0..7.5).contains(&moment.t) || is_only_at(&moment, azimuth_deg),
                "{hz} Hz, {} s",
                moment.t
            );
            assert!(moment.t < 9.0 || moment.sources.is_empty(), "{hz} Hz, {} s", moment.t);
        }
    }
}

#[test]
fn a_tone_that_moves_is_not_kept_where_it_was() {
    let (dry, room) = (tone(1500.0, 3.0), Scene::around(&preset("respeaker-6mic"), 6.5));
    let moments = room.sound(40.0, 0.5, &dry).sound(130.0, 3.5, &dry).locate();
    let at_first = |moment: &Moment| {
        moment.sources.iter().any(|source| azimuth_gap_deg(source.azimuth_deg.unwrap(), 40.0) < 8.0)
    };
    assert!(moments.iter().filter(|moment| (1.0..3.5).contains(&moment.t)).all(at_first));
    assert!(!moments.iter().filter(|moment| moment.t > 5.0).any(at_first));
}

/// Adds `dry` to all channels at once, as the wiring does.
fn with_whine(mut scene: Scene, start_s: f32, dry: &[f32]) -> Scene {
    let whine = placed(dry, start_s, scene.len());
    for (instant, whine) in scene.samples.chunks_mut(scene.channels).zip(whine) {
        instant.iter_mut().for_each(|sample| *sample += whine);
    }
    scene
}

#[test]
fn nothing_is_kept_for_a_tone_that_is_not_its_own_or_has_ended_unheard() {
    let room = || Scene::around(&preset("respeaker-6mic"), 10.0);
    let faint: Vec<f32> = tone(1000.0, 2.0).iter().map(|sample| 0.05 * sample).collect();
    let mut masked = room().sound(40.0, 1.0, &faint);
    let mut rng = fastrand::Rng::with_seed(1);
    masked.samples[40_000 * masked.channels..]
        .iter_mut()
        .for_each(|sample| *sample += 0.3 * (rng.f32() - 0.5));
    for (what, scene) in [
        ("a burst beside a whine", with_whine(room(), 0.0, &tone(1000.0, 10.0)).sound(200.0, 3.0, &fan(0.3))),
        ("a whine that begins", with_whine(room(), 1.0, &tone(1000.0, 9.0))),
        ("a tone that ends under noise", masked),
    ] {
        let late = scene.locate().into_iter().find(|moment| moment.t >= 8.0 && !moment.sources.is_empty());
        assert!(late.is_none(), "{what}: {late:?}");
    }
}

#[test]
fn a_talker_beside_a_tone_is_a_talker() {
    let loud: Vec<f32> = voices()[0].iter().map(|sample| 6.0 * sample).collect();
    let hops_of_speech = |tone: &[f32]| {
        let scene =
            Scene::around(&preset("respeaker-6mic"), 7.0).sound(40.0, 0.5, tone).sound(54.0, 3.0, &loud);
        scene.locate().iter().filter(|moment| moment.sources.iter().any(|source| source.speech > 0.5)).count()
    };
    let (alone, beside) = (hops_of_speech(&[]), hops_of_speech(&tone(1130.0, 6.5)));
    // So near each other the two are one source, which is the tone's before the first word and in the pauses.
    assert!(alone > 50 && 10 * beside > 6 * alone, "{beside} of {alone}");
}
