//! Finding the sound card among aliases and decoys, and saying why it does not open.

use crate::program::{Sandbox, assert_ends_at, lines};
use crate::scene::{Scene, preset};

const LIVE: &str = "live --array respeaker-usb-v2 --headless --log - --duration 0.2";
const RESPEAKER: &str = "ReSpeaker 4 Mic Array (UAC1.0)";
const SILENCE: &[u8] = &[0; 1152];

/// A Jetson: a webcam, and ADMAIF inputs that would fit any array.
fn jetson() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.card("Cam", "Webcam", (2, 48000, "S16_LE"), SILENCE);
    sandbox.card("APE", "NVIDIA Jetson Orin Nano APE", (6, 16000, "S16_LE"), SILENCE);
    sandbox.card("tegrasndt210ref", "tegra-snd-t210ref-mobile-rt565x", (6, 16000, "S16_LE"), SILENCE);
    sandbox.card("jetsonxaviernxa", "jetson-xaviernx-ape", (6, 16000, "S16_LE"), SILENCE);
    sandbox.own_input("default", "type plug slave.pcm card_APE");
    sandbox
}

fn chosen(sandbox: &Sandbox, flags: &str) -> String {
    lines(&sandbox.succeed(&format!("{LIVE} {flags}")).text())[0]["input"].as_str().unwrap().to_owned()
}

#[test]
fn devices_lists_each_card_once_without_alsas_noise() {
    let sandbox = jetson();
    sandbox.card("Array", RESPEAKER, (6, 16000, "S24_3LE"), SILENCE).fault("Cam", "busy", true);
    let run = sandbox.succeed("devices");
    let listing = run.text();
    let row =
        |id: &str| listing.lines().find(|line| line.starts_with(id)).unwrap_or_else(|| panic!("{listing}"));
    assert_eq!((listing.lines().count(), run.stderr.as_str()), (4, ""), "{listing}");
    assert!(row("hw:CARD=Array,DEV=0").ends_with("(channels: 6; kHz: 16)"), "{listing}");
    assert!(
        row("hw:CARD=Cam,DEV=0").ends_with("(busy)") && row("hw:CARD=APE").contains("3 ADMAIF inputs"),
        "{listing}"
    );
}

#[test]
fn the_card_is_found_by_hint_by_fit_or_by_name_and_never_a_decoy() {
    let sandbox = jetson();
    sandbox.refuses(LIVE, "hw:CARD=Cam,DEV=0");
    sandbox.card("Six", "Six channels", (6, 16000, "S16_LE"), SILENCE);
    let preset = sandbox.succeed("arrays respeaker-usb-v2").text();
    let sandbox = sandbox.with("unnamed.toml", preset.replace("device =", "# device ="));
    let unnamed = LIVE.replace("respeaker-usb-v2", "unnamed.toml");
    assert_eq!(lines(&sandbox.succeed(&unnamed).text())[0]["input"], "hw:CARD=Six,DEV=0");
    sandbox.card("Other", "Other channels", (6, 48000, "S32_LE"), SILENCE);
    sandbox.refuses(&unnamed, "several inputs fit the array");
    sandbox.refuses(&format!("{LIVE} --device channels"), "fits several inputs");
    sandbox.refuses(&format!("{LIVE} --device trombone"), "no input is called");
    sandbox.card("Array", RESPEAKER, (6, 16000, "S16_LE"), SILENCE);
    assert_eq!(chosen(&sandbox, ""), "hw:CARD=Array,DEV=0");
    for name in ["oThEr", "hw:Other", "alsa:plughw:CARD=Other,DEV=0"] {
        assert_eq!(chosen(&sandbox, &format!("--device {name}")), "hw:CARD=Other,DEV=0");
    }
    assert_eq!(chosen(&sandbox, "--device hw:APE,0"), "hw:CARD=APE,DEV=0");
}

#[test]
fn no_other_card_is_guessed_when_the_array_names_one() {
    let sandbox = Sandbox::new();
    sandbox.card("Eye", "USB Camera-B4.09.24.1", (4, 16000, "S16_LE"), SILENCE);
    sandbox.refuses(LIVE, "is on a card called \"ReSpeaker\", and there is none");
    sandbox.card("Array", "reSpeaker XVF3800 4-Mic Array", (6, 16000, "S16_LE"), SILENCE);
    sandbox.refuses(LIVE, "and there is none");
    sandbox.card("ArrayUAC10", RESPEAKER, (6, 16000, "S16_LE"), SILENCE);
    assert_eq!(chosen(&sandbox, ""), "hw:CARD=ArrayUAC10,DEV=0");
    let other = sandbox.succeed(&LIVE.replace("usb-v2", "xvf3800"));
    assert_eq!(lines(&other.text())[0]["input"], "hw:CARD=Array,DEV=0");
}

