"""Where the paint repeats: the strongest plane wave in each tile of the picture.

A wave needs no outline, so it shows through ring gaps, wear and occlusion, at any heading.
"""

import cmath
import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from crosswalk_tracker.lidar.grid import CELL_M, Grid

PIXEL_M = 2 * CELL_M  # A third of the shortest period.
TILE = 32  # 6.4 m: nearly three of the longest period. Tiles overlap by half.
MIN_PERIOD_M, MAX_PERIOD_M = 0.56, 2.45  # Stripes of 0.3 to 0.75 m and gaps of 0.3 to 1.55 m, with slack.
MIN_PAINT_PIXELS = 5.0  # One ring over four stripes.
MIN_SIGNIFICANCE = 6.0  # Power over that of white noise.
MIN_COHERENCE = 0.06  # Of the variance. A perfect crossing that fills the tile has 0.4.
MAX_TILES = 96

_WAVES = fft.fftfreq(TILE, PIXEL_M)[:, None] + 1j * fft.rfftfreq(TILE, PIXEL_M)
_IN_BAND = (np.abs(_WAVES) > 1 / MAX_PERIOD_M) & (np.abs(_WAVES) < 1 / MIN_PERIOD_M)
# One ring cannot tell which way stripes run. Then they run with the traffic.
_PREFERENCE = (_IN_BAND * (1 + 0.25 * np.sin(np.angle(_WAVES)) ** 4)).astype(np.float32).ravel()


class Tile(NamedTuple):
    corner_m: complex
    residual: np.ndarray
    """Paint less its mean, and 0 where unseen."""
    wave: complex
    """Cycles per metre along x and y."""


class Seed(NamedTuple):
    centre_m: complex
    """A point in the middle of a stripe."""
    along: complex
    """Unit direction of the stripes, away from the vehicle."""
    period_m: float


def periodic_tiles(picture: np.ndarray, grid: Grid) -> list[Tile]:
    """Tiles with a wave of a crossing's period, strongest first."""
    size = (grid.columns // 2, grid.rows // 2)
    paint = cv2.resize(cv2.max(picture, 0.0), size, interpolation=cv2.INTER_AREA)
    seen = paint - cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    seen = 1 - seen
    paint /= cv2.max(seen, 0.25)
    seen = (seen > 0.1).astype(np.float32)

    def per_tile(image: np.ndarray) -> np.ndarray:
        sums = cv2.integral(image, sdepth=cv2.CV_32F)[:: TILE // 2, :: TILE // 2]
        return sums[2:, 2:] - sums[:-2, 2:] - sums[2:, :-2] + sums[:-2, :-2]

    count, total, squares = per_tile(seen), per_tile(paint), per_tile(paint * paint)
    order = np.argsort(-squares, axis=None)[:MAX_TILES]
    where = np.unravel_index(order[squares.ravel()[order] >= MIN_PAINT_PIXELS], count.shape)
    if not len(where[0]):
        return []
    count, mean = count[where], total[where] / count[where]
    paint, seen = (
        sliding_window_view(a, (TILE, TILE))[:: TILE // 2, :: TILE // 2][where] for a in (paint, seen)
    )
    residual = paint - seen * mean[:, None, None]
    amplitude = np.abs(fft.rfft2(residual)).reshape(len(residual), -1)
    peaks = (amplitude * _PREFERENCE).argmax(axis=1)
    variance = np.maximum(squares[where] - count * mean**2, 1.0)
    significance = amplitude[np.arange(len(peaks)), peaks] ** 2 / variance
    strong = significance > np.maximum(MIN_SIGNIFICANCE, MIN_COHERENCE * np.minimum(count, 300))
    corners_m = grid.corner_m + (where[0] + 1j * where[1]) * (TILE // 2 * PIXEL_M)
    return [
        Tile(complex(corners_m[i]), residual[i], complex(_WAVES.flat[peaks[i]]))
        for i in np.argsort(-significance)
        if strong[i]
    ]


_OFFSETS_M = (np.arange(TILE) + 0.5) * PIXEL_M
_POWERS = _OFFSETS_M ** np.arange(3)[:, None]


def refine(tile: Tile) -> Seed | None:
    """Newton steps on the wave vector, to well within the spacing of the Fourier transform."""
    kx, ky = 2 * math.pi * tile.wave.real, 2 * math.pi * tile.wave.imag
    for _ in range(3):
        # moments[p][q] is the transform of the tile weighted by x^p y^q.
        along_x, along_y = (_POWERS * np.exp(-1j * k * _OFFSETS_M) for k in (kx, ky))
        moments = along_x @ tile.residual @ along_y.T
        phase = cmath.phase(moments[0, 0])
        (_, y, yy), (x, xy, _), (xx, _, _) = (moments / moments[0, 0]).tolist()
        # The spread of the paint, padded so that a single ring leaves its blind direction alone.
        sxx, syy = max((xx - x * x).real, 0) + 0.15, max((yy - y * y).real, 0) + 0.15
        sxy = (xy - x * y).real
        determinant = sxx * syy - sxy * sxy
        if determinant < 0.02:
            return None
        dkx, dky = (syy * x.imag - sxy * y.imag) / determinant, (sxx * y.imag - sxy * x.imag) / determinant
        phase += kx * x.real + ky * y.real
        kx, ky = kx + dkx, ky + dky
    wave = complex(kx, ky)
    if not MIN_PERIOD_M * abs(wave) < 2 * math.pi < MAX_PERIOD_M * abs(wave):
        return None
    crest_m = complex(x.real, y.real) - math.remainder(phase, 2 * math.pi) / wave.conjugate()
    centre_m, along = tile.corner_m + crest_m, 1j * wave / abs(wave)
    return Seed(centre_m, along if (centre_m / along).real > 0 else -along, 2 * math.pi / abs(wave))
