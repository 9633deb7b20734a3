//! What a control or a view asks for, beyond a change of the settings.

use std::sync::Arc;

use super::run::Saved;

pub(super) enum Action {
    Choose,
    Seek(f64),
    /// `None` is the model's own.
    Band(Option<[f32; 2]>),
    /// Starts saving, or stops.
    Save(Saved),
    Picture,
    Listen,
    Play(Arc<[f32]>),
    Check,
}
