"""Runs a pinna program on microphones and references that are given as arrays."""

import tempfile
from pathlib import Path

import numpy as np
import soundfile

from ..debian import Audio
from ..listening.replay import read, replay
from ..settings import RATE_HZ
from ..validation.score import Record

# This beam is fixed and linear, so it shows what the linear stage alone does.
LINEAR = ["--beamformer=delay-sum", "--no-post-filter", "--steer=90,0"]


def listen(
    program: str, mics_m: Audio, heard: Audio, references: Audio, flags: list[str]
) -> tuple[Audio, list[Record]]:
    """`heard` and `references` are (channel, sample). Returns the beam and the estimates."""
    channels = list(range(len(heard), len(heard) + len(references)))
    mics = "".join(f"[[mic]]\nposition_m = {at}\n" for at in mics_m.round(6).tolist())
    with tempfile.TemporaryDirectory() as folder:
        wav, array, beam = (Path(folder, name) for name in ("in.wav", "array.toml", "beam.wav"))
        soundfile.write(wav, np.vstack([heard, references]).T, RATE_HZ, "PCM_16")
        array.write_text(f"reference_channels = {channels}\n{mics}")
        log = replay(program, wav, array, [f"--beam={beam}", *flags])
        return read(beam), [line for line in log if "sources" in line]
