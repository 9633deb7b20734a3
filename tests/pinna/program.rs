//! Runs the program in a folder of its own, and reads its logs.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::scene::{Scene, from_pcm16};

pub struct Sandbox(TempDir);

pub struct Run {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        Self { status: output.status.code().unwrap_or(-1), stdout: output.stdout, stderr }
    }
}

impl Run {
    pub fn text(&self) -> String {
        String::from_utf8(self.stdout.clone()).unwrap()
    }
}

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap()).with("alsa.conf", "")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        std::fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// `pinna` with these arguments, which are split at spaces.
    /// `PINNA_PROGRAM` names the program when the tests were built on another machine.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command =
            Command::new(std::env::var_os("PINNA_PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_pinna").into()));
        Self::confine(self.0.path(), command.args(arguments.split_whitespace()));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Keeps a process from the machine's own display, sound cards and sound server.
    pub fn confine<'a>(folder: &Path, command: &'a mut Command) -> &'a mut Command {
        command.current_dir(folder).env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
        command
            .env("ALSA_CONFIG_PATH", folder.join("alsa.conf"))
            .env("HOME", folder)
            .env("XDG_DATA_HOME", folder)
            .env("XDG_RUNTIME_DIR", folder)
            .env("PULSE_RUNTIME_PATH", folder);
        command.env("PULSE_SERVER", format!("unix:{}", folder.join("socket").display()));
        command.env("DBUS_SESSION_BUS_ADDRESS", "disabled:").env("DBUS_SYSTEM_BUS_ADDRESS", "disabled:")
    }

    pub fn run(&self, arguments: &str) -> Run {
        self.command(arguments).output().unwrap().into()
    }

    pub fn succeed(&self, arguments: &str) -> Run {
        let run = self.run(arguments);
        assert_eq!(run.status, 0, "{arguments}: {}", run.stderr);
        run
    }

    /// Runs a line of shell in the folder, in which `$PINNA` is the program.
    pub fn shell(&self, line: &str) -> Run {
        let mut command = Command::new("sh");
        command.args(["-ec", line]).env("PINNA", self.command("").get_program()).stdin(Stdio::null());
        let run = Run::from(Self::confine(self.0.path(), &mut command).output().unwrap());
        assert_eq!(run.status, 0, "{line}: {}", run.stderr);
        run
    }

    /// Runs the one test whose name has `name` in it in a child process, with `variable` set, and
    /// asserts that it passes.
    pub fn run_test_again(&self, name: &str, variable: (&str, &str)) {
        let mut command = Command::new(std::env::current_exe().unwrap());
        Self::confine(self.0.path(), command.args([name, "--include-ignored"]).envs([variable]));
        let run = Run::from(command.output().unwrap());
        assert!(run.status == 0 && run.text().contains(" 1 passed"), "{}{}", run.text(), run.stderr);
    }

    /// Replays `scene` with these flags, and returns the beam and the lines of the log.
    pub fn listen(&self, scene: &Scene, flags: &str) -> (Vec<f32>, Vec<Value>) {
        std::fs::write(self.path("in.wav"), scene.wav()).unwrap();
        let mic = |mic: &pinna::Mic| {
            format!("[[mic]]\nchannel = {}\nposition_m = {:?}\n", mic.channel, mic.position_m)
        };
        std::fs::write(self.path("array.toml"), scene.array.mics().iter().map(mic).collect::<String>())
            .unwrap();
        let run = self.succeed(&format!(
            "replay in.wav --array array.toml --headless --beam - --log log.jsonl {flags}"
        ));
        (from_pcm16(&run.stdout), lines(&self.text("log.jsonl")))
    }

    /// Asserts status 2 and a message that contains `cause`.
    pub fn refuses(&self, arguments: &str, cause: &str) {
        let run = self.run(arguments);
        assert!(
            run.status == 2 && run.stderr.contains(cause),
            "{arguments}: status {}: {}",
            run.status,
            run.stderr
        );
    }
}

#[derive(Debug, PartialEq)]
pub struct Logged {
    pub t: f64,
    pub azimuths_deg: Vec<f32>,
}

pub fn lines(log: &str) -> Vec<Value> {
    log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn estimates(log: &str) -> Vec<Logged> {
    let logged = |line: Value| {
        let azimuths = line
            .get("sources")?
            .as_array()?
            .iter()
            .map(|source| source["azimuth_deg"].as_f64().unwrap() as f32);
        Some(Logged { t: line["t"].as_f64()?, azimuths_deg: azimuths.collect() })
    };
    lines(log).into_iter().filter_map(logged).collect()
}

/// Asserts that the log ends with one source, within 3° of `azimuth_deg`.
pub fn assert_ends_at(log: &str, azimuth_deg: f32) {
    let last = estimates(log).pop().unwrap().azimuths_deg;
    assert!(last.len() == 1 && (last[0] - azimuth_deg).abs() < 3.0, "{last:?} is not {azimuth_deg}°");
}

/// Real speech: the demo's first talker, as the beam gives it.
pub fn demo_voice(seconds: f32) -> Vec<f32> {
    let bytes = Sandbox::new().succeed("demo --headless --backend cpu --beam - --steer 60").stdout;
    from_pcm16(&bytes[..(seconds * 32e3) as usize])
}
