//! What a run leaves behind or shows. Each output is a [`Sink`], and one file.

mod announcer;
mod audio;
mod cutter;
mod destination;
mod log;
mod log_file;
mod log_start;
mod odas;
mod place;
mod playout;
mod plot;
mod rttm;
mod segments;
mod sink;
mod speaker;
mod split;
mod spool;
mod summary;
mod timeline;
mod virtual_mic;
mod wav;

pub(crate) use announcer::Announcer;
pub(crate) use audio::{BeamFile, Recorder};
#[cfg(feature = "python")]
pub(crate) use cutter::{Cutter, Tape};
pub(crate) use destination::{Mode, can_rewrite_start, create};
pub(crate) use log::Log;
pub(crate) use log_file::Rotation;
pub(crate) use odas::OdasSender;
pub(crate) use place::{Identity, Place, resolve};
pub(crate) use plot::Plot;
pub(crate) use rttm::Rttm;
pub(crate) use segments::SegmentFiles;
pub(crate) use sink::Sinks;
pub(crate) use speaker::Speaker;
pub(crate) use split::{Splitter, is_source_file};
pub(crate) use summary::{Summary, describe_direction};
pub(crate) use virtual_mic::{VirtualMic, microphone_name};
pub(crate) use wav::is_beam_file;
#[cfg(feature = "window")]
pub(crate) use {
    plot::write_png,
    timeline::{Timeline, colour_of},
};
