//! The library doing the program's job: a pipeline on blocks, and a session on a recording.

use pinna::{
    Array, Backend, Estimator, Event, Hop, Input, Pipeline, PipelineOptions, Sector, Session, Steer,
};
use serde_json::{Value, json};

use crate::program::{Sandbox, lines};
use crate::scene::{Scene, azimuth_gap_deg, first_mic, level_db, preset, to_pcm16};

fn everything() -> PipelineOptions {
    let mut options = PipelineOptions::default();
    options.locate.backend = Backend::Cpu;
    (options.beam_audio, options.source_audio, options.maps) = (true, true, true);
    options
}

fn pipeline_for(scene: &Scene) -> Pipeline {
    Pipeline::new(&scene.array, scene.rate_hz, scene.channels, &everything()).unwrap()
}

fn two_talkers(rate_hz: u32) -> Scene {
    Scene::new(&preset("respeaker-4mic-hat"), rate_hz, 4, 5.0)
        .talker(40.0, 10.0, 0.3..1.5)
        .talker(200.0, 10.0, 1.8..3.0)
        .talker(40.0, 10.0, 3.8..5.0)
}

/// All that some hops held.
#[derive(Debug, Default, PartialEq)]
pub struct Gathered {
    pub estimates: Vec<Value>,
    pub events: Vec<Value>,
    pub beam: Vec<f32>,
    /// For each id from 1 on, when its audio starts, and that audio with its pauses as silence.
    pub voices: Vec<(f64, Vec<f32>)>,
}

impl Gathered {
    pub fn add(&mut self, hop: Hop) {
        let t = (hop.time_s() * 1e6).round() / 1e6;
        let estimate = || json!({"t": t, "sources": hop.sources(), "beam": hop.beam_targets()});
        self.estimates.extend(hop.has_estimate().then(estimate));
        self.events.extend(hop.events().iter().map(|event| json!(event)));
        self.beam.extend(hop.beam());
        for audio in hop.source_audio() {
            self.voices.resize(self.voices.len().max(audio.id as usize), (audio.start_s, Vec::new()));
            let (start_s, samples) = &mut self.voices[audio.id as usize - 1];
            let before = ((audio.start_s - *start_s) * 16e3).round() as usize;
            assert!(before >= samples.len(), "source {} gives a stretch twice", audio.id);
            samples.resize(before, 0.0);
            samples.extend(audio.samples);
        }
    }

    pub fn feed(&mut self, pipeline: &mut Pipeline, mut block: &[f32]) {
        while let Some(hop) = pipeline.next_hop(&mut block).unwrap() {
            self.add(hop);
        }
    }

    /// The whole of `samples`, in blocks of `block_len` samples.
    pub fn from_blocks(pipeline: &mut Pipeline, samples: &[f32], block_len: usize) -> Self {
        let mut gathered = Self::default();
        for (index, block) in samples.chunks(block_len).enumerate() {
            gathered.feed(pipeline, block);
            if index % 3 == 1 {
                gathered.add(pipeline.flush());
            }
        }
        gathered.add(pipeline.finish());
        gathered
    }

    /// The ids of the events of this kind, in order.
    fn ids(&self, kind: &str) -> Vec<u64> {
        self.events
            .iter()
            .filter(|event| event["event"] == kind)
            .map(|event| event["id"].as_u64().unwrap())
            .collect()
    }
}

