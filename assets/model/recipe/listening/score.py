"""Score a pinna program: python -m recipe.listening.score PINNA DIR [--of ...] [-- FLAG...]

DIR holds what recipe.listening.render wrote, and the flags after -- go to `pinna replay`.

sdr    On rooms and housings: the SDR of --beam, its gain over one microphone, and STOI.
       The beam is steered at the first talker, unless the flags have --steer.
who    On meetings: the diarization error of --rttm with no collar, in percent of true speech.
leak   On meetings: one talker's --split or --segments files while only another speaks, in dB
       against that other's own, over all pairs of talkers. A talker with no file is `lost`.
words  On meetings: whisper-base's word errors in percent. It takes minutes.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ..debian import Audio
from ..validation.score import Record
from . import quality, turns
from .replay import Piece, ids_of, pieces, read, replay, timeline

# These outputs have files for each source, which these events name.
EVENTS = {"split": "source_file", "segments": "segment_end"}
# The files of these outputs of `pinna replay` are what each measure reads.
OUTPUTS = {"sdr": {"beam"}, "who": {"rttm"}, "leak": set(EVENTS), "words": {"beam", "segments"}}
# The scorer goes on without these, so that a release from before them can be compared.
NEWER_OUTPUTS = {"rttm", "segments"}


@dataclass(frozen=True)
class Run:
    """One scene, and what the program made of it."""

    clip: Record
    scenes: Path
    outputs: dict[str, Path]
    log: list[Record]

    @cached_property
    def mic(self) -> Audio:
        return read(self.scenes / self.clip["file"])

    @cached_property
    def truth(self) -> turns.Activity:
        return turns.activity([each["active"] for each in self.clip["sources"]], len(self.mic))

    def files_by_talker(self, output: str) -> list[list[Piece]]:
        ids = ids_of(self.clip["sources"], self.scenes / self.clip["array"], self.log)
        return [pieces(self.log, EVENTS[output], source_id) for source_id in ids]


# A measure gives some values for each column of its table.
Values = dict[str, list[float]]


def measure_sdr(run: Run) -> Values:
    dry, beam = read(run.scenes / run.clip["dry"]), read(run.outputs["beam"])
    sdr_db = quality.sdr_db(dry, beam)
    gain_db = sdr_db - quality.sdr_db(dry, run.mic)
    return {
        "SDR": [sdr_db],
        "gain": [gain_db],
        "least gain": [gain_db],
        "STOI mic": [quality.stoi(dry, run.mic)],
        "STOI beam": [quality.stoi(dry, beam)],
    }


def measure_who(run: Run) -> Values:
    if "rttm" not in run.outputs:
        return {}
    found = turns.activity(turns.parse_rttm(run.outputs["rttm"].read_text()), len(run.mic))
    missed, false, confused = (
        100 * samples / int(run.truth.sum())
        for samples in turns.diarization_errors(run.truth, found)
    )
    error = missed + false + confused
    return {"error": [error], "missed": [missed], "false": [false], "confused": [confused]}


def measure_leak(run: Run) -> Values:
    values = {}
    for output in [output for output in EVENTS if output in run.outputs]:
        tracks = [timeline(files, len(run.mic)) for files in run.files_by_talker(output)]
        values[f"{output} leak"] = values[f"{output} worst"] = turns.leaks_db(run.truth, tracks)
        values[f"{output} lost"] = [float(not track.any()) for track in tracks]
    return values


def measure_words(run: Run) -> Values:
    from . import words  # The recogniser is slow to import, and no other measure needs it.

    talkers = run.clip["sources"]
    errors = {
        "mic": words.stream_errors(run.mic, talkers),
        "beam": words.stream_errors(read(run.outputs["beam"]), talkers),
    }
    if "segments" in run.outputs:
        errors["segments"] = sum(
            words.talker_errors([file.audio for file in files], talker)
            for files, talker in zip(run.files_by_talker("segments"), talkers, strict=True)
        )
    said = len(words.words(words.script(talkers)))
    return {name: [100 * count / said] for name, count in errors.items()}


MEASURES: dict[str, Callable[[Run], Values]] = {
    "sdr": measure_sdr,
    "who": measure_who,
    "leak": measure_leak,
    "words": measure_words,
}


def cell(column: str, values: list[float]) -> str:
    """The last word of a column's name says how its values are summed up."""
    if not values:
        return "-"
    if column == "least gain":
        return f"{min(values):.1f}"
    match column.split()[-1]:
        case "worst":
            return f"{max(values):.1f}"
        case "lost":
            return f"{sum(values):.0f} of {len(values)}"
        case "leak":
            # Leaks are averaged as powers, or the silent pairs would hide the loud ones.
            return f"{10 * np.log10(np.mean(10 ** (np.array(values) / 10))):.1f}"
    return f"{np.mean(values):.{3 if column.startswith('STOI') else 1}f}"


