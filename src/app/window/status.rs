//! The line that says how the run is doing.

use eframe::egui::{Label, RichText, Ui};

use super::paint::{ALARM, FAINT};
use super::run::Snapshot;
use crate::model::HOP_S;

pub(super) fn show(ui: &mut Ui, snapshot: &Snapshot, note: &str) {
    ui.spacing_mut().interact_size.y = 0.0;
    ui.horizontal(|ui| {
        let Snapshot { processor, load, drops, .. } = snapshot;
        ui.label(format!(
            "{processor} · {:.1} ms a hop · load {:.0}% · {drops} drops",
            load * HOP_S * 1e3,
            load * 100.0
        ));
        ui.separator();
        if snapshot.device_lost {
            ui.colored_label(ALARM, "The sound card is gone. Waiting for it to come back.");
        } else {
            ui.add(Label::new(RichText::new(note).color(FAINT)).truncate());
        }
    });
}
