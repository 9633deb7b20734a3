//! The same sound, in the files that people really have.

use crate::program::{Run, Sandbox, assert_ends_at};
use crate::scene::{Scene, array, preset, unit_vector, wav};

const REPLAY: &str = "--array respeaker-4mic-hat --headless --backend cpu --log -";

fn scene() -> Scene {
    Scene::around(&preset("respeaker-4mic-hat"), 1.0).talker(130.0, 15.0, 0.0..1.0)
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
