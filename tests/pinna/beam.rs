//! The beam: decibels toward the target and away from it, and the files that it writes.

use pinna::{Array, Backend, BeamMethod, BeamOptions, Beamformer, Locator, Steer};

use crate::program::{Sandbox, demo_voice, lines};
use crate::rig::Running;
use crate::scene::{Scene, first_mic, from_pcm16, level_db, options, preset, sphere};

const METHODS: [BeamMethod; 3] = [BeamMethod::DelaySum, BeamMethod::Superdirective, BeamMethod::Mvdr];

fn toward(azimuth_deg: f32, elevation_deg: f32) -> Steer {
    Steer::Toward { azimuth_deg, elevation_deg: Some(elevation_deg) }
}

fn settings(method: BeamMethod, post_filter: bool, steer: Steer) -> BeamOptions {
    let mut options = BeamOptions::default();
    (options.method, options.post_filter, options.steer) = (method, post_filter, steer);
    options
}

/// The beam's output, with a locator that tells it the sources.
fn listen(scene: &Scene, beam: &BeamOptions) -> Vec<f32> {
    let mut locator =
        Locator::new(&scene.array, scene.rate_hz, scene.channels, &options(Backend::Cpu)).unwrap();
    let (mut beam, mut out) =
        (Beamformer::new(&scene.array, scene.rate_hz, scene.channels, beam).unwrap(), Vec::new());
    for block in scene.samples.chunks(256 * scene.channels) {
        beam.process(block, &mut out).unwrap();
        locator.process(block, |estimate| beam.follow(estimate.sources)).unwrap();
    }
    beam.finish(&mut out).unwrap();
    out
}

fn gain_db(array: &Array, source_deg: f32, beam: &BeamOptions) -> f32 {
    let scene = Scene::around(array, 2.0).talker(source_deg, 20.0, 0.0..2.0);
    level_db(&listen(&scene, beam), 0.5..2.0) - level_db(&first_mic(&scene), 0.5..2.0)
}

#[test]
fn the_target_passes_at_unit_gain() {
    for array in
        [preset("respeaker-2mic"), preset("respeaker-usb-v2"), preset("minidsp-uma16-v2"), sphere(5, 0.3)]
    {
        for (method, post_filter) in METHODS.into_iter().flat_map(|method| [(method, false), (method, true)])
        {
            let gain_db = gain_db(&array, 50.0, &settings(method, post_filter, toward(50.0, 20.0)));
            assert!(gain_db.abs() < 0.5, "{}, {method:?}, {post_filter}: {gain_db} dB", array.name());
        }
    }
}

#[test]
fn another_direction_is_rejected_most_by_the_adaptive_beam() {
    let rejection_db = |method, post_filter| {
        -gain_db(&preset("respeaker-6mic"), 170.0, &settings(method, post_filter, toward(50.0, 20.0)))
    };
    let [delay_sum, superdirective, mvdr] = METHODS.map(|method| rejection_db(method, false));
    assert!(delay_sum > 5.0 && superdirective > 7.0 && mvdr > 20.0, "{delay_sum} {superdirective} {mvdr}");
    assert!(rejection_db(BeamMethod::Mvdr, true) > mvdr + 6.0);
}

#[test]
fn a_rotated_array_and_a_line_are_steered_in_the_reported_frame() {
    let beam = |azimuth_deg| settings(BeamMethod::Mvdr, true, toward(azimuth_deg, 20.0));
    assert!(
        gain_db(&preset("respeaker-6mic").with_rotation_deg(90.0).unwrap(), 50.0, &beam(140.0)).abs() < 0.5
    );
    assert!(gain_db(&preset("respeaker-4mic-linear"), 50.0, &beam(-50.0)).abs() < 0.5);
}

#[test]
fn the_output_has_the_inputs_length_and_timing_at_any_rate() {
    for rate_hz in [8000, 16000, 44100, 48000] {
        let empty = Scene::new(&preset("respeaker-4mic-hat"), rate_hz, 4, 1.0);
        let mut click = vec![0.0; empty.len()];
        click[rate_hz as usize / 2] = 1.0;
        let out = listen(&empty.wave(10.0, 0.0, click), &settings(BeamMethod::Mvdr, true, toward(10.0, 0.0)));
        let peak = (0..out.len()).max_by(|&a, &b| out[a].total_cmp(&out[b])).unwrap();
        assert!(
            out.len() == 16000 && peak.abs_diff(8000) <= 1,
            "{rate_hz} Hz: {} samples, peak at {peak}",
            out.len()
        );
    }
}

#[test]
fn it_gives_each_sample_within_its_stated_delay_and_never_changes_it() {
    let scene = Scene::new(&preset("respeaker-4mic-hat"), 44100, 4, 0.5).talker(10.0, 0.0, 0.0..0.5);
    let beam = || {
        Beamformer::new(&scene.array, 44100, 4, &settings(BeamMethod::Mvdr, true, toward(10.0, 0.0))).unwrap()
    };
    let (mut at_once, mut trickled, mut trickling) = (Vec::new(), Vec::new(), beam());
    beam().process(&scene.samples, &mut at_once).unwrap();
    for (taken, instant) in scene.samples.chunks(4).enumerate() {
        trickling.process(instant, &mut trickled).unwrap();
        assert!(taken as f64 / 44100.0 - trickled.len() as f64 / 16000.0 <= trickling.delay_s());
    }
    assert!(trickling.delay_s() <= 0.08 && trickled == at_once);
}

