"""Fit a model's confidence: python -m recipe.calibrate PINNA MODEL MANIFEST...

It replays the scenes with the model, fits a logistic regression from the tracker's evidence to
whether a report is right, and writes that into the model's file. Which reports are made depends
on the confidence itself, so it does all this twice.
"""

import argparse
import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from scipy.optimize import minimize
from scipy.special import log_expit

from .validation.report import replayed
from .validation.score import Record, looks

# Below the default, so that the fit also sees what is just too doubtful to report.
THRESHOLD = 0.45
# The tracker passes over peaks whose score is below this part of the threshold.
FAINTEST = 0.4
RIDGE = 1e-4
# The motors of these scenes have no label, although they are loud enough to be reported.
LEFT_OUT = "motors"


def verdicts(program: Path, model: Path, manifest: Path) -> Iterator[tuple[list[float], bool]]:
    """The evidence behind each report, and whether the report is right."""
    for clip in json.loads(manifest.read_text()):
        if clip["set"] == LEFT_OUT:
            continue
        wav = manifest.parent / clip["file"]
        flags = ["--model", str(model), f"--threshold={THRESHOLD}", "-vv"]
        estimates, trace = replayed(program, flags, clip, wav)
        for estimate, of_hop in zip(estimates, trace.split("tracked a hop")[:-1], strict=True):
            weighed = dict(re.findall(r"weighed a source id=(\d+) features=(.*)", of_hop))
            for report in estimate["sources"]:
                report["features"] = json.loads(weighed[str(report["id"])])
        for look in looks(clip, soundfile.info(wav).duration, estimates):
            right = {place for place, _ in look.found.values()}
            yield from ((own["features"], place in right) for place, own in enumerate(look.reports))


def fit(examples: list[tuple[list[float], bool]]) -> Record:
    features = np.array([[*own, 1] for own, _ in examples])
    signs = np.array([1 if is_right else -1 for _, is_right in examples])
    terms = minimize(
        lambda terms: RIDGE * terms @ terms - log_expit(signs * (features @ terms)).mean(),
        np.zeros(features.shape[1]),
    ).x.round(3)
    return {"weights": terms[:-1].tolist(), "bias": float(terms[-1]), "faintest": FAINTEST}


def store(model: Path, calibration: Record | None) -> None:
    with safe_open(model, "np") as file:
        header = json.loads(file.metadata()["pinna"]) | {"calibration": calibration}
    if header["format"] == 1:
        raise SystemExit(f"{model} has format 1, which holds no calibration; train a new model")
    partial = model.with_suffix(".partial")
    save_file(load_file(model), partial, {"pinna": json.dumps(header)})
    partial.replace(model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("manifests", type=Path, nargs="+")
    args = parser.parse_args()
    store(args.model, None)
    for _ in range(2):
        examples = [
            example
            for manifest in args.manifests
            for example in verdicts(args.program, args.model, manifest)
        ]
        calibration = fit(examples)
        store(args.model, calibration)
        print(f"{len(examples)} reports: {calibration}")


if __name__ == "__main__":
    main()
