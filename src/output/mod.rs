//! What a run leaves behind or shows. Each output is a [`Sink`], and one file.

mod announcer;
mod audio;
mod colours;
mod cutter;
mod destination;
mod log;
mod log_file;
mod log_start;
mod npy;
mod odas;
mod place;
mod playout;
mod plot;
mod png_file;
mod rttm;
mod segments;
mod sink;
mod sky;
mod speaker;
mod split;
mod spool;
mod summary;
mod timeline;
mod virtual_mic;
mod wav;

pub(crate) use announcer::Announcer;
pub(crate) use audio::{BeamFile, Recorder};
#[cfg(any(feature = "python", feature = "window"))]
pub(crate) use cutter::{Cutter, Tape};
pub(crate) use destination::{Mode, create};
pub(crate) use log::Log;
pub(crate) use log_file::Rotation;
pub(crate) use npy::Npy;
pub(crate) use odas::OdasSender;
pub(crate) use place::{Identity, Place, resolve};
pub(crate) use plot::Plot;
pub(crate) use rttm::Rttm;
pub(crate) use segments::SegmentFiles;
pub(crate) use sink::Sinks;
pub(crate) use sky::MapFile;
pub(crate) use speaker::Speaker;
pub(crate) use split::{Splitter, is_source_file};
pub(crate) use summary::{Summary, describe_direction};
pub(crate) use virtual_mic::{VirtualMic, microphone_name};
pub(crate) use wav::is_beam_file;
#[cfg(feature = "window")]
pub(crate) use {
    colours::{colour_of, heat},
    png_file::write_png,
    sink::{Outbox, Sink, Stage},
    timeline::Timeline,
};
