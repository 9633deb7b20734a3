//! Refuses outputs that have no place, or would destroy an input or each other, before any is touched.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result, refuse};

/// What makes two paths the same file, through any link, whether or not it exists yet.
#[derive(PartialEq)]
enum Identity {
    Stdout,
    Existing { device: u64, inode: u64 },
    New(PathBuf),
}

fn identify(path: &Path) -> Option<Identity> {
    match std::fs::metadata(path) {
        // Any number of outputs can go to a terminal or to /dev/null.
        Ok(file) => file.is_file().then(|| Identity::Existing { device: file.dev(), inode: file.ino() }),
        Err(_) => {
            let path = std::path::absolute(path).ok()?;
            Some(Identity::New(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))
        }
    }
}

/// `outputs` pairs each path with its flag. `-` is standard input or standard output.
/// `new_folders` will be made before any of them.
pub(super) fn check_outputs(
    inputs: &[&Path],
    outputs: &[(&str, &Path)],
    new_folders: &[&Path],
) -> Result<()> {
    let (standard, stdout) = (Path::new("-"), Path::new("/dev/stdout"));
    let inputs =
        inputs.iter().map(|&path| identify(if path == standard { Path::new("/dev/stdin") } else { path }));
    let inputs: Vec<Identity> = inputs.flatten().collect();
    let mut earlier: Vec<(&str, Identity)> = Vec::new();
    for &(flag, path) in outputs {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        if let Some(folder) = folder.filter(|&folder| !folder.is_dir() && !new_folders.contains(&folder)) {
            refuse!(
                "{flag} {}: there is no folder {}; make it, or choose another",
                path.display(),
                folder.display()
            );
        }
        if path.is_dir() {
            refuse!("{flag} {} is a folder; name a file", path.display());
        }
        check_extension(flag, path)?;
        let to_stdout = path == standard || path == stdout;
        if to_stdout && !["--log", "--rttm"].contains(&flag) && io::stdout().is_terminal() {
            refuse!("{flag} - is binary data, and standard output is a terminal; pipe it on, or name a file");
        }
        let identity = if to_stdout { identify(stdout).or(Some(Identity::Stdout)) } else { identify(path) };
        let Some(identity) = identity else { continue };
        if inputs.contains(&identity) {
            refuse!(
                "{flag} {} is also an input, and would be overwritten; choose another name",
                path.display()
            );
        }
        if let Some((other, _)) = earlier.iter().find(|(_, earlier)| *earlier == identity) {
            refuse!("{other} and {flag} both go to {}; give each its own", path.display());
        }
        earlier.push((flag, identity));
    }
    Ok(())
}

/// A name that promises another format would mislead whatever opens the file.
fn check_extension(flag: &str, path: &Path) -> Result<()> {
    let (written, others): (_, &[_]) = match flag {
        "--beam" | "--record" => ("wav", &["flac", "mp3", "ogg", "opus", "m4a", "aac", "aiff", "raw", "pcm"]),
        "--plot" => ("png", &["jpg", "jpeg", "svg", "pdf", "webp", "gif"]),
        "--out" => ("npy", &["npz", "csv", "json", "mat", "h5", "pt"]),
        _ => return Ok(()),
    };
    if path.extension().is_some_and(|own| others.iter().any(|other| own.eq_ignore_ascii_case(other))) {
        let (format, better) = (written.to_uppercase(), path.with_extension(written));
        refuse!("{flag} writes {format}; name it {}, and convert that if need be", better.display());
    }
    Ok(())
}

/// For outputs that replace what is there: all must open before any does so.
pub(super) fn check_writable(outputs: &[(&str, &Path)]) -> Result<()> {
    for &(_, path) in outputs.iter().filter(|(_, path)| *path != Path::new("-")) {
        let tried = match File::create_new(path) {
            Ok(_) => std::fs::remove_file(path),
            Err(_) if path.is_file() => File::options().write(true).open(path).map(drop),
            // A pipe or a device, or a file in the folder that is still to be made.
            Err(error) if matches!(error.kind(), io::ErrorKind::AlreadyExists | io::ErrorKind::NotFound) => {
                Ok(())
            }
            Err(error) => Err(error),
        };
        tried.map_err(|error| Error::opening(path, &error))?;
    }
    Ok(())
}
