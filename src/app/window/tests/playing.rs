//! Playing, winding and the settings.

use std::time::Duration;

use eframe::egui::Key;
use eframe::egui::accesskit::Role;
use egui_kittest::kittest::Queryable;

use super::{Memory, Window, hears};
use crate::array::azimuth_gap_deg;
use crate::{Estimator, Steer};

#[test]
fn the_demo_starts_from_the_first_page_shows_its_talker_and_loops() {
    let mut window = Window::open(None, Memory::default());
    window.click("Play the demo");
    window.until("the first talker is heard", |app| hears(app, 60.0) && app.snapshot.map.cnn[12] > 0.7);
    assert!(window.app().snapshot.map.cnn[48] < 0.1);
    window.slide("of 12.0 s", 11.5);
    window.until("it nears the end", |app| app.snapshot.time_s > 11.0);
    window.until("it begins again", |app| app.snapshot.time_s < 2.0);
}

#[test]
fn a_paused_window_asks_for_no_repaint_and_can_still_seek() {
    let mut window = Window::playing();
    window.click("Pause");
    window.0.remove_cursor();
    window.wait("it rests", |window| {
        std::thread::sleep(Duration::from_millis(300));
        !window.0.ctx.has_requested_repaint()
    });
    let paused_s = window.app().snapshot.time_s;
    window.press(Key::ArrowRight);
    window.until("it is 5 s on", |app| (app.snapshot.time_s - paused_s - 5.2).abs() < 0.1);
    window.press(Key::Space);
    window.until("it plays on", |app| app.snapshot.time_s > paused_s + 5.5);
}

#[test]
fn at_eight_times_the_speed_it_ends_and_can_be_played_again() {
    let mut window = Window::playing();
    window.0.get_by_role_and_label(Role::ComboBox, "Speed").click();
    window.0.run_steps(2);
    window.click("8×");
    assert_eq!(window.app().settings.speed, 8.0);
    window.until("it ends", |app| app.snapshot.ended && app.snapshot.time_s == 12.0);
    window.click("Play");
    window.until("it plays again", |app| !app.snapshot.ended);
}

#[test]
fn the_threshold_and_the_estimator_reach_the_run() {
    let mut window = Window::playing();
    window.slide("Threshold", 1.0);
    window.slide("of 12.0 s", 1.0);
    window
        .until("the talker is on the map", |app| app.snapshot.time_s > 2.0 && app.snapshot.map.cnn[12] > 0.7);
    assert!(window.app().snapshot.sources.is_empty());
    window.slide("Threshold", 0.3);
    window.click("SRP-PHAT");
    assert_eq!(window.app().settings.estimator, Estimator::Srp);
    window.until("SRP-PHAT hears it", |app| hears(app, 60.0));
}

#[test]
fn a_seek_leaves_the_beam_on_the_talker_that_it_followed() {
    let mut window = Window::playing();
    window.pause_on_the_talker();
    window.click("Source 1 on the dial");
    assert_eq!(window.app().settings.steer, Steer::Source(1));
    window.slide("of 12.0 s", 8.0);
    window.until("its place is held", |app| {
        matches!(app.settings.steer, Steer::Toward { azimuth_deg: 55.0..65.0, .. })
    });
}

#[test]
fn a_click_steers_at_a_source_or_a_direction() {
    let mut window = Window::playing();
    window.pause_on_the_talker();
    window.click("180° on the dial");
    let steer = window.app().settings.steer;
    assert!(matches!(steer, Steer::Toward { azimuth_deg: 179.0..181.0, elevation_deg: None }), "{steer:?}");
    window.click("Source 1 in the sky");
    assert_eq!(window.app().settings.steer, Steer::Source(1));
    // Looking up, +x is to the left, and the rim is the horizon.
    window.click_within("Sky map", [0.25, 0.5]);
    let steer = window.app().settings.steer;
    let Steer::Toward { azimuth_deg, elevation_deg: Some(25.0..50.0) } = steer else { panic!("{steer:?}") };
    assert!(azimuth_gap_deg(azimuth_deg, 0.0) < 2.0, "{steer:?}");
    window.click("Track");
    assert_eq!(window.app().settings.steer, Steer::Track);
}

#[test]
fn a_right_click_ignores_a_sector_until_it_is_taken_back() {
    let mut window = Window::playing();
    window.click("Speech only");
    window.until("the talker is heard", |app| app.settings.only_speech && hears(app, 60.0));
    window.0.get_by_label("60° on the dial").click_secondary();
    window.until("it is ignored", |app| {
        app.settings.ignore.len() == 1 && !hears(app, 60.0) && app.snapshot.map.cnn[12] > 0.7
    });
    window.click("Ignore (1)");
    window.0.get_by_label_contains("Stop ignoring").click();
    window.until("it is back", |app| hears(app, 60.0));
}
