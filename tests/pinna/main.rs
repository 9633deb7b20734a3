//! Tests of the library and the program from outside, in one executable so that it links once.
#![allow(clippy::unwrap_used)]

mod commands;
mod engines;
mod locator;
mod program;
mod replay;
mod scene;
