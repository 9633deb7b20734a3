"""Score a pinna program: python -m recipe.validation.report PINNA MANIFEST [--music] [FLAG...]

Prints each set's F1 beside SRP-PHAT's, how walkers are followed, and what confidence is worth.
Flags that it does not know go to `pinna replay`.
"""

import argparse
import json
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import soundfile

from . import music, score
from .score import Look, Record

Locate = Callable[[Record, Path], list[Record]]


def replayed(program: str, flags: list[str], clip: Record, wav: Path) -> tuple[list[Record], str]:
    """The estimates, and what went to standard error."""
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as array:
        for channel, position_m in zip(clip["channels"], clip["mics_m"], strict=True):
            array.write(f"[[mic]]\nchannel = {channel}\nposition_m = {position_m}\n")
        array.flush()
        command = [program, "replay", str(wav), "--array", array.name, "--headless"]
        done = subprocess.run([*command, "--log", "-", *flags], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    log = map(json.loads, done.stdout.splitlines())
    return [line for line in log if "sources" in line], done.stderr


def replay(program: str, flags: list[str], clip: Record, wav: Path) -> list[Record]:
    return replayed(program, flags, clip, wav)[0]


def run(manifest: Path, locate: Locate) -> dict[str, list[list[Look]]]:
    """For each set, each clip's looks."""
    sets = defaultdict(list)
    for clip in json.loads(manifest.read_text()):
        wav = manifest.parent / clip["file"]
        seconds = soundfile.info(wav).duration
        sets[clip["set"]].append(list(score.looks(clip, seconds, locate(clip, wav))))
    return sets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("program")
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--music", action="store_true", help="also score MUSIC, which is slow")
    args, flags = parser.parse_known_args()
    peers: dict[str, Locate] = {
        "CNN": partial(replay, args.program, flags),
        "SRP": partial(replay, args.program, [*flags, "--estimator", "srp"]),
    }
    if args.music:
        peers["MUSIC"] = music.locate
    results = {name: run(args.manifest, peer) for name, peer in peers.items()}

    print(f"{'F1 (false reports)':24}" + "".join(f"{name:>16}" for name in results))
    for name in results["CNN"]:
        columns = (list(chain(*sets[name])) for sets in results.values())
        print(
            f"{name:24}"
            + "".join(
                f"{score.f1(looks):8.3f} ({score.false_reports(looks):5})" for looks in columns
            )
        )
    means = (
        np.nanmean([score.f1(list(chain(*clips))) for clips in sets.values()])
        for sets in results.values()
    )
    print(f"{'mean':24}" + "".join(f"{mean:8.3f}{'':8}" for mean in means))

    for name in sorted(
        results["CNN"].keys() & {"walking", "pacing", "crossing", "turns", "stacked turns"}
    ):
        clips = results["CNN"][name]
        kept, close = sum(map(score.keeps_ids, clips)), score.followed(list(chain(*clips)))
        print(
            f"{name}: {kept} of {len(clips)} keep their ids, within 8° for {close:.1%} of the time"
        )
    everything = list(chain(*chain(*results["CNN"].values())))
    for low, high in pairwise([0, 0.45, 0.55, 0.65, 0.75, 0.85, 0.95, 1.01]):
        right, reports = score.share_right(everything, low, high)
        print(f"confidence from {low:.2f}: {right:.1%} of {reports} reports are right")


if __name__ == "__main__":
    main()
