//! The device's own loudspeaker is cancelled, and is neither a source nor heard.

use pinna::{Backend, Pipeline, PipelineOptions};
use serde_json::Value;

use crate::program::{Sandbox, estimates, lines};
use crate::rig::Running;
use crate::scene::{
    Scene, azimuth_gap_deg, from_pcm16, level_db, placed, preset, sdr_db, to_pcm16, voices, wav,
};

const ARRAY: &str = "respeaker-usb-v2";
const LOUDSPEAKER_DEG: f32 = 200.0;
/// The very first sound of a loudspeaker can be reported for this long.
const SEARCH_S: f32 = 0.25;

/// What the device plays: a voice, over and over.
fn played(seconds: f32) -> Vec<f32> {
    voices()[1].iter().cycle().take((seconds * 16e3) as usize).map(|sample| 2.0 * sample).collect()
}

/// A quiet room, whose reference channel is digital silence.
fn room(seconds: f32) -> Scene {
    let mut scene = Scene::around(&preset(ARRAY), seconds);
    scene.samples.iter_mut().for_each(|sample| *sample *= 0.1);
    with_reference(scene, &[])
}

fn with_reference(mut scene: Scene, reference: &[f32]) -> Scene {
    let samples = reference.iter().chain(std::iter::repeat(&0.0));
    scene.samples.chunks_mut(6).zip(samples).for_each(|(instant, sample)| instant[5] = *sample);
    scene
}

/// Adds the sound of a loudspeaker that distorts a little, and a reflection of it.
fn with_echo(scene: Scene, azimuth_deg: f32, delay_s: f32, played: &[f32]) -> Scene {
    let scaled =
        |gain: f32| played.iter().map(|sample| gain * (sample - 0.1 * sample.powi(3))).collect::<Vec<_>>();
    scene.sound(azimuth_deg, delay_s, &scaled(1.0)).sound(310.0, delay_s + 0.06, &scaled(0.15))
}

fn playing(seconds: f32, delay_s: f32) -> Scene {
    with_reference(with_echo(room(seconds), LOUDSPEAKER_DEG, delay_s, &played(seconds)), &played(seconds))
}

struct Heard {
    beam: Vec<f32>,
    log: String,
    said: String,
}

impl Heard {
    fn of(sandbox: Sandbox, scene: &Scene, flags: &str) -> Self {
        let sandbox = sandbox.with("in.wav", scene.wav());
        let run =
            sandbox.succeed(&format!("replay in.wav --array {ARRAY} --headless --beam - --log log {flags}"));
        Self { beam: from_pcm16(&run.stdout), log: sandbox.text("log"), said: run.stderr }
    }

    /// Those of all reports once the echo has had time to be found.
    fn azimuths_deg(&self, echo_from_s: f32) -> Vec<f32> {
        let later =
            estimates(&self.log).into_iter().filter(|line| line.t > f64::from(echo_from_s + SEARCH_S));
        later.flat_map(|line| line.azimuths_deg).collect()
    }

    fn removed_db(&self, time_s: f64) -> f64 {
        removed_db(&lines(&self.log), time_s)
    }

    /// All but the start line, which names the references.
    fn results(&self) -> (&[f32], Vec<&str>) {
        (&self.beam, self.log.lines().skip(1).collect())
    }
}

fn hear(scene: &Scene, flags: &str) -> Heard {
    Heard::of(Sandbox::new(), scene, flags)
}

fn removed_db(log: &[Value], time_s: f64) -> f64 {
    let line = log.iter().find(|line| line.get("sources").is_some() && line["t"].as_f64() >= Some(time_s));
    line.unwrap()["echo_removed_db"].as_f64().unwrap_or(0.0)
}

