//! The two rows of controls, and their keys.

use eframe::egui::{self, Align, Button, ComboBox, Grid, Key, Label, RichText, Slider, Ui};

use super::action::Action;
use super::paint::{ALARM, named, size_of};
use super::run::{Saved, Settings, Setup, Snapshot};
use super::views::{Layout, View};
use super::widgets::{lasting_menu, pressed, toggle};
use crate::{Estimator, Steer};

const SPEEDS: [f32; 6] = [0.25, 0.5, 1.0, 2.0, 4.0, 8.0];
const STEP_S: f64 = 5.0;
const KEYS: [(&str, &str); 14] = [
    ("Space", "pause or play"),
    ("Left, Right", "5 s back or on"),
    ("Up, Down", "raise or lower the threshold"),
    ("E", "the other estimator"),
    ("N, B", "the next pair or page, or the one before"),
    ("A", "all pairs, or one"),
    ("P", "listen to the beam, or stop"),
    ("T", "let the beam track"),
    ("R, M, G, L", "save the channels, the beam, the segments or the log, or stop"),
    ("S", "save a picture"),
    ("C", "check the array"),
    ("1 to 6", "hide or show a view"),
    ("Escape", "shrink an enlarged view"),
    ("O", "open another input"),
];

pub(super) fn show(
    ui: &mut Ui,
    settings: &mut Settings,
    layout: &mut Layout,
    snapshot: &Snapshot,
    setup: &Setup,
) -> Vec<Action> {
    let mut actions = Vec::new();
    ui.add_space(2.0);
    ui.horizontal(|ui| transport(ui, settings, snapshot, setup, &mut actions));
    ui.horizontal(|ui| {
        estimation(ui, settings);
        ui.separator();
        beam(ui, settings, snapshot, &mut actions);
        ui.with_layout(egui::Layout::right_to_left(Align::Center), |ui| {
            keys(ui);
            views(ui, layout);
            if ui.button("Check").on_hover_text("Test the microphones and their wiring").clicked()
                || pressed(ui, Key::C)
            {
                actions.push(Action::Check);
            }
            saving(ui, snapshot, &mut actions);
        });
    });
    actions
}

fn transport(
    ui: &mut Ui,
    settings: &mut Settings,
    snapshot: &Snapshot,
    setup: &Setup,
    actions: &mut Vec<Action>,
) {
    if ui.button("Open…").clicked() || pressed(ui, Key::O) {
        actions.push(Action::Choose);
    }
    let stopped = settings.paused || snapshot.ended;
    if ui.add_sized([56.0, 24.0], Button::new(if stopped { "Play" } else { "Pause" })).clicked()
        || pressed(ui, Key::Space)
    {
        settings.paused = !stopped;
        actions.extend(setup.duration_s.filter(|_| snapshot.ended).map(|_| Action::Seek(0.0)));
    }
    if let Some(duration_s) = setup.duration_s {
        toggle(ui, &mut settings.looping, "Loop");
        let speed_label = ui.label("Speed");
        ComboBox::from_id_salt("speed")
            .width(56.0)
            .selected_text(format!("{}×", settings.speed))
            .show_ui(ui, |ui| {
                for speed in SPEEDS {
                    ui.selectable_value(&mut settings.speed, speed, format!("{speed}×"));
                }
            })
            .response
            .labelled_by(speed_label.id);

        let mut time_s = snapshot.time_s;
        ui.spacing_mut().slider_width = 0.3 * ui.available_width();
        let slider = ui.add(Slider::new(&mut time_s, 0.0..=duration_s).show_value(false).trailing_fill(true));
        let moved = slider.changed();
        slider.labelled_by(ui.label(format!("{:4.1} of {duration_s:.1} s", snapshot.time_s)).id);
        let step_s =
            STEP_S * (f64::from(pressed(ui, Key::ArrowRight)) - f64::from(pressed(ui, Key::ArrowLeft)));
        if moved && time_s != snapshot.time_s.min(duration_s) || step_s != 0.0 {
            actions.push(Action::Seek((time_s + step_s).clamp(0.0, duration_s)));
        }
    }
    let input = setup.input.rsplit('/').next().unwrap_or_default();
    ui.with_layout(egui::Layout::right_to_left(Align::Center), |ui| {
        filters(ui, settings);
        let both = format!("{input} · {}", setup.array.name());
        let fits = 1.15 * size_of(ui.painter(), &both).x < ui.available_width();
        ui.add(Label::new(if fits { &both } else { input }).truncate()).on_hover_text(&both);
    });
}

