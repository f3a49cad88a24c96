"""The road surface: which returns lie on it, and its plane ahead of the vehicle."""

from typing import NamedTuple

import numpy as np
from numba import types

from crosswalk_tracker.core.ego import EgoState
from crosswalk_tracker.core.observation import RoadPlane
from crosswalk_tracker.lidar.grid import BLOCK, BLOCK_M, CELL_M, Grid
from perception_io.jit import kernel
from perception_io.messages.readings import Scan

OVERHEAD_M = 1.0  # A gap this high above a block's lowest return means a canopy or a gantry.
FLAT_M = 0.15  # A block that spans more height holds a wall, a wheel or a post.
MIN_BLOCKS = 30  # About 5 square metres of road.
MAX_FIT_BLOCKS = 700
MAX_SWEEP_S = 0.25  # A point further from the stamp than the slowest sweep has a broken time.
FIT_STAGES = ((12.0, 0.6), (16.0, 0.25), (25.0, 0.15), (40.0, 0.12), (100.0, 0.1))
"""Reach and tolerance in metres. The surface grows from beside the vehicle, where road is most certain."""
FIT_SCALE_M = 20.0
FIT_PRIOR = np.diag([1e-6, 0.01, 0.01, 0.3, 0.3, 0.3])  # Where returns are few, the road is a plane.
PLANE_REACH_M = 32.0
PLANE_STAGES = ((1.1, 1.0), (1.1, 0.05), (2.2, 0.035), (3.5, 0.03))
"""Half width and tolerance in metres. The lowest kerbs are 5 cm high."""
PLANE_PRIOR = np.diag([1e-6, 1e-3, 1e-3, 1e3])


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

    cells, values = np.empty((len(scan.xyz), 2), np.int16), np.empty((2, len(scan.xyz)), np.float32)
    lowest_m = np.full(grid.block_shape, np.inf, np.float32)
    count = _project(
        scan.xyz,
        absent if scan.intensity is None else scan.intensity,
        absent if scan.time_s is None or ego is None else scan.time_s,
        np.array(base_from_lidar[:3], np.float32, order="C"),
        np.array([*motion, grid.corner_m.real, grid.corner_m.imag], np.float32),
        cells,
        values,
        lowest_m,
    )
    return Heights(cells[:count], values[0, :count], values[1, :count], lowest_m)