#[test]
fn the_loudspeaker_is_neither_a_source_nor_heard_however_late_it_is() {
    for delay_s in [0.0, 0.03, 0.5] {
        let (scene, aim) = (playing(8.0, delay_s), format!("--steer {LOUDSPEAKER_DEG}"));
        let [cancelled, raw] = ["", "--no-echo-cancel"].map(|flag| hear(&scene, &format!("{aim} {flag}")));
        let reports = [&raw, &cancelled].map(|heard| heard.azimuths_deg(delay_s).len());
        assert!(reports[0] > 100 && reports[1] == 0, "{delay_s}: {reports:?}");
        let quieter_db = level_db(&raw.beam, 2.0..7.0) - level_db(&cancelled.beam, 2.0..7.0);
        let removed_db = cancelled.removed_db(7.0);
        assert!(quieter_db > 40.0 && removed_db > 25.0, "{delay_s}: {quieter_db} dB, {removed_db} dB");
        assert!(cancelled.beam.len() == scene.len() && !cancelled.said.contains("warning"));
    }
}

#[test]
fn a_fainter_talker_is_found_and_heard_even_in_the_loudspeakers_direction() {
    let voice = &voices()[0];
    for azimuth_deg in [60.0, LOUDSPEAKER_DEG] {
        let heard = hear(&playing(8.0, 0.002).sound(azimuth_deg, 4.0, voice), "");
        let azimuths_deg = heard.azimuths_deg(0.0);
        assert!(azimuths_deg.len() > 70, "{azimuths_deg:?}");
        assert!(azimuths_deg.iter().all(|&heard_deg| azimuth_gap_deg(heard_deg, azimuth_deg) < 5.0));
        let sdr_db = sdr_db(&placed(voice, 4.0, heard.beam.len()), &heard.beam);
        assert!(sdr_db > 12.0, "{sdr_db} dB at {azimuth_deg}°");
    }
}

#[test]
fn it_recovers_when_the_loudspeaker_is_moved_and_turned_up() {
    let (first, mut second) = (played(4.0), played(9.0));
    second.iter_mut().enumerate().for_each(|(n, sample)| *sample *= if n < first.len() { 0.0 } else { 1.5 });
    let scene = with_echo(with_echo(room(9.0), LOUDSPEAKER_DEG, 0.002, &first), 150.0, 0.0022, &second);
    let scene = with_reference(scene, &played(9.0));
    let [cancelled, raw] = ["", "--no-echo-cancel"]
        .map(|flag| hear(&scene, &format!("--beamformer delay-sum --no-post-filter --steer 0 {flag}")).beam);
    let removed_db = level_db(&raw, 6.0..7.0) - level_db(&cancelled, 6.0..7.0);
    assert!(removed_db > 20.0, "{removed_db} dB");
}

#[test]
fn a_reference_that_is_silent_unrelated_or_missing_changes_nothing() {
    let voice: Vec<f32> = voices()[0].repeat(2);
    let scene = || room(8.0).sound(60.0, 0.0, &voice);
    let plain = hear(&scene(), "--no-echo-cancel");
    let (silent, unrelated) = (hear(&scene(), ""), hear(&with_reference(scene(), &played(8.0)), ""));
    assert!(silent.results() == plain.results() && !silent.said.contains("warning"));
    assert!(unrelated.results() == plain.results());
    assert_eq!(unrelated.said.matches("have no echo of it").count(), 1, "{}", unrelated.said);

    let mut only_mics = scene();
    only_mics.samples = only_mics.samples.chunks(6).flat_map(|instant| &instant[1..5]).copied().collect();
    only_mics.channels = 4;
    assert!(hear(&only_mics, "").results() == plain.results());
}

