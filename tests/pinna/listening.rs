//! How well the beam hears real voices that it has not trained on, and sounds that are no voices.

use std::f32::consts::TAU;

use crate::program::Sandbox;
use crate::scene::{Scene, array, fan, level_db, preset, sdr_db, voices};

/// The least SDRs are 0.5 dB below what the shipped weights give. One microphone has −4 to −5 dB.
#[test]
fn a_voice_is_heard_beside_another_in_a_reverberant_room() {
    let [wanted, other] = voices();
    for (name, least_db) in [("respeaker-4mic-hat", 4.8), ("matrix-voice", 3.7)] {
        let scene = Scene::around(&preset(name), 4.0).sound(40.0, 0.0, &wanted).reverberation(&wanted);
        let scene = scene.sound(160.0, 0.0, &other).reverberation(&other);
        let [learned, mvdr] = ["learned", "mvdr"].map(|method| {
            sdr_db(&wanted, &Sandbox::new().listen(&scene, &format!("--steer 40 --beamformer {method}")).0)
        });
        assert!(learned > least_db && learned > mvdr, "{name}: {learned} dB, and {mvdr} dB with mvdr");
    }
}

#[test]
fn no_beam_cancels_its_target_on_an_array_in_a_housing() {
    // The paths are 35% longer than the array says, so the locator puts the talker far too low.
    let (stated, [voice, _]) = (preset("respeaker-4mic-hat"), voices());
    let housed = array(stated.mics().iter().map(|mic| mic.position_m.map(|metres| 1.35 * metres)));
    let mut scene = Scene::around(&housed, 4.0).wave(70.0, 40.0, voice.clone());
    scene.array = stated;
    for method in ["learned", "mvdr"] {
        let (beam, _) = Sandbox::new().listen(&scene, &format!("--steer 70,40 --beamformer {method}"));
        assert!(sdr_db(&voice, &beam) > 15.0, "{method}: {} dB", sdr_db(&voice, &beam));
    }
}

#[test]
fn sounds_that_are_no_speech_come_through_when_the_beam_is_aimed_at_them() {
    let tone = |hz: f32| (0..48_000).map(|n| 0.05 * (TAU * hz * n as f32 / 16e3).sin()).collect();
    let claps =
        fan(3.0).iter().enumerate().map(|(n, noise)| 4.0 * noise * 0.995f32.powi(n as i32 % 8000)).collect();
    for (name, sound) in [("hum", tone(300.0)), ("whine", tone(5000.0)), ("fan", fan(3.0)), ("claps", claps)]
    {
        let scene = Scene::around(&preset("respeaker-4mic-hat"), 3.0).sound(40.0, 0.0, &sound);
        let (beam, _) = Sandbox::new().listen(&scene, "--steer 40,10");
        let gain_db = level_db(&beam, 1.0..3.0) - level_db(&sound, 1.0..3.0);
        assert!(gain_db.abs() < 1.5, "{name}: {gain_db} dB");
    }
}

#[test]
fn without_the_post_filter_the_beam_is_mvdrs() {
    let (scene, sandbox) =
        (Scene::around(&preset("respeaker-4mic-hat"), 1.0).sound(40.0, 0.0, &voices()[0]), Sandbox::new());
    let [linear, mvdr] = ["", "--beamformer mvdr"]
        .map(|method| sandbox.listen(&scene, &format!("--no-post-filter {method}")).0);
    assert!(linear == mvdr && level_db(&linear, 0.5..1.0) > -35.0);
    sandbox.refuses("demo --headless --beam out.wav --no-post-filter --beamformer learned", "never linear");
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_gives_the_cpus_beam_and_segments() {
    let [first, second] = voices();
    let scene = Scene::around(&preset("matrix-voice"), 6.0)
        .sound(40.0, 0.0, &first)
        .sound(160.0, 2.0, &second)
        .diffuse_noise();
    let [cuda, cpu] = ["cuda", "cpu"].map(|backend| {
        let sandbox = Sandbox::new();
        let (beam, log) = sandbox.listen(&scene, &format!("--backend {backend} --segments talk"));
        let ends = log.iter().filter(|line| line["event"] == "segment_end");
        let segments =
            ends.flat_map(|end| crate::scene::from_pcm16(&sandbox.read(end["path"].as_str().unwrap())[80..]));
        beam.into_iter().chain(segments).collect::<Vec<_>>()
    });
    let agreement_db = sdr_db(&cpu, &cuda);
    println!("the engines differ by {:.0} dB", -agreement_db);
    assert!(cuda.len() == cpu.len() && cpu.len() > 12 * 16_000 && agreement_db > 45.0, "{agreement_db} dB");
}
