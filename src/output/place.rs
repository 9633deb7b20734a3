//! What a path is. Every decision about an output rests on this, and none on how the path is spelt.

use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Component, Path, PathBuf};

/// Linux follows no more links than this.
const MAX_LINKS: usize = 40;

pub(crate) enum Place {
    /// One of the program's own descriptors: `-`, `/dev/stdout` or `/dev/fd/3`. Whoever opened it has
    /// chosen whether to empty it, so it is only ever added to.
    Descriptor(u32),
    /// Nothing is there yet. The path has no links left in it.
    New(PathBuf),
    File,
    NamedPipe,
    Folder,
    /// Such as a terminal or `/dev/null`.
    Device,
}

/// What makes two paths the same, whether or not they exist yet.
#[derive(PartialEq)]
pub(crate) enum Identity {
    Existing { device: u64, inode: u64 },
    Descriptor(u32),
    New(PathBuf),
}

impl Place {
    pub const STDOUT: u32 = 1;

    pub fn of(path: &Path) -> Self {
        if path == Path::new("-") {
            return Self::Descriptor(Self::STDOUT);
        }
        let resolved = resolve(path);
        if let Some(number) = descriptor(&resolved) {
            return Self::Descriptor(number);
        }
        match path.metadata().map(|metadata| metadata.file_type()) {
            Ok(kind) if kind.is_file() => Self::File,
            Ok(kind) if kind.is_dir() => Self::Folder,
            Ok(kind) if kind.is_fifo() => Self::NamedPipe,
            Ok(_) => Self::Device,
            Err(_) => Self::New(resolved),
        }
    }

    pub fn is_stdout(&self) -> bool {
        matches!(self, Self::Descriptor(Self::STDOUT))
    }
}

impl Identity {
    /// A device has none, since any number of outputs can go to a terminal or to `/dev/null`.
    pub fn of(path: &Path) -> Option<Self> {
        let existing = |path: &Path| {
            let is_stored_or_piped = |found: &Metadata| found.is_file() || found.file_type().is_fifo();
            let found = path.metadata().ok().filter(is_stored_or_piped)?;
            Some(Self::Existing { device: found.dev(), inode: found.ino() })
        };
        match Place::of(path) {
            Place::Descriptor(number) => {
                existing(&descriptor_path(number)).or(Some(Self::Descriptor(number)))
            }
            Place::New(resolved) => Some(Self::New(resolved)),
            _ => existing(path),
        }
    }
}

pub(super) fn descriptor_path(number: u32) -> PathBuf {
    format!("/proc/self/fd/{number}").into()
}

/// The absolute path with no link, `.` or `..` in it, even where it does not exist yet. The links that
/// stand for descriptors are kept.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    follow(&std::path::absolute(path).unwrap_or_default(), &mut 0)
}

fn follow(path: &Path, links: &mut usize) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            resolved.pop();
            continue;
        }
        resolved.push(component);
        if let Ok(target) = resolved.read_link()
            && descriptor(&resolved).is_none()
            && *links < MAX_LINKS
        {
            *links += 1;
            resolved.pop();
            resolved = follow(&resolved.join(target), links);
        }
    }
    resolved
}

fn descriptor(resolved: &Path) -> Option<u32> {
    let folder = resolved.parent().filter(|folder| folder.ends_with("fd"))?;
    folder.starts_with(Path::new("/proc/self").canonicalize().ok()?).then_some(())?;
    resolved.file_name()?.to_str()?.parse().ok()
}