def print_table(measure: str, rows: dict[str, list[Values]]) -> None:
    everything = [values for clips in rows.values() for values in clips]
    widths = {column: max(len(column), 7) + 2 for column in everything[0]}
    if not widths:
        return
    print(f"\n{measure:10}" + "".join(column.rjust(width) for column, width in widths.items()))
    for name, clips in (rows | {"all": everything}).items():
        cells = (
            cell(column, [value for clip in clips for value in clip[column]]).rjust(width)
            for column, width in widths.items()
        )
        print(f"{name:10}" + "".join(cells))


def missing_outputs(program: str) -> set[str]:
    try:
        usage = subprocess.check_output([program, "replay", "--help"], text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(f"{program} does not run as pinna: {error}") from error
    return {output for output in NEWER_OUTPUTS if f"--{output} " not in usage}


def steering(clip: Record, flags: list[str]) -> list[str]:
    if "dry" not in clip or any(flag.partition("=")[0] == "--steer" for flag in flags):
        return []
    first = clip["sources"][0]
    return [f"--steer={first['azimuth_deg']:.2f},{first['elevation_deg']:.2f}"]


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    """Returns the scorer's own arguments, and the flags for `pinna replay`."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("program")
    parser.add_argument("scenes", type=Path)
    parser.add_argument("--of", nargs="+", choices=MEASURES, default=["sdr", "who", "leak"])
    parser.add_argument(
        "--only", nargs="+", default=[""], metavar="NAME", help="sets or scenes, as hall or fan-02"
    )
    own = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    args = parser.parse_args(sys.argv[1:own])
    if not (args.scenes / "manifest.json").is_file():
        parser.error(f"{args.scenes} has no manifest.json; recipe.listening.render writes one")
    return args, sys.argv[own + 1 :]


def main() -> None:
    args, flags = parse_arguments()
    missing = missing_outputs(args.program)
    for output in sorted(missing & {output for name in args.of for output in OUTPUTS[name]}):
        print(f"{args.program} has no --{output}, so that is not scored.", file=sys.stderr)
    tables: dict[str, dict[str, list[Values]]] = defaultdict(lambda: defaultdict(list))
    for clip in json.loads((args.scenes / "manifest.json").read_text()):
        measures = [name for name in args.of if (name == "sdr") == ("dry" in clip)]
        wanted = {output for name in measures for output in OUTPUTS[name]} - missing
        if not wanted or not clip["file"].startswith(tuple(args.only)):
            continue
        with tempfile.TemporaryDirectory() as folder:
            outputs = {output: Path(folder, output) for output in sorted(wanted)}
            asked = [f"--{output}={path}" for output, path in outputs.items()]
            wav, array = args.scenes / clip["file"], args.scenes / clip["array"]
            log = replay(args.program, wav, array, asked + steering(clip, flags) + flags)
            run = Run(clip, args.scenes, outputs, log)
            for name in measures:
                tables[name][clip["set"]].append(MEASURES[name](run))
    if not tables:
        raise SystemExit("Nothing was scored: sdr needs rooms or housings, and the rest meetings.")
    for name, rows in tables.items():
        print_table(name, rows)


if __name__ == "__main__":
    main()
