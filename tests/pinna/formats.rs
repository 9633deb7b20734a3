//! The same sound, in the files that people really have.

use crate::program::{Run, Sandbox, assert_ends_at, lines};
use crate::scene::{Scene, array, preset, unit_vector, wav};

const REPLAY: &str = "--array respeaker-4mic-hat --headless --backend cpu --log -";

fn scene() -> Scene {
    Scene::around(&preset("respeaker-4mic-hat"), 1.0).talker(130.0, 15.0, 0.0..1.0)
}

/// The beam, which differs if any sample of the input does, and the messages.
fn listen(sandbox: &Sandbox, input: &str) -> Run {
    sandbox.succeed(&format!("replay {input} --array respeaker-4mic-hat --headless --backend cpu --beam -"))
}

/// Asserts the right direction, and so many warnings.
fn hear(file: &[u8], flags: &str, warnings: usize) -> Run {
    let run =
        Sandbox::new().with("a_\u{e9}.dat", file).succeed(&format!("replay a_\u{e9}.dat {REPLAY} {flags}"));
    assert_ends_at(&run.text(), 130.0);
    assert_eq!(run.stderr.matches("warning").count(), warnings, "{}", run.stderr);
    run
}

#[test]
fn every_encoding_works_plain_extensible_and_raw() {
    type Encode = fn(f32) -> Vec<u8>;
    let encodings: [(&str, u16, u16, Encode); 6] = [
        ("u8", 1, 8, |sample| vec![(sample * 128.0 + 128.5) as u8]),
        ("s16le", 1, 16, |sample| ((sample * 32768.0) as i16).to_le_bytes().to_vec()),
        ("s24le", 1, 24, |sample| ((sample * 8388608.0) as i32).to_le_bytes()[..3].to_vec()),
        ("s32le", 1, 32, |sample| (((sample * 8388608.0) as i32) << 8).to_le_bytes().to_vec()),
        ("f32le", 3, 32, |sample| sample.to_le_bytes().to_vec()),
        ("f64le", 3, 64, |sample| f64::from(sample).to_le_bytes().to_vec()),
    ];
    for (name, tag, bits, encode) in encodings {
        let data: Vec<u8> = scene().samples.into_iter().flat_map(encode).collect();
        let plain = wav(tag, bits, 16000, 4, &data);
        let extension = [&[22, 0, bits.min(24) as u8, 0, 0, 0, 0, 0, tag as u8][..], &[0; 15]].concat();
        let extensible = [
            &plain[..16],
            b"\x28\0\0\0\xFE\xFF",
            &plain[22..36],
            &extension,
            b"LIST\x03\0\0\0odd\0",
            &plain[36..],
            b"id3 \x02\0\0\0zz",
        ];
        hear(&plain, "", 0);
        hear(&extensible.concat(), "", 0);
        hear(&data, &format!("--raw {name} --rate 16000 --channels 4"), 0);
    }
}

#[test]
fn what_a_killed_recorder_leaves_is_read_with_one_warning() {
    let whole = scene().wav();
    for size in [[0; 4], [0xFF; 4]] {
        assert!(
            hear(&[&whole[..40], &size, &whole[44..]].concat(), "", 1).stderr.contains("gives no length")
        );
    }
    assert!(hear(&whole[..whole.len() - 9001], "", 1).stderr.contains("cut short"));

    let mut samples = scene().samples;
    (samples[9000], samples[50_000]) = (f32::NAN, f32::INFINITY);
    let data: Vec<u8> = samples.iter().flat_map(|sample| sample.to_le_bytes()).collect();
    assert!(hear(&wav(3, 32, 16000, 4, &data), "", 1).stderr.contains("2 samples"));
}

