"""From one stripe to its neighbours, measuring each one's ends.

Positions are relative to the seed: u along the stripes, v across them to the left.
"""

from typing import NamedTuple

import numpy as np

from crosswalk_tracker.lidar.grid import CELL_M, Grid
from crosswalk_tracker.lidar.paint import PAINT, UNSEEN
from crosswalk_tracker.lidar.seeds import Seed
from perception_io.jit import kernel

PAINTED = 0.3  # Between the noise of bare road and worn paint.
MIN_CONTRAST = 0.24  # Between a stripe and the gaps on both sides of it.
REACH = 64  # Cells searched each way along a stripe; the deepest crossings are about 10 m.
MAX_BARE = 2  # Stripes in a row that wheels may have worn away.
MAX_HIDDEN_M = 6.0  # The shadow of a vehicle.
MAX_STRIPES = 60  # Each way from the seed.
UNSEEN_COST = 0.012  # Per cell, so that one ring's paint is worth bridging about 5 m for.
FADE_M = 10.0  # Nearer than this, even wet asphalt returns something.
OPEN = 1000.0  # Cells; stands for "no bare road was seen beyond this end".


class Stripes(NamedTuple):
    """The stripes found, from right to left."""

    place: np.ndarray
    """In periods from the seed."""
    v_m: np.ndarray
    bare_before_m: np.ndarray
    start_m: np.ndarray
    """A stripe truly starts between `bare_before_m` and this, and ends between the next two."""
    end_m: np.ndarray
    bare_after_m: np.ndarray
    contrast: np.ndarray
    samples: np.ndarray
    """Cells along it that were seen."""
    bare_next: np.ndarray
    """Places just after it, going away from the seed, where the road was seen to have no stripe."""


def follow(picture: np.ndarray, grid: Grid, seed: Seed) -> Stripes:
    found = np.zeros((2 * MAX_STRIPES, len(Stripes._fields)))
    origin = (seed.centre_m - grid.corner_m) / CELL_M
    # A gap without returns is dark road where rings cross the stripes. Elsewhere it is only a gap in rings.
    end_on = abs(seed.centre_m) > FADE_M and abs((seed.centre_m / seed.along).imag) < 0.4 * abs(seed.centre_m)
    count = _follow(
        picture, origin, seed.along, seed.period_m / CELL_M, end_on, found, np.empty(2 * REACH + 1, bool)
    )
    found = found[:count]
    found[:, 1:6] *= CELL_M
    return Stripes(*found[np.argsort(found[:, 0])].T.copy())


@kernel
def _mean(
    picture: np.ndarray, centre: complex, along: complex, half_length: float, half_width: float
) -> float:
    """Of the paint in a rectangle, or -1 if none of it is seen."""
    total, count = 0, 0
    lengthwise, across = int(2 * half_length + 0.5) + 1, int(2 * half_width + 0.5) + 1
    corner = centre - along * complex(lengthwise - 1, across - 1) * 0.5
    for u in range(lengthwise):
        row, column = corner.real + u * along.real, corner.imag + u * along.imag
        for _ in range(across):
            if 0 <= row < picture.shape[0] and 0 <= column < picture.shape[1]:
                value = picture[np.uint32(row), np.uint32(column)]
                total, count = total + value, count + (value != UNSEEN)
            row, column = row - along.imag, column + along.real
    return total / (count * PAINT) if count else -1.0


@kernel
def _follow(
    picture: np.ndarray,
    origin: complex,
    along: complex,
    period: float,
    end_on: bool,
    found: np.ndarray,
    seen: np.ndarray,
) -> int:
    """Walk left, then right, and return the number of rows of `found` filled. Lengths are in cells."""
    core, gap, to_gap = min(1.5, period / 8), max(period / 10, period / 2 - 5), 0.5j * period * along
    count = 0
    for side in (1, -1):
        place, v, middle, half_length = min(side, 0), min(side, 0) * period, 0.0, 15.0
        bare, hidden, last = 0, 0.0, min(count - 1, 0)
        while bare <= MAX_BARE and hidden * CELL_M <= MAX_HIDDEN_M and abs(place) < MAX_STRIPES:
            # Centre on the paint, since neither the painter's spacing nor our period is exact.
            weight, moment, visible = 0.0, 0.0, False
            for offset in range(-int(0.4 * period), int(0.4 * period) + 1):
                paint = _mean(picture, origin + along * complex(middle, v + offset), along, half_length, 0.0)
                visible |= paint >= 0 and abs(offset) <= core
                if paint > PAINTED:
                    weight, moment = weight + paint, moment + offset * paint
            centre = v + moment / max(weight, PAINTED)
            first = middle - REACH

            # The run along the stripe that scores most. Paint in the gaps, as on a stop line, counts against.
            best, start, end, score, opened = 0.0, 0, -1, 0.0, 0
            for row in range(len(seen) if weight > 0 else 0):
                point = origin + along * complex(first + row, centre)
                paint = _mean(picture, point, along, 0.0, core)
                seen[row] = paint >= 0
                if paint > PAINTED:
                    left = _mean(picture, point + to_gap, along, 1.0, gap)
                    right = _mean(picture, point - to_gap, along, 1.0, gap)
                    paint -= 1.5 * max(0.0, min(left, right) - PAINTED)
                if score <= 0:
                    score, opened = 0.0, row
                score += paint - PAINTED if seen[row] else -UNSEEN_COST
                if score > best and opened <= REACH + half_length and row >= REACH - half_length:
                    best, start, end = score, opened, row

            contrast, gap_seen, length = 0.0, end_on, (end - start) / 2
            if end >= start:
                point = origin + along * complex(first + start + length, centre)
                left = _mean(picture, point + to_gap, along, length + 2, gap)
                right = _mean(picture, point - to_gap, along, length + 2, gap)
                contrast = _mean(picture, point, along, length, core) - max(left, right, 0.0)
                gap_seen |= max(left, right) >= 0
            if contrast >= MIN_CONTRAST and gap_seen:
                before, after = start - 1, end + 1
                while before >= 0 and not seen[before]:
                    before -= 1
                while after < len(seen) and not seen[after]:
                    after += 1
                found[count, 0], found[count, 1] = place, centre
                found[count, 2], found[count, 3] = first + before if before >= 0 else -OPEN, first + start
                found[count, 4], found[count, 5] = first + end, first + after if after < len(seen) else OPEN
                found[count, 6] = contrast
                for row in range(start, end + 1):
                    found[count, 7] += seen[row]
                # A lane line may prolong one stripe, so the search moves no faster than a skewed edge.
                middle += max(-period, min(period, 0.7 * (start + length - REACH)))
                half_length = max(15.0, min(25.0, length))
                last, count, v, bare, hidden = count, count + 1, centre, 0, 0.0
            elif visible and contrast < MIN_CONTRAST:
                bare += 1
                found[max(last, 0), 8] += last >= 0
            else:
                hidden += period
            place, v = place + side, v + side * period
    return count
