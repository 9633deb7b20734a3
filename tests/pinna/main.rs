//! Tests of the library and the program from outside, in one executable so that it links once.
#![allow(clippy::unwrap_used)]

mod accuracy;
mod band;
mod beam;
mod cards;
mod check;
mod commands;
mod contexts;
mod devices;
mod echo;
mod emulated;
mod engines;
mod exports;
mod formats;
mod jetson;
mod listening;
mod live;
mod locator;
mod network;
mod outputs;
mod pictures;
mod pipeline;
mod program;
mod released;
mod replay;
mod rig;
mod scene;
mod segments;
mod sky;
mod steering;
mod symmetry;
mod tones;
mod turning;
mod unattended;
mod virtual_mic;
