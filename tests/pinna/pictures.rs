//! The real window under Xvfb, and `--plot`.

use std::io::Cursor;

use crate::program::Sandbox;
use crate::scene::{Scene, preset};

/// The colour of the first source.
const ORANGE: [u8; 3] = [230, 159, 0];

/// The size of a PNG, and where it has `colour`.
fn find(png: &[u8], colour: [u8; 3]) -> ((usize, usize), Vec<(usize, usize)>) {
    let mut reader = png::Decoder::new(Cursor::new(png)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let info = reader.next_frame(&mut pixels).unwrap();
    let width = info.width as usize;
    let matches =
        pixels.chunks(info.color_type.samples()).enumerate().filter(|(_, pixel)| pixel[..3] == colour);
    ((width, info.height as usize), matches.map(|(index, _)| (index % width, index / width)).collect())
}

#[test]
fn the_plot_puts_a_source_at_its_time_and_azimuth() {
    let scene = Scene::new(&preset("respeaker-usb-v2"), 16000, 6, 4.0).talker(270.0, 10.0, 2.0..4.0);
    let sandbox = Sandbox::new().with("in.wav", scene.wav());
    sandbox.succeed("replay in.wav --array respeaker-usb-v2 --plot out.png");
    let (size, marks) = find(&sandbox.read("out.png"), ORANGE);
    let (timeline, sky): (Vec<_>, Vec<_>) = marks.into_iter().partition(|&(_, y)| y < 640);
    assert!(size == (1400, 1240) && timeline.len() > 200 && sky.len() > 200);
    // The timeline's second half, a quarter of the way down; and near the bottom of the sky.
    assert!(timeline.iter().all(|(x, y)| (540..1010).contains(x) && (165..195).contains(y)), "{timeline:?}");
    assert!(sky.iter().all(|(x, y)| (670..740).contains(x) && (1130..1220).contains(y)), "{sky:?}");
    sandbox.refuses("replay in.wav --array respeaker-usb-v2 --plot in.wav", "is also an input");
}

#[test]
#[cfg(feature = "window")]
fn without_a_display_it_says_so_and_goes_on() {
    let run = Sandbox::new().succeed("demo");
    assert!(run.stderr.contains("no display") && run.stderr.contains("3 sources"), "{}", run.stderr);
    let sandbox = Sandbox::new();
    let run = crate::program::Run::from(
        sandbox.command("demo").env("WAYLAND_DISPLAY", sandbox.path("none")).output().unwrap(),
    );
    assert!(
        run.status == 0 && run.stderr.contains("does not open") && run.stderr.contains("3 sources"),
        "{}",
        run.stderr
    );
}

#[test]
#[cfg(feature = "window")]
fn the_real_window_draws_the_demo_saves_it_and_ends_on_a_signal() {
    use std::process::Command;

    use crate::rig::{Running, wait_until};

    let sandbox = Sandbox::new();
    let (server, display) = sandbox.display();
    let running = Running::spawn(sandbox.command("demo --log log.jsonl").env("DISPLAY", &display));
    sandbox.wait_for_estimates(2.0);
    wait_until("the picture", || {
        let keys = "search --name ^pinna$ windowfocus sleep 0.3 key --window 0 s sleep 1".split(' ');
        Command::new("xdotool").args(keys).env("DISPLAY", &display).status().unwrap();
        sandbox.path("pinna-1.png").exists()
    });
    running.end_with("TERM");
    server.end_with("TERM");

    let (size, marks) = find(&sandbox.read("pinna-1.png"), ORANGE);
    assert!(size == (1200, 720) && marks.len() > 50, "{size:?}, {} pixels of the first source", marks.len());
    assert_eq!(sandbox.logged().last().unwrap()["event"], "end");
}

#[test]
#[cfg(feature = "window")]
fn on_a_busy_machine_the_window_loses_no_live_audio() {
    use crate::rig::{Running, compile_library};

    // All views are open at first, and the talkers give each of them work.
    let scene = Scene::new(&preset("respeaker-usb-v2"), 16000, 6, 2.0).talker(40.0, 10.0, 0.0..1.5);
    let (sandbox, scene) = (Sandbox::new(), scene.talker(200.0, 30.0, 0.5..2.0));
    sandbox.card("Array", "ReSpeaker", (6, 16000, "S16_LE"), &scene.pcm16());
    compile_library("busy.c", &sandbox.path("busy.so"));
    let (server, display) = sandbox.display();
    let mut command = sandbox.command("live --array respeaker-usb-v2 --backend cpu --log log.jsonl");
    let running = Running::spawn(command.env("DISPLAY", &display).env("LD_PRELOAD", sandbox.path("busy.so")));
    sandbox.wait_for_estimates(5.0);
    assert!(!running.end_with("TERM").stderr.contains("headless"));
    server.end_with("TERM");
    assert_eq!(sandbox.events("queue_full").len(), 0);
    assert!(!sandbox.events("segment_end").is_empty());
}
