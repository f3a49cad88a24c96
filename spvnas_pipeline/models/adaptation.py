"""Make any LiDAR's scan look alike to a network, from the scan alone.

Levelling removes the mount's height and tilt, and ranking removes the intensity scale. The features
describe a point's surroundings and never its x and y, which a network would learn by heart.
"""

import math

import numba
import numpy as np

from spvnas_pipeline.models.ground import NEAREST_M, ground_surface, level_from_sensor, sample_rows

FEATURES = 16

HORIZON_M = 40.0
"""Grids hold (x, y) / (1 + range / HORIZON_M): any range fits, and cells grow as the rings spread."""
GROUND_CELL_M = 0.8
COLUMN_M = 0.32
GROUND_CELLS = round(2 * HORIZON_M / GROUND_CELL_M) + 2
COLUMNS = round(2 * HORIZON_M / COLUMN_M) + 1
SLAB_M, SLABS = 0.4, 10
"""Columns are cut into slabs, the patches whose shape is described. The lowest holds the ground."""
TOP_M = 3.0
"""Heights saturate here, since sensors differ most in how far up they see."""
RANGE_NOISE_M = 0.003
INTENSITY_BINS = 512
ZERO_INTENSITY_SCORE = -2.5


def adapt(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Levelled positions (N x 3) and features (N x FEATURES) of N x 4 points with finite x, y, z.

    An intensity that is not finite, or that is the same everywhere, counts as missing.
    """
    points = np.require(points, np.float32, "CW")
    count = len(points)
    xyz, features = np.empty((count, 3), np.float32), np.empty((count, FEATURES), np.float32)
    if count == 0:
        return xyz, features
    warped_m = np.empty((count, 2), np.float32)
    lowest_m = np.full((GROUND_CELLS, GROUND_CELLS), np.inf, np.float32)
    _level(points, level_from_sensor(points[:, :3]), xyz, warped_m, lowest_m)
    _describe_points(xyz, warped_m, ground_surface(lowest_m), intensity_scores(points), features)

    patch_of = np.empty(count, np.int32)
    numbers = np.zeros(COLUMNS * COLUMNS * SLABS, np.int32)
    moments = np.zeros((_number_patches(warped_m, features, numbers, patch_of), 12))
    extent = np.zeros((COLUMNS * COLUMNS, 2), np.float32)
    _sum_patches(xyz, warped_m, features, patch_of, moments, extent)
    _describe_patches(warped_m, patch_of, _shapes(moments), extent, features)
    return xyz, features


def typical_intensity(points: np.ndarray) -> float:
    """The median of the positive intensities beyond the vehicle; NaN if intensity says nothing."""
    sample = points[sample_rows(len(points))]
    sample = sample[np.isfinite(sample[:, 3])]
    values = sample[np.abs(sample[:, :3]).max(axis=1) > NEAREST_M, 3]
    if len(values) == 0 or values.max() <= max(values.min(), 0):
        return math.nan
    return float(np.median(values[values > 0]))


def intensity_scores(points: np.ndarray) -> np.ndarray:
    """Half the logit of each intensity's rank, which no gain or response curve changes. NaN if missing."""
    bins = np.empty(len(points), np.int32)
    counts = np.zeros(INTENSITY_BINS + 2)
    _bin_intensities(points, typical_intensity(points), bins, counts)
    counts = counts[:INTENSITY_BINS]
    ranks = np.clip((np.cumsum(counts) - counts / 2) / max(counts.sum(), 1), 0.002, 0.998)
    scores = np.append(np.log(ranks / (1 - ranks)) / 2, [ZERO_INTENSITY_SCORE, np.nan])
    return scores.astype(np.float32).take(bins)


def _shapes(moments: np.ndarray) -> np.ndarray:
    """Each patch's thickness, width, flatness, mean and spread of intensity, and fullness."""
    count, *sums = np.ascontiguousarray(moments.T)
    x, y, z, xx, yy, zz, xy, xz, yz, score, score_squared = (total / count for total in sums)
    xx, yy, zz = (np.maximum(aa - a * a, 0) + RANGE_NOISE_M**2 for aa, a in ((xx, x), (yy, y), (zz, z)))
    xy, xz, yz = xy - x * y, xz - x * z, yz - y * z
    # With eigenvalues a >> b >> c the trace is a, the minors sum to ab and the determinant is abc.
    minor_x, minor_y, minor_z = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
    minors = np.maximum(minor_x + minor_y + minor_z, RANGE_NOISE_M**4)
    determinant = xx * minor_x - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    thickness_m, width_m = np.sqrt(np.abs(determinant) / minors), np.sqrt(minors / (xx + yy + zz))
    shapes = (
        6 * thickness_m / (thickness_m + 0.01) - 3,
        4 * width_m / (width_m + 0.03) - 2,
        2 * np.clip(minor_z / minors, 0, 1) - 1,
        1.5 * score,
        2 * np.sqrt(np.abs(score_squared - score * score)) - 1,
        4 * count / (count + 8) - 2,
    )
    return np.stack(shapes, axis=1, dtype=np.float32)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _level(
    points: np.ndarray, transform: np.ndarray, xyz: np.ndarray, warped_m: np.ndarray, lowest_m: np.ndarray
) -> None:
    for i in range(len(points)):
        a, b, c = points[i, 0], points[i, 1], points[i, 2]
        x = transform[0, 0] * a + transform[0, 1] * b + transform[0, 2] * c
        y = transform[1, 0] * a + transform[1, 1] * b + transform[1, 2] * c
        z = transform[2, 0] * a + transform[2, 1] * b + transform[2, 2] * c + transform[2, 3]
        xyz[i, 0], xyz[i, 1], xyz[i, 2] = x, y, z
        shrink = HORIZON_M / (HORIZON_M + math.sqrt(x * x + y * y))
        u, v = x * shrink + HORIZON_M, y * shrink + HORIZON_M
        warped_m[i, 0], warped_m[i, 1] = u, v
        row, column = int(u * (1 / GROUND_CELL_M) + 0.5), int(v * (1 / GROUND_CELL_M) + 0.5)
        lowest_m[row, column] = min(lowest_m[row, column], z)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _bin_intensities(points: np.ndarray, typical: float, bins: np.ndarray, counts: np.ndarray) -> None:
    for i in range(len(points)):
        ratio = points[i, 3] / typical
        if not abs(ratio) < math.inf:
            bins[i] = INTENSITY_BINS + 1
        elif ratio <= 0:
            bins[i] = INTENSITY_BINS
        else:
            bins[i] = int((INTENSITY_BINS - 1) * ratio / (ratio + 1))
        counts[bins[i]] += 1


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _describe_points(
    xyz: np.ndarray, warped_m: np.ndarray, surface_m: np.ndarray, scores: np.ndarray, features: np.ndarray
) -> None:
    for i in range(len(xyz)):
        u, v = warped_m[i, 0] * (1 / GROUND_CELL_M), warped_m[i, 1] * (1 / GROUND_CELL_M)
        row, column = int(u), int(v)
        s, t = u - row, v - column
        ground_m = (1 - s) * ((1 - t) * surface_m[row, column] + t * surface_m[row, column + 1])
        ground_m += s * ((1 - t) * surface_m[row + 1, column] + t * surface_m[row + 1, column + 1])
        x, y, z = xyz[i, 0], xyz[i, 1], min(max(xyz[i, 2], -100.0), 100.0)
        height_m = min(max(z - ground_m, -1.0), SLAB_M * SLABS)
        range_m = math.sqrt(x * x + y * y) + 0.01
        known = scores[i] == scores[i]
        features[i, 0] = height_m
        features[i, 1] = 3 * height_m / (abs(height_m) + 0.15) - 1
        features[i, 2] = 2 * z / (abs(z) + 0.25)
        features[i, 3] = scores[i] if known else 0.0
        features[i, 4] = 0.0 if known else 1.0
        features[i, 5] = 3 - 90 / (range_m + 15)
        features[i, 6], features[i, 7] = x / range_m, y / range_m


@numba.njit(cache=True, nogil=True)
def _column(u: float, v: float) -> int:
    return int(u * (1 / COLUMN_M)) * COLUMNS + int(v * (1 / COLUMN_M))


@numba.njit(cache=True, nogil=True)
def _number_patches(
    warped_m: np.ndarray, features: np.ndarray, numbers: np.ndarray, patch_of: np.ndarray
) -> int:
    patches = 0
    for i in range(len(patch_of)):
        slab = min(max(int(features[i, 0] * (1 / SLAB_M) + 0.25), 0), SLABS - 1)
        cell = slab * COLUMNS * COLUMNS + _column(warped_m[i, 0], warped_m[i, 1])
        if numbers[cell] == 0:
            patches += 1
            numbers[cell] = patches
        patch_of[i] = numbers[cell] - 1
    return patches


@numba.njit(cache=True, nogil=True)
def _sum_patches(
    xyz: np.ndarray,
    warped_m: np.ndarray,
    features: np.ndarray,
    patch_of: np.ndarray,
    moments: np.ndarray,
    extent: np.ndarray,
) -> None:
    """Also each column's top and bottom, as distances from the far end so that zero means empty."""
    for i in range(len(xyz)):
        x, y, z = np.float64(xyz[i, 0]), np.float64(xyz[i, 1]), np.float64(xyz[i, 2])
        score = np.float64(features[i, 3])
        terms = (1.0, x, y, z, x * x, y * y, z * z, x * y, x * z, y * z, score, score * score)
        patch = patch_of[i]
        for k in range(len(terms)):
            moments[patch, k] += terms[k]
        height_m = min(features[i, 0], TOP_M)
        column = _column(warped_m[i, 0], warped_m[i, 1])
        extent[column, 0] = max(extent[column, 0], height_m + 1)
        extent[column, 1] = max(extent[column, 1], TOP_M - height_m)
        features[i, 0] = height_m - 0.5


@numba.njit(cache=True, nogil=True)
def _describe_patches(
    warped_m: np.ndarray, patch_of: np.ndarray, shapes: np.ndarray, extent: np.ndarray, features: np.ndarray
) -> None:
    for i in range(len(patch_of)):
        column, patch = _column(warped_m[i, 0], warped_m[i, 1]), patch_of[i]
        features[i, 8], features[i, 9] = extent[column, 0] - 2, TOP_M - extent[column, 1]
        for k in range(6):
            features[i, 10 + k] = shapes[patch, k]
