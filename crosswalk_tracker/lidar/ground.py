"""The road surface: which returns lie on it, and its plane ahead of the vehicle."""

from typing import NamedTuple

import numpy as np
from numba import types

from crosswalk_tracker.core.ego import EgoState
from crosswalk_tracker.core.observation import RoadPlane
from crosswalk_tracker.lidar.grid import BLOCK, BLOCK_M, CELL_M, Grid
from perception_io.jit import kernel
from perception_io.messages.readings import Scan

MAX_SWEEP_S = 0.25  # A point further from the stamp than the slowest sweep has a broken time.
MIN_RANGE_M2, MAX_HEIGHT_M, MAX_INTENSITY = 0.01, 30, 1e30  # Drivers mark a miss with zeros or huge values.
OVERHEAD_M = 1.0  # A gap this high above a block's lowest return means a canopy or a gantry.
FLAT_M = 0.15  # A block that spans more height holds a wall, a wheel or a post.
MIN_BLOCKS, MIN_EXTENT_M = 30, 2  # About 5 square metres of road, and wider than the foot of a wall.
WARP_ALONG, WARP_ACROSS = 0.004, 0.015  # Per metre: how far junctions, crown and gutter leave the surface.

MAX_FIT_BLOCKS, FIT_SCALE_M = 700, 20.0
FIT_STAGES = ((12.0, 0.6), (16.0, 0.25), (25.0, 0.15), (40.0, 0.12), (100.0, 0.1))
"""Reach and tolerance in metres. The surface grows from beside the vehicle, where road is most certain."""
FIT_PRIOR = np.diag([1e-6, 0.01, 0.01, 0.3, 0.3, 0.3])  # Where returns are few, the road is a plane.
HALF_TRUST_M = 4  # This far to the side, a block may well be pavement, and has half the weight.

PLANE_FROM_M, PLANE_REACH_M, MAX_BEND_M = 2, 32.0, 4  # The lane that is fitted bends at most this far aside.
PLANE_STAGES = ((1.1, 1.0), (1.1, 0.05), (2.2, 0.035), (3.5, 0.03))
"""Half width and tolerance in metres. The lowest kerbs are 5 cm high."""
PLANE_PRIOR = np.diag([1e-6, 1e-3, 1e-3, 1e3])
MIN_PLANE_M, MIN_ROUGH_M = 4, 0.01  # The shortest road that gives a slope, and the noise of a range.


class Heights(NamedTuple):
    """The returns of one scan that fall on the grid."""

    cells: np.ndarray
    """Row and column of each, N x 2."""
    z_m: np.ndarray
    intensity: np.ndarray
    lowest_m: np.ndarray
    """For each block; infinite where empty."""


class Road(NamedTuple):
    """The cells of the grid that hold returns from the road."""

    points_m: np.ndarray
    """Their centres, as x + iy."""
    intensity: np.ndarray
    plane: RoadPlane | None


