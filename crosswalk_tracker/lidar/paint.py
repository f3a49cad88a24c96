"""From intensity on any scale to a picture of paint."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from crosswalk_tracker.core.ego import Step
from crosswalk_tracker.lidar.grid import CELL_M, Grid
from crosswalk_tracker.lidar.ground import Road, subsample
from perception_io.jit import kernel

UNSEEN, BARE, PAINT = 0, 1, 255
"""A picture's values. Those between the last two are in proportion."""

ARC_M, BANDS_PER_ROOT_M = 0.8, 16  # Polar bins, whose bands of range are 0.3 m deep at 6 m and 0.8 at 40.
WINDOW_BINS = (5, 3)  # 4 m of arc holds stripes and gaps. Few bands, because intensity falls with range.
FAINT_PAINT, FRESH_PAINT = math.log(1.7), math.log(3.5)  # Against the road beside it.
MIN_NOISE_RATIO = 5.0  # In mean deviations, which makes four sigma.
MIN_DARK_CELLS = 8  # Fewer do not give the level of bare road.
MEMORY = 3  # Returns that a cell averages over. Later ones are from closer by, and sharper.
FLAT_SPREAD = 0.1  # Real asphalt alone varies by more than this share of its level.
QUANTILES = (0.002, 0.5, 0.998)  # Black, the road's level and white, without the few wild returns.
PEDESTAL_OF_LEVEL, PEDESTAL_OF_WHITE = 0.15, 0.01  # Added, since ratios of near-zero counts are noise. Tuned.


class Paint(NamedTuple):
    """One scan's road cells."""

    points_m: np.ndarray
    value: np.ndarray
    """From 0 for bare road to 1."""


def paint_of(road: Road, sensor_m: complex) -> Paint | None:
    """Each cell between the dark and the bright road around it, or None if intensity is too flat.

    The comparison is by ratio, which cancels the driver's scale, range and angle of incidence alike,
    and keeps the glint on a stripe's raised edge from outshining the stripe.
    """
    sample = np.sort(subsample(road.intensity, 2000))
    black, level, white = (float(sample[int(share * (len(sample) - 1))]) for share in QUANTILES)
    if white - black <= FLAT_SPREAD * abs(level):
        return None
    black = min(black, 0.0)  # Some scales are negative.
    pedestal = PEDESTAL_OF_LEVEL * (level - black) + PEDESTAL_OF_WHITE * (white - black)
    brightness = np.log(np.maximum(road.intensity - np.float32(black), 0) + np.float32(pedestal))
    bins, shape = _polar_bins(road.points_m - np.complex64(sensor_m))

    def around(ceiling: np.ndarray) -> list[np.ndarray]:
        """Around each bin, the count and total brightness of the cells that are below their bin's ceiling."""
        sums = np.zeros((2, len(ceiling)), np.float32)
        _sum_below(bins, brightness, ceiling, sums)
        return [cv2.boxFilter(each.reshape(shape), -1, WINDOW_BINS, normalize=False).ravel() for each in sums]

    count, total = around(np.full(math.prod(shape), np.inf, np.float32))
    mean = total / np.maximum(count, 1)
    dark_count, dark_total = around(mean + np.float32(1e-4))
    dark = dark_total / np.maximum(dark_count, 1)
    bright = (total - dark_total) / np.maximum(count - dark_count, 1)
    bright = np.where(count > dark_count, bright, dark)
    deviations = np.sort((mean - dark)[subsample(bins, 500)])
    noise = float(deviations[len(deviations) // 3])  # Paint and kerbs cover far less than two thirds.
    span = np.maximum(np.minimum(bright - dark, FRESH_PAINT), max(FAINT_PAINT, MIN_NOISE_RATIO * noise))
    # Paint has dark road on both sides. The rim of a bright pavement has it on one only.
    sure = np.where(dark_count >= MIN_DARK_CELLS, dark, np.float32(-np.inf)).reshape(shape)
    bare = np.maximum(dark, cv2.dilate(sure, np.ones((1, WINDOW_BINS[0]), np.uint8)).ravel()) + noise
    return Paint(road.points_m, np.clip((brightness - bare.take(bins)) / span.take(bins), 0, 1))


def _polar_bins(points_m: np.ndarray) -> tuple[np.ndarray, tuple[int, int]]:
    """Each point's flat index in an image of range by arc length, and that image's shape."""
    range_m = np.abs(points_m)
    arcs = np.arctan2(points_m.imag.copy(), points_m.real.copy()) * range_m * np.float32(1 / ARC_M)
    rows, columns = (np.sqrt(range_m) * BANDS_PER_ROOT_M).astype("u4"), (arcs - arcs.min()).astype("u4")
    shape = int(rows.max()) + 1, int(columns.max()) + 1
    return rows * np.uint32(shape[1]) + columns, shape


def draw(scans: Iterable[tuple[Paint, Step]], grid: Grid) -> np.ndarray:
    """The mean paint of each cell, after carrying each scan by its step."""
    picture, counts = np.zeros((2, grid.rows, grid.columns), np.uint8)
    for paint, step in scans:
        origin = step.carry(0j)
        scale, shift = (step.carry(1 + 0j) - origin) / CELL_M, (origin - grid.corner_m) / CELL_M
        _add_scan(paint, scale, shift, picture, counts)
    return picture


@kernel
def _sum_below(bins: np.ndarray, values: np.ndarray, ceiling: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(bins)):
        below = np.float32(values[i] <= ceiling[bins[i]])
        sums[0, bins[i]] += below
        sums[1, bins[i]] += below * values[i]


@kernel
def _add_scan(paint: Paint, scale: complex, shift: complex, mean: np.ndarray, counts: np.ndarray) -> None:
    points_m, value = paint
    for i in range(len(value)):
        cell = points_m[i] * scale + shift
        if 0 <= cell.real < mean.shape[0] and 0 <= cell.imag < mean.shape[1]:
            row, column = np.uint32(cell.real), np.uint32(cell.imag)
            count, old = min(counts[row, column] + 1, MEMORY), mean[row, column]
            counts[row, column] = count
            mean[row, column] = old + (BARE + (PAINT - BARE) * value[i] - old) / count + 0.5
