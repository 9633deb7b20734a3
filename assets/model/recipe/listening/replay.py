"""Runs a pinna program on one scene, and reads what it wrote."""

import json
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from ..debian import Audio
from ..settings import RATE_HZ
from ..validation.score import Record, error_deg, unit_vector
from ..validation.sets import preset

SEGMENT_MARGIN_S = 0.15  # A segment's file begins this long before its start.
NEAR_DEG = 15  # This is half of the least angle between two sources of a scene.


@dataclass(frozen=True)
class Piece:
    """One file of `--split` or `--segments`."""

    start: int  # This is a sample of the scene.
    audio: Audio


def read(path: Path) -> Audio:
    """Returns the first channel."""
    return np.asarray(soundfile.read(path, always_2d=True)[0][:, 0])


def replay(program: str, wav: Path, array: Path, flags: list[str]) -> list[Record]:
    """Returns the lines of the log."""
    command = [program, "replay", str(wav), "--array", str(array), "--headless", "--log", "-"]
    done = subprocess.run(command + flags, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{program} failed on {wav}:\n{done.stderr}")
    return [json.loads(line) for line in done.stdout.splitlines()]


def ids_of(talkers: list[Record], array: Path, log: list[Record]) -> list[int | None]:
    """A talker owns the one id that was reported most often in their direction, if any was."""
    on_a_line = not np.ptp(preset(array)[:, 1:], axis=0).any()
    reports = [(each["id"], unit_vector(each)) for line in log for each in line.get("sources", [])]
    owned = []
    for toward in map(unit_vector, talkers):
        near = Counter(
            source_id
            for source_id, reported in reports
            if error_deg(toward, reported, on_a_line) < NEAR_DEG
        )
        owned.append(near.most_common(1)[0][0] if near else None)
    return owned


def pieces(log: list[Record], event: str, source_id: int | None) -> list[Piece]:
    """Returns the files that events of this kind name for one id, in the log's order."""
    margin_s = SEGMENT_MARGIN_S if event == "segment_end" else 0
    return [
        Piece(round(max(line["start_s"] - margin_s, 0) * RATE_HZ), read(Path(line["path"])))
        for line in log
        if line.get("event") == event and line["id"] == source_id
    ]


def timeline(parts: list[Piece], length: int) -> Audio:
    """Puts each piece at its time in the scene, with silence between them."""
    audio = np.zeros(length)
    for part in parts:
        inside = part.audio[max(-part.start, 0) : max(length - part.start, 0)]
        audio[max(part.start, 0) :][: len(inside)] += inside
    return audio
