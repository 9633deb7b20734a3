"""Render the validation scenes: python -m recipe.validation.render OUT_DIR

Their voices, their renderer and most of their arrays are not those of the training scenes.
Writes WAV files and a manifest.json with the truth.
"""

import argparse
import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.random import Generator
from scipy.signal import resample_poly

from ..debian import Audio, Collection
from ..settings import RATE_HZ
from .score import EVERY_S
from .sets import SETS, Set
from .shoebox import Room, Talker, background
from .sounds import LENGTH, SECONDS, TIME_S, dry_sound, fan, motor, stray, wiring_noise
from .sphere import Sphere

VOICES = (
    Collection("tuxpaint-stamps-default", r"_desc_ro\.ogg"),
    Collection("tuxpaint-stamps-default", r"_desc_ca\.ogg"),
    Collection("fillets-ng-data-nl", "/nl/.*-m-"),
    Collection("fillets-ng-data-nl", "/nl/.*-v-"),
)


def sounding_spans(audio: Audio) -> list[list[float]]:
    """Where it comes within 13 dB of its mean power, with pauses under 0.2 s closed."""
    loud_s = np.flatnonzero(np.square(audio).reshape(-1, RATE_HZ // 50).mean(1) > 0.05) / 50
    runs = np.split(loud_s, np.flatnonzero(np.diff(loud_s) > 0.21) + 1)
    return [[float(run[0]), float(run[-1]) + 0.02] for run in runs if len(run)]


def cast(kind: Set, index: int, voices: list[Audio], rng: Generator) -> list[Talker]:
    """Walkers talk throughout, go opposite ways, and meet halfway through the scene."""
    talkers = []
    meeting_deg = rng.uniform(0, 360)
    count = kind.counts[index % len(kind.counts)]
    for place, voice in enumerate(rng.permutation(len(voices))[:count]):
        audio = dry_sound("speech" if place < kind.talkers else kind.sound, voices[voice], rng)
        speed = (-1) ** (place + index) * rng.uniform(*kind.speed_deg_s)
        if speed:
            azimuth = meeting_deg - speed * SECONDS / 2
        elif kind.neighbours_deg:
            azimuth = meeting_deg + place * rng.uniform(*kind.neighbours_deg)
            audio = audio * ((TIME_S / 2.2 + place) % 2 < 0.9)
        else:
            azimuth, start_s = rng.uniform(*kind.azimuth_deg), rng.uniform(*kind.start_s)
            audio = audio * (np.abs((TIME_S - start_s) / rng.uniform(*kind.turn_s) - 0.5) < 0.5)
        elevation, distance = rng.uniform(*kind.elevation_deg), rng.uniform(*kind.distance_m)
        talkers.append(Talker(audio, azimuth, elevation, distance, speed, kind.there_and_back_s))
    if kind.rise_deg:
        lower, upper = talkers
        upper.azimuth_deg = lower.azimuth_deg
        upper.elevation_deg = lower.elevation_deg + rng.uniform(*kind.rise_deg)
    if kind.motors_db:
        talkers += [motor(rng.uniform(*kind.motors_db) - 3, rng) for _ in range(2)]
    if kind.fan_db:
        talkers.append(fan(rng.uniform(*kind.fan_db), rng))
    return talkers + [stray(voices[rng.integers(len(voices))], rng) for _ in range(kind.strays)]


def are_apart(talkers: list[Talker], on_a_line: bool) -> bool:
    """By 30°, as the array hears them."""
    toward = np.array([talker.offset_m(0) / talker.distance_m for talker in talkers]).reshape(-1, 3)
    angles = np.arccos(toward[:, 0]) if on_a_line else np.arctan2(toward[:, 1], toward[:, 0])
    apart = np.cos(angles[:, None] - angles) < np.cos(np.radians(30))
    return bool((apart | np.eye(len(talkers), dtype=bool)).all())


def scene(kind: Set, index: int, voices: list[Audio], rng: Generator) -> tuple[Audio, Any]:
    """Its audio as (sample, mic), and its entry in the manifest."""
    mics_m = kind.arrays[index % len(kind.arrays)]
    linear = not np.ptp(mics_m[:, 1:], axis=0).any()
    while True:
        floor_m = rng.uniform(*kind.size_m, 2) * [1, 0.85]
        size_m = np.append(floor_m, rng.uniform(2.5, 3.6) * max(1, floor_m[0] / 10))
        centre_m = np.append(floor_m * rng.uniform(0.3, 0.7, 2), rng.uniform(0.7, 1.3))
        room = Room(size_m, centre_m, rng.uniform(*kind.rt60_s))
        if kind.is_rough:
            room.unevenness = tuple(6 * rng.dirichlet(np.full(6, 1.5)))
        talkers = cast(kind, index, voices, rng)
        may_be_close = kind.speed_deg_s[1] or kind.neighbours_deg or kind.rise_deg
        if all(map(room.holds, talkers)) and (
            may_be_close or are_apart(talkers[: -kind.strays or None], linear)
        ):
            break

    true_m = mics_m + rng.normal(0, 0.003 if kind.is_rough else 0.0007, mics_m.shape)
    ball = Sphere(mics_m) if kind.is_housed else None
    mix = ball.background(LENGTH, rng) if ball else background(true_m, LENGTH, rng)
    if kind.shared_db:
        mix += wiring_noise(rng) * 10 ** (rng.uniform(*kind.shared_db) / 20)
    mix *= 10 ** (-rng.uniform(*kind.snr_db) / 20)
    sources = []
    for talker in talkers:
        level_db = rng.uniform(-3, 3) if talker.background_db is None else talker.background_db
        heard = ball.hear_in(room, talker) if ball else room.hear(true_m, talker)
        mix += heard * 10 ** (level_db / 20)
        if talker.background_db is None:
            times_s = np.arange(0, SECONDS, EVERY_S).tolist()
            sources.append(
                {
                    "azimuth_deg": talker.azimuth_deg % 360,
                    "elevation_deg": talker.elevation_deg,
                    "turned_deg": [round(talker.turned_deg(time_s), 2) for time_s in times_s],
                    "active": sounding_spans(talker.audio),
                }
            )
    audio = resample_poly(mix.T, kind.rate_hz, RATE_HZ)
    if kind.misstated:
        off = kind.misstated * mics_m.std(0) * rng.normal(size=mics_m.shape)
        mics_m = (mics_m + off) * (1 - 2 * kind.misstated * rng.random())
    clip = {"sources": sources, "tolerance_deg": 10, "linear": linear, "mics_m": mics_m.tolist()}
    if kind.rise_deg:
        clip |= {"stacked": True, "tolerance_deg": 15}
    return 0.5 * audio / np.abs(audio).max(), clip | {"channels": list(range(len(mics_m)))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--cache", type=Path, default=Path("work/packages"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS, metavar="NAME")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    voices = [collection.take(120, args.cache, rng) for collection in VOICES]
    manifest = []
    for name in args.sets:
        rng = np.random.default_rng([args.seed, zlib.crc32(name.encode())])
        for index in range(SETS[name].scenes):
            audio, clip = scene(SETS[name], index, voices, rng)
            file = f"{name.replace(' ', '-')}-{index:02}.wav"
            soundfile.write(args.out / file, audio, SETS[name].rate_hz)
            manifest.append({"set": name, "file": file} | clip)
        (args.out / "manifest.json").write_text(json.dumps(manifest, indent=1))


if __name__ == "__main__":
    main()
