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
MAX_BARE = 2  # Successive stripes that wheels may have worn away.
MAX_HIDDEN_M = 6.0  # The shadow of a vehicle.
MAX_STRIPES = 60  # Each way from the seed.
FADE_M = 10.0  # Nearer than this, even wet asphalt returns something.
END_ON = 0.4  # Sine of the angle between stripes and the line of sight, below which rings cross them all.
CENTRING = 0.4  # Periods to each side of a stripe's expected place in which its paint is sought.
GAP_PAINT_COST = 1.5  # Above 1, so that a stop line, which fills the gaps too, is no part of a stripe.
MIDDLE_GAIN = 0.7  # How far the search moves towards the middle of the last stripe. Tuned.
# Lengths in cells.
REACH = 64  # Searched each way along a stripe: the deepest crossing, from a seed a little off its middle.
HALF_LENGTHS = (15.0, 25.0)  # Least and most of the stretch in which the next stripe must have paint.
HALF_CORE, GAP_CLEARANCE = 1.5, 5  # From a centre line: paint is sampled within one, gaps beyond the other.
UNSEEN_COST = 0.012  # Per cell, so that one ring's paint is worth bridging about 5 m for.
OPEN = 1000.0  # Stands for "no bare road was seen beyond this end".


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


_PLACE, _V, _BARE_BEFORE, _START, _END, _BARE_AFTER, _CONTRAST, _SAMPLES, _BARE_NEXT = range(9)


def follow(picture: np.ndarray, grid: Grid, seed: Seed) -> Stripes:
    found = np.zeros((2 * MAX_STRIPES, len(Stripes._fields)))
    origin = (seed.centre_m - grid.corner_m) / CELL_M
    # Where rings cross the stripes, a gap without returns is dark road. Elsewhere it may lie between rings.
    range_m = abs(seed.centre_m)
    end_on = range_m > FADE_M and abs((seed.centre_m / seed.along).imag) < END_ON * range_m
    pattern = origin, seed.along, seed.period_m / CELL_M
    found = found[: _follow(picture, pattern, end_on, found, np.empty(2 * REACH + 1, bool))]
    found[:, _V:_CONTRAST] *= CELL_M
    return Stripes(*found[np.argsort(found[:, _PLACE])].T.copy())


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
def _follow(picture: np.ndarray, pattern: tuple, end_on: bool, found: np.ndarray, seen: np.ndarray) -> int:
    """Walk left, then right, and return the number of rows of `found` filled. Lengths are in cells."""
    origin, along, period = pattern
    core, gap = min(HALF_CORE, period / 8), max(period / 10, period / 2 - GAP_CLEARANCE)
    to_gap = 0.5j * period * along
    count = 0
    for side in (1, -1):
        place, v, middle, half_length = min(side, 0), min(side, 0) * period, 0.0, HALF_LENGTHS[0]
        bare, hidden, last = 0, 0.0, min(count - 1, 0)
        while bare <= MAX_BARE and hidden * CELL_M <= MAX_HIDDEN_M and abs(place) < MAX_STRIPES:
            # Centre on the paint, since neither the painter's spacing nor our period is exact.
            weight, moment, visible = 0.0, 0.0, False
            for offset in range(-int(CENTRING * period), int(CENTRING * period) + 1):
                paint = _mean(picture, origin + along * complex(middle, v + offset), along, half_length, 0.0)
                visible |= paint >= 0 and abs(offset) <= core
                if paint > PAINTED:
                    weight, moment = weight + paint, moment + offset * paint
            centre = v + moment / max(weight, PAINTED)
            first = middle - REACH

            # The stripe is the run of cells along it with the highest total score.
            best, start, end, score, opened = 0.0, 0, -1, 0.0, 0
            for u in range(len(seen) if weight > 0 else 0):
                point = origin + along * complex(first + u, centre)
                paint = _mean(picture, point, along, 0.0, core)
                seen[u] = paint >= 0
                if paint > PAINTED:
                    left = _mean(picture, point + to_gap, along, 1.0, gap)
                    right = _mean(picture, point - to_gap, along, 1.0, gap)
                    paint -= GAP_PAINT_COST * max(0.0, min(left, right) - PAINTED)
                if score <= 0:
                    score, opened = 0.0, u
                score += paint - PAINTED if seen[u] else -UNSEEN_COST
                if score > best and opened <= REACH + half_length and u >= REACH - half_length:
                    best, start, end = score, opened, u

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
                row = found[count]
                row[_PLACE], row[_V], row[_CONTRAST] = place, centre, contrast
                row[_START], row[_BARE_BEFORE] = first + start, first + before if before >= 0 else -OPEN
                row[_END], row[_BARE_AFTER] = first + end, first + after if after < len(seen) else OPEN
                for u in range(start, end + 1):
                    row[_SAMPLES] += seen[u]
                # A lane line may prolong one stripe, so the search moves no faster than a skewed edge.
                middle += max(-period, min(period, MIDDLE_GAIN * (start + length - REACH)))
                half_length = max(HALF_LENGTHS[0], min(HALF_LENGTHS[1], length))
                last, count, v, bare, hidden = count, count + 1, centre, 0, 0.0
            elif visible and contrast < MIN_CONTRAST:
                bare += 1
                found[max(last, 0), _BARE_NEXT] += last >= 0
            else:
                hidden += period
            place, v = place + side, v + side * period
    return count
