"""A crossing's near or far edge: the line on the road through its stripes' ends."""

import math
from dataclasses import dataclass

import numpy as np

EDGE_SIGMA_PX = 0.3  # What averaging over stripes does not remove: blur, the tone curve and the lens model.
PAINT_SIGMA_M = 0.04  # How exactly a stripe's end is painted.
BOW = 0.01  # Of an edge's length: how far camber and the lens may bend it.
MIN_TRUE_SHARE = 0.3  # With fewer of the stripes' ends on it, an edge is hidden.
INLIER_TOLERANCES = 1.5
MIN_BASELINE_M, MIN_SPREAD_M2 = 0.1, 0.05  # Keep the skew finite where ends nearly coincide.
UNKNOWN_SKEW_SIGMA = 0.3  # With both edges hidden: about 17 degrees.


@dataclass(frozen=True)
class Edge:
    """along = middle_m + skew * across, with `along` in the stripes' direction."""

    middle_m: float
    skew: float
    sigma_m: float
    skew_sigma: float


def fit(along: np.ndarray, across: np.ndarray, true_ends: np.ndarray, scanline_m: float) -> Edge | None:
    """The line that most true ends lie on, or None if too few do and the edge is hidden.

    `along` rises into the stripes, `across` falls from one to the next, and `scanline_m` is one scanline.
    """
    needed = max(2, MIN_TRUE_SHARE * len(along))
    along, across = along[true_ends], across[true_ends]
    if len(along) < needed:
        return None
    tolerance_m = 2 * PAINT_SIGMA_M + scanline_m + BOW * (across[0] - across[-1])
    lag = (len(along) + 1) // 2
    skews = (along[lag:] - along[:-lag]) / np.minimum(across[lag:] - across[:-lag], -MIN_BASELINE_M)
    # Try each of these directions through each end. Wear and cover only ever shorten a stripe,
    # so an end outside the line counts against it and one inside it does not.
    level = (along - skews[:, None] * across) / tolerance_m
    residuals = (level[:, None, :] - level[:, :, None]).reshape(-1, len(along))
    support = (np.maximum(1 - residuals**2, 0) - (residuals < -INLIER_TOLERANCES)).sum(axis=1)
    inliers = np.abs(residuals[support.argmax()]) < INLIER_TOLERANCES
    along, across = along[inliers], across[inliers]
    count = len(along)
    if count < needed:
        return None

    mean_along, mean_across = float(along.sum()) / count, float(across.sum()) / count
    along, across = along - mean_along, across - mean_across
    spread = float(across @ across) + MIN_SPREAD_M2
    skew = float(across @ along) / spread
    residual = along - skew * across
    scatter_m = math.sqrt((residual @ residual + tolerance_m**2 / 2) / (count - 1))
    skew_sigma = scatter_m / math.sqrt(spread)
    fit_sigmas_m = scatter_m / count**0.5, skew_sigma * mean_across
    sigma_m = math.hypot(*fit_sigmas_m, EDGE_SIGMA_PX * scanline_m, PAINT_SIGMA_M)
    return Edge(mean_along - skew * mean_across, skew, sigma_m, skew_sigma)


def bound(along: np.ndarray, across: np.ndarray, opposite: Edge | None) -> Edge:
    """In place of a hidden edge: parallel to the opposite one, as far out as a quarter of the stripes."""
    skew, skew_sigma = (-opposite.skew, opposite.skew_sigma) if opposite else (0.0, UNKNOWN_SKEW_SIGMA)
    return Edge(float(np.sort(along - skew * across)[len(along) // 4]), skew, math.inf, skew_sigma)