#[test]
fn the_library_gives_the_programs_bytes_however_the_input_is_cut() {
    for rate_hz in [16000, 44100, 48000] {
        let mut scene = two_talkers(rate_hz);
        let sandbox = Sandbox::new().with("in.wav", scene.wav());
        scene.samples.iter_mut().for_each(|sample| *sample = (*sample * 32768.0).trunc() / 32768.0);
        let run = "replay in.wav --array respeaker-4mic-hat --headless --backend cpu --log - --beam beam.wav --split .";
        let log = lines(&sandbox.succeed(run).text());

        let input = Input::recording(sandbox.path("in.wav")).unwrap();
        assert_eq!((input.rate_hz(), input.channels()), (rate_hz, 4));
        let (mut session, mut whole) =
            (Session::new(input, &scene.array, &everything()).unwrap(), Gathered::default());
        while let Some(hop) = session.next_hop().unwrap() {
            whole.add(hop);
        }
        assert!(log.iter().filter(|line| line.get("sources").is_some()).eq(&whole.estimates));
        assert!(whole.beam.len() == 5 * 16000 && sandbox.read("beam.wav")[80..] == to_pcm16(&whole.beam));
        for (id, (_, audio)) in (1..).zip(&whole.voices) {
            assert!(sandbox.read(&format!("source-{id}.wav"))[80..] == to_pcm16(audio), "source {id}");
        }
        assert_eq!(whole.voices.len(), 2);

        // One pipeline serves for all, so a reset must leave nothing behind.
        let mut pipeline = pipeline_for(&scene);
        for block_len in [scene.len(), 1, 160, 4099] {
            let cut = Gathered::from_blocks(&mut pipeline, &scene.samples, 4 * block_len);
            assert!(cut == whole, "{rate_hz} Hz in blocks of {block_len}");
            pipeline.reset();
            assert_eq!(pipeline.flush().events(), [Event::Reset]);
        }
    }
}

#[test]
fn a_tracking_beam_that_is_given_one_large_block_still_steers() {
    let first = || Scene::around(&preset("respeaker-6mic"), 3.0).talker(40.0, 10.0, 0.0..3.0);
    let (alone, both) = (first_mic(&first()), first().talker(200.0, 10.0, 1.0..3.0));
    let beam = Gathered::from_blocks(&mut pipeline_for(&both), &both.samples, both.samples.len()).beam;
    assert!(level_db(&first_mic(&both), 2.2..3.0) > level_db(&alone, 2.2..3.0) + 2.0);
    assert!((level_db(&beam, 2.2..3.0) - level_db(&alone, 2.2..3.0)).abs() < 0.7);
}

#[test]
fn with_flush_every_sample_of_the_beam_comes_within_68_ms() {
    let scene = Scene::new(&preset("respeaker-4mic-hat"), 48000, 4, 0.5).talker(10.0, 0.0, 0.0..0.5);
    let (mut pipeline, mut gathered) = (pipeline_for(&scene), Gathered::default());
    for (milliseconds, block) in (1..).zip(scene.samples.chunks(4 * 48)) {
        gathered.feed(&mut pipeline, block);
        gathered.add(pipeline.flush());
        assert!(milliseconds - gathered.beam.len() / 16 <= 68, "at {milliseconds} ms");
    }
}

#[test]
fn each_id_starts_stops_and_is_forgotten_once_its_memory_has_passed() {
    let scene = two_talkers(16000);
    let (mut pipeline, mut gathered) = (pipeline_for(&scene), Gathered::default());
    gathered.feed(&mut pipeline, &scene.samples);
    assert_eq!([gathered.ids("source_started"), gathered.ids("source_stopped")], [vec![1, 2, 1], vec![1, 2]]);
    pipeline.skip(598 * 16000 + 8000);
    gathered.add(pipeline.flush());
    assert_eq!([gathered.ids("source_stopped"), gathered.ids("source_forgotten")], [vec![1, 2, 1], vec![2]]);
    assert_eq!(pipeline.finish().time_s(), 603.5);
    assert!(pipeline.next_hop(&mut &scene.samples[..]).unwrap_err().to_string().contains("reset it"));
}

