//! What a run leaves behind: the log and the summary.

mod event;
mod guard;
mod log;
mod summary;

pub(crate) use event::Event;
pub(crate) use guard::check_outputs;
pub(crate) use log::Log;
pub(crate) use summary::{Summary, describe_direction};
