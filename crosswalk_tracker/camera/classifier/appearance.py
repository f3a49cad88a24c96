"""How each stripe looks once perspective is taken out: its sides, its ends and the road around it.

Every measure is a weighted sum of samples on one grid, in units of the stripe's own step from gap to paint.
"""

import numpy as np

from crosswalk_tracker.camera.stripes.bars import centre_at, height_of, period_at
from crosswalk_tracker.camera.stripes.picture import Picture

ALONG = np.array([-0.5, -0.25, -0.08, 0.08, 0.2, 0.35, 0.5, 0.65, 0.8, 0.92, 1.08, 1.25, 1.5, 2.0])
"""The grid's rows: 0 is the stripe's top and 1 its bottom. More road is sampled below, on the way to it."""
ACROSS = (np.arange(16) - 7.5) / 16  # Its columns, in periods from the centre line.
MIN_STEP = 1.5  # Grey levels. Dividing by a fainter step would only magnify noise.
MAX_MEASURE = 2  # Steps. Anything larger is another object, whose brightness says nothing more.

_BODY, _UPPER, _LOWER = [4, 5, 6, 7, 8], [3, 4, 5], [7, 8, 9]  # Rows.
_LEFT_GAP, _PAINT, _RIGHT_GAP = [0, 1], [6, 7, 8, 9], [14, 15]  # Columns.
_LEFT_SIDE, _RIGHT_SIDE = [3, 4, 5], [10, 11, 12]
_GAP, _SIDES = _LEFT_GAP + _RIGHT_GAP, _LEFT_SIDE + _RIGHT_SIDE


def _mean(rows: list[int], columns: list[int]) -> np.ndarray:
    weights = np.zeros((len(ALONG), len(ACROSS)))
    weights[np.ix_(rows, columns)] = 1 / (len(rows) * len(columns))
    return weights.ravel()


def _step(*rows: int) -> np.ndarray:
    return _mean(list(rows), _PAINT) - _mean(list(rows), _GAP)


SIGNED = {
    **{f"profile_{i}": _mean(_BODY, [i, 15 - i]) - _mean(_BODY, _GAP) for i in (1, 2, 3, 4, 5, 7)},
    **{f"step_{row}": _step(row) for row in (1, 2, 3, 4, 8, 9, 10, 11)},
}
"""The shape across the stripe, and how it begins and ends."""
FAULTS = {
    "taper": [_mean(_UPPER, _SIDES) - _mean(_LOWER, _SIDES) - _mean(_UPPER, _GAP) + _mean(_LOWER, _GAP)],
    "unequal_gaps": [_mean(_BODY, _LEFT_GAP) - _mean(_BODY, _RIGHT_GAP)],
    "lopsided": [_mean([row], _LEFT_SIDE) - _mean([row], _RIGHT_SIDE) for row in _BODY],
    "rough_gaps": [
        _mean([row], gap) - _mean([row + 1], gap) for row in _BODY[:-1] for gap in (_LEFT_GAP, _RIGHT_GAP)
    ],
    "rough_paint": [_step(row) - _step(row + 1) for row in _BODY[:-1]],
    "sloping_gaps": [_mean(_BODY, [outer]) - _mean(_BODY, [inner]) for outer, inner in ((0, 2), (15, 13))],
    "domed_paint": [_mean(_BODY, [outer]) - _mean(_BODY, [inner]) for outer, inner in ((6, 7), (9, 8))],
    "other_road_above": [_mean([row], _GAP) - _mean([4], _GAP) for row in (1, 2)],
    "other_road_far_above": [_mean([0], _GAP) - _mean([4], _GAP)],
    "other_road_below": [_mean([row], _GAP) - _mean([8], _GAP) for row in (10, 11)],
    "other_road_far_below": [_mean([row], _GAP) - _mean([8], _GAP) for row in (12, 13)],
    "marks_above": [_step(0), _step(1)],
    "marks_below": [_step(11), _step(12), _step(13)],
}
"""Each is the mean size of differences that are zero on a perfect crossing."""

_DIFFERENCES = [weights for fault in FAULTS.values() for weights in fault]
_WEIGHTS = np.array([_step(*_BODY), *SIGNED.values(), *_DIFFERENCES], np.float32).T
_COUNTS = np.array([len(fault) for fault in FAULTS.values()])
_MEAN_BY_FAULT = np.repeat(np.diag(1 / _COUNTS), _COUNTS, axis=1)
_T, _A = (grid.ravel() for grid in np.meshgrid(ALONG, ACROSS, indexing="ij"))
_GRID = np.array([np.ones_like(_T), _T, _A, _T * _A], np.float32)


def measure(bars: np.ndarray, picture: Picture) -> tuple[np.ndarray, np.ndarray]:
    """`SIGNED` and `FAULTS`, each with a column for each bar."""
    top, height = bars["top"], height_of(bars)
    u_terms = [centre_at(bars, top), bars["slope"] * height, period_at(bars, top), bars["fan"] * height]
    u, v = np.array(u_terms, np.float32).T @ _GRID, np.array([top, height], np.float32).T @ _GRID[:2]
    sums = (picture.sample(u, v).astype(np.float32) @ _WEIGHTS).T
    sums = (sums[1:] / np.maximum(sums[0], MIN_STEP)).clip(-MAX_MEASURE, MAX_MEASURE)
    return sums[: len(SIGNED)], _MEAN_BY_FAULT @ np.abs(sums[len(SIGNED) :])
