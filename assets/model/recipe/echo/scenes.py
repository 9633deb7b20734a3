"""Rooms in which the device's own loudspeaker plays throughout, and a talker joins."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.signal import butter, resample, sosfilt

from ..debian import Audio
from ..listening.scenes import ARRAYS, gain, room_around, seat, truth
from ..settings import RATE_HZ
from ..validation.score import Record
from ..validation.shoebox import Talker, background

SECONDS, TALKER_FROM_S, MOVE_AT_S = 16, 5, 10
LENGTH = SECONDS * RATE_HZ
TIMES_S = np.arange(LENGTH) / RATE_HZ
KINDS = ("steady", "late", "drifting", "moved", "alone")
DRIFT = 200e-6


@dataclass(frozen=True)
class EchoScene:
    mics_m: Audio
    # These two are (mic, sample). The microphones hear their sum.
    near: Audio
    echo: Audio
    reference: Audio
    dry: Audio
    sources: list[Record]


def excerpt(voice: Audio, rng: Generator) -> Audio:
    part = voice[rng.integers(len(voice) - LENGTH) :][:LENGTH]
    return part / part.std()


def small_loudspeaker(played: Audio, rng: Generator) -> Audio:
    """It has no bass, and a cubic distortion that is 30 to 40 dB down."""
    cubed = np.clip(played, -4, 4) ** 3
    cubed -= played * (cubed @ played) / (played @ played)
    distorted = played - cubed / cubed.std() * gain(-rng.uniform(30, 40))
    return np.asarray(sosfilt(butter(2, 200, "high", fs=RATE_HZ, output="sos"), distorted))


def by_another_clock(played: Audio, drift: float) -> Audio:
    dense = resample(played, 16 * LENGTH)
    return np.interp(16 * (1 + drift) * np.arange(LENGTH), np.arange(len(dense)), dense, right=0)


def echo_scene(kind: str, index: int, voices: list[Audio], rng: Generator) -> EchoScene:
    """The echo is 5 to 20 dB above the talker, and the noise 20 to 30 dB below."""
    mics_m = list(ARRAYS.values())[index % len(ARRAYS)]
    dry, played = (excerpt(voices[own], rng) for own in rng.permutation(len(voices))[:2])
    dry *= TIMES_S >= TALKER_FROM_S
    (talker,) = seat([dry], mics_m, 1, rng)
    room = room_around([talker], rng.uniform(0.25, 0.6), 1, rng)

    sound = small_loudspeaker(played, rng)
    if kind in ("late", "drifting"):
        sound = np.pad(sound, (round(RATE_HZ * rng.uniform(0.02, 0.5)), 0))[:LENGTH]
    loudspeaker = Talker(sound, rng.uniform(0, 360), -35, rng.uniform(0.12, 0.2))
    echo = room.hear(mics_m, loudspeaker)
    if kind == "moved":
        # It moves by about 5 cm, and is turned up by 6 dB.
        moved = replace(loudspeaker, azimuth_deg=loudspeaker.azimuth_deg + 20)
        echo = np.where(TIMES_S < MOVE_AT_S, echo, 2 * room.hear(mics_m, moved))
    echo *= gain(rng.uniform(5, 20)) / echo.std()

    near = background(mics_m, LENGTH, rng) * gain(-rng.uniform(20, 30))
    if kind != "alone":
        near += room.hear(mics_m, talker) * np.sqrt(1 - TALKER_FROM_S / SECONDS)
    reference = by_another_clock(played, DRIFT * (-1) ** index) if kind == "drifting" else played
    scale, sources = 0.5 / np.abs(near + echo).max(), truth([talker] * (kind != "alone"))
    reference = 0.5 * reference / np.abs(reference).max()
    return EchoScene(mics_m, scale * near, scale * echo, reference, dry, sources)
