"""The faults. Each takes an intact case, and gives a faulty one with what should be said of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.signal import resample_poly

from ..debian import Audio
from ..settings import RATE_HZ


@dataclass(frozen=True)
class Case:
    audio: Audio  # (sample, channel), with the microphones first
    rate_hz: int
    mics_m: Audio
    flags: tuple[str, ...] = ()
    words: tuple[str, ...] = ("All is well",)  # The report should have one of these.


def changed(case: Case, channel: int, samples: Audio, words: str) -> Case:
    audio = case.audio.copy()
    audio[:, channel] = samples
    return replace(case, audio=audio, words=(words,))


def zeroed(case: Case, rng: Generator) -> Case:
    channel = int(rng.integers(len(case.mics_m)))
    return changed(case, channel, np.zeros(len(case.audio)), f"Channel {channel} is dead")


def hissing(case: Case, rng: Generator) -> Case:
    channel = int(rng.integers(len(case.mics_m)))
    hiss = rng.normal(0, case.audio[:, channel].std(), len(case.audio))
    return changed(case, channel, hiss, f"Channel {channel} carries only noise")


def softer(case: Case, rng: Generator) -> Case:
    channel = int(rng.integers(len(case.mics_m)))
    return changed(case, channel, case.audio[:, channel] / 4, "gain_db")


def swapped(case: Case, rng: Generator) -> Case | None:
    """There is none where every swap is a symmetry, or nearly one."""
    apart_m = np.linalg.norm(case.mics_m[:, None] - case.mics_m, axis=2)
    for _ in range(20):
        order, pair = np.arange(len(apart_m)), rng.choice(len(apart_m), 2, replace=False)
        order[pair] = pair[::-1]
        if np.abs(apart_m[order][:, order] - apart_m).max() > 0.2 * apart_m[apart_m > 0].min():
            return replace(case, audio=case.audio[:, order], words=("are swapped", "are shifted"))
    return None


def halved(case: Case, _: Generator) -> Case:
    return replace(case, mics_m=case.mics_m / 2, words=("than the stated size", "acoustic_scale"))


def shifted(case: Case, rng: Generator) -> Case:
    """The card has two more slots, which are silent."""
    slots = np.pad(case.audio, ((0, 0), (0, 2)))
    by = int(rng.integers(1, slots.shape[1]))
    return replace(case, audio=np.roll(slots, by, 1), words=(f"are shifted by {by};",))


def lagging(case: Case, rng: Generator, late_s: float, ppm: float, words: str) -> Case:
    """Half of the channels come late, and later still as time passes."""
    audio, steps = case.audio.copy(), np.arange(len(case.audio))
    for channel in rng.permutation(audio.shape[1])[: audio.shape[1] // 2]:
        fine = resample_poly(audio[:, channel], 8, 1)
        places = 8 * (steps * (1 - ppm / 1e6) - late_s * case.rate_hz)
        audio[:, channel] = np.interp(places, np.arange(len(fine)), fine)
    return replace(case, audio=audio, words=(words,))


FAULTS: dict[str, Callable[[Case, Generator], Case | None]] = {
    "A microphone zeroed": zeroed,
    "A microphone replaced by hiss": hissing,
    "A microphone 12 dB softer": softer,
    "Two swapped, where that is no symmetry": swapped,
    "Stated at half size": halved,
    "Slots shifted, with two silent ones": shifted,
    "Half the channels 1 sample late": lambda c, rng: lagging(c, rng, 1 / RATE_HZ, 0, "are late"),
    "The same, 4 samples": lambda c, rng: lagging(c, rng, 4 / RATE_HZ, 0, "are late"),
    "The same, 32 samples": lambda c, rng: lagging(c, rng, 32 / RATE_HZ, 0, "are late"),
    "The same, drifting by 100 ppm": lambda c, rng: lagging(c, rng, 0, 100, "unsynchronised"),
}
