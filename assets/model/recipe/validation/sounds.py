"""What sounds in a validation scene."""

import numpy as np
from numpy.random import Generator
from scipy.signal import butter, sosfilt

from ..debian import Audio
from ..settings import RATE_HZ
from .shoebox import Talker

SECONDS = 9
LENGTH = SECONDS * RATE_HZ
TIME_S = np.arange(LENGTH) / RATE_HZ


def narrow(kind: str, rng: Generator) -> Audio:
    """A steady whine, a third of an octave of noise, or sine tones that set in softly."""
    pitch_hz = 350 * 19 ** rng.random()
    if kind == "hiss":
        band = butter(6, [pitch_hz / 1.12, pitch_hz * 1.12], "bandpass", fs=RATE_HZ, output="sos")
        return np.asarray(sosfilt(band, rng.normal(size=LENGTH)))
    sine = np.sin(2 * np.pi * pitch_hz * TIME_S)
    from_edge_s = 0.3 - np.abs(TIME_S % rng.uniform(1.2, 2) - 0.3)
    return np.asarray(sine if kind == "whine" else sine * np.clip(from_edge_s / 0.015, 0, 1))


def dry_sound(kind: str, voice: Audio, rng: Generator) -> Audio:
    """At unit power."""
    if kind == "claps":
        since_s = TIME_S % rng.uniform(0.14, 0.2)
        audio = rng.normal(size=LENGTH) * np.exp(-since_s / rng.uniform(0.004, 0.015))
    elif kind == "beeps":
        wave = np.sin(2 * np.pi * rng.uniform(500, 3000) * TIME_S)
        audio = np.tanh(rng.uniform(0.2, 3) * wave) * (TIME_S % rng.uniform(0.5, 0.9) < 0.35)
    elif kind == "machine":
        audio = fan(0, rng).audio
    elif kind != "speech":
        audio = narrow(kind, rng)
    else:
        audio = voice[rng.integers(len(voice) - LENGTH) :][:LENGTH]
    return np.asarray(audio / audio.std())


def fan(level_db: float, rng: Generator) -> Talker:
    """Rushing air, the hum of the blades, and a slow wobble."""
    frequency_hz = np.fft.rfftfreq(LENGTH, 1 / RATE_HZ)
    tilt = (frequency_hz + rng.uniform(100, 800)) ** rng.uniform(-1.2, -0.3)
    air = np.fft.irfft(np.fft.rfft(rng.normal(size=LENGTH)) * tilt)
    harmonics_hz = rng.uniform(50, 300) * np.arange(1, 6)
    hum = 0.4 * rng.random(5) @ np.sin(2 * np.pi * harmonics_hz[:, None] * TIME_S)
    wobble = 1 + rng.uniform(0, 0.3) * np.sin(2 * np.pi * rng.uniform(0.2, 3) * TIME_S)
    azimuth, elevation, distance = rng.uniform([0, -10, 1.5], [360, 40, 6])
    return Talker(
        (air / air.std() + hum) * wobble, azimuth, elevation, distance, background_db=level_db
    )


def stray(voice: Audio, rng: Generator) -> Talker:
    """A knock, a rustle, or a syllable from afar."""
    since_s = TIME_S - rng.uniform(0, SECONDS - 1)
    fall_s = np.exp(rng.uniform(np.log(0.005), np.log(0.15)))
    audio = dry_sound("speech", voice, rng) if rng.random() < 0.3 else fan(0, rng).audio
    audio = audio * (since_s > 0) * np.exp(-np.abs(since_s) / fall_s) + 1e-9
    azimuth, elevation, distance = rng.uniform([0, -10, 1], [360, 30, 5])
    return Talker(audio, azimuth, elevation, distance, background_db=rng.uniform(-35, -22))


def motor(level_db: float, rng: Generator) -> Talker:
    """One of the device's own, close beside or under its array."""
    azimuth, elevation, distance = rng.uniform([0, -40, 0.2], [360, 0, 0.35])
    return Talker(fan(0, rng).audio, azimuth, elevation, distance, background_db=level_db)


def wiring_noise(rng: Generator) -> Audio:
    """Hiss or mains buzz that is the same on every channel, at unit power."""
    buzz = np.sign(np.sin(2 * np.pi * rng.choice([50, 60]) * TIME_S))
    return np.asarray(buzz if rng.random() < 0.4 else rng.normal(size=LENGTH))