/// These are laid out from the right.
fn filters(ui: &mut Ui, settings: &mut Settings) {
    let title = if settings.ignore.is_empty() {
        "Ignore".into()
    } else {
        format!("Ignore ({})", settings.ignore.len())
    };
    ui.menu_button(title, |ui| {
        ui.label("Right-click or long-press the dial to ignore a sector.");
        settings.ignore.retain(|sector| {
            let [from_deg, to_deg] = sector.edges_deg().map(|edge_deg| edge_deg.rem_euclid(360.0));
            !ui.button(format!("Stop ignoring {from_deg:.0}° to {to_deg:.0}°")).clicked()
        });
    });
    toggle(ui, &mut settings.only_speech, "Speech only");
}

fn estimation(ui: &mut Ui, settings: &mut Settings) {
    ui.label("Estimator");
    ui.selectable_value(&mut settings.estimator, Estimator::Cnn, "CNN");
    ui.selectable_value(&mut settings.estimator, Estimator::Srp, "SRP-PHAT");
    if pressed(ui, Key::E) {
        settings.estimator =
            if settings.estimator == Estimator::Cnn { Estimator::Srp } else { Estimator::Cnn };
    }
    ui.separator();
    let name = ui.label("Threshold").on_hover_text("The confidence at which a source is first reported");
    ui.add(Slider::new(&mut settings.threshold, 0.01..=1.0).fixed_decimals(2)).labelled_by(name.id);
    let step = 0.05 * (f32::from(pressed(ui, Key::ArrowUp)) - f32::from(pressed(ui, Key::ArrowDown)));
    if step != 0.0 {
        settings.threshold = (settings.threshold + step).clamp(0.05, 1.0);
    }
}

fn beam(ui: &mut Ui, settings: &mut Settings, snapshot: &Snapshot, actions: &mut Vec<Action>) {
    let listen = ui
        .add(Button::new("Listen").selected(snapshot.playing))
        .on_hover_text("Play the beam. Use headphones.");
    if listen.clicked() || pressed(ui, Key::P) {
        actions.push(Action::Listen);
    }
    let track = ui.add(Button::new("Track").selected(settings.steer == Steer::Track));
    if track.on_hover_text("Let the beam follow whoever speaks").clicked() || pressed(ui, Key::T) {
        settings.steer = Steer::Track;
    }
}

fn keys(ui: &mut Ui) {
    ui.menu_button("Keys", |ui| {
        Grid::new("keys").show(ui, |ui| {
            for (key, effect) in KEYS {
                ui.strong(key);
                ui.label(effect);
                ui.end_row();
            }
        });
    });
}

fn views(ui: &mut Ui, layout: &mut Layout) {
    lasting_menu(ui, "Views", |ui| {
        for view in View::ALL {
            let check_box = ui.checkbox(&mut layout.shows(view), format!("Show {}", view.title()));
            if check_box.changed() {
                layout.toggle(view);
            }
        }
        if ui.button("Restore the first layout").clicked() {
            *layout = Layout::default();
        }
    });
    View::ALL.into_iter().filter(|view| pressed(ui, view.key())).for_each(|view| layout.toggle(view));
    if pressed(ui, Key::Escape) {
        layout.enlarged = None;
    }
}

fn saving(ui: &mut Ui, snapshot: &Snapshot, actions: &mut Vec<Action>) {
    let choices = Saved::ALL.into_iter().zip(["Raw channels", "The beam", "The segments", "The log"]);
    let title =
        if snapshot.saving.is_empty() { RichText::new("Save") } else { RichText::new("Saving").color(ALARM) };
    let menu = ui.menu_button(title, |ui| {
        ui.label(if snapshot.ended { "The recording has ended." } else { "From now until it is unticked:" });
        for (saved, name) in choices {
            let mut is_on = snapshot.saving.contains(&saved);
            if ui.add_enabled(!snapshot.ended, egui::Checkbox::new(&mut is_on, name)).changed() {
                actions.push(Action::Save(saved));
            }
        }
        actions.extend(ui.button("A picture of the window").clicked().then_some(Action::Picture));
    });
    named(menu.response, "Save");
    let keys = Saved::ALL.into_iter().zip([Key::R, Key::M, Key::G, Key::L]);
    actions.extend(keys.filter(|&(_, key)| pressed(ui, key)).map(|(saved, _)| Action::Save(saved)));
    actions.extend(pressed(ui, Key::S).then_some(Action::Picture));
}

/// Returns whether it was dismissed.
pub(super) fn error_banner(ui: &mut Ui, error: &str) -> bool {
    let dismissed = ui.horizontal_top(|ui| {
        let dismissed = ui.button("Dismiss").clicked();
        ui.add(Label::new(RichText::new(error).color(ALARM)).wrap());
        dismissed
    });
    dismissed.inner
}
