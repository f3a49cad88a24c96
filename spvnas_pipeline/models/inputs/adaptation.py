"""Voxel features that do not depend on the sensor or its mount, computed from the scan alone.

Levelling removes the mount's height and tilt, and ranking removes the intensity scale. The features
describe a voxel's surroundings and never its x and y, which a network would overfit to:

    0-2    height above the ground, coarse and fine, and above the plane under the sensor
    3-4    intensity, and whether it is missing
    5-7    range, and the direction away from the sensor
    8-9    top and bottom of the voxel's column
    10-15  its patch's thickness, width, flatness, mean and spread of intensity, and point count

Each is scaled to a spread of about 1. Changing any of them invalidates every trained model.
"""

import math

import numpy as np

from spvnas_pipeline.models.inputs.ground import NEAREST_M, ground_plane, ground_surface, random_subset
from spvnas_pipeline.sparse.cpu.host.runtime import Array, empty, kernel, unsigned, zeros

FEATURE_COUNT = 16

HORIZON_M = 40.0
"""Grids hold (x, y) / (1 + range / HORIZON_M): any range fits, and cells grow as the rings spread."""
GROUND_CELL_M = 0.8
GROUND_CELLS = round(2 * HORIZON_M / GROUND_CELL_M) + 2
COLUMN_M = 0.32
COLUMNS = round(2 * HORIZON_M / COLUMN_M) + 1
SLAB_M, SLABS = 0.4, 10
"""Columns are cut into slabs, the patches whose shape is described. The lowest holds the ground."""
TOP_M = 3.0
"""Heights saturate here, since sensors differ most in how far up they see."""
RANGE_NOISE_M = 0.003
INTENSITY_BINS = 512
ZERO_INTENSITY_SCORE = -2.5


def level(points: Array) -> None:
    """Move N x 4 float32 points, in place, so that the ground near the sensor is at z = 0.

    The heading stays. Intensity is divided by its median, and is NaN if it is constant or missing.
    """
    if len(points) == 0:
        return
    subset = random_subset(points)
    x, y, z, _ = plane = ground_plane(subset[:, :3])
    k = 1 / (1 + z)  # Rodrigues' formula for the shortest rotation of the normal onto +z
    rows = [1 - k * x * x, -k * x * y, -x, 0], [-k * x * y, 1 - k * y * y, -y, 0], plane
    _transform(points, np.array(rows, np.float32), np.float32(_typical_intensity(subset)))


def voxel_features(points: Array, voxel_of: Array, voxels: int) -> Array:
    """The features of each voxel, given levelled points and the voxel that each lies in."""
    bins, counts = empty((len(points),), np.int32), np.zeros(INTENSITY_BINS + 2, np.int32)
    _bin_intensities(points, bins, counts)
    scores = _rank_scores(counts[:INTENSITY_BINS])

    centres = zeros((voxels, 8), np.float32)
    lowest_m = np.full((GROUND_CELLS, GROUND_CELLS), np.inf, np.float32)
    _find_centres(points, voxel_of, bins, scores, centres, lowest_m)

    features, regions = empty((voxels, FEATURE_COUNT), np.float32), empty((voxels, 2), np.int32)
    patch_ids, extents = zeros((SLABS, COLUMNS**2), np.int32), zeros((COLUMNS**2, 2), np.float32)
    patches = _describe_voxels(centres, ground_surface(lowest_m), patch_ids, extents, regions, features)
    moments = zeros((patches, 12), np.float64)
    _describe_patches(points, voxel_of, bins, scores, regions, extents, moments, features)
    return features


def _typical_intensity(subset: Array) -> float:
    """The median of the positive intensities beyond the vehicle; NaN if they are all the same."""
    x, y, _, values = subset.T
    values = values[np.isfinite(values) & (np.hypot(x, y) > NEAREST_M)]
    if len(values) == 0 or values.max() <= max(values.min(), 0):
        return math.nan
    return float(np.median(values[values > 0]))


def _rank_scores(counts: Array) -> Array:
    """Half the logit of each bin's rank, which no gain or response curve changes; then zero and missing."""
    ranks = np.clip((np.cumsum(counts) - counts / 2) / max(counts.sum(), 1), 0.002, 0.998)
    return np.append(np.log(ranks / (1 - ranks)) / 2, [ZERO_INTENSITY_SCORE, 0]).astype(np.float32)


@kernel
def _transform(points: Array, matrix: Array, typical: np.float32) -> None:
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        for axis in range(3):
            row = matrix[axis]
            points[i, axis] = row[0] * x + row[1] * y + row[2] * z + row[3]
        points[i, 3] /= typical


@kernel
def _bin_intensities(points: Array, bins: Array, counts: Array) -> None:
    for i in range(len(points)):
        value = points[i, 3]
        index = INTENSITY_BINS + 1
        if abs(value) < math.inf:
            index = int((INTENSITY_BINS - 1) * (value / (value + 1.0))) if value > 0 else INTENSITY_BINS
        bins[i] = index
        counts[unsigned(index)] += 1


