//! The microphones' levels, and the line that says how the run is doing.

use eframe::egui::{Align2, Color32, Label, Rect, RichText, Sense, Ui, pos2, remap_clamp, vec2};

use super::paint::{ALARM, FAINT, WELL, label, text_in};
use super::snapshot::{Setup, Snapshot};
use crate::model::HOP_S;

const QUIETEST_DB: f32 = -80.0;
const BAR: Color32 = Color32::from_rgb(90, 160, 140);

pub(super) fn levels(ui: &mut Ui, snapshot: &Snapshot, setup: &Setup) {
    let faults = |mic: usize| {
        [(snapshot.dead_mics.contains(mic), "dead"), (snapshot.levels[mic].is_clipping(), "clips")]
    };
    let fault = |mic: usize| faults(mic).into_iter().find_map(|(present, name)| present.then_some(name));
    let mics = setup.array.mics();
    ui.spacing_mut().interact_size.y = 0.0;
    ui.horizontal(|ui| {
        ui.strong("Levels");
        let named: Vec<String> = (0..mics.len())
            .filter_map(|mic| Some(format!("{} {}", mics[mic].channel, fault(mic)?)))
            .collect();
        let text = if named.is_empty() {
            RichText::new("dBFS by channel")
        } else {
            RichText::new(named.join(", ")).color(ALARM)
        };
        ui.add(Label::new(text).truncate());
    });

    let (response, painter) = ui.allocate_painter(ui.available_size(), Sense::hover());
    let plot = Rect::from_min_max(response.rect.min + vec2(22.0, 6.0), response.rect.max - vec2(0.0, 14.0));
    let y = |level_db: f32| remap_clamp(level_db, QUIETEST_DB..=0.0, plot.bottom()..=plot.top());
    for level_db in [0.0, QUIETEST_DB / 2.0, QUIETEST_DB] {
        label(&painter, pos2(plot.left() - 4.0, y(level_db)), Align2::RIGHT_CENTER, level_db);
    }
    let width = plot.width() / mics.len() as f32;
    for (mic, level) in snapshot.levels.iter().enumerate() {
        let slot = Rect::from_min_size(plot.min + vec2(mic as f32 * width, 0.0), vec2(width, plot.height()))
            .shrink2(vec2(0.12 * width, 0.0));
        let faulty = fault(mic).is_some();
        painter.rect_filled(slot, 1.0, if faulty { ALARM.gamma_multiply(0.25) } else { WELL });
        painter.rect_filled(slot.with_min_y(y(level.db())), 1.0, if faulty { ALARM } else { BAR });
        if mic % (16.0 / width).ceil() as usize == 0 {
            text_in(
                &painter,
                slot.center_bottom() + vec2(0.0, 2.0),
                Align2::CENTER_TOP,
                mics[mic].channel,
                if faulty { ALARM } else { FAINT },
            );
        }
    }
}

pub(super) fn status(ui: &mut Ui, snapshot: &Snapshot, note: &str) {
    ui.spacing_mut().interact_size.y = 0.0;
    ui.horizontal(|ui| {
        let Snapshot { processor, load, drops, .. } = snapshot;
        ui.label(format!(
            "{processor} · {:.1} ms a hop · load {:.0}% · {drops} drops",
            load * HOP_S * 1e3,
            load * 100.0
        ));
        if let Some(db) = snapshot.echo_removed_db {
            ui.separator();
            ui.label(format!("echo down {db:.0} dB"));
        }
        ui.separator();
        if snapshot.device_lost {
            ui.colored_label(ALARM, "The sound card is gone. Waiting for it to come back.");
        } else {
            ui.add(Label::new(RichText::new(note).color(FAINT)).truncate());
        }
    });
}
