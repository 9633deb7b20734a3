//! What has been released keeps working. These tests stay for good, and are only ever added to.

mod api;
mod files;
mod flags;

use std::path::{Path, PathBuf};

fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/released").join(name)
}
