"""Plane waves from known directions on a square of four microphones, and the program beside us."""

import json
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np

import pinna

ROOT = Path(__file__).parents[2]
PROGRAM = Path(sys.executable).with_name("pinna")
PRESET, RATE_HZ = "respeaker-4mic-hat", 16_000
ARRAY = pinna.Array(PRESET)


def voices():
    """Two talkers, of four seconds each."""
    decoded = subprocess.check_output(["sox", ROOT / "tests/data/voices.flac", "-t", "f32", "-"])
    cut = np.frombuffer(decoded, np.float32).reshape(-1, 2).T
    # A sound that is cut off at the same instant in all channels is a click from overhead.
    fade = (np.arange(cut.shape[1], dtype=np.float32) / 800).clip(0, 1)
    return cut * fade * fade[::-1]


def arriving(dry, azimuth_deg):
    toward = [np.cos(np.radians(azimuth_deg)), np.sin(np.radians(azimuth_deg)), 0]
    turns = np.outer(np.fft.rfftfreq(len(dry), 1 / RATE_HZ), ARRAY.positions_m @ toward / 343)
    return np.fft.irfft(np.fft.rfft(dry)[:, None] * np.exp(2j * np.pi * turns), len(dry), axis=0)


def recorded(sound):
    """As 16 bits, with each microphone's own faint noise."""
    noise = np.random.default_rng(0).normal(0, 1e-3, sound.shape)
    return np.round(32767 * (sound + noise).clip(-1, 1)).astype(np.int16)


def conversation():
    """A talker at 40° for four seconds, and after a second one at 250°."""
    first, second = voices()
    pause = np.zeros((RATE_HZ, 4))
    return recorded(np.concatenate([arriving(first, 40), pause, arriving(second, 250), pause]))


def yaw_deg(time_s):
    """From 1.5 s on the array turns by 120° at 240° a second."""
    return np.clip(240 * (time_s - 1.5), 0, 120)


def heard_while_turning():
    """A talker who stands at 100° in the world, as a blend of every 4° of the turn."""
    dry = voices()[0]
    yaws_deg = yaw_deg(np.arange(len(dry)) / RATE_HZ)
    shares = {stop: (1 - abs(yaws_deg - stop) / 4).clip(0) for stop in range(0, 121, 4)}
    return recorded(sum(arriving(dry * share, 100 - stop) for stop, share in shares.items()))


def gap_deg(first, second):
    return abs((first - second + 180) % 360 - 180)


def save(path, samples):
    with wave.open(str(path), "wb") as file:
        file.setparams((samples.shape[1], 2, RATE_HZ, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    return path


def load(path):
    return np.frombuffer(subprocess.check_output(["sox", path, "-t", "s16", "-"]), np.int16)


def as_saved(audio):
    return np.trunc(audio.astype(float) * 32768 + np.copysign(0.5, audio)).clip(-32768, 32767)


def log_of(path, *flags):
    """The lines of `pinna replay`, without the first and the last."""
    command = [PROGRAM, "replay", path, "--array", PRESET, "--headless", "--log", "-", *flags]
    return [json.loads(line) for line in subprocess.check_output(command).splitlines()[1:-1]]


def python(*arguments, **options):
    """Starts this interpreter, with its output as text."""
    command = [sys.executable, "-u", *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def output_of(process):
    output, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    return output
