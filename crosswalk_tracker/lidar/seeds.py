"""Where the paint repeats: the strongest plane wave in each tile of the picture.

A wave needs no outline, so it shows through ring gaps, wear and occlusion, at any heading.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from scipy import fft

from crosswalk_tracker.core import zebra
from crosswalk_tracker.lidar.grid import CELL_M, Grid
from crosswalk_tracker.lidar.paint import PAINT, UNSEEN
from perception_io.jit import kernel

PIXEL_M = 2 * CELL_M  # A third of the shortest period.
TILE = 32  # 6.4 m holds three stripes at the longest period. Tiles overlap by half.
MIN_PERIOD_M, MAX_PERIOD_M = zebra.PERIOD_M.widened(0.04, 0.15)  # Long waves are measured less exactly.
MIN_PAINT = 5.0  # Pixels: one ring over four stripes.
MIN_STRENGTH = 0.4  # What one ring gives over faint stripes.
MAX_TILES = 128  # Bounds the time. Those nearest the vehicle's path are kept.
MAX_MEAN = 0.4 * PAINT  # Far away only paint gives returns, and subtracting their full mean would erase them.
MIDDLE_M, MAX_OFF_MIDDLE_M = 3.1, 4  # Of a tile. A wave centred further off has not converged.
SPREAD_FLOOR_M2, MIN_DETERMINANT = 0.15, 0.05  # Damp the steps along the stripes, where one ring is blind.
# These were tuned on drives.
TRAFFIC_BONUS = 0.25  # One ring cannot tell which way stripes run, so they are taken to run with the traffic.
SHORT_WAVE_EXPONENT = 0.2  # The broad patches of a road put their power into long waves.
OVERTONE_SHARE = 0.7  # A peak is an overtone if the wave of twice its period has this share of its amplitude.

_WAVES = 2 * math.pi * (fft.fftfreq(TILE, PIXEL_M)[:, None] + 1j * fft.rfftfreq(TILE, PIXEL_M)).ravel()
_IN_BAND = (np.abs(_WAVES) > 2 * math.pi / MAX_PERIOD_M) & (np.abs(_WAVES) < 2 * math.pi / MIN_PERIOD_M)
_BY_DIRECTION = 1 + TRAFFIC_BONUS * np.sin(np.angle(_WAVES)) ** 4
_PREFERENCE = (_IN_BAND * _BY_DIRECTION * np.abs(_WAVES) ** SHORT_WAVE_EXPONENT).astype("f4")
_OCTAVE_BELOW = np.abs(_WAVES - _WAVES[:, None] / 2).argmin(axis=1)


class Seed(NamedTuple):
    centre_m: complex
    """A point in the middle of a stripe."""
    along: complex
    """Unit direction of the stripes, away from the vehicle."""
    period_m: float


def find_seeds(picture: np.ndarray, grid: Grid) -> list[Seed]:
    """Places with three stripes side by side at a crossing's spacing, the clearest first."""
    size = (grid.columns // 2, grid.rows // 2)
    seen = cv2.resize(_above(picture, UNSEEN), size, interpolation=cv2.INTER_AREA)
    paint = cv2.divide(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), seen, scale=PAINT)
    sums = cv2.integral(_above(paint, PAINT // 2))[:: TILE // 2, :: TILE // 2] / 255
    painted = sums[2:, 2:] - sums[:-2, 2:] - sums[2:, :-2] + sums[:-2, :-2]
    corners = np.argwhere(painted >= MIN_PAINT) * (TILE // 2)
    if not len(corners):
        return []
    corners_m = grid.corner_m + PIXEL_M * (corners[:, 0] + 1j * corners[:, 1])
    nearest_path = np.argsort(np.abs(corners_m.imag + TILE * PIXEL_M / 2))[:MAX_TILES]
    corners, corners_m = corners[nearest_path], corners_m[nearest_path]

    tiles = np.empty((len(corners), TILE, TILE), np.float32)
    _cut_tiles(paint, seen, corners, tiles)
    waves = _strongest_waves(tiles)
    crests_m, strengths = np.zeros(len(tiles), complex), np.zeros(len(tiles))
    _refine(tiles, waves, crests_m, strengths, np.empty((2, TILE), np.float32))

    seeds = []
    for index in np.argsort(-strengths)[: np.count_nonzero(strengths >= MIN_STRENGTH)]:
        centre_m, wave = complex(corners_m[index] + crests_m[index]), complex(waves[index])
        along = 1j * wave / abs(wave)
        seeds.append(Seed(centre_m, along if (centre_m / along).real > 0 else -along, math.tau / abs(wave)))
    return seeds


def _above(image: np.ndarray, level: int) -> np.ndarray:
    return cv2.threshold(image, level, 255, cv2.THRESH_BINARY)[1]


def _strongest_waves(tiles: np.ndarray) -> np.ndarray:
    """In radians per metre. Narrow stripes with wide gaps make an overtone as strong as their wave."""
    amplitudes = np.abs(fft.rfft2(tiles)).reshape(len(tiles), -1) * _PREFERENCE
    each, peaks = np.arange(len(tiles)), amplitudes.argmax(axis=1)
    overtone = amplitudes[each, _OCTAVE_BELOW[peaks]] > OVERTONE_SHARE * amplitudes[each, peaks]
    return _WAVES[peaks] / (1 + overtone)


@kernel(fastmath=True)
def _cut_tiles(paint: np.ndarray, seen: np.ndarray, corners: np.ndarray, tiles: np.ndarray) -> None:
    """Each tile's paint less its mean, and 0 where unseen."""
    for i in range(len(corners)):
        top, left = np.uint32(corners[i, 0]), np.uint32(corners[i, 1])
        total, count = 0, 0
        for row in range(TILE):
            for column in range(TILE):
                total += paint[top + np.uint32(row), left + np.uint32(column)]
                count += seen[top + np.uint32(row), left + np.uint32(column)] > 0
        mean = np.float32(min(total / count, MAX_MEAN))
        for row in range(TILE):
            for column in range(TILE):
                at = top + np.uint32(row), left + np.uint32(column)
                tiles[i, row, column] = (paint[at] - mean) * np.float32((seen[at] > 0) / PAINT)


@kernel(fastmath=True)
def _refine(
    tiles: np.ndarray, waves: np.ndarray, crests_m: np.ndarray, strengths: np.ndarray, work: np.ndarray
) -> None:
    """Refine each wave beyond the transform's resolution by Newton steps, and measure its strength.

    `work` is scratch space: first the wave along a row of the tile, then each crest's sum and pixel count.
    """
    for i in range(len(tiles)):
        kx, ky, x, y, phase = waves[i].real, waves[i].imag, 0j, 0j, 0.0
        for _ in range(3):
            turn, phasor = complex(math.cos(ky * PIXEL_M), -math.sin(ky * PIXEL_M)), 1 + 0j
            for column in range(TILE):
                work[0, column], work[1, column], phasor = phasor.real, phasor.imag, phasor * turn
            # The transform at this wave, and the same weighted by x, y and their products.
            turn, phasor = complex(math.cos(kx * PIXEL_M), -math.sin(kx * PIXEL_M)), 1 + 0j
            one = x = y = xx = xy = yy = 0j
            for row in range(TILE):
                re = im = re_y = im_y = re_yy = im_yy = np.float32(0)
                for column in range(TILE):
                    a, b = tiles[i, row, column] * work[0, column], tiles[i, row, column] * work[1, column]
                    at = np.float32(column) * np.float32(PIXEL_M)
                    re, re_y, re_yy = re + a, re_y + a * at, re_yy + a * at * at
                    im, im_y, im_yy = im + b, im_y + b * at, im_yy + b * at * at
                plain, by_y, x_m = complex(re, im) * phasor, complex(re_y, im_y) * phasor, row * PIXEL_M
                one, x, xx = one + plain, x + plain * x_m, xx + plain * (x_m * x_m)
                y, xy, yy = y + by_y, xy + by_y * x_m, yy + complex(re_yy, im_yy) * phasor
                phasor *= turn
            inverse = one.conjugate() * (1 / (one.real**2 + one.imag**2 + 1e-9))
            x, y = x * inverse, y * inverse
            sxx = max((xx * inverse - x * x).real, 0) + SPREAD_FLOOR_M2  # The covariance of the paint.
            syy = max((yy * inverse - y * y).real, 0) + SPREAD_FLOOR_M2
            sxy = (xy * inverse - x * y).real
            determinant = max(sxx * syy - sxy * sxy, MIN_DETERMINANT * sxx * syy)
            phase = math.atan2(one.imag, one.real) + kx * x.real + ky * y.real
            kx += (syy * x.imag - sxy * y.imag) / determinant
            ky += (sxx * y.imag - sxy * x.imag) / determinant
        period_m = math.tau / math.sqrt(kx * kx + ky * ky + 1e-9)
        in_tile = abs(x.real - MIDDLE_M) < MAX_OFF_MIDDLE_M and abs(y.real - MIDDLE_M) < MAX_OFF_MIDDLE_M
        if not (in_tile and MIN_PERIOD_M < period_m < MAX_PERIOD_M):
            continue
        shift = (phase / math.tau - math.floor(phase / math.tau + 0.5)) * period_m**2 / math.tau
        crest_x_m, crest_y_m = x.real - shift * kx, y.real - shift * ky
        waves[i], crests_m[i] = complex(kx, ky), complex(crest_x_m + PIXEL_M / 2, crest_y_m + PIXEL_M / 2)

        # One line, or lane lines, also make a wave. Only stripes fill three successive crests.
        for crest in range(TILE):
            work[0, crest], work[1, crest] = 0, 1
        first = TILE / 2 + 0.5 - (kx * crest_x_m + ky * crest_y_m) / math.tau
        for row in range(TILE):
            for column in range(TILE):
                if tiles[i, row, column] != 0:
                    cycles = first + (kx * row + ky * column) * (PIXEL_M / math.tau)
                    crest = int(min(max(cycles, 0.0), TILE - 1))
                    work[0, crest] += tiles[i, row, column] * (1 - 4 * abs(cycles - crest - 0.5))
                    work[1, crest] += 1
        for crest in range(TILE):
            work[0, crest] /= math.sqrt(work[1, crest])
        for crest in range(TILE - 2):
            strengths[i] = max(strengths[i], min(work[0, crest], work[0, crest + 1], work[0, crest + 2]))
