"""Crossings from scored groups: strays and repeats are dropped, and parts split by a car or wear joined.

The shares and tolerances were tuned on the labelled images.
"""

import numpy as np

from crosswalk_tracker.camera.stripes.bars import height_of, period_at
from crosswalk_tracker.camera.stripes.groups import SAME_PERIOD
from crosswalk_tracker.core.zebra import MIN_STRIPES

PART_SCORE = 0.1  # A group that continues an accepted one needs only this share of the usual score.
STRAY_SCORE = 0.6  # A bar at a group's end with less than this share of its score is a kerb or a lane line.
OVERLAP_PERIODS = 0.75  # A bar this close to another group's lies on the same paint.
MIN_APART, MAX_APART = 0.6, 9  # Periods between two parts: from the next stripe to a bus or an island.
END_SHIFT, END_SHIFT_PER_PERIOD = 0.7, 0.1  # Of a stripe's height: how far the ends of two parts may differ.
SLOPE_ERROR, FAN_ERROR = 0.15, 0.5  # How far their slopes may differ; the second is a share of the fan.


def join(bars: np.ndarray, scores: np.ndarray, min_score: float) -> list[tuple[np.ndarray, float]]:
    """The bars and score of each crossing, largest first, given a score for each bar."""
    group, least = bars["group"], PART_SCORE * min_score
    candidates = np.flatnonzero(np.bincount(group, scores >= least) >= MIN_STRIPES - 1)
    parts = [_trimmed(bars[group == number], scores[group == number]) for number in candidates]
    parts.sort(key=lambda part: (part[1] < min_score, -part[1] * height_of(part[0]).sum()))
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


def _offsets(bars: np.ndarray, origins: np.ndarray, v: np.ndarray) -> np.ndarray:
    """How many periods of `origins` each bar lies to their right, in the scanlines `v`."""
    apart = bars["u"] - origins["u"] + (bars["slope"] - origins["slope"]) * v
    return apart / np.maximum(period_at(origins, v), 1)


def _overlaps(part: np.ndarray, whole: np.ndarray) -> bool:
    v = ((part["top"] + part["bottom"]) / 2)[:, None]
    close = np.abs(_offsets(part[:, None], whole, v)) < OVERLAP_PERIODS
    inside = close & (whole["top"] < v) & (v < whole["bottom"])
    return bool(2 * inside.any(axis=1).sum() > len(part))


def _extend(whole: np.ndarray, part: np.ndarray) -> np.ndarray:
    """`whole`, with those bars of `part` that continue its pattern at either end."""
    v = (part["top"] + part["bottom"]) / 2
    for side, end in ((1, whole[-1]), (-1, whole[0])):
        offsets = side * _offsets(part, end, v)
        beyond = np.flatnonzero(offsets > MIN_APART)[::side]
        if not len(beyond):
            continue
        bar, middle, apart = part[beyond[0]], v[beyond[0]], offsets[beyond[0]]
        end_shift = abs(bar["top"] - end["top"]) + abs(bar["bottom"] - end["bottom"])
        turn = side * apart * (end["fan"] + bar["fan"]) / 2
        if (
            apart < MAX_APART
            and end_shift < height_of(end) * (END_SHIFT + END_SHIFT_PER_PERIOD * apart) + 2
            and SAME_PERIOD[0] < period_at(bar, middle) / max(period_at(end, middle), 1) < SAME_PERIOD[1]
            and abs(bar["slope"] - end["slope"] - turn) < FAN_ERROR * abs(turn) + SLOPE_ERROR
        ):
            added = part[beyond[::side]]
            added["place"] += end["place"] + side * round(apart) - bar["place"]
            whole = np.concatenate([whole, added][::side])
    return whole
