//! Steady tones, whose reflections soon point anywhere.

use std::f32::consts::TAU;

use crate::scene::{Moment, Scene, azimuth_gap_deg, preset};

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
