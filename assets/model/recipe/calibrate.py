"""Fit a model's confidence: python -m recipe.calibrate PINNA MODEL MANIFEST...

It replays the scenes with the model, fits a tiny network from the tracker's evidence to whether a
report is right, and writes that into the model's file. Which reports are made depends on the
confidence itself, so it then replays them again, and fits the reports of both rounds.
"""

import argparse
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import soundfile
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from scipy.optimize import Bounds, minimize
from scipy.special import expit, log_expit

from .debian import Audio
from .validation.report import replayed
from .validation.score import Record, looks

# Below the default, so that the fit also sees what is just too doubtful to report.
THRESHOLD = 0.45
# The tracker passes over peaks whose score is below this part of the threshold.
FAINTEST = 0.4
UNITS = 8
RIDGE = 1e-5
# The motors of these scenes have no label, although they are loud enough to be reported.
LEFT_OUT = "motors"
# Real rooms are most like these.
COUNTED_TWICE = "rough"
# What `Evidence::features` gives, and the sign that each one's effect must have. The fit takes the
# other scores as differences from the best, so that raising them all cannot lower the confidence.
SIGNS = {
    "recent": 0,
    "lasting": 0,
    "best": 1,
    "scatter": -1,
    "now": 1,
    "faintness": -1,
    "freshness": -1,
}
SCORES, BEST = [0, 1, 4], 2


Example = tuple[list[float], bool]


def verdicts(program: Path, model: Path, wav: Path, clip: Record) -> list[Example]:
    """The evidence behind each report, and whether the report is right."""
    flags = ["--model", str(model), f"--threshold={THRESHOLD}", "-vv"]
    estimates, trace = replayed(program, flags, clip, wav)
    for estimate, of_hop in zip(estimates, trace.split("tracked a hop")[:-1], strict=True):
        weighed = dict(re.findall(r"weighed a source id=(\d+) features=(.*)", of_hop))
        for report in estimate["sources"]:
            report["features"] = json.loads(weighed[str(report["id"])])
    examples = []
    for look in looks(clip, soundfile.info(wav).duration, estimates):
        right = {place for place, _ in look.found.values()}
        examples += [(own["features"], place in right) for place, own in enumerate(look.reports)]
    return examples * (2 if clip["set"] == COUNTED_TWICE else 1)


def fit(examples: list[Example]) -> Record:
    differences = np.eye(len(SIGNS) + 1)
    differences[BEST, SCORES] = -1
    features = np.array([[*own, 1] for own, _ in examples]) @ differences
    signs = np.array([1 if is_right else -1 for _, is_right in examples])

    def parts(terms: Audio) -> tuple[Audio, Audio]:
        """The units' gains; and the direct sum followed by the units' sums."""
        return terms[:UNITS], terms[UNITS:].reshape(1 + UNITS, -1)

    def loss(terms: Audio) -> tuple[float, Audio]:
        """With its gradient."""
        gains, sums = parts(terms)
        hidden = np.tanh(features @ sums[1:].T)
        margins = signs * (features @ sums[0] + hidden @ gains)
        of_logits = -signs * expit(-margins) / len(signs)
        of_sums = of_logits * np.vstack([np.ones(len(signs)), (gains * (1 - hidden**2)).T])
        gradient = np.append(of_logits @ hidden, of_sums @ features)
        return RIDGE * terms @ terms - log_expit(margins).mean(), 2 * RIDGE * terms + gradient

    allowed = np.array([1] * UNITS + [*SIGNS.values(), 0] * (1 + UNITS))
    bounds = Bounds(np.where(allowed > 0, 0, -np.inf), np.where(allowed < 0, 0, np.inf))
    start = np.random.default_rng(0).normal(size=len(allowed))
    found = minimize(loss, start, jac=True, bounds=bounds, options={"maxiter": 1000})
    gains, sums = parts(found.x)
    gains, sums = gains.round(3).tolist(), (sums @ differences.T).round(3).tolist()
    direct, *hidden = ({"weights": weights, "bias": bias} for *weights, bias in sums)
    units = [{"sum": own, "gain": gain} for own, gain in zip(hidden, gains, strict=True)]
    return {"direct": direct, "units": units, "faintest": FAINTEST}


def store(model: Path, calibration: Record | None) -> None:
    with safe_open(model, "np") as file:
        header = json.loads(file.metadata()["pinna"]) | {"calibration": calibration}
    if header["format"] == 1:
        raise SystemExit(f"{model} has format 1, which holds no calibration; train a new model")
    unfinished = model.with_suffix(".partial")
    save_file(load_file(model), unfinished, {"pinna": json.dumps(header)})
    unfinished.replace(model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("manifests", type=Path, nargs="+")
    args = parser.parse_args()
    scenes = [
        (manifest.parent / clip["file"], clip)
        for manifest in args.manifests
        for clip in json.loads(manifest.read_text())
        if clip["set"] != LEFT_OUT
    ]
    store(args.model, None)
    examples: list[Example] = []
    for _ in range(2):
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            replay = partial(verdicts, args.program, args.model)
            examples += chain(*threads.map(replay, *zip(*scenes, strict=True)))
        store(args.model, fit(examples))
        print(f"fitted to {len(examples)} reports")


if __name__ == "__main__":
    main()
