//! Finding an input's file, and reading a small one whole, within a limit.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Error, Result, refuse};

pub(crate) const STDIN: &str = "/dev/stdin";

/// The file that an input's name stands for, where `-` is standard input.
pub(crate) fn input_path(name: &Path) -> &Path {
    if name == Path::new("-") { Path::new(STDIN) } else { name }
}

/// The contents of `path`, which should be `kind` ("an array file") and at most `limit_mb` long.
pub(crate) fn read_whole(path: &Path, kind: &str, limit_mb: u64) -> Result<Vec<u8>> {
    let limit = limit_mb << 20;
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::opening(path, &error))?;
    if bytes.len() as u64 > limit {
        refuse!("{} is over {limit_mb} MB, the limit for {kind}; is it the right file?", path.display());
    }
    Ok(bytes)
}
