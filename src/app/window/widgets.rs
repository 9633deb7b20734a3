//! Small controls that several parts of the window use.

use eframe::egui::containers::menu::{MenuButton, MenuConfig};
use eframe::egui::{Button, Key, PopupCloseBehavior, Ui};

/// Whether `key` was pressed, and not typed into a field or meant for a control with the focus.
pub(super) fn pressed(ui: &Ui, key: Key) -> bool {
    !ui.ctx().egui_wants_keyboard_input()
        && ui.input(|input| input.modifiers.is_none() && input.key_pressed(key))
}

/// A button that stays down, and looks like a button also when it is up.
pub(super) fn toggle(ui: &mut Ui, value: &mut bool, text: &str) {
    *value ^= ui.add(Button::new(text).selected(*value)).clicked();
}

/// A menu that stays open while its controls are used.
pub(super) fn lasting_menu(ui: &mut Ui, title: &str, contents: impl FnOnce(&mut Ui)) {
    let config = MenuConfig::new().close_behavior(PopupCloseBehavior::CloseOnClickOutside);
    MenuButton::new(title).config(config).ui(ui, contents);
}