def find_road(
    heights: Heights, grid: Grid, stamp_ns: int, known: np.ndarray | None, curvature: float
) -> Road | None:
    """The road's cells, or None if too little of it is seen.

    `known` marks blocks that segmentation calls road. They guide the surface, but exclude no return:
    a wrong label must not hide a crossing.
    """
    lowest_m = heights.lowest_m
    flat = np.isfinite(lowest_m)
    _clear_rough(heights.cells, heights.z_m, lowest_m, flat)
    blocks = np.flatnonzero(flat)
    rows, columns = np.divmod(blocks, lowest_m.shape[1])
    x_m, y_m = grid.corner_m.real + (rows + 0.5) * BLOCK_M, grid.corner_m.imag + (columns + 0.5) * BLOCK_M
    z_m = lowest_m.ravel()[blocks].astype(float)

    guides = np.arange(len(blocks))
    if known is not None and np.count_nonzero(known.ravel()[blocks]) >= 2 * MIN_BLOCKS:
        guides = guides[known.ravel()[blocks]]
    guides = guides[:: 1 + len(guides) // MAX_FIT_BLOCKS]
    x, y = x_m / FIT_SCALE_M, y_m / FIT_SCALE_M
    terms = np.array([np.ones_like(x), x, y, x * x, x * y, y * y])
    surface = _fit_surface(terms[:, guides], z_m[guides])
    if surface is None:
        return None
    # Wide enough for crown, gutter and a junction's warp, and below the body of a car.
    above_m = z_m - surface @ terms
    on_road = np.abs(above_m) < 0.15 + 0.004 * np.abs(x_m) + 0.015 * np.abs(y_m)
    if np.count_nonzero(on_road) < MIN_BLOCKS or min(np.ptp(x_m[on_road]), np.ptp(y_m[on_road])) < 2:
        return None  # The foot of a wall is no road.
    flat.ravel()[blocks] = on_road

    slots = np.zeros((grid.rows, grid.columns), np.int32)
    cells, sums = np.empty((2, len(heights.z_m)), np.int32), np.empty((2, len(heights.z_m)), np.float32)
    count = _thin(heights.cells, heights.z_m, heights.intensity, lowest_m, flat, slots, cells, sums)
    points_m = np.empty(count, np.complex64)
    points_m.real, points_m.imag = cells[0, :count], cells[1, :count]
    points_m = points_m * np.float32(CELL_M) + np.complex64(grid.corner_m + CELL_M * (0.5 + 0.5j))
    plane = _fit_plane(stamp_ns, x_m[on_road], y_m[on_road], z_m[on_road], curvature)
    return Road(points_m, sums[0, :count] / sums[1, :count], plane)


def _fit_surface(terms: np.ndarray, z_m: np.ndarray) -> np.ndarray | None:
    """Coefficients of a quadratic through the lowest wide surface, at whatever height the base frame is."""
    # Sideways counts double, since pavements and verges lie there.
    reach_m = FIT_SCALE_M * np.hypot(terms[1], 2 * terms[2])
    if len(z_m) < MIN_BLOCKS:
        return None
    nearest = np.argsort(reach_m)[: max(MIN_BLOCKS, len(z_m) // 5)]
    surface = np.zeros(len(terms))
    surface[0] = np.sort(z_m[nearest])[len(nearest) // 3]
    nearest_reach_m = reach_m[nearest[MIN_BLOCKS - 1]]
    trust = 1 / (1 + (terms[2] * FIT_SCALE_M / 4) ** 2)
    for stage_reach_m, tolerance_m in FIT_STAGES:
        off_m = z_m - surface @ terms
        inliers = (np.abs(off_m) < tolerance_m + 0.004 * reach_m) & (
            reach_m < stage_reach_m + nearest_reach_m
        )
        weighted = terms * (inliers * trust)
        surface = np.linalg.solve(weighted @ terms.T + FIT_PRIOR, weighted @ z_m)
    return surface


def _fit_plane(
    stamp_ns: int, x_m: np.ndarray, y_m: np.ndarray, z_m: np.ndarray, curvature: float
) -> RoadPlane | None:
    """Of the carriageway ahead. It grows from the vehicle's lane: 2 cm of pavement is 1% of range."""
    aside_m = np.abs(y_m - np.clip(curvature * x_m**2 / 2, -4, 4))
    ahead = np.flatnonzero((x_m > 2) & (x_m < PLANE_REACH_M) & (aside_m < PLANE_STAGES[-1][0]))
    x_m, y_m, z_m, aside_m = x_m[ahead], y_m[ahead], z_m[ahead], aside_m[ahead]
    terms, off_m = np.array([np.ones_like(x_m), x_m, y_m, x_m**2]), np.zeros(len(ahead))
    for half_width_m, tolerance_m in PLANE_STAGES:
        inliers = (aside_m < half_width_m) & (np.abs(off_m) < tolerance_m)
        weighted = terms * inliers
        off_m = z_m - np.linalg.solve(weighted @ terms.T + PLANE_PRIOR, weighted @ z_m) @ terms
    terms, z_m = terms[:3, inliers], z_m[inliers]
    if len(z_m) < MIN_BLOCKS or (length_m := float(np.ptp(terms[1]))) < 4 or np.ptp(terms[2]) < 2:
        return None
    plane = np.linalg.solve(terms @ terms.T + PLANE_PRIOR[:3, :3], terms @ z_m)
    # What the plane leaves over is mostly the road's own curvature, which does not average out.
    rough_m = max(0.01, float(np.std(z_m - plane @ terms)))
    height_m, slope_x, slope_y = plane.tolist()
    return RoadPlane(stamp_ns, height_m, slope_x, slope_y, 2 * rough_m / length_m)


_VALUES = types.Array(types.float32, 1, "A", readonly=True, aligned=False)


@kernel(
    signature=(
        _VALUES.copy(ndim=2),
        _VALUES,
        _VALUES,
        types.float32[:, ::1],
        types.float32[::1],
        types.int16[:, ::1],
        types.float32[:, ::1],
        types.float32[:, ::1],
    ),
)
def _project(
    xyz: np.ndarray,
    intensity: np.ndarray,
    time_s: np.ndarray,
    m: np.ndarray,
    constants: np.ndarray,
    cells: np.ndarray,
    values: np.ndarray,
    lowest_m: np.ndarray,
) -> int:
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
        # NaN fails every comparison. Misses at the origin fail the last.
        if row >= 0 and row < rows and column >= 0 and column < columns and a * a + b * b + c * c > 0.01:
            value = intensity[i] if len(intensity) else np.float32(0)
            z = m[2, 0] * a + m[2, 1] * b + m[2, 2] * c + m[2, 3]
            if abs(value) < 1e30 and abs(z) < 30:
                r, k = np.uint32(row), np.uint32(column)
                cells[count, 0], cells[count, 1] = r, k
                values[0, count], values[1, count] = z, value
                if z < lowest_m[r // BLOCK, k // BLOCK]:
                    lowest_m[r // BLOCK, k // BLOCK] = z
                count += 1
    return count


@kernel
def _clear_rough(cells: np.ndarray, z_m: np.ndarray, lowest_m: np.ndarray, flat: np.ndarray) -> None:
    for i in range(len(z_m)):
        row, column = cells[i, 0] // BLOCK, cells[i, 1] // BLOCK
        if FLAT_M < z_m[i] - lowest_m[row, column] < OVERHEAD_M:
            flat[row, column] = False


@kernel
def _thin(
    cells: np.ndarray,
    z_m: np.ndarray,
    intensity: np.ndarray,
    lowest_m: np.ndarray,
    on_road: np.ndarray,
    slots: np.ndarray,
    out_cells: np.ndarray,
    out_sums: np.ndarray,
) -> int:
    """Sum the road's returns by cell, so that all later work depends on area and not on the sensor."""
    count = 0
    for i in range(len(z_m)):
        row, column = cells[i, 0], cells[i, 1]
        block_row, block_column = row // BLOCK, column // BLOCK
        if on_road[block_row, block_column] and z_m[i] - lowest_m[block_row, block_column] <= FLAT_M:
            slot = slots[row, column] - 1
            if slot < 0:
                slot, count = count, count + 1
                slots[row, column] = count
                out_cells[0, slot], out_cells[1, slot] = row, column
                out_sums[0, slot] = out_sums[1, slot] = 0
            out_sums[0, slot] += intensity[i]
            out_sums[1, slot] += 1
    return count