#[test]
fn the_beam_plays_on_the_listed_id_of_a_card_with_only_packed_samples() {
    let scene = Scene::around(&preset("respeaker-4mic-hat"), 1.0).talker(130.0, 10.0, 0.0..1.0);
    let sandbox = Sandbox::new().with("in.wav", scene.wav());
    sandbox.card("ArrayUAC10", RESPEAKER, (2, 16000, "S24_3LE"), SILENCE);
    sandbox.succeed(
        "replay in.wav --array respeaker-4mic-hat --headless --steer 130 --play hw:CARD=ArrayUAC10,DEV=0",
    );
    let loud =
        sandbox.read("ArrayUAC10/played").chunks(3).filter(|sample| (sample[2] as i8).abs() > 2).count();
    assert!(loud > 1000, "{loud}");
}

#[test]
fn a_card_that_does_not_open_gets_a_message_with_the_cure() {
    let sandbox = jetson();
    sandbox.card("Array", RESPEAKER, (6, 16000, "S16_LE"), SILENCE);
    for (fault, cure) in
        [("busy", "PulseAudio or PipeWire"), ("forbidden", "usermod -aG audio"), ("gone", "plug it in")]
    {
        sandbox.fault("Array", fault, true);
        let run = sandbox.run(LIVE);
        assert!(
            run.status == 1 && run.stderr.contains(cure) && run.stderr.lines().count() == 1,
            "{}",
            run.stderr
        );
        sandbox.fault("Array", fault, false);
    }
}

#[test]
fn too_few_channels_point_to_the_firmware_even_behind_a_plug() {
    let sandbox = Sandbox::new();
    sandbox
        .card("Array", RESPEAKER, (1, 16000, "S16_LE"), SILENCE)
        .own_input("own", "type plug slave.pcm card_Array");
    for flags in ["", "--device plughw:Array", "--device own"] {
        sandbox.refuses(&format!("{LIVE} {flags}"), "has 1 channel, and the array");
        sandbox.refuses(&format!("{LIVE} {flags}"), "firmware");
    }
}

#[test]
fn every_sample_format_is_heard_at_the_cards_own_rate() {
    let scene = Scene::new(&preset("respeaker-usb-v2"), 44100, 6, 1.0).talker(130.0, 10.0, 0.0..1.0);
    type Encode = fn(f32) -> Vec<u8>;
    let formats: [(&str, Encode); 4] = [
        ("S24_3LE", |sample| ((sample * 8388608.0) as i32).to_le_bytes()[..3].to_vec()),
        ("S24_LE", |sample| ((sample * 8388608.0) as i32).to_le_bytes().to_vec()),
        ("S16_BE", |sample| ((sample * 32768.0) as i16).to_be_bytes().to_vec()),
        ("FLOAT_LE", |sample| sample.to_le_bytes().to_vec()),
    ];
    for (format, encode) in formats {
        let (sandbox, audio) =
            (Sandbox::new(), scene.samples.iter().flat_map(|&sample| encode(sample)).collect::<Vec<_>>());
        sandbox.card("Array", RESPEAKER, (6, 44100, format), &audio);
        let run = sandbox.succeed("live --array respeaker-usb-v2 --headless --log - --duration 0.7");
        assert!(
            run.stderr.contains("at 44100 Hz, since it does not have the array's 16000 Hz"),
            "{}",
            run.stderr
        );
        assert_ends_at(&run.text(), 130.0);
    }
}

#[test]
fn check_listens_to_the_card_and_names_a_dead_channel() {
    let mut scene = Scene::new(&preset("respeaker-usb-v2"), 16000, 6, 2.0).talker(130.0, 10.0, 0.0..2.0);
    scene.samples.iter_mut().skip(3).step_by(6).for_each(|sample| *sample = 0.0);
    let sandbox = Sandbox::new();
    sandbox.card("Array", RESPEAKER, (6, 16000, "S16_LE"), &scene.pcm16());
    let run = sandbox.run("check --array respeaker-usb-v2");
    assert!(run.status == 1 && run.stderr.contains("Channel 3 is dead"), "{}", run.stderr);
}