#[test]
fn steering_anew_does_not_click() {
    let tone = (0..16000).map(|n| 0.5 * (std::f32::consts::TAU * 1000.0 * n as f32 / 16e3).sin()).collect();
    let scene = Scene::around(&preset("respeaker-6mic"), 1.0).wave(50.0, 0.0, tone);
    let (mut beam, mut out) =
        (Beamformer::new(&scene.array, 16000, 6, &BeamOptions::default()).unwrap(), Vec::new());
    for (block, azimuth_deg) in scene.samples.chunks(6 * 3200).zip([50.0, 230.0, 50.0, 140.0, 50.0]) {
        beam.steer(toward(azimuth_deg, 0.0)).unwrap();
        beam.process(block, &mut out).unwrap();
    }
    // This filter removes the tone, and leaves any jump in it.
    let notch = 2.0 * (std::f32::consts::TAU / 16.0).cos();
    let worst = out[1600..].windows(3).map(|w| (w[0] - notch * w[1] + w[2]).abs()).fold(0.0, f32::max);
    assert!(worst < 0.01 && level_db(&out, 0.28..0.33) < level_db(&out, 0.48..0.53) - 10.0, "{worst}");
}

#[test]
fn tracking_stays_with_one_talker_until_it_stops() {
    let array = preset("respeaker-6mic");
    let first = || Scene::around(&array, 6.0).talker(40.0, 10.0, 0.0..3.5);
    let both = first().talker(200.0, 10.0, 1.0..6.0);
    let (out, alone) = (listen(&both, &BeamOptions::default()), listen(&first(), &BeamOptions::default()));
    let difference: Vec<f32> = out.iter().zip(&alone).map(|(a, b)| a - b).collect();
    // The first second of the other's turn is heard too, in case it is a change of turns.
    assert!(level_db(&difference, 2.2..3.4) < level_db(&alone, 2.2..3.4) - 10.0);
    assert!((level_db(&out, 4.8..6.0) - level_db(&first_mic(&both), 4.8..6.0)).abs() < 0.5);
}

#[test]
fn silence_clipping_equal_channels_and_a_dead_microphone_do_no_harm() {
    let faults: [fn(&mut [f32]); 5] = [
        |instant| instant.fill(0.0),
        |instant| instant.iter_mut().for_each(|sample| *sample = (*sample * 50.0).clamp(-1.0, 1.0)),
        |instant| instant.fill(instant[0]),
        |instant| instant[2] = 0.0,
        |instant| instant[1] = f32::NAN,
    ];
    for (index, fault) in faults.into_iter().enumerate() {
        let mut scene = Scene::around(&preset("respeaker-4mic-hat"), 2.0).talker(50.0, 20.0, 0.0..2.0);
        scene.samples.chunks_mut(4).for_each(fault);
        for method in METHODS.into_iter().chain([BeamMethod::Learned]) {
            let out = listen(&scene, &settings(method, true, toward(50.0, 20.0)));
            let (level_db, input_db) = (level_db(&out, 0.7..2.0), level_db(&first_mic(&scene), 0.7..2.0));
            assert!(
                out.iter().all(|sample| sample.is_finite()) && level_db <= input_db + 0.5,
                "fault {index}, {method:?}"
            );
            assert!(
                index < 3 || level_db > input_db - 0.5,
                "fault {index}, {method:?}: {level_db} dB of {input_db}"
            );
        }
    }
}

const REPLAY: &str = "replay in.wav --array respeaker-6mic --headless";

fn two_talkers() -> Scene {
    Scene::around(&preset("respeaker-6mic"), 6.0)
        .talker(40.0, 10.0, 0.5..2.0)
        .talker(200.0, 10.0, 2.5..4.0)
        .talker(40.0, 10.0, 4.5..6.0)
}

#[test]
fn the_file_and_the_pipe_get_the_same_samples_and_loud_ones_do_not_wrap() {
    let scene = two_talkers();
    let loud: Vec<u8> = scene.samples.iter().flat_map(|sample| (sample * 100.0).to_le_bytes()).collect();
    let sandbox = Sandbox::new()
        .with("in.wav", scene.wav())
        .with("loud.wav", crate::scene::wav(3, 32, 16000, 6, &loud));
    sandbox.succeed(&format!("{REPLAY} --beam out.wav --steer 200"));
    let piped = sandbox.succeed(&format!("{REPLAY} --beam - --steer 200")).stdout;
    assert!(piped.len() == 2 * scene.len() && sandbox.read("out.wav")[80..] == piped);
    let beam = from_pcm16(&piped);
    assert!(level_db(&beam, 2.7..4.0) > level_db(&beam, 4.7..6.0) + 20.0);

    let clipped = from_pcm16(
        &sandbox.succeed("replay loud.wav --array respeaker-6mic --headless --beam - --steer 200").stdout,
    );
    assert!(
        beam.iter()
            .zip(clipped)
            .filter(|(quiet, _)| quiet.abs() > 0.03)
            .all(|(quiet, loud)| quiet.signum() * loud > 0.99)
    );
    sandbox.refuses(&format!("{REPLAY} --beam - --log -"), "both go to -");
    sandbox.refuses(&format!("{REPLAY} --beam in.wav"), "is also an input");
    sandbox.refuses(&format!("{REPLAY} --beam out.wav --steer 10,95"), "elevation from -90 to 90");
}