#[test]
fn a_clipped_reference_or_a_loudspeaker_that_goes_off_makes_nothing_louder() {
    let clipped: Vec<f32> = played(8.0).iter().map(|sample| (20.0 * sample).clamp(-1.0, 0.9999)).collect();
    let goes_off = with_echo(room(8.0), LOUDSPEAKER_DEG, 0.002, &played(4.0));
    for (scene, warnings) in
        [(with_reference(playing(8.0, 0.002), &clipped), 1), (with_reference(goes_off, &played(8.0)), 0)]
    {
        let [cancelled, raw] = ["", "--no-echo-cancel"]
            .map(|flag| hear(&scene, &format!("--beamformer delay-sum --no-post-filter --steer 0 {flag}")));
        for start_s in (0..31).map(|quarter| quarter as f32 / 4.0) {
            let [after_db, before_db] =
                [&cancelled, &raw].map(|heard| level_db(&heard.beam, start_s..start_s + 0.25));
            assert!(after_db < before_db + 1.0, "{after_db} dB against {before_db} dB at {start_s} s");
        }
        assert_eq!(cancelled.said.matches("is clipped").count(), warnings, "{}", cancelled.said);
    }
}

#[test]
fn a_reference_file_of_another_rate_and_clock_is_followed() {
    let (played, scene) = (played(40.0), with_reference(playing(40.0, 0.01), &[]));
    for drift in [-200e-6, 200e-6] {
        // This is a windowed sinc, from 16 kHz to a little more or less than 24 kHz.
        let sample = |n: usize| {
            let time = n as f64 * (1.0 + drift) / 1.5;
            let term = |own: usize| {
                let phase = std::f32::consts::PI * (own as f64 - time) as f32 + 1e-6;
                played[own] * phase.sin() / phase * (phase / 48.0).cos().powi(2)
            };
            ((time as usize).saturating_sub(23)..(time as usize + 24).min(played.len())).map(term).sum()
        };
        let reference: Vec<f32> = (0..40 * 24_000).map(sample).collect();
        let sandbox = Sandbox::new().with("played.wav", wav(1, 16, 24_000, 1, &to_pcm16(&reference)));
        let heard = Heard::of(sandbox, &scene, "--reference played.wav");
        let removed_db = [11.0, 23.0, 39.0].map(|time_s| heard.removed_db(time_s));
        assert!(
            removed_db.iter().all(|&db| db > 20.0) && heard.azimuths_deg(0.0).is_empty(),
            "{drift}: {removed_db:?}"
        );
    }
}

#[test]
fn a_reference_file_that_ends_is_told_once_and_an_unfit_one_is_refused() {
    let scene = with_reference(playing(6.0, 0.01), &[]);
    let sandbox = Sandbox::new().with("short.wav", wav(1, 16, 16_000, 1, &to_pcm16(&played(3.0))));
    let heard = Heard::of(sandbox, &scene, "--reference short.wav");
    assert!(heard.said.matches("gives no more audio").count() == 1 && heard.beam.len() == scene.len());

    let sandbox = Sandbox::new().with("in.wav", scene.wav());
    let replay = format!("replay in.wav --array {ARRAY} --headless");
    sandbox.refuses(&format!("{replay} --reference in.wav"), "has 6 channels; give one or two");
    sandbox.refuses(&format!("{replay} --reference nothing"), "cannot open nothing");
    sandbox.with("kept", "").refuses(&format!("{replay} --reference kept --log kept"), "is also an input");
}

#[test]
fn the_results_do_not_depend_on_the_blocks_and_a_steady_hop_allocates_nothing() {
    let scene = playing(5.0, 0.0).sound(60.0, 1.0, &voices()[0]);
    let run = |block_len: usize, batch_hops| {
        let mut options = PipelineOptions::default();
        (options.beam_audio, options.locate.backend, options.locate.batch_hops) =
            (true, Backend::Cpu, batch_hops);
        let mut pipeline = Pipeline::new(&scene.array, 16_000, 6, &options).unwrap();
        let (mut beam, mut hops, mut allocations) =
            (Vec::<f32>::with_capacity(scene.len()), Vec::with_capacity(200), 0);
        for mut block in scene.samples.chunks(6 * block_len) {
            let counted = allocation_counter::measure(|| {
                while let Some(hop) = pipeline.next_hop(&mut block).unwrap() {
                    beam.extend(hop.beam());
                    hops.push((hop.time_s(), hop.sources().first().copied(), hop.echo_removed_db()));
                }
            });
            allocations += counted.count_total;
        }
        beam.extend(pipeline.finish().beam());
        (beam, hops, allocations)
    };
    let (beam, hops, allocations) = run(100, 1);
    assert!(beam.len() == scene.len() && allocations == 0, "{allocations} allocations");
    assert!(matches!(hops.last(), Some((_, Some(_), Some(_)))));
    assert!(run(30_001, 32) == (beam, hops, 0));
}

