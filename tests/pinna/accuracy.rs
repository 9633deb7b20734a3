//! F1 in seeded rooms with real voices, which shows at once when a change costs accuracy.

use crate::scene::{Scene, azimuth_gap_deg, preset, sphere, voices};

/// Whether `voice` sounds in the `seconds` before `time_s`.
fn has_sounded(voice: &[f32], time_s: f64, seconds: f64) -> bool {
    let [start, end] = [time_s - seconds, time_s].map(|at_s| ((at_s * 16e3) as usize).min(voice.len()));
    voice[start..end].chunks(320).any(|part| part.iter().map(|sample| sample * sample).sum::<f32>() > 0.08)
}

#[test]
fn the_network_finds_two_talkers_in_a_room() {
    let (voices, mut rng) = (voices(), fastrand::Rng::with_seed(11));
    let arrays =
        [preset("respeaker-4mic-hat"), preset("respeaker-usb-v2"), preset("matrix-voice"), sphere(6, 0.06)];
    // The talkers that were due and found, and the reports that were made and right.
    let [mut due, mut found, mut made, mut right] = [0.0f32; 4];
    for array in &arrays {
        let first_deg = 360.0 * rng.f32();
        let talkers = [(first_deg, &voices[0]), (first_deg + 60.0 + 240.0 * rng.f32(), &voices[1])];
        let room = Scene::around(array, 4.0).diffuse_noise();
        let scene = talkers.iter().fold(room, |scene, &(at_deg, voice)| {
            let loud: Vec<f32> = voice.iter().map(|sample| 2.0 * sample).collect();
            scene.sound(at_deg, 0.0, &loud).reverberation(&loud)
        });
        for moment in scene.locate() {
            made += moment.sources.len() as f32;
            for (at_deg, voice) in talkers {
                let mut azimuths_deg = moment.sources.iter().map(|source| source.azimuth_deg.unwrap());
                let is_reported =
                    azimuths_deg.any(|azimuth_deg| azimuth_gap_deg(azimuth_deg, at_deg) <= 10.0);
                let is_due = has_sounded(voice, moment.t, 0.1) && has_sounded(voice, moment.t - 0.2, 0.2);
                due += f32::from(is_due);
                found += f32::from(is_due && is_reported);
                right += f32::from(is_reported && has_sounded(voice, moment.t, 1.0));
            }
        }
    }
    let f1 = 2.0 / (due / found + made / right);
    assert!(f1 > 0.95, "F1 is {f1}");
}
