"""Crossings from scored groups: strays and repeats are dropped, and parts split by a car or wear joined."""

import numpy as np

from crosswalk_tracker.camera.stripes.groups import MIN_STRIPES

PART_SCORE = 0.1
"""Beside an accepted group, and in step with it, a group needs only this share of the usual score."""
MAX_APART = 9
"""Periods: a bus, or an island."""
STRAY_SCORE = 0.6
"""A bar at a group's end that has less than this share of the group's score is a kerb or a lane line."""


def join(bars: np.ndarray, scores: np.ndarray, min_score: float) -> list[tuple[np.ndarray, float]]:
    """The bars and score of each crossing, largest first, given a score for each bar."""
    group, least = bars["group"], PART_SCORE * min_score
    hopeful = np.flatnonzero(np.bincount(group, scores >= least) >= MIN_STRIPES - 1)
    parts = [_trimmed(bars[group == number], scores[group == number]) for number in hopeful]
    parts.sort(key=lambda part: (part[1] < min_score, -part[1] * (part[0]["bottom"] - part[0]["top"]).sum()))
    crossings: list[tuple[np.ndarray, float]] = []
    for part, score in parts:
        if score < (least if crossings else min_score):
            continue
        for number, (whole, whole_score) in enumerate(crossings):
            extended = _extend(whole, part)
            if len(extended) > len(whole) or _overlaps(part, whole):
                crossings[number] = extended, max(score, whole_score)
                break
        else:
            if score >= min_score:
                crossings.append((part, score))
    return crossings


def _trimmed(bars: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, float]:
    """One group without the strays at its ends, and the mean score of the rest."""
    good = np.flatnonzero(scores >= STRAY_SCORE * np.sort(scores)[-MIN_STRIPES])
    kept = slice(good[0], good[-1] + 1)
    return bars[kept], float(scores[kept].mean())


def _offsets(bars: np.ndarray, origins: np.ndarray | np.void, v: np.ndarray) -> np.ndarray:
    """How many periods of `origins` each bar lies to their right, in the rows `v`."""
    apart = bars["u"] - origins["u"] + (bars["slope"] - origins["slope"]) * v
    return apart / np.maximum(origins["period"] + origins["fan"] * v, 1)


def _overlaps(part: np.ndarray, whole: np.ndarray) -> bool:
    v = ((part["top"] + part["bottom"]) / 2)[:, None]
    inside = (whole["top"] < v) & (v < whole["bottom"]) & (np.abs(_offsets(part[:, None], whole, v)) < 0.75)
    return bool(2 * inside.any(axis=1).sum() > len(part))


def _extend(whole: np.ndarray, part: np.ndarray) -> np.ndarray:
    """`whole`, with those bars of `part` that continue its pattern at either end."""
    v = (part["top"] + part["bottom"]) / 2
    for side, end in ((1, whole[-1]), (-1, whole[0])):
        offsets = side * _offsets(part, end, v)
        beyond = np.flatnonzero(offsets > 0.6)[::side]
        if not len(beyond):
            continue
        bar, row, apart = part[beyond[0]], v[beyond[0]], offsets[beyond[0]]
        rows, turn = end["bottom"] - end["top"], side * apart * (end["fan"] + bar["fan"]) / 2
        if (
            apart < MAX_APART
            and abs(bar["top"] - end["top"]) + abs(bar["bottom"] - end["bottom"])
            < rows * (0.7 + 0.1 * apart) + 2
            and 0.75 < (bar["period"] + bar["fan"] * row) / max(end["period"] + end["fan"] * row, 1) < 1.33
            and abs(bar["slope"] - end["slope"] - turn) < 0.5 * abs(turn) + 0.15
        ):
            added = part[beyond[::side]]
            added["place"] += end["place"] + side * round(apart) - bar["place"]
            whole = np.concatenate([whole, added][::side])
    return whole
