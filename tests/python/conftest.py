"""Recordings, and a private PulseAudio server whose sink is the only sound card in sight."""

import os
import subprocess
import time

import pytest
import scenes

CHANNELS = "front-left,front-right,rear-left,rear-right"


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """Keeps every test from the machine's own display, sound cards and sound server."""
    folder = tmp_path_factory.mktemp("home")
    (folder / "alsa.conf").write_text(
        f'pcm.mic {{ type pulse server "unix:{folder}/socket" device mic.monitor '
        'hint { show on description "Test array" } }'
    )
    for name in ["DISPLAY", "WAYLAND_DISPLAY"]:
        os.environ.pop(name, None)
    os.environ.update(
        dict.fromkeys(["HOME", "XDG_RUNTIME_DIR", "PULSE_RUNTIME_PATH"], str(folder)),
        ALSA_CONFIG_PATH=f"{folder}/alsa.conf",
        PULSE_SERVER=f"unix:{folder}/socket",
        DBUS_SESSION_BUS_ADDRESS="disabled:",
        DBUS_SYSTEM_BUS_ADDRESS="disabled:",
    )
    return folder


@pytest.fixture(scope="session")
def conversation(home):
    return scenes.save(home / "conversation.wav", scenes.conversation())


@pytest.fixture(scope="session")
def turn(home):
    return scenes.save(home / "turn.wav", scenes.heard_while_turning())


class Room:
    """What is played into it comes out of the input `mic`."""

    def __init__(self, folder):
        self._socket = folder / "socket"
        (folder / "server.pa").write_text(
            "load-module module-null-sink sink_name=mic channels=4 rate=16000 format=s16le "
            f"norewinds=1 channel_map={CHANNELS}\n"
            f"load-module module-native-protocol-unix socket={self._socket} auth-anonymous=1\n"
        )
        flags = (
            "--daemonize=no --exit-idle-time=-1 --use-pid-file=no --disable-shm=yes --realtime=no"
        )
        command = ["pulseaudio", "-n", "-F", folder / "server.pa", *flags.split()]
        self._processes = [subprocess.Popen(command, stderr=subprocess.DEVNULL)]
        while not self._socket.exists():
            assert self._processes[0].poll() is None, "the sound server did not start"
            time.sleep(0.02)

    def play(self, recording):
        flags = f"-d mic --file-format=wav --channel-map={CHANNELS} --no-remix --no-remap"
        self._processes.append(subprocess.Popen(["pacat", *flags.split(), recording]))

    def close(self):
        for process in reversed(self._processes):
            process.kill()
            process.wait()
        self._socket.unlink(missing_ok=True)


@pytest.fixture
def room(home):
    room = Room(home)
    yield room
    room.close()
