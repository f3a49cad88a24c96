"""Where the ground is, from a scan alone: first a plane, then a smooth surface around it."""

import cv2
import numpy as np

from spvnas_pipeline.sparse.cpu.host.runtime import Array, kernel

SUBSET_POINTS = 4096
SCORED_POINTS = 1024
HYPOTHESES = 512
"""Even if only a quarter of a scan is ground, 512 triples miss it once in 3,000 scans."""
NEAREST_M, FARTHEST_M = 2.5, 30.0
"""Nearer returns are the vehicle's own roof; farther ground has left the plane."""
MAX_TILT_RAD = np.radians(45)
"""Beyond this a wall looks more like a floor than the floor does."""
ON_PLANE_M = 0.12
BELOW_PLANE_M = 0.5
TYPICAL_MOUNT_M = 1.73

SURFACE_PASSES = ((31, 1.0), (15, 0.6), (9, 0.4), (5, 0.25), (5, 0.15))
"""(window in cells, height in metres above the surface so far at which a cell counts half)."""


def random_subset(points: Array) -> Array:
    """Points to estimate from. Every n-th point of an organised cloud could all be of one beam."""
    return points.take(np.random.default_rng(0).integers(len(points), size=SUBSET_POINTS), axis=0)


def ground_plane(subset: Array) -> Array:
    """(unit normal, offset) of the upward plane with the most points on it and the fewest under it."""
    distance_m = np.sqrt(np.einsum("ij,ij->i", subset, subset))
    xyz = subset[(distance_m > NEAREST_M) & (distance_m < FARTHEST_M)].astype(np.float64)
    typical = np.array([0, 0, 1, TYPICAL_MOUNT_M])
    if len(xyz) == 0:
        return typical
    a, b, c = xyz[np.random.default_rng(0).integers(len(xyz), size=(3, HYPOTHESES))]
    normals = np.cross(b - a, c - a)
    lengths = np.linalg.norm(normals, axis=1)
    upward = np.abs(normals[:, 2]) > np.cos(MAX_TILT_RAD) * lengths + 1e-6
    if not upward.any():
        return typical
    normals = normals[upward] / (lengths * np.sign(normals[:, 2]))[upward, None]
    planes = np.column_stack([normals, -(normals * a[upward]).sum(axis=1)])
    plane = planes[_best_supported(np.ascontiguousarray(xyz[:SCORED_POINTS].T), planes)]
    for _ in range(6):
        weights = 1 / (1 + np.square(np.square((xyz @ plane[:3] + plane[3]) / ON_PLANE_M)))
        centre = weights @ xyz / weights.sum()
        offsets = xyz - centre
        normal = np.linalg.eigh((offsets.T * weights) @ offsets)[1][:, 0]
        if abs(normal[2]) < np.cos(MAX_TILT_RAD):
            break
        plane = np.append(normal, -normal @ centre) * np.sign(normal[2])
    return plane


@kernel
def _best_supported(columns: Array, planes: Array) -> int:
    best, best_score = 0, -columns.shape[1]
    for j in range(len(planes)):
        a, b, c, d = planes[j, 0], planes[j, 1], planes[j, 2], planes[j, 3]
        score = 0
        for i in range(columns.shape[1]):
            height_m = a * columns[0, i] + b * columns[1, i] + c * columns[2, i] + d
            score += 2 * (abs(height_m) < ON_PLANE_M) - (height_m < -BELOW_PLANE_M)
        if score > best_score:
            best, best_score = j, score
    return best


def ground_surface(lowest_m: Array) -> Array:
    """The ground's height in each cell of a levelled grid, given its lowest point (+Inf if empty).

    Coarse to fine, each pass moves the surface towards the cells that lie near it, so it follows
    hills and passes under cars and walls. It is too stiff to follow a kerb, which stays visible.
    """
    occupied = np.isfinite(lowest_m)
    lowest_m = np.where(occupied, np.clip(lowest_m, -50, 50), 0).astype(np.float32)
    surface_m = np.zeros_like(lowest_m)
    for window, tolerance_m in SURFACE_PASSES:
        above_m = lowest_m - surface_m
        # Points below the surface are nearly always ground, so their tolerance is three times as wide.
        misfit = np.maximum(above_m, -above_m / 3) / tolerance_m
        weights = occupied / (1 + np.square(np.square(misfit)))
        size = (window, window)
        surface_m += cv2.blur(weights * above_m, size) / (cv2.blur(weights, size) + 0.01)
    return surface_m