#[test]
fn mono_files_keep_their_numbers_order_and_must_match() {
    let ring = array((0..11).map(|mic| unit_vector(mic as f32 * 360.0 / 11.0, 0.0).map(|part| part * 0.05)));
    let (scene, mut sandbox) =
        (Scene::new(&ring, 16000, 11, 1.0).talker(130.0, 15.0, 0.0..1.0), Sandbox::new());
    for channel in 0..11 {
        let data: Vec<u8> = scene.pcm16().chunks(2).skip(channel).step_by(11).flatten().copied().collect();
        sandbox = sandbox.with(&format!("mic{}.wav", channel + 1), wav(1, 16, 16000, 1, &data));
    }
    let table: String =
        ring.mics().iter().map(|mic| format!("{} {}\n", mic.position_m[0], mic.position_m[1])).collect();
    let sandbox = sandbox
        .with("ring.txt", table)
        .with("slow.wav", wav(1, 16, 8000, 1, &[0; 16000]))
        .with("short.wav", wav(1, 16, 16000, 1, &[0; 800]));

    let globbed = [1, 10, 11, 2, 3, 4, 5, 6, 7, 8, 9].map(|number| format!("mic{number}.wav")).join(" ");
    let run = sandbox.succeed(&format!("replay {globbed} --array ring.txt --log -"));
    assert_ends_at(&run.text(), 130.0);
    assert!(run.stderr.contains("in the order of their numbers"), "{}", run.stderr);
    for (second, cause) in [("slow.wav", "8000 Hz"), ("short.wav", "s long"), ("mic1.wav", "given twice")] {
        sandbox.refuses(&format!("replay mic1.wav {second} --array respeaker-2mic"), cause);
    }
}

#[test]
fn lossless_files_of_other_programs_give_the_same_samples() {
    let sandbox = Sandbox::new().with("in.wav", scene().wav());
    sandbox.shell(
        "for name in a.w64 a.caf a.aiff a.aifc a.flac; do sox in.wav $name; done
         sox in.wav -b 24 -t wavpcm -B rifx.wav; sox in.wav -e float -b 32 float.caf; sox in.wav -b 24 24.aiff
         sox in.wav -b 32 32.wav; flac --silent --channel-map=none 32.wav
         (printf 'ID3\\3\\0\\0\\0\\0\\1\\0'; head -c 128 /dev/zero; cat a.flac; printf 'TAG%125s' '') > tagged.flac",
    );
    let expected = listen(&sandbox, "in.wav").stdout;
    for name in "a.w64 a.caf a.aiff a.aifc a.flac rifx.wav float.caf 24.aiff 32.flac tagged.flac".split(' ') {
        let run = listen(&sandbox, name);
        assert!(run.stdout == expected && !run.stderr.contains("warning"), "{name}: {}", run.stderr);
    }
    for law in ["a-law", "u-law"] {
        sandbox.shell(&format!("sox in.wav -e {law} law.wav; sox law.wav -e signed -b 16 linear.wav"));
        assert!(listen(&sandbox, "law.wav").stdout == listen(&sandbox, "linear.wav").stdout, "{law}");
    }
}

#[test]
fn two_flac_channels_of_32_bits_may_differ_by_more_than_full_scale() {
    let sandbox = Sandbox::new().with("in.wav", scene().wav());
    sandbox.shell("sox in.wav -b 32 two.wav remix 1 1v-1 norm -0.1; flac --silent two.wav");
    let features = |name| sandbox.succeed(&format!("features {name} --out - --backend cpu --banks 2")).stdout;
    assert!(features("two.flac") == features("two.wav"));
}

#[test]
fn twenty_four_bits_low_in_four_bytes_keep_their_level() {
    let sandbox = Sandbox::new().with("in.wav", scene().wav());
    let levels = scene()
        .pcm16()
        .as_chunks()
        .0
        .iter()
        .map(|&bytes| i32::from(i16::from_le_bytes(bytes)) << 8)
        .collect::<Vec<_>>();
    let expected = listen(&sandbox, "in.wav").stdout;
    for top_mask in [-1, 0xFF_FFFF] {
        let data: Vec<u8> = levels.iter().flat_map(|level| (level & top_mask).to_le_bytes()).collect();
        let mut file = wav(1, 32, 16000, 4, &data);
        file[34] = 24;
        let sandbox = Sandbox::new().with("in.wav", file).with("in.raw", data);
        for input in ["in.wav", "in.raw --raw s24-32le --rate 16000 --channels 4"] {
            assert!(listen(&sandbox, input).stdout == expected, "{input}");
        }
    }
}