@kernel
def _find_centres(
    points: Array, voxel_of: Array, bins: Array, scores: Array, centres: Array, lowest_m: Array
) -> None:
    """A centre is the mean x, y, z, score and share of missing intensity, then range and grid position."""
    for i in range(len(points)):
        voxel = unsigned(voxel_of[i])
        for axis in range(3):
            centres[voxel, axis] += points[i, axis]
        centres[voxel, 3] += scores[unsigned(bins[i])]
        centres[voxel, 4] += np.float32(bins[i] > INTENSITY_BINS)
        centres[voxel, 5] += np.float32(1)
    for i in range(len(centres)):
        share = np.float32(1) / centres[i, 5]
        for k in range(5):
            centres[i, k] *= share
        x, y, z = centres[i, 0], centres[i, 1], centres[i, 2]
        range_m = math.sqrt(x * x + y * y) + 0.01
        shrink = HORIZON_M / (HORIZON_M + range_m)
        u, v = x * shrink + HORIZON_M, y * shrink + HORIZON_M
        centres[i, 5], centres[i, 6], centres[i, 7] = range_m, u, v
        row, column = unsigned(u * (1 / GROUND_CELL_M) + 0.5), unsigned(v * (1 / GROUND_CELL_M) + 0.5)
        lowest_m[row, column] = z if z < lowest_m[row, column] else lowest_m[row, column]


@kernel
def _describe_voxels(
    centres: Array, surface_m: Array, patch_ids: Array, extents: Array, regions: Array, features: Array
) -> int:
    """Features 0 to 7. Also puts each voxel's column and patch in `regions`, and counts the patches."""
    patches = 0
    for i in range(len(centres)):
        u, v = centres[i, 6] * (1 / GROUND_CELL_M), centres[i, 7] * (1 / GROUND_CELL_M)
        row, column = int(u), int(v)
        s, t = u - row, v - column
        ground_m = (1 - s) * ((1 - t) * surface_m[row, column] + t * surface_m[row, column + 1])
        ground_m += s * ((1 - t) * surface_m[row + 1, column] + t * surface_m[row + 1, column + 1])
        z, range_m = centres[i, 2], centres[i, 5]
        slab = min(max(int((z - ground_m) * (1 / SLAB_M) + 0.25), 0), SLABS - 1)
        height_m = min(max(z - ground_m, -1.0), TOP_M)
        features[i, 0] = height_m - 0.5
        features[i, 1] = 3 * height_m / (abs(height_m) + 0.15) - 1
        features[i, 2] = 2 * z / (abs(z) + 0.25)
        features[i, 3], features[i, 4] = centres[i, 3], centres[i, 4]
        features[i, 5] = 3 - 90 / (range_m + 15)
        features[i, 6], features[i, 7] = centres[i, 0] / range_m, centres[i, 1] / range_m

        column = int(centres[i, 6] * (1 / COLUMN_M)) * COLUMNS + int(centres[i, 7] * (1 / COLUMN_M))
        # The top counts up from -1 m and the bottom down from TOP_M, so that both start at 0.
        extents[column, 0] = max(extents[column, 0], height_m + 1)
        extents[column, 1] = max(extents[column, 1], TOP_M - height_m)
        if patch_ids[slab, column] == 0:
            patches += 1
            patch_ids[slab, column] = patches
        regions[i, 0], regions[i, 1] = column, patch_ids[slab, column] - 1
    return patches


@kernel
def _describe_patches(
    points: Array,
    voxel_of: Array,
    bins: Array,
    scores: Array,
    regions: Array,
    extents: Array,
    moments: Array,
    features: Array,
) -> None:
    """Features 8 to 15. Each patch's moments are overwritten with its six features."""
    for i in range(len(points)):
        x, y, z = np.float64(points[i, 0]), np.float64(points[i, 1]), np.float64(points[i, 2])
        score = np.float64(scores[unsigned(bins[i])])
        terms = (1.0, x, y, z, x * x, y * y, z * z, x * y, x * z, y * z, score, score * score)
        patch = unsigned(regions[unsigned(voxel_of[i]), 1])
        for k in range(12):
            moments[patch, k] += terms[k]
    for i in range(len(moments)):
        m, count = moments[i], moments[i, 0]
        for k in range(1, 12):
            m[k] *= 1 / count
        x, y, z, floor = m[1], m[2], m[3], RANGE_NOISE_M**2
        xx, yy, zz = m[4] - x * x + floor, m[5] - y * y + floor, m[6] - z * z + floor
        xy, xz, yz = m[7] - x * y, m[8] - x * z, m[9] - y * z
        # With eigenvalues a >> b >> c the trace is a, the minors sum to ab and the determinant is abc.
        minor_x, minor_z = yy * zz - yz * yz, xx * yy - xy * xy
        minors = minor_x + xx * zz - xz * xz + minor_z
        determinant = xx * minor_x - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
        thickness_m, width_m = math.sqrt(abs(determinant / minors)), math.sqrt(abs(minors / (xx + yy + zz)))
        m[0] = 6 * thickness_m / (thickness_m + 0.01) - 3
        m[1] = 4 * width_m / (width_m + 0.03) - 2
        m[2] = 2 * minor_z / minors - 1
        m[3] = 1.5 * m[10]
        m[4] = 2 * math.sqrt(abs(m[11] - m[10] * m[10])) - 1
        m[5] = 4 * count / (count + 8) - 2
    for i in range(len(features)):
        column, patch = unsigned(regions[i, 0]), unsigned(regions[i, 1])
        features[i, 8], features[i, 9] = extents[column, 0] - 2, TOP_M - extents[column, 1]
        for k in range(6):
            features[i, 10 + k] = moments[patch, k]
