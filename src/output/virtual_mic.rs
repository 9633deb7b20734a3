//! `--virtual-mic`: the beam as an input of PulseAudio or PipeWire, whose `module-pipe-source` reads
//! it from a named pipe.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::fs::{Mode, OFlags};

use super::sink::{Outbox, Sink};
use super::wav::mono_bytes;
use crate::dsp::RATE_HZ;
use crate::error::{Error, Result, refuse};
use crate::pipeline::Hop;

const MODULE: &str = "module-pipe-source";
/// The server reads the pipe only while a program records. Once 0.25 s are waiting they are
/// thrown away, so that a program that starts to record hears the present.
const STALE_BYTES: usize = RATE_HZ as usize / 2;

pub(crate) struct VirtualMic {
    /// It is open at both ends, so that writing neither waits nor fails whatever the server does.
    pipe: File,
    bytes: Vec<u8>,
    _module: Module,
}

/// The server's end. Dropping it removes the microphone.
struct Module {
    /// A private folder for the pipe, which is locked so that no other run takes the name.
    folder: PathBuf,
    _lock: File,
}

/// A name as the sound server takes it, which also needs no quoting.
pub(crate) fn microphone_name(text: &str) -> Result<String> {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "._-".contains(character);
    if !(1..=64).contains(&text.len()) || !text.chars().all(is_plain) {
        refuse!("give a name such as pinna, of up to 64 of the letters a to z and A to Z, digits, and . _ -");
    }
    Ok(text.to_owned())
}

impl VirtualMic {
    /// `name` has passed [`microphone_name`].
    pub fn create(name: &str) -> Result<Self> {
        let module = Module::reserve(name)?;
        // A run that was killed has left its module behind.
        module.unload()?;
        if pactl(&["list", "short", "sources"])?.lines().any(|line| line.split('\t').nth(1) == Some(name)) {
            refuse!("the sound server already has an input called {name}; choose another name");
        }
        let names = format!("source_name={name} source_properties=device.description={name}");
        let format = format!("format=s16le rate={RATE_HZ} channels=1");
        pactl(&["load-module", MODULE, &names, &module.file_setting(), &format])?;
        let pipe =
            rustix::fs::open(module.pipe(), OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty());
        let pipe = pipe.map_err(|error| Error::opening(&module.pipe(), &error.into()))?.into();
        Ok(Self { pipe, bytes: Vec::with_capacity(STALE_BYTES), _module: module })
    }
}

impl Sink for VirtualMic {
    fn take(&mut self, hop: &Hop, _: &mut Outbox) -> Result<()> {
        if rustix::io::ioctl_fionread(&self.pipe).is_ok_and(|waiting| waiting >= STALE_BYTES as u64) {
            while self.pipe.read(&mut [0; STALE_BYTES]).is_ok() {}
        }
        self.bytes.clear();
        self.bytes.extend(hop.beam().iter().flat_map(|&sample| mono_bytes(sample)));
        // What a full pipe does not take would be stale too.
        let _ = self.pipe.write(&self.bytes);
        Ok(())
    }
}

impl Module {
    fn reserve(name: &str) -> Result<Self> {
        let runtime = std::env::var_os("XDG_RUNTIME_DIR").map_or_else(std::env::temp_dir, PathBuf::from);
        let folder = runtime.join(format!("pinna-{name}"));
        let opened =
            DirBuilder::new().recursive(true).mode(0o700).create(&folder).and_then(|()| File::open(&folder));
        let lock = opened.map_err(|error| Error::opening(&folder, &error))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { folder, _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                refuse!("another pinna has the microphone {name}; choose another name")
            }
            Err(TryLockError::Error(error)) => Err(Error::opening(&folder, &error)),
        }
    }

    fn pipe(&self) -> PathBuf {
        self.folder.join("beam")
    }

    fn file_setting(&self) -> String {
        format!("file=\"{}\"", self.pipe().display())
    }

    /// Removes any module that reads the pipe, and the pipe, which the server wants to make itself.
    fn unload(&self) -> Result<()> {
        let _ = std::fs::remove_file(self.pipe());
        let modules = pactl(&["list", "short", "modules"])?;
        let own = modules.lines().filter(|line| line.contains(MODULE) && line.contains(&self.file_setting()));
        own.filter_map(|line| line.split('\t').next())
            .try_for_each(|number| pactl(&["unload-module", number]).map(drop))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // If the server has ended, so has the module.
        let _ = self.unload();
        let _ = std::fs::remove_dir(&self.folder);
    }
}

/// What `pactl` prints.
fn pactl(arguments: &[&str]) -> Result<String> {
    let output = Command::new("pactl").args(arguments).output().map_err(|error| {
        Error::System(format!("--virtual-mic cannot run pactl ({error}); install pulseaudio-utils"))
    })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(Error::System(format!(
            "--virtual-mic needs a sound server, and pactl says \"{}\"; start PulseAudio or PipeWire for this user, or use --beam -",
            said.lines().next().unwrap_or_default()
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
