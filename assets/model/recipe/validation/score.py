"""Estimates against the truth, as docs/accuracy.md describes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..debian import Audio

# A clip of a manifest, one of its sources, an estimate of a log, or one of its sources.
Record = dict[str, Any]

EVERY_S = 0.1
GRACE_BEFORE_S, GRACE_AFTER_S = 0.2, 1.0
FOLLOWED_DEG = 8.0
TOGETHER_DEG = 25.0  # two walkers this close may be taken for one
STEEP_DEG = 60.0


@dataclass
class Look:
    """One comparison of the newest estimate with the truth."""

    due: set[int]
    reports: list[Record]
    # For each source that was found: its report's place in `reports`, and the error in degrees.
    found: dict[int, tuple[int, float]]
    together: bool


def unit_vector(source: Record, time_s: float = 0.0) -> Audio:
    turned_deg = source["turned_deg"][round(time_s / EVERY_S)] if "turned_deg" in source else 0
    azimuth = np.radians(source["azimuth_deg"] + turned_deg)
    elevation = np.radians(source.get("elevation_deg") or 0)
    return np.append(
        np.cos(elevation) * np.array([np.cos(azimuth), np.sin(azimuth)]), np.sin(elevation)
    )


def error_deg(truth: Audio, report: Audio, linear: bool, stacked: bool = False) -> float:
    """In azimuth; from the axis for a line; and along the sphere where azimuth means little."""
    if linear:
        return float(np.degrees(abs(np.arccos(truth[0]) - np.arccos(report[0]))))
    if stacked or abs(truth[2]) > np.sin(np.radians(STEEP_DEG)):
        return float(np.degrees(np.arccos(min(float(truth @ report), 1.0))))
    return float(abs(np.angle(complex(*truth[:2]) * complex(*report[:2]).conjugate(), deg=True)))


def looks(clip: Record, seconds: float, estimates: list[Record]) -> Iterator[Look]:
    sources, times_s = clip["sources"], [estimate["t"] for estimate in estimates]
    stacked = clip.get("stacked", False)
    for time_s in np.arange(EVERY_S, seconds, EVERY_S).tolist():
        newest = int(np.searchsorted(times_s, time_s, side="right")) - 1
        reports = estimates[newest]["sources"] if newest >= 0 else []
        due, allowed = set(), []
        for index, source in enumerate(sources):
            start_s, end_s = np.reshape(source["active"], (-1, 2)).T
            if ((start_s + GRACE_BEFORE_S <= time_s) & (time_s <= end_s)).any():
                due.add(index)
            if ((start_s <= time_s) & (time_s <= end_s + GRACE_AFTER_S)).any():
                allowed.append(index)

        truths = [unit_vector(source, time_s) for source in sources]
        errors = np.zeros((len(allowed), len(reports)))
        for row, column in np.ndindex(errors.shape):
            errors[row, column] = error_deg(
                truths[allowed[row]], unit_vector(reports[column]), clip["linear"], stacked
            )
        errors[errors > clip["tolerance_deg"]] = 360
        matches = zip(*linear_sum_assignment(errors), strict=True)
        found = {
            allowed[row]: (column, errors[row, column])
            for row, column in matches
            if errors[row, column] < 360
        }
        together = (
            len(allowed) == 2
            and error_deg(truths[allowed[0]], truths[allowed[1]], False, stacked) < TOGETHER_DEG
        )
        yield Look(due, reports, found, together)


def false_reports(looks: list[Look]) -> int:
    return sum(len(look.reports) - len(look.found) for look in looks)


def f1(looks: list[Look]) -> float:
    """Not a number where nothing was due."""
    due = sum(len(look.due) for look in looks)
    hits = sum(len(look.due & look.found.keys()) for look in looks)
    if not hits:
        return 0.0 if due else np.nan
    precision = 1 - false_reports(looks) / sum(len(look.reports) for look in looks)
    return 2 / (due / hits + 1 / precision)


def followed(looks: list[Look]) -> float:
    """The share of the time that a due source had a report within `FOLLOWED_DEG`."""
    errors = [look.found.get(source, (0, 360))[1] for look in looks for source in look.due]
    return float(np.mean(np.less_equal(errors, FOLLOWED_DEG)))


def keeps_ids(looks: list[Look]) -> bool:
    """Whether each source of one clip had an id of its own in 95% of the reports that found it."""
    counts: dict[int, Counter[int]] = {source: Counter() for look in looks for source in look.due}
    for look in looks:
        for source in look.found.keys() & counts.keys() if not look.together else ():
            counts[source][look.reports[look.found[source][0]]["id"]] += 1
    if not all(counts.values()):
        return False
    usual = [(*ids.most_common(1)[0], ids.total()) for ids in counts.values()]
    distinct = len({source_id for source_id, _, _ in usual}) == len(usual)
    return distinct and all(count >= 0.95 * total for _, count, total in usual)


def share_right(looks: list[Look], low: float, high: float) -> tuple[float, int]:
    """Of the reports with a confidence in this range, and how many those are."""
    verdicts = [
        any(place == index for place, _ in look.found.values())
        for look in looks
        for index, report in enumerate(look.reports)
        if low <= report["confidence"] < high
    ]
    return sum(verdicts) / max(len(verdicts), 1), len(verdicts)
