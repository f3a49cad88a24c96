"""Stripes, each a rising and a falling segment, and seeds: two stripes that could be neighbours.

On a flat road a line's slope in the image, in columns per row, is its offset to the side divided by the
camera's height. So the slopes of neighbouring stripes differ by period / height whatever the lens and the
distance. That difference is called the fan here. Railings, fences and windows have none.
"""

import numpy as np

from crosswalk_tracker.camera.stripes.segments import Segments
from perception_io.jit import REORDER, kernel

STRIPE = np.dtype(
    [(name, "f8") for name in ("u", "slope", "top", "bottom", "width", "period", "fan", "drift", "worth")]
)
"""The centre line u + slope * v between two rows. `width` and `period` hold at the middle row.
A stripe with a neighbour on its right has a `period`, and is a seed. `drift` is how many rows
lower that neighbour lies, and `worth` says which to try first."""

MIN_FAN = 0.12
"""A period of 0.6 m seen from a lorry's 3 m is 0.2; short segments measure it roughly."""
MAX_FAN = 8.0
"""A period of 2.3 m seen from 0.8 m is 2.9, and more when the stripes are turned away."""
MIN_PERIOD = 5.0
"""Columns. Less cannot be told from texture."""
LOOK_PAST = 3
"""Cracks and tyre marks put other segments between the two that belong together."""


def pair(levels: list[Segments], aspect: float) -> np.ndarray:
    """The stripes among the segments of each pyramid level."""
    stripes, start = np.zeros(sum(len(level.lines) for level in levels), STRIPE), 0
    for level in levels:
        _pair(level.lines, level.order, np.full(len(level.lines), -1), aspect, stripes[start:])
        start += len(level.lines)
    return stripes.compress(stripes["width"] > 0)


@kernel(fastmath=REORDER)
def _pair(
    lines: np.ndarray, order: np.ndarray, partners: np.ndarray, aspect: float, stripes: np.ndarray
) -> None:
    """Fill the stripe that starts at each rising segment, if there is one."""
    for index in range(len(lines)):
        rise = lines[index]
        if rise.step < 0:
            continue
        for at in range(rise.middle + 1, min(rise.middle + 1 + LOOK_PAST, len(order))):
            if order[at, 0] != order[rise.middle, 0]:
                break
            fall = lines[order[at, 1]]
            top, bottom = max(rise.top, fall.top), min(rise.bottom, fall.bottom)
            spread = fall.slope - rise.slope
            width = fall.u - rise.u + spread * (top + bottom) / 2
            alike = 0.3 * rise.step < -fall.step < 3.3 * rise.step
            # Paint widens towards the camera, but no faster than from a point.
            if alike and bottom - top >= 3 and -0.3 * width - 1 < spread * (bottom - top) < 1.8 * width:
                stripe, partners[index] = stripes[index], at
                stripe.u, stripe.slope = (rise.u + fall.u) / 2, (rise.slope + fall.slope) / 2
                stripe.top, stripe.bottom, stripe.width = top, bottom, width
                break

    for index in range(len(lines)):
        left, start = stripes[index], partners[index]
        if start < 0:
            continue
        middle = (left.top + left.bottom) / 2
        for at in range(start + 1, min(start + 1 + LOOK_PAST, len(order))):
            if order[at, 0] != order[start, 0]:
                break
            right = stripes[order[at, 1]]
            fan = right.slope - left.slope
            period = right.u - left.u + fan * middle
            if period < MIN_PERIOD or not MIN_FAN < fan * aspect < MAX_FAN:
                continue
            width = right.width * period / (period + fan * ((right.top + right.bottom) / 2 - middle))
            if 0.55 * left.width < width < 1.8 * left.width and 0.3 < (left.width + width) / period < 1.6:
                left.period, left.fan = period, fan
                rise, fall = right.top - left.top, right.bottom - left.bottom
                left.drift = (rise + fall) / 2 if abs(rise - fall) < 0.5 * abs(rise + fall) else 0.0
                left.worth = min(left.bottom, right.bottom) - max(left.top, right.top)
                break
