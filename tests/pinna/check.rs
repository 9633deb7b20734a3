//! `pinna check`: each fault is put into a known scene, and must be named and cured.

use pinna::Array;

use crate::program::{Run, Sandbox, estimates};
use crate::scene::{Scene, array, preset, sphere, unit_vector, voices, wav};

const RESPEAKER: &str = "respeaker-usb-v2";

fn talker(array: &Array, azimuth_deg: f32) -> Scene {
    Scene::around(array, 1.5).talker(azimuth_deg, 10.0, 0.0..1.5)
}

fn ring(mics: usize, radius_m: f32) -> Array {
    array((0..mics).map(|i| unit_vector(360.0 * i as f32 / mics as f32, 0.0).map(|part| part * radius_m)))
}

fn file(array: &Array) -> String {
    let table =
        |mic: &pinna::Mic| format!("[[mic]]\nchannel = {}\nposition_m = {:?}\n", mic.channel, mic.position_m);
    array.mics().iter().map(table).collect()
}

/// Changes the samples of each instant.
fn edit(mut scene: Scene, change: impl FnMut(&mut [f32])) -> Scene {
    scene.samples.chunks_mut(scene.channels).for_each(change);
    scene
}

fn check(scene: &Scene, array_file: &str, flags: &str) -> Run {
    let recording = wav(3, 32, scene.rate_hz, scene.channels, bytemuck::cast_slice(&scene.samples));
    let sandbox = Sandbox::new().with("in.wav", recording).with("array.toml", array_file);
    sandbox.run(&format!("check in.wav --array array.toml {flags}"))
}

fn assert_says(run: &Run, status: i32, words: &str) {
    assert!(run.status == status && run.stderr.contains(words), "status {}: {}", run.status, run.stderr);
}

/// Asserts the fault, and that the corrected file passes. Returns its array.
fn corrected(scene: &Scene, array_file: &str, flags: &str, words: &str) -> Array {
    let run = check(scene, array_file, flags);
    assert_says(&run, 1, words);
    assert_says(&check(scene, &run.text(), flags), 0, "All is well");
    Array::from_toml(&run.text()).unwrap()
}

fn channels(array: &Array) -> Vec<usize> {
    array.mics().iter().map(|mic| mic.channel).collect()
}

#[test]
fn a_sound_array_passes_whatever_its_other_channels_carry() {
    let scene = edit(talker(&preset(RESPEAKER), 70.0), |instant| instant[5] = 0.0);
    let run = Sandbox::new().with("in.wav", scene.wav()).run(&format!("check in.wav --array {RESPEAKER}"));
    assert_says(&run, 0, "5    -inf  reference");
    assert_says(&run, 0, "no microphone");
    // Uniform noise 0.4 wide has −18.8 dBFS, and half sines take 6 dB of that.
    let level_dbfs: f32 =
        run.stderr.lines().nth(2).unwrap().split_whitespace().nth(1).unwrap().parse().unwrap();
    assert!((level_dbfs + 24.8).abs() < 0.7 && run.stdout.is_empty(), "{}", run.stderr);
}

#[test]
fn each_broken_channel_is_named() {
    let (square, mut rng) = (ring(4, 0.04), fastrand::Rng::with_seed(1));
    let expect = |words: &str, change: &mut dyn FnMut(&mut [f32])| {
        let run = check(&edit(talker(&square, 70.0), change), &file(&square), "");
        assert_says(&run, 1, words);
        assert_eq!(run.stderr.matches("Channel ").count(), 1, "{}", run.stderr);
    };
    expect("Channel 2 is dead", &mut |instant| instant[2] = 0.1);
    expect("Channel 0 is dead", &mut |instant| instant[0] = f32::NAN);
    expect("Channel 1 is clipped", &mut |instant| instant[1] = instant[1].clamp(-0.1, 0.1));
    expect("Channel 3 is a duplicate of channel 1", &mut |instant| instant[3] = 0.5 * instant[1]);
    expect("Channel 0 carries only noise", &mut |instant| instant[0] = 0.2 * (rng.f32() - 0.5));
    expect("Channel 2 has the opposite polarity", &mut |instant| instant[2] *= -1.0);
    let mut gains = (0..).map(|n| f32::from(n < 12000));
    expect("Channel 1 is dead for 4", &mut |instant| instant[1] *= gains.next().unwrap());
}

