//! The microphones' levels, and how much of them is an echo that is removed.

use eframe::egui::{Align2, Color32, Label, Rect, RichText, Sense, Ui, pos2, remap_clamp, vec2};

use super::card::Words;
use crate::app::window::paint::{ALARM, FAINT, WELL, label, text_in};
use crate::app::window::run::{Setup, Snapshot};

const QUIETEST_DB: f32 = -80.0;
const BAR: Color32 = Color32::from_rgb(90, 160, 140);
const ECHO: Color32 = Color32::from_rgb(165, 145, 235);

pub(super) fn words() -> Words {
    Words {
        captions: vec!["dBFS".into(), "by channel".into()],
        help: "Each microphone's level below full scale, by its channel. A dead or clipping one turns red.\n\n\
               While the echo of a loudspeaker is cancelled, the violet top of each bar is what is removed.",
    }
}

pub(super) fn show(ui: &mut Ui, snapshot: &Snapshot, setup: &Setup) {
    let faults = |mic: usize| {
        [(snapshot.dead_mics.contains(mic), "dead"), (snapshot.levels[mic].is_clipping(), "clips")]
    };
    let fault = |mic: usize| faults(mic).into_iter().find_map(|(present, name)| present.then_some(name));
    let mics = setup.array.mics();
    ui.spacing_mut().interact_size.y = 0.0;
    let named = Vec::from_iter(
        (0..mics.len()).filter_map(|mic| Some(format!("{} {}", mics[mic].channel, fault(mic)?))),
    );
    let echo =
        snapshot.echo_removed_db.map(|db| RichText::new(format!("{db:.0} dB of echo removed")).color(ECHO));
    let faults = (!named.is_empty()).then(|| RichText::new(named.join(", ")).color(ALARM));
    // The line is there even when it is empty, so that the bars do not jump.
    ui.add(Label::new(faults.or(echo).unwrap_or_default()).truncate());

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
        let left_db = level.db() - snapshot.echo_removed_db.unwrap_or(0.0).max(0.0);
        painter.rect_filled(slot.with_min_y(y(level.db())).with_max_y(y(left_db)), 1.0, ECHO);
        painter.rect_filled(slot.with_min_y(y(left_db)), 1.0, if faulty { ALARM } else { BAR });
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