#[test]
fn consecutive_files_are_one_recording() {
    let sandbox = Sandbox::new().with("in.wav", scene().wav());
    sandbox.shell("sox in.wav take%1n.wav trim 0 0.13 : newfile : restart; sox in.wav two.wav remix 1 2");
    let parts = (1..=8).map(|number| format!("take{number}.wav")).collect::<Vec<_>>().join(" ");
    let run = listen(&sandbox, &parts);
    assert!(run.stdout == listen(&sandbox, "in.wav").stdout && run.stderr.contains("one after another"));
    sandbox
        .refuses(&format!("replay take1.wav two.wav {REPLAY}"), "two.wav has 2 channels and take1.wav has 4");
}

#[test]
fn a_cut_file_of_a_mono_set_costs_only_its_own_microphone() {
    let sandbox = Sandbox::new().with("in.wav", scene().wav());
    sandbox.shell("for n in 1 2 3 4; do sox in.wav m$n.flac remix $n; done; truncate -s 14000 m2.flac");
    let run = sandbox.succeed(&format!("replay m1.flac m2.flac m3.flac m4.flac {REPLAY}"));
    assert!(run.stderr.contains("m2.flac is cut short"), "{}", run.stderr);
    assert_eq!(lines(&run.text()).last().unwrap()["t"], 1.0);
}

#[test]
fn an_aiff_file_is_never_silently_shorter_than_its_bytes() {
    let sandbox = Sandbox::new().with("in.wav", scene().wav());
    sandbox.shell("sox in.wav a.aiff; head -c 120000 a.aiff > cut.aiff; cat a.aiff in.wav > long.aiff");
    assert!(hear(&sandbox.read("cut.aiff"), "", 1).stderr.contains("cut short"));
    sandbox.refuses(&format!("replay long.aiff {REPLAY}"), "bytes beyond the length");
}

#[test]
fn a_lossy_file_is_read_with_a_warning() {
    let sandbox = Sandbox::new().with("in.wav", scene().wav());
    sandbox.shell("sox in.wav -C 10 in.ogg");
    assert!(hear(&sandbox.read("in.ogg"), "", 1).stderr.contains("lossy compression"));
}

#[test]
fn an_input_with_no_audio_is_refused_also_from_a_pipe() {
    let sandbox = Sandbox::new().with("in.wav", scene().wav()).with("old.jsonl", "kept");
    sandbox.shell("head -c 44 in.wav > head.wav; sox in.wav a.flac; head -c 900 a.flac > head.flac");
    for name in ["head.wav", "head.flac"] {
        sandbox.refuses(&format!("replay {name} {REPLAY}"), "no samples");
        let line = format!(
            "cat {name} | $PINNA replay - --array respeaker-4mic-hat --headless --log old.jsonl || echo $?"
        );
        assert!(sandbox.shell(&line).text() == "2\n" && sandbox.text("old.jsonl") == "kept", "{name}");
    }
}

#[test]
fn an_odas_file_and_within_limit_what_is_reported() {
    let array = preset("respeaker-4mic-hat");
    let scene = Scene::around(&array, 2.0).talker(45.0, -30.0, 0.0..2.0).talker(225.0, -20.0, 0.0..2.0);
    let mic = |mic: &pinna::Mic| {
        let [x, y, z] = mic.position_m;
        format!("{{ mu = ({x}, {y}, {z}); direction = (0, 0, -1); angle = (80, 90); }}")
    };
    let mics = format!("mics = ({});", array.mics().iter().map(mic).collect::<Vec<_>>().join(", "));
    let filter = "spatialfilters = ({ direction = (0.6, 0.6, -0.5); angle = (40, 50); });";
    let sandbox = Sandbox::new()
        .with("in.wav", scene.wav())
        .with("all.cfg", &mics)
        .with("one.cfg", format!("{mics}{filter}"));
    for (flags, azimuth_deg) in
        [("one.cfg", 45.0), ("one.cfg --rotate 90", 135.0), ("all.cfg --within 220,-20,40", 225.0)]
    {
        let log = sandbox.succeed(&format!("replay in.wav --headless --log - --array {flags}")).text();
        assert_ends_at(&log, azimuth_deg);
        let last =
            lines(&log).into_iter().rev().find_map(|line| line["sources"][0]["elevation_deg"].as_f64());
        assert!(last.unwrap() < -10.0, "{flags}: {last:?}");
    }
    sandbox
        .refuses("replay in.wav --headless --array all.cfg --within 0,60,20", "reports no direction within");
}