#[test]
fn a_sound_servers_monitor_is_cancelled_live_and_the_recording_replays_the_same() {
    let mut scene = playing(7.0, 0.05);
    (0..5).for_each(|_| scene.samples.extend([0.0; 6 * 1600]));
    for reference in ["loudspeaker", "loudspeaker.monitor"] {
        let sandbox = Sandbox::new();
        let server = sandbox.pulse_server(&scene);
        server.split_off_loudspeaker(&sandbox, "lfe");
        let flags = format!("--array {ARRAY} --headless --backend cpu");
        let live =
            format!("live {flags} --device mic --reference {reference} --record raw.wav --log log.jsonl");
        let running = Running::spawn(&mut sandbox.command(&live));
        sandbox.wait_for_estimates(2.0);
        server.play(&scene);
        running.end_with("INT");

        let log = sandbox.logged();
        assert_eq!(log[0]["reference_channels"], serde_json::json!([6, 7]));
        let best_db = log.iter().filter_map(|line| line["echo_removed_db"].as_f64()).fold(0.0, f64::max);
        assert!(best_db > 20.0, "{reference}: {best_db} dB");
        let replayed = lines(&sandbox.succeed(&format!("replay raw.wav {flags} --log -")).text());
        let results = |log: &[Value]| -> Vec<_> {
            let estimates = log.iter().filter(|line| line.get("sources").is_some());
            estimates.map(|line| ["t", "sources", "echo_removed_db"].map(|key| line[key].clone())).collect()
        };
        // A busy machine can lose audio. The live log has no estimates there, and the recording has silence.
        let (live, mut replayed) = (results(&log), results(&replayed));
        if log.iter().any(|line| line.get("lost_s").is_some()) {
            replayed.retain(|estimate| live.iter().any(|other| other[0] == estimate[0]));
        }
        assert_eq!(live.iter().zip(&replayed).find(|(a, b)| a != b), None);
        assert_eq!(live.len(), replayed.len());
    }
}

#[test]
fn check_measures_the_echo_and_names_a_reference_that_is_not_declared() {
    let sandbox = Sandbox::new().with("in.wav", playing(8.0, 0.002).sound(60.0, 4.0, &voices()[0]).wav());
    let declared = sandbox.succeed(&format!("check in.wav --array {ARRAY}")).stderr;
    let hears_the_talker = (58..=62).any(|degrees| declared.contains(&format!("azimuth {degrees}°")));
    assert!(declared.contains("The echo comes 2 ms after") && hears_the_talker, "{declared}");

    let file = sandbox.succeed(&format!("arrays {ARRAY}")).text().replace("reference_channels = [5]", "");
    let sandbox = sandbox.with("array.toml", &file);
    let run = sandbox.run("check in.wav --array array.toml");
    assert!(run.status == 1 && run.stderr.contains("Channel 5 looks like a reference"), "{}", run.stderr);
    assert!(run.text().contains("reference_channels = [5]"));

    // A microphone that the file leaves out predicts the others too.
    let talk = room(4.0).sound(60.0, 0.0, &voices()[0]).reverberation(&voices()[0]);
    let three_mics = &file[..file.rfind("[[mic]]").unwrap()];
    sandbox
        .with("in.wav", talk.wav())
        .with("array.toml", three_mics)
        .succeed("check in.wav --array array.toml");
}
