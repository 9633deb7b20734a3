"""Render the scenes on which thresholds and the tracker are tuned: python -m recipe.validation OUT

Their voices, their renderer and most of their arrays are not those of the training scenes.
Writes WAV files and a manifest.json with the truth.
"""

import argparse
import json
import tomllib
from pathlib import Path

import numpy as np
import soundfile

from .debian import Audio, Collection
from .settings import RATE_HZ
from .shoebox import Room, Talker, background

SECONDS = 9
LENGTH = SECONDS * RATE_HZ
VOICES = (
    Collection("tuxpaint-stamps-default", r"_desc_ro\.ogg"),
    Collection("tuxpaint-stamps-default", r"_desc_ca\.ogg"),
    Collection("fillets-ng-data-nl", "/nl/.*-m-"),
    Collection("fillets-ng-data-nl", "/nl/.*-v-"),
)
PRESETS = ("respeaker-usb-v2", "respeaker-4mic-hat", "matrix-voice", "minidsp-uma8", "kinect-v1")
OWN_ARRAYS = (
    [[0.12, 0, 0], [-0.06, 0.1, 0], [-0.06, -0.1, 0]],
    [[0.05, 0, 0], [-0.03, 0.04, 0], [-0.03, -0.04, 0], [0, 0, 0.06], [0, 0, -0.04]],
)
# Each set's scenes, with the ranges of RT60 in seconds and of signal over noise in decibels.
SETS = {
    "usual": (42, (0.2, 0.7), (3, 25)),
    "hard": (42, (0.7, 1.2), (-7, 4)),
    "empty": (14, (0.3, 0.3), (0, 0)),
    "walking": (14, (0.25, 0.5), (10, 25)),
    "crossing": (28, (0.25, 0.5), (10, 25)),
}


def arrays() -> list[Audio]:
    folder = Path(__file__).parents[2] / "arrays"
    files = [tomllib.loads((folder / f"{name}.toml").read_text()) for name in PRESETS]
    presets = [[mic["position_m"] for mic in file["mic"]] for file in files]
    return [np.array(mics, float) for mics in (*presets, *OWN_ARRAYS)]


def sounding_spans(audio: Audio) -> list[list[float]]:
    """Where it comes within 13 dB of its mean power, with pauses under 0.2 s closed."""
    loud_s = np.flatnonzero(np.square(audio).reshape(-1, RATE_HZ // 50).mean(1) > 0.05) / 50
    runs = np.split(loud_s, np.flatnonzero(np.diff(loud_s) > 0.21) + 1)
    return [[float(run[0]), float(run[-1]) + 0.02] for run in runs]


def cast(
    kind: str, index: int, room: Room, voices: list[Audio], rng: np.random.Generator
) -> list[Talker]:
    count = {"empty": 0, "walking": 1, "crossing": 2}.get(kind, (1, 2, 2, 3, 1, 4)[index % 6])
    moving = kind in ("walking", "crossing")
    time_s = np.arange(LENGTH) / RATE_HZ
    while True:
        talkers = []
        meeting_deg = rng.uniform(0, 360)
        for place, voice in enumerate(rng.permutation(len(voices))[:count]):
            start = rng.integers(len(voices[voice]) - LENGTH)
            audio = voices[voice][start : start + LENGTH]
            turn = moving | ((time_s > rng.uniform(0.3, 3)) & (time_s < rng.uniform(5.5, 10)))
            speed = (-1) ** (place + index) * rng.uniform(10, 45 / count) if moving else 0.0
            azimuth = meeting_deg - speed * SECONDS / 2 if moving else rng.uniform(0, 360)
            elevation, distance = rng.uniform(0, 35), rng.uniform(0.9, 2.0 if moving else 3.0)
            talkers.append(Talker(audio / audio.std() * turn, azimuth, elevation, distance, speed))
        azimuths = np.sort([talker.azimuth_deg for talker in talkers])
        spread = moving or count < 2 or np.diff(azimuths, append=azimuths[0] + 360).min() > 30
        if spread and all(room.holds(talker) for talker in talkers):
            return talkers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--cache", type=Path, default=Path("work/packages"))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(args.seed)
    voices = [collection.take(120, args.cache, rng) for collection in VOICES]
    manifest = []
    for kind, (scenes, rt60_s, snr_db) in SETS.items():
        # A line hears two walkers meet wherever they mirror each other, so it is left out there.
        choices = [mics for mics in arrays() if mics[:, 1].any() or not kind.endswith("ing")]
        for index in range(scenes):
            mics_m = choices[index % len(choices)]
            size_m = rng.uniform([5, 4.5, 2.5], [10, 8, 3.6])
            centre_m = np.append(size_m[:2] * rng.uniform(0.3, 0.7, 2), rng.uniform(0.7, 1.3))
            room = Room(size_m, centre_m, rng.uniform(*rt60_s))
            talkers = cast(kind, index, room, voices, rng)
            true_m = mics_m + rng.normal(0, 0.0007, mics_m.shape)
            mix = background(true_m, LENGTH, rng) * 10 ** (-rng.uniform(*snr_db) / 20)
            for talker in talkers:
                mix += room.hear(true_m, talker) * 10 ** rng.uniform(-0.15, 0.15)
            name = f"{kind}-{index:02}.wav"
            soundfile.write(args.out / name, 0.5 * mix.T / np.abs(mix).max(), RATE_HZ)
            sources = [
                {
                    "azimuth_deg": talker.azimuth_deg % 360,
                    "elevation_deg": talker.elevation_deg,
                    "speed_deg_s": talker.speed_deg_s,
                    "active": sounding_spans(talker.audio),
                }
                for talker in talkers
            ]
            clip = {"set": kind, "file": name, "sources": sources, "tolerance_deg": 10}
            clip |= {"mics_m": mics_m.tolist(), "channels": list(range(len(mics_m)))}
            manifest.append(clip | {"linear": not mics_m[:, 1:].any()})
    (args.out / "manifest.json").write_text(json.dumps(manifest, indent=1))


if __name__ == "__main__":
    main()
