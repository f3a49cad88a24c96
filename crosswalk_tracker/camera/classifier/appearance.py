"""How each stripe looks once perspective is taken out: its sides, its ends and the road around it.

Every measure is a weighted sum of samples on one grid, in units of the stripe's own step from gap to paint.
"""

import cv2
import numpy as np

from crosswalk_tracker.camera.stripes.picture import Picture

ALONG = np.array([-0.5, -0.25, -0.08, 0.08, 0.2, 0.35, 0.5, 0.65, 0.8, 0.92, 1.08, 1.25, 1.5, 2.0])
"""0 is the stripe's top and 1 its bottom. More road is sampled below, on the way to it."""
ACROSS = (np.arange(16) - 7.5) / 16
"""In periods from the centre line."""
_BODY, _GAP, _PAINT = [4, 5, 6, 7, 8], [0, 1, 14, 15], [6, 7, 8, 9]
_SHOULDER = [3, 4, 5, 10, 11, 12]


def _mean(rows: list[int], columns: list[int]) -> np.ndarray:
    weights = np.zeros((len(ALONG), len(ACROSS)))
    weights[np.ix_(rows, columns)] = 1 / (len(rows) * len(columns))
    return weights.ravel()


def _step(*rows: int) -> np.ndarray:
    return _mean(list(rows), _PAINT) - _mean(list(rows), _GAP)


def _profile(column: int) -> np.ndarray:
    return _mean(_BODY, [column, 15 - column]) - _ROAD


_ROAD = _mean(_BODY, _GAP)
SIGNED = {
    **{f"profile_{column}": _profile(column) for column in (1, 2, 3, 4, 5, 7)},
    **{f"step_{row}": _step(row) for row in (1, 2, 3, 4, 8, 9, 10, 11)},
}
"""The shape across the stripe, and how it begins and ends."""
FAULTS = {
    "taper": [
        _mean([3, 4, 5], _SHOULDER)
        - _mean([7, 8, 9], _SHOULDER)
        - _mean([3, 4, 5], _GAP)
        + _mean([7, 8, 9], _GAP)
    ],
    "unequal_gaps": [_mean(_BODY, [0, 1]) - _mean(_BODY, [14, 15])],
    "lopsided": [_mean([row], [3, 4, 5]) - _mean([row], [10, 11, 12]) for row in _BODY],
    "rough_gaps": [
        _mean([row], side) - _mean([row + 1], side) for row in _BODY[:-1] for side in ([0, 1], [14, 15])
    ],
    "rough_paint": [_step(row) - _step(row + 1) for row in _BODY[:-1]],
    "sloping_gaps": [_mean(_BODY, [outer]) - _mean(_BODY, [inner]) for outer, inner in ((0, 2), (15, 13))],
    "domed_paint": [_mean(_BODY, [outer]) - _mean(_BODY, [inner]) for outer, inner in ((6, 7), (9, 8))],
    **{
        f"other_road_{name}": [_mean([row], _GAP) - _mean([inner], _GAP) for row in rows]
        for name, inner, rows in (
            ("above", 4, (1, 2)),
            ("far_above", 4, (0,)),
            ("below", 8, (10, 11)),
            ("far_below", 8, (12, 13)),
        )
    },
    "marks_above": [_step(0), _step(1)],
    "marks_below": [_step(11), _step(12), _step(13)],
}
"""Each is the mean size of differences that are zero on a perfect crossing."""

_DIFFERENCES = [weights for fault in FAULTS.values() for weights in fault]
_WEIGHTS = np.array([_step(*_BODY), *SIGNED.values(), *_DIFFERENCES], np.float32).T
_POOL = np.repeat(
    np.diag([1 / len(fault) for fault in FAULTS.values()]), [len(f) for f in FAULTS.values()], axis=1
)
_T, _A = (grid.ravel() for grid in np.meshgrid(ALONG, ACROSS, indexing="ij"))
_GRID = np.array([np.ones_like(_T), _T, _A, _T * _A], np.float32)


def measure(bars: np.ndarray, picture: Picture) -> tuple[np.ndarray, np.ndarray]:
    """`SIGNED` and `FAULTS`, each with a column for each bar."""
    top, slope, fan = bars["top"], bars["slope"], bars["fan"]
    rows = bars["bottom"] - top
    u = (
        np.array(
            [bars["u"] + slope * top, slope * rows, bars["period"] + fan * top, fan * rows], np.float32
        ).T
        @ _GRID
    )
    v = np.array([top, rows], np.float32).T @ _GRID[:2]
    grey = cv2.remap(picture.grey, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    sums = (grey.astype(np.float32) @ _WEIGHTS).T
    sums = np.minimum(np.maximum(sums[1:] / np.maximum(sums[0], 1.5), -2), 2)
    return sums[: len(SIGNED)], _POOL @ np.abs(sums[len(SIGNED) :])