#[test]
fn options_change_between_two_hops_and_the_change_is_told() {
    let scene = Scene::around(&preset("respeaker-4mic-hat"), 2.0).talker(40.0, 10.0, 0.0..2.0);
    let (mut pipeline, mut block) = (pipeline_for(&scene), &scene.samples[..]);
    while pipeline.next_hop(&mut block).unwrap().unwrap().time_s() < 1.0 {}
    let hop = pipeline.next_hop(&mut block).unwrap().unwrap();
    assert!(
        hop.sources().len() == 1 && hop.map().unwrap().cnn()[8] > 0.5 && hop.map().unwrap().srp()[44] < 0.2
    );

    let mut options = pipeline.options().clone();
    (options.locate.ignore, options.maps, options.beam_audio) =
        (vec![Sector::new(45.0, 30.0).unwrap()], false, false);
    pipeline.set_options(&options).unwrap();
    let hop = pipeline.next_hop(&mut block).unwrap().unwrap();
    assert!(hop.sources().is_empty() && hop.map().is_none() && hop.beam().is_empty());
    assert!(
        matches!(hop.events(), [Event::Settings { estimator: Estimator::Cnn, ignore, .. }, Event::SourceStopped { id: 1, .. }, ..] if ignore.len() == 1)
    );

    options.locate.threshold = 2.0;
    assert!(pipeline.set_options(&options).unwrap_err().to_string().contains("the threshold is 2"));
    (options.locate.threshold, options.locate.backend) = (0.5, Backend::Cuda);
    assert!(pipeline.set_options(&options).unwrap_err().to_string().contains("make a new pipeline"));
    assert_eq!(pipeline.options().locate.threshold, 0.6);
}

#[test]
fn after_a_reset_a_beam_stays_with_its_person_and_not_with_their_id() {
    let scene = two_talkers(16000);
    let mut pipeline = pipeline_for(&scene);
    pipeline.steer(Steer::Source(1)).unwrap();
    Gathered::from_blocks(&mut pipeline, &scene.samples, scene.samples.len());
    pipeline.reset();
    assert!(
        matches!(pipeline.options().beam.steer, Steer::Toward { azimuth_deg, .. } if azimuth_gap_deg(azimuth_deg, 40.0) < 3.0)
    );

    // From here on the other talker is heard first, and gets the id 1.
    let later = Gathered::from_blocks(&mut pipeline, &scene.samples[4 * 28_000..], 4096);
    assert_eq!(later.ids("source_started"), [1, 2]);
    assert!(level_db(&later.beam, 2.2..3.2) > level_db(&later.beam, 0.3..1.2) + 15.0);
}

#[test]
fn a_preset_tells_its_channels_and_rate() {
    let array = preset("respeaker-usb-v2");
    assert_eq!((array.channels(), array.sample_rate_hz()), (Some(6), Some(16000)));
    assert!(
        Array::preset_names().count() >= 14
            && Array::preset_names().all(|name| preset(name).channels().is_some())
    );
}

#[test]
fn a_session_on_a_card_tells_that_it_is_gone_and_goes_on_when_it_is_back() {
    // ALSA reads its configuration from the environment, so the test runs in a child.
    let Some(folder) = std::env::var_os("PINNA_TEST_CARD").map(std::path::PathBuf::from) else {
        let (sandbox, scene) = (Sandbox::new(), Scene::new(&preset("respeaker-usb-v2"), 16000, 6, 2.0));
        sandbox.card(
            "Array",
            "ReSpeaker",
            (6, 16000, "S16_LE"),
            &scene.talker(215.0, 20.0, 0.0..2.0).pcm16(),
        );
        return sandbox.run_test_again("a_session_on_a_card", ("PINNA_TEST_CARD", "Array"));
    };
    let array = preset("respeaker-usb-v2");
    let mut session = Session::new(Input::card(&array, None).unwrap(), &array, &everything()).unwrap();
    let mut until = |happens: fn(&Hop) -> bool| {
        let began = std::time::Instant::now();
        while !happens(&session.next_hop().unwrap().unwrap()) {
            assert!(began.elapsed().as_secs() < 30);
        }
    };
    let is_heard = |hop: &Hop| {
        hop.sources().iter().any(|source| azimuth_gap_deg(source.azimuth_deg.unwrap(), 215.0) < 3.0)
    };
    until(is_heard);
    std::fs::write(folder.join("gone"), "").unwrap();
    until(|hop| hop.events().iter().any(|event| matches!(event, Event::DeviceLost { .. })));
    std::fs::remove_file(folder.join("gone")).unwrap();
    until(|hop| hop.events().iter().any(|event| matches!(event, Event::DeviceBack { .. })));
    until(is_heard);
}