def project(scan: Scan, base_from_lidar: np.ndarray, ego: EgoState | None, grid: Grid) -> Heights:
    """Bin a scan, after moving each return to where it lay at the stamp."""
    absent = np.empty(0, np.float32)
    motion = (ego.velocity_mps.real, ego.velocity_mps.imag, ego.yaw_rate_radps) if ego else (0.0, 0.0, 0.0)
    intensity = absent if scan.intensity is None else scan.intensity
    time_s = absent if scan.time_s is None or ego is None else scan.time_s
    mount = np.array(base_from_lidar[:3], np.float32, order="C")
    constants = np.array([*motion, grid.corner_m.real, grid.corner_m.imag], np.float32)

    cells, (z_m, values) = np.empty((len(scan.xyz), 2), np.int16), np.empty((2, len(scan.xyz)), np.float32)
    lowest_m = np.full((grid.rows // BLOCK, grid.columns // BLOCK), np.inf, np.float32)
    count = _project((scan.xyz, intensity, time_s), mount, constants, Heights(cells, z_m, values, lowest_m))
    return Heights(cells[:count], z_m[:count], values[:count], lowest_m)


def subsample(values: np.ndarray, most: int) -> np.ndarray:
    return values[:: 1 + len(values) // most]


def find_road(
    heights: Heights, grid: Grid, stamp_ns: int, known: np.ndarray | None, curvature: float
) -> Road | None:
    """The road's cells, or None if too little of it is seen.

    `known` marks blocks that segmentation calls road. They guide the surface, but exclude no return:
    a wrong label must not hide a crossing.
    """
    lowest_m = heights.lowest_m
    flat = np.isfinite(lowest_m)
    _unmark_rough_blocks(heights, flat)
    blocks = np.flatnonzero(flat)
    rows, columns = np.divmod(blocks, lowest_m.shape[1])
    x_m, y_m = grid.corner_m.real + (rows + 0.5) * BLOCK_M, grid.corner_m.imag + (columns + 0.5) * BLOCK_M
    z_m = lowest_m.ravel()[blocks].astype(float)

    guides = np.arange(len(blocks))
    if known is not None and np.count_nonzero(known.ravel()[blocks]) >= 2 * MIN_BLOCKS:
        guides = guides[known.ravel()[blocks]]
    guides = subsample(guides, MAX_FIT_BLOCKS)
    if len(guides) < MIN_BLOCKS:
        return None
    x, y = x_m / FIT_SCALE_M, y_m / FIT_SCALE_M
    terms = np.array([np.ones_like(x), x, y, x * x, x * y, y * y])
    surface = _fit_surface(terms[:, guides], z_m[guides])
    on_road = np.abs(z_m - surface @ terms) < FLAT_M + WARP_ALONG * np.abs(x_m) + WARP_ACROSS * np.abs(y_m)
    x_m, y_m, z_m = x_m[on_road], y_m[on_road], z_m[on_road]
    if len(z_m) < MIN_BLOCKS or min(np.ptp(x_m), np.ptp(y_m)) < MIN_EXTENT_M:
        return None
    flat.ravel()[blocks] = on_road

    entries = np.zeros((grid.rows, grid.columns), np.int32)  # 1 + each cell's index in `cells`, or 0.
    cells, sums = np.empty((2, len(heights.z_m)), np.int32), np.empty((2, len(heights.z_m)), np.float32)
    count = _sum_by_cell(heights, flat, entries, cells, sums)
    points_m = np.empty(count, np.complex64)
    points_m.real, points_m.imag = cells[0, :count], cells[1, :count]
    points_m = points_m * np.float32(CELL_M) + np.complex64(grid.corner_m + CELL_M * (0.5 + 0.5j))
    plane = _fit_plane(stamp_ns, x_m, y_m, z_m, curvature)
    return Road(points_m, sums[0, :count] / sums[1, :count], plane)


def _fit_surface(terms: np.ndarray, z_m: np.ndarray) -> np.ndarray:
    """Coefficients of a quadratic through the lowest wide surface, at whatever height the base frame is."""
    # Sideways counts double, since pavements and verges lie there.
    reach_m = FIT_SCALE_M * np.hypot(terms[1], 2 * terms[2])
    # Start level, at the lower third of the nearest fifth of the blocks, which is below roofs and kerbs.
    nearest = np.argsort(reach_m)[: max(MIN_BLOCKS, len(z_m) // 5)]
    surface = np.zeros(len(terms))
    surface[0] = np.sort(z_m[nearest])[len(nearest) // 3]
    nearest_reach_m = reach_m[nearest[MIN_BLOCKS - 1]]
    trust = 1 / (1 + (terms[2] * FIT_SCALE_M / HALF_TRUST_M) ** 2)
    for stage_reach_m, tolerance_m in FIT_STAGES:
        inliers = np.abs(z_m - surface @ terms) < tolerance_m + WARP_ALONG * reach_m
        inliers &= reach_m < stage_reach_m + nearest_reach_m
        weighted = terms * (inliers * trust)
        surface = np.linalg.solve(weighted @ terms.T + FIT_PRIOR, weighted @ z_m)
    return surface


def _fit_plane(
    stamp_ns: int, x_m: np.ndarray, y_m: np.ndarray, z_m: np.ndarray, curvature: float
) -> RoadPlane | None:
    """Of the carriageway ahead. It grows from the lane: 2 cm of pavement shifts a camera's ranges 1%."""
    aside_m = np.abs(y_m - np.clip(curvature * x_m**2 / 2, -MAX_BEND_M, MAX_BEND_M))
    ahead = np.flatnonzero((x_m > PLANE_FROM_M) & (x_m < PLANE_REACH_M) & (aside_m < PLANE_STAGES[-1][0]))
    x_m, y_m, z_m, aside_m = x_m[ahead], y_m[ahead], z_m[ahead], aside_m[ahead]
    terms, off_m = np.array([np.ones_like(x_m), x_m, y_m, x_m**2]), np.zeros(len(ahead))
    for half_width_m, tolerance_m in PLANE_STAGES:
        inliers = (aside_m < half_width_m) & (np.abs(off_m) < tolerance_m)
        weighted = terms * inliers
        off_m = z_m - np.linalg.solve(weighted @ terms.T + PLANE_PRIOR, weighted @ z_m) @ terms
    terms, z_m = terms[:3, inliers], z_m[inliers]
    if len(z_m) < MIN_BLOCKS or np.ptp(terms[1]) < MIN_PLANE_M or np.ptp(terms[2]) < MIN_EXTENT_M:
        return None
    plane = np.linalg.solve(terms @ terms.T + PLANE_PRIOR[:3, :3], terms @ z_m)
    # What the plane leaves over is mostly the road's own curvature, which does not average out.
    rough_m = max(MIN_ROUGH_M, float(np.std(z_m - plane @ terms)))
    height_m, slope_x, slope_y = plane.tolist()
    return RoadPlane(stamp_ns, height_m, slope_x, slope_y, 2 * rough_m / float(np.ptp(terms[1])))


_VALUES = types.Array(types.float32, 1, "A", readonly=True, aligned=False)
_VECTOR, _MATRIX = types.float32[::1], types.float32[:, ::1]
_CLOUD = types.Tuple((_VALUES.copy(ndim=2), _VALUES, _VALUES))
_HEIGHTS = types.NamedTuple((types.int16[:, ::1], _VECTOR, _VECTOR, _MATRIX), Heights)


@kernel(signature=(_CLOUD, _MATRIX, _VECTOR, _HEIGHTS))  # One compilation serves any layout of a cloud.
def _project(cloud: tuple, m: np.ndarray, constants: np.ndarray, heights: Heights) -> int:
    """Fill `heights` and return the number of returns in it. `m` is the top of `base_from_lidar`."""
    (xyz, intensity, time_s), (cells, z_m, values, lowest_m) = cloud, heights
    forward_mps, left_mps, yaw_rate_radps = constants[0], constants[1], constants[2]
    per_m, count = np.float32(1 / CELL_M), 0
    rows, columns = lowest_m.shape[0] * BLOCK, lowest_m.shape[1] * BLOCK
    for i in range(len(xyz)):
        a, b, c = xyz[i, 0], xyz[i, 1], xyz[i, 2]
        x = m[0, 0] * a + m[0, 1] * b + m[0, 2] * c + m[0, 3]
        y = m[1, 0] * a + m[1, 1] * b + m[1, 2] * c + m[1, 3]
        if len(time_s) and abs(time_s[i]) < MAX_SWEEP_S:
            t = time_s[i]
            x, y = x + t * (forward_mps - yaw_rate_radps * y), y + t * (left_mps + yaw_rate_radps * x)
        row, column = (x - constants[3]) * per_m, (y - constants[4]) * per_m
        on_grid = row >= 0 and row < rows and column >= 0 and column < columns  # False for NaN too.
        if on_grid and a * a + b * b + c * c > MIN_RANGE_M2:
            value = intensity[i] if len(intensity) else np.float32(0)
            z = m[2, 0] * a + m[2, 1] * b + m[2, 2] * c + m[2, 3]
            if abs(value) < MAX_INTENSITY and abs(z) < MAX_HEIGHT_M:
                r, k = np.uint32(row), np.uint32(column)
                cells[count, 0], cells[count, 1] = r, k
                z_m[count], values[count] = z, value
                if z < lowest_m[r // BLOCK, k // BLOCK]:
                    lowest_m[r // BLOCK, k // BLOCK] = z
                count += 1
    return count


@kernel
def _unmark_rough_blocks(heights: Heights, flat: np.ndarray) -> None:
    cells, z_m, _, lowest_m = heights
    for i in range(len(z_m)):
        row, column = cells[i, 0] // BLOCK, cells[i, 1] // BLOCK
        if FLAT_M < z_m[i] - lowest_m[row, column] < OVERHEAD_M:
            flat[row, column] = False


@kernel
def _sum_by_cell(
    heights: Heights, on_road: np.ndarray, entries: np.ndarray, out_cells: np.ndarray, out_sums: np.ndarray
) -> int:
    """Sum and count the road's intensities by cell, so that later work depends on area, not on the sensor."""
    cells, z_m, intensity, lowest_m = heights
    count = 0
    for i in range(len(z_m)):
        row, column = cells[i, 0], cells[i, 1]
        block_row, block_column = row // BLOCK, column // BLOCK
        if on_road[block_row, block_column] and z_m[i] - lowest_m[block_row, block_column] <= FLAT_M:
            entry = entries[row, column] - 1
            if entry < 0:
                entry, count = count, count + 1
                entries[row, column] = count
                out_cells[0, entry], out_cells[1, entry] = row, column
                out_sums[0, entry] = out_sums[1, entry] = 0
            out_sums[0, entry] += intensity[i]
            out_sums[1, entry] += 1
    return count
