"""Who spoke when, and how much of one talker is in another's file."""

from collections import defaultdict
from itertools import permutations

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from ..debian import Audio
from ..settings import RATE_HZ
from .quality import decibels

Spans = list[list[float]]  # Each span is a start and an end in seconds.
Activity = NDArray[np.bool_]  # (talker, sample)


def activity(talkers: list[Spans], length: int) -> Activity:
    speaking = np.zeros((len(talkers), length), bool)
    for row, spans in zip(speaking, talkers, strict=True):
        for start_s, end_s in np.maximum(spans, 0):
            row[round(start_s * RATE_HZ) : round(end_s * RATE_HZ)] = True
    return speaking


def parse_rttm(text: str) -> list[Spans]:
    """Returns the spans of each speaker that the SPEAKER lines name."""
    speakers = defaultdict(list)
    for fields in map(str.split, text.splitlines()):
        if fields[:1] == ["SPEAKER"]:
            start_s, duration_s = float(fields[3]), float(fields[4])
            speakers[fields[7]].append([start_s, start_s + duration_s])
    return list(speakers.values())


def diarization_errors(truth: Activity, found: Activity) -> tuple[int, int, int]:
    """Returns the samples of missed, false and confused speech, as NIST counts them.

    There is no collar, overlapping speech counts, and each talker is paired with one speaker.
    """
    together = np.array([(found & talker).sum(1) for talker in truth])
    correct = together[linear_sum_assignment(together, maximize=True)].sum()
    surplus = found.sum(0) - truth.sum(0)
    missed, false = -surplus[surplus < 0].sum(), surplus[surplus > 0].sum()
    return int(missed), int(false), int(truth.sum() - missed - correct)


def leaks_db(truth: Activity, tracks: list[Audio]) -> list[float]:
    """While one talker speaks alone, each other talker's track is set against that talker's own.

    A talker whose track is empty can be neither side of a leak, and is left out.
    """
    alone = truth & (truth.sum(0) == 1)
    levels = []
    for speaker, listener in permutations(range(len(tracks)), 2):
        own, leaked = tracks[speaker][alone[speaker]], tracks[listener][alone[speaker]]
        if own.any() and tracks[listener].any():
            levels.append(decibels(leaked @ leaked, own @ own))
    return levels
