"""Whether a row of stripes is a crossing, and where its edges are."""

import cmath
import math
from typing import NamedTuple

import numpy as np
from numba import njit

from crosswalk_tracker.lidar.seeds import Seed
from crosswalk_tracker.lidar.stripes import Stripes
from crosswalk_tracker.observation import Detection

MIN_STRIPES, MIN_WIDTH_M = 4, 2.6  # Narrower groups are letters or arrows within one lane.
MIN_DEPTH_M, MAX_DEPTH_M = 1.5, 11.0
STRIPE_END_SIGMA_M = 0.12  # Wear, the beam's footprint and the size of a cell.
MAX_BRACKET_M = 3.2  # With no bare road seen this close to the paint, the edge is hidden.
OUTLIER_COST = 2.5  # Of a stripe that is worn short or runs into a lane line.
HATCHING_RAD = math.radians(28)

_SLOPES = np.sinh(np.linspace(-3.0, 3.0, 75)) * 0.12  # Up to 50 degrees, finest around square.
_SLOPE_COSTS = np.log1p((_SLOPES / 0.1) ** 2)  # Most crossings are square to their stripes.
_OFFSETS_M = np.arange(-44, 20) * 0.08


class Edge(NamedTuple):
    """The line u = offset_m + slope * v, with v measured from the middle of the stripes."""

    offset_m: float
    slope: float
    sigma_m: float
    slope_sigma: float
    agreeing: float
    """Share of the stripes that end on it."""


def crossing_of(seed: Seed, stripes: Stripes, blur_m: float) -> Detection | None:
    """`blur_m` is the error that motion adds to every return."""
    count = len(stripes.index)
    if count < MIN_STRIPES or stripes.v_m[-1] - stripes.v_m[0] < MIN_WIDTH_M:
        return None
    neighbours = np.count_nonzero(np.diff(stripes.index) == 1)
    if neighbours < max(MIN_STRIPES - 1, stripes.bare_passed.sum() * 1.5):
        return None  # Lane lines fit every second or third crest of a wave.

    middle_m = (stripes.v_m[0] + stripes.v_m[-1]) / 2
    v_m = stripes.v_m - middle_m
    near = _edge(v_m, stripes.bare_before_m, stripes.start_m)
    far = _edge(v_m, -stripes.bare_after_m, -stripes.end_m)
    far = far._replace(offset_m=-far.offset_m, slope=-far.slope)
    weight = far.slope_sigma**2 / (near.slope_sigma**2 + far.slope_sigma**2)
    slope = far.slope + (near.slope - far.slope) * max(weight, 0.5 * math.isfinite(near.sigma_m))
    depth_m = far.offset_m - near.offset_m
    if depth_m > MAX_DEPTH_M or depth_m + min(near.sigma_m + far.sigma_m, MIN_DEPTH_M) < MIN_DEPTH_M:
        return None
    stripe_rad = cmath.phase(seed.along)
    askew = abs(math.remainder(stripe_rad, math.pi)) > HATCHING_RAD
    if askew and abs(math.atan(slope)) > HATCHING_RAD:
        return None  # Hatching: the stripes of a skewed crossing still run with the traffic.

    painted_m = float(np.median(stripes.end_m - stripes.start_m))
    score = (
        min(1.0, (neighbours + 1) / 7)
        * min(1.0, float(stripes.contrast.mean()) / 0.55)
        * min(1.0, 0.35 + painted_m / 2)  # To one ring, a row of squares looks the same.
        * min(1.0, (near.agreeing + far.agreeing) / 1.5)
    )
    point_m = seed.centre_m + seed.along * complex(near.offset_m, middle_m)
    stretch = math.hypot(1, slope)
    return Detection(
        x_m=point_m.real,
        y_m=point_m.imag,
        heading_rad=math.remainder(stripe_rad - math.atan(slope), 2 * math.pi),
        stripe_rad=stripe_rad,
        width_m=float(v_m[-1] - v_m[0] + seed.period_m / 2) * stretch,
        depth_m=max(depth_m, 0.0) / stretch,
        near_sigma_m=math.hypot(near.sigma_m, blur_m),
        far_sigma_m=math.hypot(far.sigma_m, blur_m),
        heading_sigma_rad=math.hypot(min(near.slope_sigma, far.slope_sigma), 0.015),
        score=score,
    )


def _edge(v_m: np.ndarray, bare_m: np.ndarray, paint_m: np.ndarray) -> Edge:
    """The mean and spread of all lines that pass between each stripe's paint and the bare road before it.

    Between two rings every such line is as likely, which is where the uncertainty comes from.
    """
    closed = paint_m - bare_m < MAX_BRACKET_M
    hidden = np.count_nonzero(closed) < max(2, len(v_m) // 4)
    bare_m = paint_m - 0.3 if hidden else np.maximum(bare_m, paint_m - MAX_BRACKET_M)
    centre_m = float(np.sort(paint_m)[len(v_m) // 2])
    costs = np.repeat(_SLOPE_COSTS[:, None], len(_OFFSETS_M), axis=1).astype(np.float32)
    _add_costs(v_m, bare_m - centre_m, paint_m - centre_m, _SLOPES, _OFFSETS_M.astype(np.float32), costs)
    likelihood = np.exp(np.maximum(costs.min() - costs, -30))
    moments = []
    for values, shares in ((_OFFSETS_M, likelihood.sum(axis=0)), (_SLOPES, likelihood.sum(axis=1))):
        shares = shares / shares.sum()
        mean = float(shares @ values)
        moments.append((mean, math.sqrt(shares @ (values - mean) ** 2)))
    (offset_m, sigma_m), (slope, slope_sigma) = moments
    line_m = centre_m + offset_m + slope * v_m
    agreeing = float(np.mean((line_m > bare_m - 0.35) & (line_m < paint_m + 0.35)))
    if hidden:
        return Edge(centre_m + offset_m, slope, math.inf, 0.5, 0.7)
    return Edge(centre_m + offset_m, slope, math.hypot(sigma_m, 0.06), max(slope_sigma, 0.005), agreeing)


@njit(cache=True, nogil=True, fastmath=True)
def _add_costs(
    v_m: np.ndarray,
    bare_m: np.ndarray,
    paint_m: np.ndarray,
    slopes: np.ndarray,
    offsets_m: np.ndarray,
    costs: np.ndarray,
) -> None:
    zero, scale, cap = np.float32(0), np.float32(0.5 / STRIPE_END_SIGMA_M**2), np.float32(OUTLIER_COST)
    for row in range(len(slopes)):
        for stripe in range(len(v_m)):
            lean_m = slopes[row] * v_m[stripe]
            low_m, high_m = np.float32(bare_m[stripe] - lean_m), np.float32(paint_m[stripe] - lean_m)
            for column in range(len(offsets_m)):
                outside_m = max(max(low_m - offsets_m[column], offsets_m[column] - high_m), zero)
                costs[row, column] += min(outside_m * outside_m * scale, cap)