#[test]
fn split_gives_each_source_a_file_on_the_logs_clock_with_its_first_syllable() {
    let (scene, sandbox) = (two_talkers(), Sandbox::new());
    let sandbox = sandbox.with("in.wav", scene.wav());
    let log = lines(&sandbox.succeed(&format!("{REPLAY} --split voices --log -")).text());
    let files: Vec<_> = log.iter().filter(|line| line["event"] == "source_file").collect();
    assert_eq!(
        files.iter().map(|file| &file["path"]).collect::<Vec<_>>(),
        ["voices/source-1.wav", "voices/source-2.wav"]
    );

    let heard = first_mic(&scene);
    for (file, own_s, other_s) in
        [(files[0], [0.5..0.8, 4.5..5.9], 2.7..4.0), (files[1], [2.5..2.8, 2.8..4.0], 4.5..4.6)]
    {
        let mut audio = vec![0.0; (file["start_s"].as_f64().unwrap() * 16e3).round() as usize];
        audio.extend(from_pcm16(&sandbox.read(file["path"].as_str().unwrap())[80..]));
        audio.resize(heard.len(), 0.0);
        assert!(
            own_s
                .iter()
                .all(|own_s| (level_db(&audio, own_s.clone()) - level_db(&heard, own_s.clone())).abs() < 0.5),
            "{file}"
        );
        assert!(level_db(&audio, other_s.clone()) < level_db(&heard, other_s) - 10.0, "{file}");
    }
    sandbox.refuses("replay voices/source-1.wav --array respeaker-6mic --split voices", "is also an input");
}

#[test]
fn an_id_that_returns_after_being_hidden_for_over_a_minute_goes_on_in_its_file() {
    let (voice, mut rng) = (demo_voice(2.5), fastrand::Rng::with_seed(2));
    let television = Vec::from_iter((0..66 * 16000).map(|_| 0.05 * (rng.f32() - 0.5)));
    let scene = Scene::around(&preset("respeaker-4mic-hat"), 71.0).wave(
        60.0,
        10.0,
        [&voice[..], &television, &voice].concat(),
    );
    let sandbox = Sandbox::new().with("in.wav", scene.wav());
    sandbox.succeed(
        "replay in.wav --array respeaker-4mic-hat --headless --only speech --split . --log log.jsonl",
    );

    let files = sandbox.events("source_file");
    assert!(files.len() == 1 && files[0]["id"] == 1, "{files:?}");
    let mut audio = vec![0.0; (files[0]["start_s"].as_f64().unwrap() * 16e3).round() as usize];
    audio.extend(from_pcm16(&sandbox.read("source-1.wav")[80..]));
    assert_eq!(audio.len(), 71 * 16000);
    for speech_s in [0.5..2.4, 69.5..70.9] {
        assert!((level_db(&audio, speech_s.clone()) - level_db(&first_mic(&scene), speech_s)).abs() < 1.0);
    }
}

#[test]
fn play_sends_the_beam_to_a_sound_card() {
    let (scene, sandbox) =
        (Scene::around(&preset("respeaker-6mic"), 2.0).talker(40.0, 10.0, 0.0..2.0), Sandbox::new());
    let sandbox = sandbox.with("in.wav", scene.wav());
    let _server = sandbox.pulse_server(&Scene::new(&scene.array, 48000, 2, 0.0));
    sandbox.own_input(
        "headphones",
        &format!("type pulse server \"unix:{}\" device mic", sandbox.path("socket").display()),
    );
    let recorder =
        Running::spawn(&mut sandbox.command(
            "live --array respeaker-2mic --device mic --headless --record heard.wav --log log.jsonl",
        ));
    sandbox.wait_for_estimates(0.2);
    sandbox.succeed(&format!("{REPLAY} --steer 40,10 --play headphones"));
    sandbox.wait_for_estimates(0.5);
    recorder.end_with("TERM");

    let left: Vec<u8> =
        sandbox.read("heard.wav")[80..].chunks(8).flat_map(|instant| [instant[2], instant[3]]).collect();
    let energy = |audio: &[f32]| audio.iter().map(|sample| sample * sample).sum::<f32>();
    // The two resamplers on the way take the top of the band.
    let share = energy(&from_pcm16(&left)) / energy(&first_mic(&scene));
    assert!((0.5..1.0).contains(&share), "{share}");
    sandbox.refuses(&format!("{REPLAY} --play trombone"), "no output is called");
}
