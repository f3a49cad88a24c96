"""What the classifier knows about a stripe: how it looks, how it follows its neighbours, and its group.

No feature changes when the image is mirrored. The classifier sees no pixels, colour or position, so it has
little by which to remember the places that it was trained on. Saved weights rely on every number here.
"""

import numpy as np

from crosswalk_tracker.camera.classifier import appearance
from crosswalk_tracker.camera.stripes.bars import DARK, MIN_SIZE, centre_at, height_of, period_at
from crosswalk_tracker.camera.stripes.picture import Picture

# Each feature is the logarithm of its value plus a floor, below which differences are noise.
OF_BARS = {
    **dict.fromkeys(appearance.FAULTS, 0.04),
    "incoherence": 0.02,
    "contrast": 0.01,
    "support": 0.1,
    "cut_off": 1.0,
    "grey_step": 1.0,
    "height": 0.0,
    "height_per_period": 0.01,
    "slant": 0.3,
}
OF_NEIGHBOURS = {
    "fan": 0.05,
    "tilt": 0.05,
    "length_change": 0.03,
    "road_change": 0.03,
    "contrast_change": 0.05,
    "duty_change": 0.02,
    "skipped": 0.2,
}
OF_TRIPLES = {"fan_error": 0.03, "period_error": 0.02, "end_error": 0.03}
"""How far three successive stripes are from one vanishing point, one period and one line of ends."""
OF_GROUPS = {"depth": 0.3, "stripes": -1.5, "least_incoherence": 0.02, "second_least_duty": 0.1}

_FLOORS = np.array(list((OF_BARS | OF_NEIGHBOURS | OF_TRIPLES | OF_GROUPS).values()))[:, None]
_BARS, _NEIGHBOURS = slice(len(OF_BARS)), slice(len(OF_BARS), len(OF_BARS) + len(OF_NEIGHBOURS))
_FAN, _FAN_ERROR = _NEIGHBOURS.start, _NEIGHBOURS.stop
# How many bars at the start of a group have too few before them for each measure. The last is depth.
_LACKING = np.repeat([0, 1, 2, 0], [len(OF_BARS), len(OF_NEIGHBOURS), len(OF_TRIPLES), 1])[:, None]
FAN_FLOOR = 0.1  # The fan's error is relative to the fan plus this, since upright things have none.
MAX_SUPPORT = 3  # Levels of the pyramid that can find one stripe.
BORDER_SHARE = 0.1  # A stripe that ends within this share of its height from the border may be cut off.
COUNT = len(_FLOORS) + len(OF_BARS) + 2 * len(OF_NEIGHBOURS) + 2 * len(appearance.SIGNED) + 2


def describe(bars: np.ndarray, picture: Picture) -> np.ndarray:
    """A row of `COUNT` features for each bar."""
    group, duty = bars["group"], bars["duty"].clip(0, 1)
    count = np.bincount(group)
    starts = np.cumsum(count) - count
    signed, table = _measures(bars, duty, picture)
    table[_NEIGHBOURS.start : -1, starts] = 0
    table[_FAN_ERROR:-1, starts + 1] = 0

    means = np.add.reduceat(table, starts, axis=1) / (count - _LACKING)
    means[_FAN] = np.maximum(means[_FAN], 0)
    means[_FAN_ERROR] /= means[_FAN] + FAN_FLOOR
    # Depth / period on the road, if the focal length is one image width.
    means[-1] *= means[_FAN] * picture.grey.shape[1] / picture.aspect
    narrow = _second_smallest_in_group(duty, group, starts)
    whole = np.concatenate([means, [count, np.minimum.reduceat(1 - bars["coherence"], starts), narrow]])
    shared = np.concatenate([np.log(whole + _FLOORS), np.add.reduceat(signed, starts, axis=1) / count])

    own = np.log(np.maximum(table[: _NEIGHBOURS.stop], 0) + _FLOORS[: _NEIGHBOURS.stop])
    index, first = np.arange(len(bars)), starts[group]
    last = first + count[group] - 1
    left = own[_NEIGHBOURS, np.maximum(index, first + 1)]
    right = own[_NEIGHBOURS, np.minimum(index + 1, last)]
    sides = np.minimum(left, right), np.maximum(left, right)
    outermost = (index == first) | (index == last)
    return np.concatenate([shared[:, group], own[_BARS], signed, *sides, [duty, outermost]]).T


def _second_smallest_in_group(shares: np.ndarray, group: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Shares run from 0 to 1, so adding twice the group's number lets one sort order every group."""
    return np.sort(shares + 2 * group)[starts + 1] % 2


def _measures(bars: np.ndarray, duty: np.ndarray, picture: Picture) -> tuple[np.ndarray, np.ndarray]:
    """`appearance.SIGNED`, and the rows of `_FLOORS` up to "depth", each with a column for each bar."""
    top, bottom, slope, contrast = bars["top"], bars["bottom"], bars["slope"], bars["contrast"]
    height, middle, road = height_of(bars), (top + bottom) / 2, bars["road"] + DARK
    period = np.maximum(period_at(bars, middle), MIN_SIZE)
    signed, faults = appearance.measure(bars, picture)
    of_bars = [
        *faults,
        1 - bars["coherence"],
        contrast,
        np.minimum(bars["support"] / height, MAX_SUPPORT),
        bottom + BORDER_SHARE * height > len(picture.grey),
        contrast * road,
        height,
        height / (period * picture.aspect),
        np.abs(slope) * picture.aspect,
    ]

    # Each bar is compared with those before it. `describe` clears comparisons between two groups.
    values = [bars["place"], slope, centre_at(bars, middle), top, bottom]
    steps = _steps(np.array([*values, *np.log([height, road, contrast]), duty]))
    places = np.maximum(steps[0], 1)
    steps[2] -= slope * (steps[3] + steps[4]) / 2  # Compare the two centres on one scanline.
    fan, _, top_move, bottom_move = moves = steps[1:5] / places
    tilt = np.abs(top_move + bottom_move) / (2 * height)
    of_neighbours = [fan * picture.aspect, tilt, *np.abs(steps[5:]), places - 1]
    fan_error, period_error, *end_errors = np.abs(_steps(moves))
    of_triples = [fan_error * picture.aspect, period_error / period, np.minimum(*end_errors) / height]
    return signed, np.array([*of_bars, *of_neighbours, *of_triples, height / period**2])


def _steps(values: np.ndarray) -> np.ndarray:
    """Each column less the one before it."""
    steps = np.zeros_like(values)
    np.subtract(values[:, 1:], values[:, :-1], out=steps[:, 1:])
    return steps
