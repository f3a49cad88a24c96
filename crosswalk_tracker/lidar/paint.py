"""From intensity on any scale to a picture of paint: 0 for bare road, 1 for paint."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from numba import njit

from crosswalk_tracker.lidar.grid import CELL_M, Grid
from crosswalk_tracker.lidar.ground import Road
from crosswalk_tracker.tracking.ego import Step

WINDOW_BLOCKS = (
    9,
    3,
)  # 3.6 m across, more than a stripe and gap; 1.2 m ahead, as intensity falls with range.
MIN_CONTRAST = 0.5  # Even worn paint returns half as much again as the road beside it.
MIN_NOISE_RATIO = 6.0  # In mean deviations below the mean; about five sigma.
FLAT_SPREAD = 0.1  # Real asphalt alone varies by more than this share of its level.
UNSEEN = -1.0


class Paint(NamedTuple):
    """One scan's road cells."""

    points_m: np.ndarray
    value: np.ndarray


def paint_of(road: Road, grid: Grid) -> Paint | None:
    """Each cell between the dark and the bright road around it, or None if intensity is too flat."""
    intensity, blocks = road.intensity, road.blocks
    sample = np.sort(intensity[:: 1 + len(intensity) // 2000])
    black, level, white = (float(sample[int(share * (len(sample) - 1))]) for share in (0.002, 0.5, 1.0))
    if white - black <= FLAT_SPREAD * abs(level):
        return None
    intensity = (intensity - black) / np.float32(white - black)

    def around(weights: np.ndarray | None) -> np.ndarray:
        sums = np.bincount(blocks, weights, grid.block_shape[0] * grid.block_shape[1]).astype(np.float32)
        return cv2.boxFilter(sums.reshape(grid.block_shape), -1, WINDOW_BLOCKS, normalize=False).ravel()

    count, total = np.maximum(around(None), 1), around(intensity)
    mean = total / count
    is_dark = intensity <= mean[blocks] + 1e-6
    dark_count, dark_total = around(is_dark), around(intensity * is_dark)
    dark = dark_total / np.maximum(dark_count, 1)
    bright = (total - dark_total) / np.maximum(count - dark_count, 1)
    deviations = np.sort((mean - dark)[blocks[:: 1 + len(blocks) // 500]])
    noise = deviations[len(deviations) // 3]  # Paint and kerbs cover well under two thirds of a scene.
    span = np.maximum(np.maximum(bright - dark, MIN_CONTRAST * dark), max(MIN_NOISE_RATIO * noise, 0.01))
    return Paint(road.points_m, np.clip((intensity - dark[blocks]) / span[blocks], 0, 1))


def draw(scans: Iterable[tuple[Paint, Step]], grid: Grid) -> np.ndarray:
    """The mean paint of each cell, or `UNSEEN`, after carrying each scan by its step."""
    sums = np.zeros((grid.rows, grid.columns, 2), np.float32)
    picture = np.full((grid.rows, grid.columns), UNSEEN, np.float32)
    for paint, step in scans:
        origin = step.carry(0j)
        scale, shift = (step.carry(1 + 0j) - origin) / CELL_M, (origin - grid.corner_m) / CELL_M
        _add(paint.points_m, paint.value, scale, shift, sums, picture)
    return picture


@njit(cache=True, nogil=True)
def _add(
    points_m: np.ndarray,
    value: np.ndarray,
    scale: complex,
    shift: complex,
    sums: np.ndarray,
    mean: np.ndarray,
) -> None:
    for i in range(len(value)):
        cell = points_m[i] * scale + shift
        if 0 <= cell.real < mean.shape[0] and 0 <= cell.imag < mean.shape[1]:
            row, column = int(cell.real), int(cell.imag)
            sums[row, column, 0] += value[i]
            sums[row, column, 1] += 1
            mean[row, column] = sums[row, column, 0] / sums[row, column, 1]
