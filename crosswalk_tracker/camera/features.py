"""What the check knows about a group of stripes.

Every feature is a ratio, and none changes when the image is mirrored. The check sees no pixels, no colour and
no place in the image, so it has nothing by which to remember the places that it was trained on.
"""

import numpy as np

from crosswalk_tracker.camera.groups import DARK
from crosswalk_tracker.camera.pyramid import Picture

NAMES = (
    "coherence", "contrast", "duty", "balance", "roughness", "beyond_top", "beyond_bottom", "cut",
    "rows", "tallness", "slant", "depth", "grey_step",
    "stripes", "filled", "fan", "fan_error", "period_error", "end_error", "length_change", "tilt",
    "road_change", "contrast_change", "duty_change", "best_coherence",
)  # fmt: skip


def group_starts(bars: np.ndarray) -> np.ndarray:
    """Where each group begins among `bars`."""
    return np.flatnonzero(np.diff(bars["group"], prepend=-1))


def describe(bars: np.ndarray, picture: Picture) -> np.ndarray:
    """One row of `NAMES` for each group."""
    starts = group_starts(bars)
    top, bottom, slope, contrast, duty = (
        bars[name] for name in ("top", "bottom", "slope", "contrast", "duty")
    )
    rows, middle = bottom - top, (top + bottom) / 2
    period = np.maximum(bars["period"] + bars["fan"] * middle, 3)
    column = bars["u"] + slope * middle
    beyond = np.stack([bars["beyond_top"], bars["beyond_bottom"]])

    # Each bar against its left neighbour, per period between them; then each such step against the one before.
    same = np.diff(bars["group"], prepend=-1) == 0
    places = np.maximum(np.diff(bars["place"], prepend=0), 1)
    values = np.stack(
        [slope, column, top, bottom, np.log(rows), np.log(bars["road"] + DARK), np.log(contrast), duty]
    )
    steps = np.diff(values, prepend=0) * same
    steps[1] -= slope * (steps[2] + steps[3]) / 2
    steps[:4] /= places
    bends = np.abs(np.diff(steps[:4], prepend=0)) * (same & np.roll(same, 1))

    per_bar = [
        bars["coherence"],
        np.log(contrast),
        np.clip(duty, 0, 1),
        bars["balance"],
        bars["roughness"],
        *np.where(beyond < 0, 0.3, np.minimum(beyond, 1.5)),
        beyond[1] < 0,
        rows,
        rows / (period * picture.aspect),
        np.abs(slope) * picture.aspect,
        rows * picture.grey.shape[1] / (picture.aspect * period**2),
        contrast * (bars["road"] + DARK),
    ]
    per_step = [steps[0] * picture.aspect, np.abs(steps[2] + steps[3]) / (2 * rows), *np.abs(steps[4:])]
    per_bend = [bends[0] * picture.aspect, bends[1] / period, np.minimum(bends[2], bends[3]) / rows]
    totals = np.add.reduceat(np.array([*per_bar, *per_step, *per_bend, places * same]), starts, axis=1)
    count = np.diff(starts, append=len(bars))
    means = totals[: len(per_bar)] / count
    fan, tilt, length_change, *changes = totals[len(per_bar) : -4] / (count - 1)
    fan_error, period_error, end_error = totals[-4:-1] / (count - 2)

    fan = np.maximum(fan, 0.03)
    means[11] *= fan  # Now depth / period on the road, for a focal length of one image width.
    means[8:] += np.array([0, 0, 0.3, 0, 1])[:, None]
    means[8:] = np.log(means[8:])
    means[0] = -np.log(1.02 - means[0])
    means[3:7] = np.log(means[3:7] + 0.03)
    errors = np.array([fan_error / fan, period_error, end_error, length_change, tilt, *changes])
    return np.array(
        [
            *means,
            np.log(count - 1),
            (count - 1) / totals[-1],
            np.log(fan),
            *np.log(np.minimum(errors, 3) + 0.03),
            -np.log(1.02 - np.maximum.reduceat(bars["coherence"], starts)),
        ]
    ).T