#[test]
fn of_two_microphones_the_one_that_hisses_is_named() {
    let (pair, mut rng) = (ring(2, 0.05), fastrand::Rng::with_seed(1));
    let scene = edit(talker(&pair, 70.0), |instant| instant[1] = 0.1 * (rng.f32() - 0.5));
    assert_says(&check(&scene, &file(&pair), ""), 1, "Channel 1 carries only noise");
}

#[test]
fn silence_hiss_and_diffuse_noise_are_too_little_to_judge() {
    let square = ring(4, 0.04);
    let hiss = || Scene::around(&square, 1.5);
    for scene in [
        edit(hiss(), |instant| instant.fill(0.0)),
        hiss(),
        hiss().diffuse_noise(),
        Scene::around(&square, 0.01),
    ] {
        assert_says(&check(&scene, &file(&square), ""), 3, "too little sound");
    }
}

#[test]
fn a_faint_recording_with_an_offset_and_nans_passes() {
    let (square, mut count) = (ring(4, 0.04), 0);
    let scene = edit(Scene::new(&square, 44100, 4, 1.5).talker(200.0, 0.0, 0.0..1.5), |instant| {
        count += 1;
        instant.iter_mut().for_each(|sample| *sample = 0.01 + 1e-4 * *sample);
        if count % 5000 == 0 {
            instant.fill(f32::NAN);
        }
    });
    assert_says(&check(&scene, &file(&square), "--expect 200"), 0, "as expected");
}

#[test]
fn a_swap_is_undone_on_a_line_a_ring_and_a_sphere() {
    let line = array((0..6).map(|i| [0.04 * i as f32, 0.0, 0.0]));
    // The scene has no reflections, so the two must be microphones that the sound reaches at different times.
    for (array, first) in [(line, 1), (ring(6, 0.05), 1), (sphere(32, 0.1), 10)] {
        let scene = edit(talker(&array, 20.0), |instant| instant.swap(first, first + 1));
        let mut wired = channels(&array);
        wired.swap(first, first + 1);
        let cure = corrected(&scene, &format!("name = 'a \"b\"'\n{}", file(&array)), "", "swapped");
        assert_eq!((channels(&cure), cure.name()), (wired, "a \"b\""));
    }
}

#[test]
fn an_array_stated_at_half_its_size_is_scaled() {
    let cure =
        corrected(&talker(&ring(6, 0.06), 20.0), &file(&ring(6, 0.03)), "", "longer than the stated size");
    assert!((cure.mics()[0].position_m[0] - 0.06).abs() < 0.003, "{cure:?}");
}

#[test]
fn expect_settles_a_rotation_or_a_mirror() {
    let square = ring(4, 0.04);
    let turned = edit(talker(&square, 20.0), |instant| instant.rotate_right(1));
    assert_says(&check(&turned, &file(&square), ""), 0, "--expect");
    assert_eq!(channels(&corrected(&turned, &file(&square), "--expect 20", "heard at 110°")), [1, 2, 3, 0]);

    let mirrored = edit(talker(&square, 20.0), |instant| instant.swap(1, 3));
    let cure = corrected(&mirrored, &file(&square), "--expect 20", "cannot tell a mirror from a rotation");
    assert_eq!(channels(&cure), [0, 3, 2, 1]);
}

#[test]
fn expect_is_in_the_reported_frame_and_finds_any_rotation() {
    let crooked = array([[0.0, 0.0, 0.0], [0.12, 0.0, 0.0], [0.02, 0.07, 0.0], [-0.04, -0.02, 0.0]]);
    let (scene, text) = (talker(&crooked, 20.0), format!("rotation_deg = 30\n{}", file(&crooked)));
    assert_says(&check(&scene, &text, "--expect 50"), 0, "as expected");
    corrected(&scene, &text, "--expect -200", "rotation_deg = 140");
    assert_says(&check(&scene, &text, "--expect nan"), 2, "give a number");
}

/// A real voice in a room, whose reflections are dense enough to come from all around.
fn room(array: &Array, azimuth_deg: f32) -> Scene {
    let [voice, _] = voices();
    let reflected: Vec<f32> = voice.iter().map(|sample| 0.7 * sample).collect();
    let direct = Scene::around(array, 4.0).sound(azimuth_deg, 0.0, &voice);
    (0..6).fold(direct, |scene, _| scene.reverberation(&reflected))
}

/// Delays a channel by whole samples, whose number may change with the time.
fn delayed(mut scene: Scene, channel: usize, late: impl Fn(usize) -> usize) -> Scene {
    for instant in (0..scene.len()).rev() {
        let earlier = instant.saturating_sub(late(instant));
        scene.samples[instant * scene.channels + channel] = scene.samples[earlier * scene.channels + channel];
    }
    scene
}

