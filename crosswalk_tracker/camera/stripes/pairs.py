"""Stripes, each a rising and a falling segment, and seeds: two stripes that could be neighbours.

On a flat road a line's slope in the image, in columns per scanline, is its offset to the side divided by the
camera's height. So the slopes of neighbouring stripes differ by period / height whatever the lens and the
distance. That difference is called the fan here. Railings, fences and windows have none.
"""

import numpy as np

from crosswalk_tracker.camera.stripes.bars import MIN_SIZE
from crosswalk_tracker.camera.stripes.segments import Segments
from crosswalk_tracker.core import zebra
from perception_io.jit import REORDER, kernel

_FIELDS = ("u", "slope", "top", "bottom", "width", "period", "fan", "drift", "overlap")
STRIPE = np.dtype([(name, "f8") for name in _FIELDS])
"""The centre line u + slope * v between two scanlines. `width` and `period` hold at the middle one.
A stripe with a neighbour on its right has a `period`, and is a seed. That neighbour lies `drift` scanlines
lower, and the two have `overlap` scanlines in common."""

MIN_FAN = 0.12  # The shortest period seen from a lorry's 3 m gives 0.2; short segments measure it roughly.
MAX_FAN = 8.0  # The longest seen from 0.8 m gives 2.9, and more when the stripes are turned away.
MIN_PERIOD = 5.0  # Columns. Less cannot be told from texture.
LOOK_PAST = 3  # Cracks and tyre marks put other segments between the two that belong together.
# These ratios were tuned on the labelled images.
STEP_RATIO = (0.3, 3.3)  # Of a stripe's two edges, one of which may be worn or in shade.
WIDENING = (-0.3, 1.8)  # From top to bottom, over the width. Paint that widened from a point would give 2.
WIDTH_RATIO = (0.55, 1.8)  # Of two neighbours.
DUTY = zebra.DUTY.widened(0.012, 0.086)  # For blur and wear.
DRIFT_AGREEMENT = 0.5  # The shifts of both ends show skew only if they differ by less than this of their sum.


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
            alike = STEP_RATIO[0] * rise.step < -fall.step < STEP_RATIO[1] * rise.step
            widens = WIDENING[0] * width - 1 < spread * (bottom - top) < WIDENING[1] * width
            if alike and bottom - top >= MIN_SIZE and widens:
                stripe, partners[index] = stripes[index], at
                stripe.u, stripe.slope = (rise.u + fall.u) / 2, (rise.slope + fall.slope) / 2
                stripe.top, stripe.bottom, stripe.width = top, bottom, width
                break

    for index in range(len(lines)):  # Give each stripe its right-hand neighbour.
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
            alike = WIDTH_RATIO[0] * left.width < width < WIDTH_RATIO[1] * left.width
            if alike and 2 * DUTY.least < (left.width + width) / period < 2 * DUTY.most:
                left.period, left.fan = period, fan
                top_shift, bottom_shift = right.top - left.top, right.bottom - left.bottom
                skewed = abs(top_shift - bottom_shift) < DRIFT_AGREEMENT * abs(top_shift + bottom_shift)
                left.drift = (top_shift + bottom_shift) / 2 if skewed else 0.0
                left.overlap = min(left.bottom, right.bottom) - max(left.top, right.top)
                break
