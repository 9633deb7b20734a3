"""Score echo cancelling on simulated rooms: python -m recipe.echo.score PINNA [--seed N]

F1      The talker's, with the loudspeaker playing.
false   The reports of anything else, at ten looks a second.
SDR     That of the beam with default flags, and the same with a silent loudspeaker.
early   The echo that the linear stage removes from 3 to 5 s, before the talker joins.
later   The same from 12 to 13 s, under the talker, and 2 s after the loudspeaker has moved.
"""

import argparse
from pathlib import Path

import numpy as np

from ..listening.quality import decibels, sdr_db
from ..settings import RATE_HZ
from ..validation.render import VOICES
from ..validation.score import Look, f1, false_reports, looks
from .run import LINEAR, listen
from .scenes import KINDS, SECONDS, EchoScene, echo_scene

SCENES_OF_EACH = 6


def measure(program: str, scene: EchoScene) -> tuple[list[Look], list[float]]:
    """Returns the looks, the two SDRs and the two amounts of removed echo."""
    mics_m, mix, played = scene.mics_m, scene.near + scene.echo, scene.reference[None]
    beam, estimates = listen(program, mics_m, mix, played, [])
    alone, _ = listen(program, mics_m, scene.near, 0 * played, [])
    figures = [sdr_db(scene.dry, audio) if scene.sources else np.nan for audio in (beam, alone)]

    inputs = [(mix, 0 * played), (mix, played), (scene.near, 0 * played)]
    before, after, near = (listen(program, mics_m, *each, LINEAR)[0] for each in inputs)
    for start_s, end_s in [(3, 5), (12, 13)]:
        echo, left = (
            (audio - near)[start_s * RATE_HZ : end_s * RATE_HZ] for audio in (before, after)
        )
        figures.append(decibels(float(echo @ echo), float(left @ left)))

    is_line = not np.ptp(mics_m[:, 1:], axis=0).any()
    clip = {"sources": scene.sources, "linear": is_line, "tolerance_deg": 10}
    return list(looks(clip, SECONDS, estimates)), figures


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("program")
    parser.add_argument("--cache", type=Path, default=Path("work/packages"))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    voices = [collection.take(90, args.cache, rng) for collection in VOICES]
    print(f"{'':10}{'F1':>7}{'false':>7}{'SDR':>7}{'silent':>7}{'early':>7}{'later':>7}")
    for kind in KINDS:
        scenes = (echo_scene(kind, index, voices, rng) for index in range(SCENES_OF_EACH))
        results = [measure(args.program, scene) for scene in scenes]
        seen = [look for own, _ in results for look in own]
        means = np.mean([figures for _, figures in results], axis=0)
        cells = "".join(f"{mean:7.1f}" for mean in means)
        print(f"{kind:10}{f1(seen):7.3f}{false_reports(seen):7}{cells}")


if __name__ == "__main__":
    main()
