"""What the check knows about a group of stripes.

No feature changes when the image is mirrored. The check sees no pixels, no colour and no position in the
image, so it has little by which to remember the places that it was trained on.
"""

import numpy as np

from crosswalk_tracker.camera import looks
from crosswalk_tracker.camera.groups import DARK
from crosswalk_tracker.camera.pyramid import Picture

FLOORS = {
    # Means over the bars.
    **dict.fromkeys(looks.FAULTS, 0.04),
    "incoherence": 0.02,
    "contrast": 0.01,
    "edges": 0.1,
    "cut_off": 1.0,
    "grey_step": 1.0,
    "rows": 0.0,
    "rows_per_period": 0.01,
    "slant": 0.3,
    # Means over neighbours.
    "fan": 0.05,
    "tilt": 0.05,
    "length_change": 0.03,
    "road_change": 0.03,
    "contrast_change": 0.05,
    "duty_change": 0.02,
    "skipped": 0.2,
    # Means over three in a row: how far they are from one vanishing point, one period and one line of ends.
    "fan_error": 0.03,
    "period_error": 0.02,
    "end_error": 0.03,
    # Of the whole.
    "depth": 0.3,
    "stripes": -1.5,
    "least_incoherence": 0.02,
    "second_least_duty": 0.1,
}
"""Each feature is the logarithm of its value plus this floor, below which differences are noise."""
_FLOORS = np.array(list(FLOORS.values()))
NAMES = (*FLOORS, *looks.SIGNED)


def group_starts(bars: np.ndarray) -> np.ndarray:
    """Where each group begins among `bars`."""
    return np.searchsorted(bars["group"], np.arange(bars["group"][-1] + 1))


def describe(bars: np.ndarray, picture: Picture) -> np.ndarray:
    """A row of features for each group."""
    top, bottom, slope, contrast = bars["top"], bars["bottom"], bars["slope"], bars["contrast"]
    rows, middle, road = bottom - top, (top + bottom) / 2, bars["road"] + DARK
    period = np.maximum(bars["period"] + bars["fan"] * middle, 3)
    duty, incoherence = np.minimum(np.maximum(bars["duty"], 0), 1), 1 - bars["coherence"]
    signed, faults = looks.measure(bars, picture)
    per_bar = [
        *faults,
        incoherence,
        contrast,
        np.minimum(bars["edges"] / rows, 3),
        bottom + 0.1 * rows > len(picture.grey),
        contrast * road,
        rows,
        rows / (period * picture.aspect),
        np.abs(slope) * picture.aspect,
    ]

    values = [bars["place"], slope, bars["u"] + slope * middle, top, bottom]
    steps = _steps(np.array([*values, *np.log([rows, road, contrast]), duty]))
    places = np.maximum(steps[0], 1)
    steps[2] -= slope * (steps[3] + steps[4]) / 2
    moves = steps[1:5] / places
    per_step = [
        moves[0] * picture.aspect,
        np.abs(moves[2] + moves[3]) / (2 * rows),
        *np.abs(steps[5:]),
        places - 1,
    ]
    bends = np.abs(_steps(moves))
    per_bend = [bends[0] * picture.aspect, bends[1] / period, np.minimum(bends[2], bends[3]) / rows]

    starts = group_starts(bars)
    count = np.bincount(bars["group"])
    table = np.array([*per_bar, *per_step, *per_bend, rows / period**2])
    table[len(per_bar) : -1, starts] = 0
    table[-4:-1, starts + 1] = 0
    lacking = np.array([0] * len(per_bar) + [1] * len(per_step) + [2] * len(per_bend) + [0])
    means = np.add.reduceat(table, starts, axis=1) / (count - lacking[:, None])
    fan = means[len(per_bar)] = np.maximum(means[len(per_bar)], 0)
    means[-4] /= fan + 0.1
    # Depth / period on the road, if the focal length is one image width.
    means[-1] *= fan * picture.grey.shape[1] / picture.aspect
    narrow = np.sort(duty + 2 * bars["group"])[starts + 1] % 2
    whole = [count, np.minimum.reduceat(incoherence, starts), narrow]
    logarithms = np.log(np.concatenate([means, whole]).T + _FLOORS)
    return np.hstack([logarithms, (np.add.reduceat(signed, starts, axis=1) / count).T])


def _steps(values: np.ndarray) -> np.ndarray:
    """Each column less the one before it."""
    steps = np.zeros_like(values)
    np.subtract(values[:, 1:], values[:, :-1], out=steps[:, 1:])
    return steps
