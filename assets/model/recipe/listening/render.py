"""Render the scenes for the beam: python -m recipe.listening.render OUT_DIR [--seed N]

Writes WAV files, an array file for each, and a manifest.json with the simulator's truth.
The meetings are spoken by Debian's flite, which must be installed.
"""

import argparse
import json
import zlib
from pathlib import Path

import numpy as np
import soundfile

from ..debian import Audio
from ..settings import RATE_HZ
from ..validation.render import VOICES
from ..validation.score import Record
from .scenes import HOUSINGS, MEETING_ARRAYS, VENUES, Scene, housing_scene, meeting, room_scene

COUNTS = {"rooms": 24, "housings": 2 * len(HOUSINGS)} | dict.fromkeys(VENUES, len(MEETING_ARRAYS))


def write_wav(path: Path, audio: Audio) -> None:
    soundfile.write(path, 0.5 * audio.T / np.abs(audio).max(), RATE_HZ, "PCM_16")


def write(scene: Scene, out: Path, stem: str) -> Record:
    """Writes the scene's files, and returns its entry in the manifest."""
    files = {"file": f"{stem}.wav", "array": f"{stem}.toml"}
    write_wav(out / files["file"], scene.audio)
    mics = (
        f"[[mic]]\nchannel = {channel}\nposition_m = {position_m}\n"
        for channel, position_m in enumerate(scene.mics_m.round(6).tolist())
    )
    (out / files["array"]).write_text("\n".join(mics))
    if scene.dry is not None:
        files["dry"] = f"{stem}-dry.wav"
        write_wav(out / files["dry"], scene.dry)
    return files | {"sources": scene.sources}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--cache", type=Path, default=Path("work/packages"))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(args.seed)
    voices = [collection.take(90, args.cache, rng) for collection in VOICES]
    manifest = []
    for name, count in COUNTS.items():
        for index in range(count):
            rng = np.random.default_rng([args.seed, zlib.crc32(name.encode()), index])
            if name in VENUES:
                scene = meeting(VENUES[name], index, rng)
            else:
                scene = (room_scene if name == "rooms" else housing_scene)(index, voices, rng)
            manifest.append({"set": name} | write(scene, args.out, f"{name}-{index:02}"))
    (args.out / "manifest.json").write_text(json.dumps(manifest, indent=1))


if __name__ == "__main__":
    main()