/// Asserts that with the array file that `run` has printed, `scene` has one source, where it should be.
fn assert_cured(scene: &Scene, run: &Run, azimuth_deg: f32) {
    let sandbox = Sandbox::new().with("in.wav", scene.wav()).with("array.toml", &run.stdout);
    let log = estimates(&sandbox.succeed("replay in.wav --array array.toml --log -").text());
    let heard: Vec<f32> = log.into_iter().flat_map(|estimate| estimate.azimuths_deg).collect();
    assert!(heard.len() > 20 && heard.iter().all(|heard| (heard - azimuth_deg).abs() < 8.0), "{heard:?}");
    assert_says(&check(scene, &run.text(), ""), 0, "All is well");
}

#[test]
fn late_channels_get_their_delays() {
    for (array, lates) in [
        (ring(4, 0.032), &[0, 1, 0, 1][..]),
        (ring(4, 0.032), &[2, 2, 0, 0]),
        (ring(2, 0.029), &[0, 1]),
        (ring(4, 0.032), &[0, 0, 64, 0]),
    ] {
        let scene = lates
            .iter()
            .enumerate()
            .fold(room(&array, 70.0), |scene, (channel, &late)| delayed(scene, channel, |_| late));
        let run = check(&scene, &file(&array), "");
        assert_says(&run, 1, "Some channels are late");
        let text = run.text();
        let stated = text.split("[[mic]]").skip(1).map(|table| value(table, "delay_s") * 16e3);
        assert!(
            stated.zip(lates).all(|(stated, &late)| (stated - late as f32).abs() < 0.2),
            "{lates:?}: {text}"
        );
        assert_cured(&scene, &run, 70.0);
    }
}

/// The number after `key`, or 0.
fn value(text: &str, key: &str) -> f32 {
    text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(" = ")?.parse().ok()).unwrap_or(0.0)
}

#[test]
fn a_soft_channel_gets_its_gain() {
    let square = ring(4, 0.04);
    let scene = edit(room(&square, 70.0), |instant| instant[2] *= 0.25);
    let run = check(&scene, &file(&square), "");
    assert_says(&run, 1, "much louder");
    assert!(
        (value(run.text().split("[[mic]]").nth(3).unwrap(), "gain_db") + 12.0).abs() < 0.7,
        "{}",
        run.text()
    );
    assert_cured(&scene, &run, 70.0);
}

#[test]
fn channels_that_drift_apart_are_named_as_unsynchronised_cards() {
    let square = ring(4, 0.032);
    let scene =
        (2..4).fold(room(&square, 70.0), |scene, channel| delayed(scene, channel, |instant| instant / 5000));
    let run = check(&scene, &file(&square), "");
    assert_says(&run, 1, "unsynchronised cards");
    let ppm: f32 = run.stderr.split_once(" ppm").unwrap().0.rsplit(' ').next().unwrap().parse().unwrap();
    assert!((ppm - 200.0).abs() < 20.0 && run.stdout.is_empty(), "{}", run.stderr);
}

#[test]
fn shifted_slots_are_named_with_or_without_silent_ones() {
    let hat = ring(6, 0.0463);
    let scene = edit(Scene::new(&hat, 16000, 8, 1.5).talker(70.0, 10.0, 0.0..1.5), |instant| {
        instant[6..].fill(0.0);
        instant.rotate_right(3);
    });
    let run = check(&scene, &format!("channels = 8\n{}", file(&hat)), "");
    assert_says(&run, 1, "slots are shifted by 3");
    assert_cured(&scene, &run, 70.0);

    let line = array((0..6).map(|i| [0.04 * i as f32, 0.0, 0.0]));
    let scene = edit(talker(&line, 40.0), |instant| instant.rotate_right(2));
    let run = check(&scene, &file(&line), "");
    assert_says(&run, 1, "slots are shifted by 2");
    assert_cured(&scene, &run, 40.0);
}

#[test]
fn an_array_in_a_housing_keeps_its_positions_and_gets_an_acoustic_scale() {
    let (scene, stated) = (talker(&ring(6, 0.07), 20.0), ring(6, 0.05));
    let run = check(&scene, &file(&stated), "");
    assert_says(&run, 1, "around a housing");
    assert_eq!(Array::from_toml(&run.text()).unwrap().mics(), stated.mics());
    assert!((value(&run.text(), "acoustic_scale") - 1.4).abs() < 0.06, "{}", run.text());
    assert_cured(&scene, &run, 20.0);
}
