//! The views and their layout.

use eframe::egui::Key;
use egui_kittest::kittest::Queryable;

use super::{SCENE, Window, hears};
use crate::app::window::run::Heard;

#[test]
fn only_the_pairs_in_view_are_fetched() {
    let mut window = Window::playing();
    window.shows("0 and 2");
    window.click("Next pair");
    window.shows("0 and 3");
    window.until("that pair comes", |app| {
        app.snapshot.pairs == (2..3) && app.snapshot.correlations.len() == 32 * 45
    });
    window.click("All pairs");
    window.until("all come", |app| app.snapshot.pairs == (0..6));
}

#[test]
fn many_pairs_are_paged_and_a_click_opens_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("in.wav");
    let mut sox = std::process::Command::new("sox");
    assert!(
        sox.args("-R -r 16000 -c 16 -n -b 16".split(' '))
            .arg(&path)
            .args(["synth", "1", "noise"])
            .status()
            .unwrap()
            .success()
    );
    let mut window = Window::replaying(path, "minidsp-uma16-v2");
    window.shows("All pairs");
    window.click("All pairs");
    window.until("a page comes", |app| (4..20).contains(&app.snapshot.pairs.len()));
    window.wait("the last page is turned to", |window| {
        window.click("Next page");
        window.has("Channels 14 and 15")
    });
    window.until("the last page comes", |app| app.snapshot.pairs.end == 120);
    assert!(window.0.get_by_label("Channels 14 and 15").rect().size().min_elem() >= 50.0);
    window.click("Channels 14 and 15");
    window.until("that pair comes", |app| app.snapshot.pairs == (119..120));
}

#[test]
fn a_view_that_is_not_shown_is_not_computed() {
    let mut window = Window::playing();
    window.until("all are", |app| {
        let snapshot = &app.snapshot;
        snapshot.spectrogram.is_some() && !(snapshot.sky_points.is_empty() || snapshot.clips.is_empty())
    });
    window.click("Enlarge Levels");
    assert!(!window.has("Hide Sky"));
    window.until("none is", |app| {
        let snapshot = &app.snapshot;
        snapshot.spectrogram.is_none()
            && snapshot.sky_points.is_empty()
            && snapshot.clips.is_empty()
            && snapshot.pairs.is_empty()
    });
    window.click("Shrink Levels");
    window.click("Hide Sky");
    assert!(window.has("Hide Correlation") && !window.app().settings.looking.sky);
    window.click("Views");
    window.click("Show Sky");
    window.until("the sky is again", |app| !app.snapshot.sky_points.is_empty());
}

#[test]
fn a_drag_on_the_spectrogram_sets_the_band_and_the_run_goes_on() {
    let mut window = Window::playing();
    let band = |window: &mut Window| window.app().snapshot.setup.as_ref().unwrap().band;
    window.until("the talker is heard", |app| hears(app, 60.0));
    window.drag("Spectrogram picture", [0.5, 0.5], [0.6, 0.875]);
    window.wait("the band is chosen", |window| band(window).is_chosen);
    assert_eq!((band(&mut window).low_hz, band(&mut window).high_hz), (1000.0, 4000.0));
    window.shows("1000–4000 Hz");
    let time_s = window.app().snapshot.time_s;
    window.until("the talker keeps the id", |app| {
        app.snapshot.time_s > time_s + 0.3 && hears(app, 60.0) && app.snapshot.sources[0].id == 1
    });
    window.click("Reset the band");
    window.wait("the band is the model's", |window| !band(window).is_chosen);
}

#[test]
fn the_spectrogram_leaves_a_channel_that_the_next_array_lacks() {
    let mut window = Window::playing();
    window.click("Sound of the spectrogram");
    window.click("Channel 3");
    assert_eq!(window.app().settings.looking.spectrogram, Some(Heard::Channel(3)));
    let folder = window.own_folder();
    let pair = folder.path().join("pair.toml");
    std::fs::write(&pair, "[[mic]]\nposition_m = [0, 0, 0]\n[[mic]]\nposition_m = [0.06, 0, 0]\n").unwrap();
    window.drop_file(pair);
    window.drop_file(SCENE);
    window.until("the first is shown", |app| app.settings.looking.spectrogram == Some(Heard::Channel(0)));
}

#[test]
fn the_spectrogram_can_be_of_the_beam() {
    let mut window = Window::playing();
    window.click("Sound of the spectrogram");
    window.click("Beam");
    assert_eq!(window.app().settings.looking.spectrogram, Some(Heard::Beam));
    window.until("the beam runs, and is drawn", |app| {
        let mut levels = app.snapshot.spectrogram.iter().flat_map(|picture| picture.columns.iter().flatten());
        app.snapshot.beam.is_some() && levels.any(|&level| level > 150)
    });
}

#[test]
fn the_timeline_seeks_and_has_the_audio_of_each_segment() {
    let mut window = Window::playing();
    window.shows("Play source 1 from");
    window.press(Key::Space);
    let clip = window.app().snapshot.clips[0].clone();
    let (audio, length_s) = (clip.audio.unwrap(), clip.during_s.end - clip.during_s.start);
    // It has a margin at either end.
    assert!(
        (0.15..0.31).contains(&(audio.len() as f64 / 16e3 - length_s))
            && audio.iter().any(|sample| sample.abs() > 0.01)
    );
    window.click_within("Timeline chart", [0.75, 0.05]);
    window.until("it is three quarters through", |app| (9.0..9.3).contains(&app.snapshot.time_s));
}

#[test]
fn a_recording_does_not_ask_for_a_clap() {
    let mut window = Window::playing();
    window.click("Enlarge Directions");
    window.slide("Threshold", 1.0);
    window.slide("of 12.0 s", 0.0);
    window.wait("it has no source", |window| window.has("No source"));
}

#[test]
fn a_window_of_any_size_is_drawn_and_the_smallest_that_it_asks_for_has_room_for_all() {
    let mut window = Window::playing();
    window.pause_on_the_talker();
    for (width, height) in (1..24).flat_map(|across| (1..20).map(move |down| (37 * across, 23 * down))) {
        window.0.set_size([width as f32, height as f32].into());
        window.0.step();
    }
    for (size, is_cramped) in [([300.0, 200.0], true), ([720.0, 420.0], false)] {
        window.0.set_size(size.into());
        window.0.run_steps(2);
        assert_eq!(window.0.query_all_by_label("No room").next().is_some(), is_cramped, "{size:?}");
    }
}
