"""From a crossing in pixels to a detection in metres, with what is not known in its sigmas."""

import math
from dataclasses import dataclass

import numpy as np

from crosswalk_tracker.camera import pitch as pitches
from crosswalk_tracker.camera.crossing import Crosswalk
from crosswalk_tracker.camera.ground import Ground
from crosswalk_tracker.observation import Detection

PERIOD_M = (0.5, 2.6)
STRIPE_M = (0.2, 1.0)
MIN_DEPTH_M = 1.4
"""Standards give periods of 0.6 to 2.3 m, stripes of 0.3 to 0.75 m and depths from 1.8 m; these add a margin."""
MAX_DEPTH_M = 16.0
MAX_RANGE_M = 80.0

EDGE_SIGMA_PX = 0.35
"""What averaging over stripes does not remove: blur, the tone curve and the lens model."""
PAINT_SIGMA_M = 0.04
HEIGHT_SIGMA_M = 0.02
"""Load and suspension."""
GRADE_RADIUS_M = 6000.0
"""A road leaves its tangent plane by distance^2 / (2 * radius)."""
ROLL_SIGMA_RAD = 0.006
"""Camber and body roll."""


@dataclass(frozen=True)
class _Edge:
    """A line through stripe ends: along = middle_m + skew * across, about the middle of the crossing."""

    middle_m: float
    skew: float
    sigma_m: float
    skew_sigma: float


def locate(crosswalk: Crosswalk, ground: Ground, pitch: pitches.Pitch, hidden_m: float) -> Detection | None:
    """None if the stripes cannot lie on the road, or have the wrong size there."""
    sight = ground.to_sight(crosswalk.ends_px)
    if not np.isfinite(sight).all():
        return None
    own = pitches.from_stripes(sight, ground)
    pitch = pitch.fused(own)
    down = sight[..., 1] + pitch.rad
    if down[0].max() < ground.height_m / MAX_RANGE_M or down[1].min() < ground.height_m / MAX_RANGE_M:
        return None
    # Complex numbers, x + iy, make turning the points one multiplication.
    points = ground.height_m / np.maximum(down, ground.height_m / MAX_RANGE_M) * (1 + 1j * sight[..., 0])
    lengthwise = (points[0] - points[1]).sum()
    lengthwise /= abs(lengthwise)
    turned = points / lengthwise
    along, across = turned.real, turned.imag
    centre = across.sum(axis=0) / 2
    period_m = (centre[0] - centre[-1]) / (crosswalk.places[-1] - crosswalk.places[0])
    middle_m = (centre[0] + centre[-1]) / 2

    # Near the vehicle, only bare road shows that a stripe ends; further out a line across the road does too.
    true_ends = crosswalk.on_road | (crosswalk.on_line & (points.real > hidden_m))
    row_m = points.real.mean(axis=1) ** 2 / (ground.height_m * ground.focal_px)
    far = _fit_edge(-along[0], across[0] - middle_m, true_ends[0], row_m[0])
    near = _fit_edge(along[1], across[1] - middle_m, true_ends[1], row_m[1])
    length_m = -far.middle_m - near.middle_m
    position = (near.middle_m + 1j * middle_m) * lengthwise

    scale = 1 + min(0.5, 2 * position.real * pitch.sigma_rad / ground.height_m)
    whole = math.isfinite(near.sigma_m + far.sigma_m) and position.real > hidden_m
    if not (
        PERIOD_M[0] / scale < period_m < PERIOD_M[1] * scale
        and STRIPE_M[0] / scale < period_m * crosswalk.duty < STRIPE_M[1] * scale
        and (MIN_DEPTH_M if whole else MIN_DEPTH_M / 2) / scale < length_m < MAX_DEPTH_M * scale**2
    ):
        return None

    # The far edge is parallel to the near one, and stands in for it when that is hidden.
    skew, skew_sigma = (near.skew, near.skew_sigma)
    if math.isinf(near.sigma_m) and math.isfinite(far.sigma_m):
        skew, skew_sigma = -far.skew, far.skew_sigma
    normal = lengthwise * (1 - 1j * skew) / math.hypot(1, skew)
    depth_m = length_m / math.hypot(1, skew)
    x_m, y_m, _, _ = ground.base_from_ground @ (position.real, position.imag, 0, 1)
    return Detection(
        x_m=float(x_m),
        y_m=float(y_m),
        heading_rad=math.remainder(np.angle(normal) + ground.yaw_rad, math.tau),
        stripe_rad=math.remainder(np.angle(lengthwise) + ground.yaw_rad, math.tau),
        width_m=float(centre[0] - centre[-1] + period_m * crosswalk.duty) * math.hypot(1, skew),
        depth_m=depth_m,
        near_sigma_m=math.hypot(near.sigma_m, _plane_sigma_m(position, ground, pitch)),
        far_sigma_m=math.hypot(far.sigma_m, _plane_sigma_m(position + depth_m * normal, ground, pitch)),
        heading_sigma_rad=math.hypot(skew_sigma, position.real * ROLL_SIGMA_RAD / ground.height_m),
        score=crosswalk.score,
    )


def _plane_sigma_m(point: complex, ground: Ground, pitch: pitches.Pitch) -> float:
    """A point's range error from the unknown height of the road there: pitch, grade, roll and suspension."""
    x_m, y_m = point.real, point.imag
    height_sigma_m = math.hypot(
        x_m * pitch.sigma_rad, x_m**2 / (2 * GRADE_RADIUS_M), y_m * ROLL_SIGMA_RAD, HEIGHT_SIGMA_M
    )
    return abs(point) * height_sigma_m / ground.height_m


def _fit_edge(along: np.ndarray, across: np.ndarray, true_ends: np.ndarray, row_m: float) -> _Edge:
    """The line that most true ends lie on. `along` rises into the stripes, and `row_m` is one image row.

    Where too few are true the edge is hidden: the line goes through what is seen and its sigma is infinite.
    """
    seen = true_ends.sum() >= max(2, 0.3 * len(along))
    if seen:
        along, across = along[true_ends], across[true_ends]
    tolerance_m = 2 * PAINT_SIGMA_M + row_m
    lag = (len(along) + 1) // 2
    skews = (along[lag:] - along[:-lag]) / np.minimum(across[lag:] - across[:-lag], -0.1)
    # Try each of these directions through each end. Wear and cover only ever shorten a stripe,
    # so an end outside the line counts against it and one inside it does not.
    level = along - skews[:, None] * across
    residuals = (level[:, None, :] - level[:, :, None]).reshape(-1, len(along)) / tolerance_m
    support = np.maximum(1 - residuals**2, 0).sum(axis=1) - (residuals < -1.5).sum(axis=1)
    inliers = np.abs(residuals[support.argmax()]) < 1.5
    along, across, count = along[inliers], across[inliers], int(inliers.sum())

    mean_along, mean_across = along.sum() / count, across.sum() / count
    along, across = along - mean_along, across - mean_across
    spread = across @ across + 0.05
    skew = (across @ along) / spread
    residual = along - skew * across
    scatter_m = math.sqrt((residual @ residual + tolerance_m**2 / 2) / max(count - 1, 1))
    skew_sigma = scatter_m / math.sqrt(spread)
    sigma_m = math.hypot(
        scatter_m / count**0.5, skew_sigma * mean_across, EDGE_SIGMA_PX * row_m, PAINT_SIGMA_M
    )
    return _Edge(
        float(mean_along - skew * mean_across), float(skew), sigma_m if seen else math.inf, skew_sigma
    )
