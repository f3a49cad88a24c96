"""From one stripe to its neighbours, measuring each one's ends.

Positions are relative to the seed: u along the stripes, v across them to the left.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from crosswalk_tracker.lidar.grid import CELL_M, Grid
from crosswalk_tracker.lidar.seeds import Seed

PAINTED = 0.35  # Between bare road's noise and worn paint.
MIN_CONTRAST = 0.3  # Between a stripe and the gaps on both sides of it.
REACH = 64  # Cells searched each way along a stripe; the deepest crossings are about 10 m.
MAX_BARE = 2  # Stripes in a row that wheels may have worn away.
MAX_HIDDEN_M = 6.0  # The shadow of a vehicle.
MAX_STRIPES = 60  # Each way from the seed.
UNSEEN_COST = 0.012  # Per cell, so that one ring is worth bridging a gap of about 5 m to.
OPEN_M = 100.0  # Stands for "no bare road was seen beyond this end".


class Stripes(NamedTuple):
    """The stripes found, from right to left."""

    index: np.ndarray
    """In periods from the seed."""
    v_m: np.ndarray
    bare_before_m: np.ndarray
    start_m: np.ndarray
    """A stripe truly starts between `bare_before_m` and this, and ends between the next two."""
    end_m: np.ndarray
    bare_after_m: np.ndarray
    contrast: np.ndarray
    cells: np.ndarray
    """How many were seen on it."""
    bare_passed: np.ndarray
    """Places between it and its neighbour towards the seed where the road was seen to have no stripe."""


def follow(picture: np.ndarray, grid: Grid, seed: Seed) -> Stripes:
    found = np.empty((2 * MAX_STRIPES, len(Stripes._fields)))
    origin = (seed.centre_m - grid.corner_m) / CELL_M
    count = _follow(picture, origin, seed.along, seed.period_m / CELL_M, found, np.empty((3, 2 * REACH + 1)))
    found = found[:count]
    found[:, 1:6] *= CELL_M
    return Stripes(*found[np.argsort(found[:, 0])].T.copy())


@njit(cache=True, nogil=True)
def _band(
    picture: np.ndarray, centre: complex, along: complex, half_length: int, half_width: float
) -> tuple[float, int]:
    """Summed paint and number of seen cells in a rectangle."""
    total, count = 0.0, 0
    steps = int(2 * half_width + 0.5) + 1
    for u in range(-half_length, half_length + 1):
        for step in range(steps):
            v = step - (steps - 1) / 2
            row, column = (
                centre.real + u * along.real - v * along.imag,
                centre.imag + u * along.imag + v * along.real,
            )
            if 0 <= row < picture.shape[0] and 0 <= column < picture.shape[1]:
                value = picture[int(row), int(column)]
                if value >= 0:
                    total, count = total + value, count + 1
    return total, count


@njit(cache=True, nogil=True)
def _follow(
    picture: np.ndarray, origin: complex, along: complex, period: float, found: np.ndarray, rows: np.ndarray
) -> int:
    """Walk left, then right. All lengths are in cells."""
    core, gap = min(1.5, period / 6), max(period / 10, period / 2 - 5)
    count = 0
    for side in (1, -1):
        index, v, middle, half_length = min(side, 0), min(side, 0) * period, 0.0, 15
        bare, hidden = 0, 0.0
        while bare <= MAX_BARE and hidden * CELL_M <= MAX_HIDDEN_M and abs(index) < MAX_STRIPES:
            # Centre on the paint, since neither the painter's spacing nor our period is exact.
            weight, moment, seen = 0.0, 0.0, 0
            for offset in range(-int(0.4 * period), int(0.4 * period) + 1):
                total, cells = _band(
                    picture, origin + along * complex(middle, v + offset), along, half_length, 0.0
                )
                if total > PAINTED * cells:
                    weight, moment = weight + total / cells, moment + offset * total / cells
                seen += cells
            centre = v + (moment / weight if weight > 0 else 0.0)

            # The run along the stripe that scores most. Paint in the gaps, as on a stop line, counts against.
            best, start, end, score, opened = 0.0, 0, -1, 0.0, 0
            for row in range(2 * REACH + 1 if weight > 0 else 0):
                point = origin + along * complex(middle + row - REACH, centre)
                total, cells = _band(picture, point, along, np.int64(0), core)
                rows[0, row] = total / cells if cells else -1.0
                if score <= 0:
                    score, opened = 0.0, row
                score += total / cells - PAINTED if cells else -UNSEEN_COST
                total, cells = _band(picture, point + 0.5j * period * along, along, np.int64(0), gap)
                other_total, other_cells = _band(
                    picture, point - 0.5j * period * along, along, np.int64(0), gap
                )
                if cells and other_cells:
                    score -= 1.5 * max(0.0, min(total / cells, other_total / other_cells) - PAINTED)
                if score > best and opened <= REACH + half_length and row >= REACH - half_length:
                    best, start, end = score, opened, row

            contrast, cells = 0.0, 0
            if end >= start:
                point = origin + along * complex(middle + (start + end) / 2 - REACH, centre)
                length = (end - start) // 2 + 1
                total, cells = _band(picture, point, along, length, core)
                left, left_cells = _band(picture, point + 0.5j * period * along, along, length + 2, gap)
                right, right_cells = _band(picture, point - 0.5j * period * along, along, length + 2, gap)
                contrast = total / max(cells, 1) - max(left / max(left_cells, 1), right / max(right_cells, 1))
            if contrast >= MIN_CONTRAST:
                before, after = start - 1, end + 1
                while before >= 0 and rows[0, before] < 0:
                    before -= 1
                while after <= 2 * REACH and rows[0, after] < 0:
                    after += 1
                first = middle - REACH
                found[count, 0], found[count, 1] = index, centre
                found[count, 2] = first + before if before >= 0 else -OPEN_M / CELL_M
                found[count, 3], found[count, 4] = first + start, first + end
                found[count, 5] = first + after if after <= 2 * REACH else OPEN_M / CELL_M
                found[count, 6], found[count, 7], found[count, 8] = contrast, cells, bare
                # A lane line may prolong one stripe, so the search moves no faster than a skewed edge.
                middle += max(-period, min(period, 0.7 * ((start + end) / 2 - REACH)))
                half_length = max(15, min(25, (end - start) // 2))
                count, v, bare, hidden = count + 1, centre, 0, 0.0
            elif seen > 2:
                bare += 1
            else:
                hidden += period
            index, v = index + side, v + side * period
    return count
