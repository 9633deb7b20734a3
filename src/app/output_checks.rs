//! Refuses outputs that have no place, or would destroy a recording or each other, before any is touched.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result, refuse};
use crate::files::input_path;
use crate::input::file::Recording;
use crate::output::{Identity, Place, is_beam_file, resolve};

const TEXT_FLAGS: [&str; 2] = ["--log", "--rttm"];
/// This much of a file tells what it holds, even if it is raw audio that begins in silence.
const HEAD_BYTES: u64 = 1 << 20;

/// `outputs` pairs each path with its flag. `-` is standard input or standard output.
/// `new_folders` will be made before any of them.
pub(super) fn check_outputs(
    inputs: &[&Path],
    outputs: &[(&str, &Path)],
    new_folders: &[&Path],
) -> Result<()> {
    let inputs: Vec<Identity> = inputs.iter().filter_map(|name| Identity::of(input_path(name))).collect();
    let new_folders: Vec<PathBuf> = new_folders.iter().map(|folder| resolve(folder)).collect();
    let mut earlier: Vec<(&str, Identity)> = Vec::new();
    for &(flag, path) in outputs {
        check_place(flag, path, &new_folders)?;
        check_extension(flag, path)?;
        let Some(identity) = Identity::of(path) else { continue };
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

fn check_place(flag: &str, path: &Path, new_folders: &[PathBuf]) -> Result<()> {
    let is_coming = |path: &Path| new_folders.iter().any(|folder| folder.starts_with(resolve(path)));
    let shown = path.display();
    match Place::of(path) {
        Place::Folder => refuse!("{flag} {shown} is a folder; name a file"),
        Place::New(_) if is_coming(path) => refuse!("{flag} {shown} is to be a folder; name a file"),
        Place::New(_) if path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
            refuse!("{flag} {shown} names a folder; name a file")
        }
        Place::New(resolved) => {
            let mut folders = [path, &resolved].into_iter().filter_map(Path::parent);
            match folders
                .find(|folder| !folder.as_os_str().is_empty() && !folder.is_dir() && !is_coming(folder))
            {
                Some(folder) => {
                    refuse!(
                        "{flag} {shown}: there is no folder {}; make it, or choose another",
                        folder.display()
                    )
                }
                None => Ok(()),
            }
        }
        place if place.is_stdout() && !TEXT_FLAGS.contains(&flag) && io::stdout().is_terminal() => {
            refuse!("{flag} - is binary data, and standard output is a terminal; pipe it on, or name a file")
        }
        _ => Ok(()),
    }
}

/// Where an output's name is forgotten, as in `--log mic*.wav`, it gets the first of the recordings.
/// So it may replace only text and its own kind. `recordings` is how many are left as inputs.
pub(super) fn check_contents(flag: &str, path: &Path, recordings: usize) -> Result<()> {
    let mut head = Vec::new();
    // Opening a named pipe would wait for a writer.
    if let Place::File = Place::of(path)
        && let Ok(file) = File::open(path)
    {
        file.take(HEAD_BYTES).read_to_end(&mut head).map_err(|error| Error::opening(path, &error))?;
    }
    // A power cut can leave zeros in a log.
    let is_text = head.iter().all(|byte| !byte.is_ascii_control() || b"\0\t\n\r\x0C\x1B".contains(byte));
    let is_lone_mono =
        || recordings <= 1 && Recording::open(path, None).is_ok_and(|old| old.format.channels == 1);
    let is_own_kind = match flag {
        "--plot" => head.starts_with(b"\x89PNG"),
        "--out" | "--map" => head.starts_with(b"\x93NUMPY"),
        "--beam" | "--split" => is_beam_file(&head) || !is_text && is_lone_mono(),
        _ => head.starts_with(b"{\""),
    };
    if !is_text && !is_own_kind {
        refuse!(
            "{flag} {} would overwrite a recording or other data that {flag} did not write; \
             give {flag} a name of its own, or delete that file first",
            path.display()
        );
    }
    Ok(())
}

/// A name that promises another format would mislead whatever opens the file.
fn check_extension(flag: &str, path: &Path) -> Result<()> {
    let (written, others): (_, &[_]) = match flag {
        "--beam" | "--record" => ("wav", &["flac", "mp3", "ogg", "opus", "m4a", "aac", "aiff", "raw", "pcm"]),
        "--plot" => ("png", &["jpg", "jpeg", "svg", "pdf", "webp", "gif"]),
        "--out" | "--map" => ("npy", &["npz", "csv", "json", "mat", "h5", "pt"]),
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
    for &(_, path) in outputs {
        let tried = match Place::of(path) {
            // Its folder may be one that is still to be made.
            Place::New(new) if new.parent().is_some_and(Path::is_dir) => {
                File::create_new(&new).and_then(|_| std::fs::remove_file(&new))
            }
            Place::File => File::options().write(true).open(path).map(drop),
            _ => Ok(()),
        };
        tried.map_err(|error| Error::opening(path, &error))?;
    }
    Ok(())
}
