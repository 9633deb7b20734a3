"""Follow docs/network.md on simulated recordings, and print the error that its network reaches.

python -m recipe.own_network PINNA
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from numpy.random import Generator

from .debian import Audio, decode, trim, unpack
from .demo import MICS_M
from .settings import RATE_HZ
from .validation.shoebox import Room, Talker, background

SCRIPT = Path(__file__).parents[3] / "examples/train_network.py"
ARRAY = ["--array", "respeaker-4mic-hat"]
FLAGS = ["--fft", "2048", "--banks", "24", "--max-lag", "5", "--lag-step", "0.5"]
LENGTH = 8 * RATE_HZ


def speech(language: str, cache: Path, rng: Generator) -> Audio:
    prompts = sorted(unpack(f"asterisk-core-sounds-{language}-g722", cache).rglob("vm-*.g722"))
    return np.concatenate(
        [trim(decode(prompts[index])) for index in rng.permutation(len(prompts))[:60]]
    )


def record(path: Path, voice: Audio, azimuth_deg: float | None, rng: Generator) -> None:
    """In a room of its own, with noise 10 to 25 dB below the talker, if there is one."""
    size_m = rng.uniform([5, 5, 2.6], [8, 7, 3.2])
    room = Room(size_m, size_m * [0.5, 0.5, 0.3] + rng.uniform(-0.2, 0.2, 3), rng.uniform(0.2, 0.6))
    mix = background(MICS_M, LENGTH, rng) * 10 ** (-rng.uniform(10, 25) / 20)
    if azimuth_deg is not None:
        said = voice[rng.integers(len(voice) - LENGTH) :][:LENGTH]
        mix += room.hear(MICS_M, Talker(said, azimuth_deg, rng.uniform(0, 25), rng.uniform(1, 2)))
    soundfile.write(path, 0.03 * mix.T, RATE_HZ, "PCM_16")


def azimuths_deg(pinna: Path, path: Path, *flags: str | Path) -> list[list[float]]:
    """Those of each estimate."""
    command = [pinna, "replay", path, *ARRAY, "--headless", "--log", "-", *flags]
    lines = map(
        json.loads, subprocess.check_output(command, stderr=subprocess.DEVNULL).splitlines()
    )
    return [
        [each["azimuth_deg"] for each in line["sources"]] for line in lines if "sources" in line
    ]


def report(name: str, pinna: Path, tests: dict[Path, float | None], *flags: str | Path) -> None:
    errors_deg, found, ghosts = [], [], []
    for path, true_deg in tests.items():
        for reported in azimuths_deg(pinna, path, *flags):
            if true_deg is None:
                ghosts.append(bool(reported))
                continue
            off_deg = [abs((each - true_deg + 180) % 360 - 180) for each in reported]
            errors_deg += off_deg
            found.append(min(off_deg, default=180) <= 10)
    print(
        f"{name}: off by {np.mean(errors_deg):.1f}°, found in {np.mean(found):.0%} of the hops, "
        f"and a source in {np.mean(ghosts):.0%} of the quiet ones"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pinna", type=Path)
    parser.add_argument("--cache", type=Path, default=Path("work/packages"))
    args, rng = parser.parse_args(), np.random.default_rng(0)
    trained_voice, tested_voice = (speech(language, args.cache, rng) for language in ("en", "ru"))
    with tempfile.TemporaryDirectory() as name:
        folder, network = Path(name), Path(name) / "net.onnx"
        for index, azimuth_deg in enumerate(2 * [*range(0, 360, 10), None, None, None]):
            label = "quiet" if azimuth_deg is None else azimuth_deg
            record(folder / "in.wav", trained_voice, azimuth_deg, rng)
            export = [args.pinna, "features", folder / "in.wav", *ARRAY, *FLAGS, "--out"]
            subprocess.run(
                [*export, folder / f"{label}-{index}.npy"], check=True, capture_output=True
            )
        subprocess.run([sys.executable, SCRIPT, network, *sorted(folder.glob("*.npy"))], check=True)

        places_deg = [*rng.uniform(0, 360, 40), None, None, None, None]
        tests = {folder / f"test-{index}.wav": place for index, place in enumerate(places_deg)}
        for path, place_deg in tests.items():
            record(path, tested_voice, place_deg, rng)
        report("yours", args.pinna, tests, "--network", network, "--network-output", "map", *FLAGS)
        report("pinna's", args.pinna, tests)


if __name__ == "__main__":
    main()
