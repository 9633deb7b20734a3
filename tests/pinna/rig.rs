//! Sound cards for the tests: a private PulseAudio server, and cards that can be made to fail.
//! The program sees only these, through an ALSA configuration of its own.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::program::{Run, Sandbox, lines};
use crate::scene::Scene;

/// A process that ends with the test.
pub struct Running(Option<Child>);

impl Running {
    pub fn spawn(command: &mut Command) -> Self {
        Self(Some(command.spawn().unwrap()))
    }

    pub fn id(&self) -> u32 {
        self.0.as_ref().unwrap().id()
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -s {name} {}", self.id())])
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn wait(mut self) -> Run {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }

    /// Asserts that `signal` ends it with status 0.
    pub fn end_with(self, signal: &str) -> Run {
        self.signal(signal);
        let run = self.wait();
        assert_eq!(run.status, 0, "{}", run.stderr);
        run
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = (child.kill(), child.wait());
        }
    }
}

pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !happened() {
        assert!(began.elapsed() < Duration::from_secs(30), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub struct Server {
    sandbox_path: PathBuf,
    options: String,
    _process: Running,
}

impl Sandbox {
    fn configure_alsa(&self, text: &str) {
        let before = std::fs::read_to_string(self.path("alsa.conf")).unwrap_or_default();
        std::fs::write(self.path("alsa.conf"), format!("{before}{text}\n")).unwrap();
    }

    /// Starts a server whose sink is the ALSA input `mic`.
    pub fn pulse_server(&self, scene: &Scene) -> Server {
        let (Scene { channels, rate_hz, .. }, socket) = (scene, self.path("socket"));
        let names = [
            "front-left",
            "front-right",
            "rear-left",
            "rear-right",
            "front-center",
            "lfe",
            "side-left",
            "side-right",
        ];
        let (map, address) = (names[..*channels].join(","), socket.display());
        let script = format!(
            "load-module module-null-sink sink_name=mic channels={channels} rate={rate_hz} format=s16le norewinds=1 channel_map={map}\n\
             load-module module-native-protocol-unix socket={address} auth-anonymous=1\n"
        );
        std::fs::write(self.path("server.pa"), script).unwrap();
        self.configure_alsa(&format!(
            "pcm.!mic {{ type pulse server \"unix:{address}\" device mic.monitor hint {{ show on description \"Test array\" }} }}"
        ));
        let _ = std::fs::remove_file(&socket);
        let mut command = Command::new("pulseaudio");
        command.args("-n -F server.pa --daemonize=no --exit-idle-time=-1 --use-pid-file=no --disable-shm=yes --realtime=no".split(' '));
        let process = Running::spawn(Sandbox::confine(&self.path(""), &mut command).stderr(Stdio::null()));
        wait_until("the sound server", || socket.exists());
        let options = format!(
            "--raw -d mic --channels={channels} --rate={rate_hz} --format=s16le --channel-map={map} --no-remix --no-remap"
        );
        Server { sandbox_path: self.path(""), options, _process: process }
    }

    /// Adds the card `hw:CARD=id,DEV=0`, under all the aliases that ALSA gives a real one. It
    /// plays `audio` in a loop, and `fault` makes it misbehave.
    pub fn card(
        &self,
        id: &str,
        name: &str,
        (channels, rate_hz, format): (usize, u32, &str),
        audio: &[u8],
    ) -> &Self {
        let (folder, plugin) = (self.path(id), self.path("card.so"));
        if !plugin.exists() {
            compile_library("card.c", &plugin);
        }
        std::fs::create_dir(&folder).unwrap();
        std::fs::write(folder.join("audio"), audio).unwrap();
        let (folder, plugin) = (folder.display(), plugin.display());
        let arguments = "@args [ CARD DEV ] @args.CARD.type string @args.DEV { type integer default 0 }";
        let slave = "slave.pcm { @func concat strings [ \"card_\" $CARD ] }";
        self.configure_alsa(&format!(
            "pcm_type.card.lib \"{plugin}\"\n\
             pcm.card_{id} {{ type card channels {channels} rate {rate_hz} format {format} folder \"{folder}\" hint.show off }}\n\
             pcm.!hw {{ {arguments} type empty {slave} hint.show off }}\n\
             pcm.!plughw {{ {arguments} type plug {slave} hint.show off }}"
        ));
        for alias in ["sysdefault", "front", "hw", "plughw", "dsnoop"] {
            let device = if alias == "sysdefault" { "" } else { ",DEV=0" };
            self.configure_alsa(&format!(
                "namehint.pcm.{alias}_{id} \"{alias}:CARD={id}{device}|DESC{name}, USB Audio\""
            ));
        }
        self
    }

    /// Gives a card a driver's limits: the largest period, and the most periods in its buffer.
    pub fn limit_card(&self, id: &str, period_bytes: usize, periods: usize) {
        self.configure_alsa(&format!("pcm.card_{id} {{ period_bytes {period_bytes} periods {periods} }}"));
    }

    /// Starts an X server, and returns it with the name of its display.
    #[cfg(feature = "window")]
    pub fn display(&self) -> (Running, String) {
        let (mut command, number) =
            (Command::new("Xvfb"), std::fs::File::create(self.path("display")).unwrap());
        command.args("-displayfd 1 -nolisten tcp -screen 0 1280x800x24".split(' '));
        let server = Running::spawn(command.stdout(number).stderr(Stdio::null()));
        wait_until("the display", || self.text("display").ends_with('\n'));
        (server, format!(":{}", self.text("display").trim()))
    }

    /// Adds an input of the user's own making.
    pub fn own_input(&self, id: &str, definition: &str) {
        self.configure_alsa(&format!("pcm.{id} {{ {definition} hint.show on }}"));
    }

    /// Makes a card `busy`, `forbidden`, `gone` or `stalled`, or no longer so.
    pub fn fault(&self, id: &str, fault: &str, present: bool) {
        let flag = self.path(id).join(fault);
        if present { std::fs::write(flag, "") } else { std::fs::remove_file(flag) }.unwrap();
    }

    /// The whole lines that `log.jsonl` has by now.
    pub fn logged(&self) -> Vec<Value> {
        let text = std::fs::read_to_string(self.path("log.jsonl")).unwrap_or_default();
        lines(&text[..text.rfind('\n').unwrap_or(0)])
    }

    pub fn events(&self, name: &str) -> Vec<Value> {
        self.logged().into_iter().filter(|line| line["event"] == name).collect()
    }

    /// Waits until the log has grown by `seconds` of estimates.
    pub fn wait_for_estimates(&self, seconds: f64) {
        let count = || self.logged().iter().filter(|line| line.get("sources").is_some()).count();
        let wanted = count() + (seconds / 0.048) as usize;
        wait_until("estimates", || count() >= wanted);
    }
}

impl Server {
    /// Adds the server's input `loudspeaker.monitor`, which ALSA lists as `loudspeaker`. It has one `channel`
    /// of what is played.
    pub fn split_off_loudspeaker(&self, sandbox: &Sandbox, channel: &str) {
        let module = format!(
            "load-module module-remap-source source_name=loudspeaker.monitor master=mic.monitor channels=1 \
             master_channel_map={channel} channel_map=mono remix=no"
        );
        let mut command = Command::new("pactl");
        Sandbox::confine(&self.sandbox_path, command.args(module.split(' '))).stdout(Stdio::null());
        assert!(command.status().unwrap().success());
        sandbox.own_input("loudspeaker", "type pulse device loudspeaker.monitor");
        sandbox.configure_alsa(
            "pcm.pulse { @args [ DEVICE ] @args.DEVICE.type string type pulse device $DEVICE }",
        );
    }

    /// Returns when the scene has been played.
    pub fn play(&self, scene: &Scene) {
        std::fs::write(self.sandbox_path.join("scene.raw"), scene.pcm16()).unwrap();
        let mut command = Command::new("pacat");
        command.args(self.options.split(' ')).arg("scene.raw");
        assert!(Sandbox::confine(&self.sandbox_path, &mut command).status().unwrap().success());
    }
}

/// Builds a C file of `tests/data` into a shared library.
pub fn compile_library(source: &str, library: &Path) {
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC"]).arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(source));
    assert!(cc.args(["-lasound", "-o"]).arg(library).status().unwrap().success());
}
