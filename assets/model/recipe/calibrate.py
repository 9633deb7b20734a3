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
from typing import NamedTuple

import numpy as np
import soundfile
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from scipy.optimize import Bounds, minimize, minimize_scalar
from scipy.special import expit, log_expit

from .debian import Audio
from .validation.report import replayed
from .validation.score import Record, looks

# Below the default, so that the fit also sees what is just too doubtful to report.
THRESHOLD = 0.45
# The tracker passes over peaks whose mass is below this part of the threshold.
FAINTEST = 0.4
# A fit depends on where it starts, so the calibration is the mean of a few.
FITS, UNITS = 3, 8
RIDGE = 1e-6
# The motors of these scenes have no label, although they are loud enough to be reported.
LEFT_OUT = "motors"
# Real rooms lie between these scenes and the rest.
ROUGH = "rough"
# The confidence says that a source is there. One that is placed a little badly is no ghost.
TOLERANCE_DEG = 15
# What `Evidence::features` gives before the probability of speech, and the sign that each one's
# effect must have. The fit takes the other scores as differences from the best, so that raising
# them all cannot lower the confidence.
SIGNS = {
    "recent": 0,
    "lasting": 0,
    "best": 1,
    "scatter": -1,
    "now": 1,
    "faintness": -1,
    "freshness": -1,
    "mass": 1,
    "breadth": 1,
    "level": 1,
    "shade": -1,
}
SCORES, BEST = [0, 1, 4], 2


class Example(NamedTuple):
    """The evidence behind a report, and whether the report is right."""

    features: list[float]
    is_right: bool
    is_rough: bool


def verdicts(program: str, model: Path, wav: Path, clip: Record) -> list[Example]:
    flags = ["--model", str(model), f"--threshold={THRESHOLD}", "-vv"]
    estimates, trace = replayed(program, flags, clip, wav)
    for estimate, of_hop in zip(estimates, trace.split("tracked a hop")[:-1], strict=True):
        weighed = dict(re.findall(r"weighed a source id=(\d+) features=(.*)", of_hop))
        for report in estimate["sources"]:
            report["features"] = json.loads(weighed[str(report["id"])])
    examples, clip = [], clip | {"tolerance_deg": TOLERANCE_DEG}
    for look in looks(clip, soundfile.info(wav).duration, estimates):
        right = {place for place, _ in look.found.values()}
        for place, report in enumerate(look.reports):
            examples.append(Example(report["features"], place in right, clip["set"] == ROUGH))
    return examples


def fit(features: Audio, signs: Audio, seed: int) -> tuple[Audio, Audio]:
    """The units' gains; and the direct sum followed by the units' sums, each with its bias last."""
    differences = np.eye(len(SIGNS) + 1)
    differences[BEST, SCORES] = -1
    features = features @ differences

    def parts(terms: Audio) -> tuple[Audio, Audio]:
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
    start = np.random.default_rng(seed).normal(size=len(allowed))
    found = minimize(loss, start, jac=True, bounds=bounds, options={"maxiter": 1000})
    gains, sums = parts(found.x)
    return gains, sums @ differences.T


def calibration_of(examples: list[Example]) -> Record:
    features = np.array([[*own.features[:-1], 1] for own in examples])
    speech = np.array([own.features[-1] for own in examples])
    signs = np.array([1 if own.is_right else -1 for own in examples])
    is_rough = np.array([own.is_rough for own in examples])

    # The fits share out the examples, since successive ones are much alike.
    fits = [fit(features[seed::FITS], signs[seed::FITS], seed) for seed in range(FITS)]
    direct = np.mean([sums[0] for _, sums in fits], 0)
    gains = np.concatenate([gains for gains, _ in fits]) / FITS
    hidden = np.concatenate([sums[1:] for _, sums in fits])

    # A report of a talker is more often right. That is weighed last, so that other sounds do not
    # pay for the fans of these scenes, which are real sources although they count as wrong.
    logits = features @ direct + np.tanh(features @ hidden.T) @ gains
    of_speech = minimize_scalar(lambda own: -log_expit(signs * (logits + own * speech)).mean()).x

    def loss(shift: float) -> float:
        """The rough scenes count as much as all the others."""
        losses = -log_expit(signs * (logits + of_speech * speech + shift))
        return float(losses[is_rough].mean() + losses[~is_rough].mean())

    direct[-1] += minimize_scalar(loss).x

    def as_record(terms: Audio, of_speech: float = 0) -> Record:
        *weights, bias = terms.round(3).tolist()
        return {"weights": [*weights, round(of_speech, 3)], "bias": bias}

    units = [
        {"sum": as_record(own), "gain": round(gain, 3)}
        for own, gain in zip(hidden, gains, strict=True)
    ]
    return {"direct": as_record(direct, of_speech), "units": units, "faintest": FAINTEST}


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
    parser.add_argument("program")
    parser.add_argument("model", type=Path)
    parser.add_argument("manifests", type=Path, nargs="+")
    args = parser.parse_args()
    scenes = [
        (manifest.parent / clip["file"], clip)
        for manifest in args.manifests
        for clip in json.loads(manifest.read_text())
        if clip["set"] != LEFT_OUT
    ]
    if len({clip["set"] == ROUGH for _, clip in scenes}) < 2:
        parser.error(f"the fit needs scenes of the set '{ROUGH}' and of others; render all sets")
    store(args.model, None)
    examples: list[Example] = []
    for _ in range(2):
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            replay = partial(verdicts, args.program, args.model)
            examples += chain(*threads.map(replay, *zip(*scenes, strict=True)))
        store(args.model, calibration_of(examples))
        print(f"fitted to {len(examples)} reports")


if __name__ == "__main__":
    main()
