"""The table of docs/check.md: python -m recipe.wiring.table PINNA MANIFEST...

A manifest is as recipe.validation.render writes it. Faults are put into the clips that pass. One
counts as cured if the printed file's F1 is at most 0.05 below that of the intact clip.
"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
from numpy.random import Generator

from ..validation.score import Record, f1, looks
from .faults import FAULTS, Case

LONGEST_S = 10
F1_MARGIN = 0.05


class Bench:
    """Runs the program on one case at a time, in a folder of its own."""

    def __init__(self, program: Path, folder: Path) -> None:
        self.program, self.folder = program.resolve(), folder

    def run(self, command: str, *flags: str) -> subprocess.CompletedProcess[str]:
        arguments = [str(self.program), command, "in.wav", "--array", "array.toml", *flags]
        return subprocess.run(arguments, cwd=self.folder, capture_output=True, text=True)

    def check(self, case: Case) -> subprocess.CompletedProcess[str]:
        soundfile.write(self.folder / "in.wav", case.audio, case.rate_hz, "FLOAT")
        tables = "".join(f"[[mic]]\nposition_m = {at}\n" for at in case.mics_m.tolist())
        (self.folder / "array.toml").write_text(f"channels = {case.audio.shape[1]}\n{tables}")
        return self.run("check", *case.flags)

    def score(self, clip: Record, case: Case, array_file: str = "") -> float:
        """The F1 on the audio that was last checked, with its own array file or this one."""
        if array_file:
            (self.folder / "array.toml").write_text(array_file)
        log = map(json.loads, self.run("replay", "--headless", "--log", "-").stdout.splitlines())
        estimates = [line for line in log if "sources" in line]
        return f1(list(looks(clip, len(case.audio) / case.rate_hz, estimates)))


def outcomes(bench: Bench, clip: Record, intact: Case, rng: Generator) -> dict[str, list[str]]:
    """For each row of the table that the clip counts in, what happened."""
    report = bench.check(intact)
    verdict = {0: "passes", 3: "too little to judge"}.get(report.returncode, "is blamed")
    if not clip["sources"]:
        return {"No talker": [verdict]}
    usual = bench.score(clip, intact)
    if "acoustic_scale" in report.stdout and "is where the file has" not in report.stderr:
        is_harmless = bench.score(clip, intact, report.stdout) >= usual - 0.005
        verdict = "gets a scale" if is_harmless else "gets a scale that lowers its F1"
    rows = {"Intact, with a talker": [verdict]}
    if report.returncode:
        return rows

    cases = {name: fault(intact, rng) for name, fault in FAULTS.items()}
    if len(clip["sources"]) == 1 and not clip["linear"]:
        azimuth_deg = clip["sources"][0]["azimuth_deg"]
        cases["`--expect` right"] = replace(intact, flags=(f"--expect={azimuth_deg}",))
        wrong = (f"--expect={azimuth_deg + 90}",)
        cases["`--expect` 90° off"] = replace(intact, flags=wrong, words=("is heard at",))
    for name, case in cases.items():
        if case:
            report = bench.check(case)
            said = report.stderr + report.stdout
            rows[name] = ["right" if any(words in said for words in case.words) else "wrong"]
            has_cure = rows[name] == ["right"] and report.stdout and not case.flags
            if has_cure and bench.score(clip, case, report.stdout) >= usual - F1_MARGIN:
                rows[name].append("cured")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("manifests", type=Path, nargs="+")
    parser.add_argument("--every", type=int, default=1, help="takes only every so many clips")
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    table: dict[str, Counter[str]] = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args.program, Path(folder))
        for manifest in args.manifests:
            for clip in json.loads(manifest.read_text())[:: args.every]:
                audio, rate_hz = soundfile.read(manifest.parent / clip["file"])
                audio = audio[: LONGEST_S * rate_hz, clip["channels"]]
                intact = Case(audio, rate_hz, np.array(clip["mics_m"]))
                for row, happened in outcomes(bench, clip, intact, rng).items():
                    table[row].update(happened)
    for row, counts in table.items():
        print(f"{row:42}", ", ".join(f"{what}: {count}" for what, count in sorted(counts.items())))


if __name__ == "__main__":
    main()
