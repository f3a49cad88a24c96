"""Whether a row of stripes is a crossing, and where its edges are."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from crosswalk_tracker.core.observation import Detection
from crosswalk_tracker.lidar.seeds import Seed
from crosswalk_tracker.lidar.stripes import Stripes
from perception_io.jit import kernel

MIN_STRIPES, MIN_WIDTH_M = 4, 2.6  # Narrower groups are letters or arrows within one lane.
MIN_SCORE = 0.2
MIN_DEPTH_M, MAX_DEPTH_M = 1.5, 10.5
HALF_LANE_M = 1.45  # From this period up, lane lines with arrows or words between them repeat too.
HATCHING_RAD = math.radians(26)
SPACING_ERROR_M = 0.18  # Painters use a template; this allows for the spacing of returns.
STRIPE_END_SIGMA_M = 0.12  # Wear, the beam's footprint and the size of a cell.
FOOTPRINT = 0.007  # Of the range: how far a grazing beam smears an edge.
FRESH_CONTRAST = (0.74, 0.9)
STRAY_COST = 0.45  # Just under what a link across a worn stripe, on one edge only, gains.
ON_EDGE_M = 0.45
MAX_BRACKET_M = 3.2  # With no bare road seen this close to the paint, the edge is hidden.
OUTLIER_COST = 2.5  # Of a stripe that is worn short or runs into a lane line.

_SLOPES = np.sinh(np.linspace(-3.0, 3.0, 75)) * 0.12  # Up to 50 degrees, finest around square.
_OFFSETS_M = np.arange(-44, 20, dtype=np.float32) * np.float32(0.08)


class Edge(NamedTuple):
    """The line u = offset_m + slope * v."""

    offset_m: float
    slope: float
    sigma_m: float
    slope_sigma: float
    agrees: np.ndarray
    """Whether each stripe may end on it."""


def crossing_of(seed: Seed, stripes: Stripes, blur_m: float) -> Detection | None:
    """`blur_m` is the error that motion adds to every return."""
    links = _links(stripes)
    if links is None:
        return None
    # Stray stripes at the ends are mostly kerbs and edge lines.
    first, last = np.flatnonzero(links)[[0, -1]].tolist()
    right_end_seen, left_end_seen = (stripes.bare_next[[0, -1]] >= 2).tolist()
    stripes = Stripes(*(values[first : last + 2] for values in stripes))
    score = _stripe_score(seed, stripes, float(links.sum()))
    if score < MIN_SCORE:
        return None

    middle_m = float(stripes.v_m[0] + stripes.v_m[-1]) / 2
    v_m = stripes.v_m - middle_m
    near = _edge(v_m, stripes.bare_before_m, stripes.start_m)
    far = _edge(v_m, -stripes.bare_after_m, -stripes.end_m)
    weight = far.slope_sigma**2 / (near.slope_sigma**2 + far.slope_sigma**2)
    slope = near.slope + (-far.slope - near.slope) * min(1 - weight, 0.5 if near.sigma_m < math.inf else 1)
    depth_m = -far.offset_m - near.offset_m
    score *= _edge_score(seed, (near, far))
    if score < MIN_SCORE or depth_m > MAX_DEPTH_M or depth_m + near.sigma_m + far.sigma_m < MIN_DEPTH_M:
        return None
    # A beam that only partly covers fresh paint already looks painted, so such stripes seem too long.
    contrast = float(np.sort(stripes.contrast)[len(v_m) // 2])
    smear_m = FOOTPRINT * abs(seed.centre_m) * _ramp(contrast, *FRESH_CONTRAST)
    near, depth_m = near._replace(offset_m=near.offset_m + smear_m), depth_m - 2 * smear_m
    stripe_rad = cmath.phase(seed.along)
    if _askew(seed) and abs(math.atan(slope)) > HATCHING_RAD:
        return None  # Hatching: the stripes of a skewed crossing still run with the traffic.

    # Stray stripes that happen to be in step can lead far beyond the crossing.
    on_edges = near.agrees * 1.0 + far.agrees
    gains = links[first : last + 1] * np.minimum(on_edges[:-1], on_edges[1:]) - STRAY_COST
    begin, end = _best_run(gains.tolist())
    right_m, left_m = float(v_m[begin]), float(v_m[end])
    if left_m - right_m < MIN_WIDTH_M:
        return None
    centre_m, stretch = (right_m + left_m) / 2, math.hypot(1, slope)
    point_m = seed.centre_m + seed.along * complex(near.offset_m + slope * centre_m, middle_m + centre_m)
    blur_m = math.hypot(
        blur_m, FOOTPRINT * abs(point_m) / 2
    )  # What is left of the smear after correcting it.
    return Detection(
        x_m=point_m.real,
        y_m=point_m.imag,
        heading_rad=math.remainder(stripe_rad - math.atan(slope), math.tau),
        stripe_rad=stripe_rad,
        width_m=(left_m - right_m + seed.period_m / 2) * stretch,
        depth_m=max(depth_m, 0.0) / stretch,
        near_sigma_m=math.hypot(near.sigma_m, blur_m),
        far_sigma_m=math.hypot(far.sigma_m, blur_m),
        heading_sigma_rad=math.hypot(min(near.slope_sigma, far.slope_sigma), 0.015),
        score=score,
        right_end_seen=right_end_seen,
        left_end_seen=left_end_seen,
    )


def _links(stripes: Stripes) -> np.ndarray | None:
    """From each stripe to the next: 1 at the usual spacing, 1/2 across a worn stripe, else 0.

    None if too few are linked.
    """
    if len(stripes.place) < MIN_STRIPES:
        return None
    places, spacing_m = stripes.place[1:] - stripes.place[:-1], stripes.v_m[1:] - stripes.v_m[:-1]
    adjacent_m = np.sort(spacing_m[places == 1])
    if len(adjacent_m) < 2:
        return None  # Lane lines fit every second or third crest of a wave.
    even = np.abs(spacing_m - places * adjacent_m[len(adjacent_m) // 2]) < SPACING_ERROR_M
    links = (even & (places <= 2)) / places
    needed = max(MIN_STRIPES - 1.5, 0.55 * len(adjacent_m), 0.8 * stripes.bare_next[1:-1].sum())
    return links if links.sum() >= needed else None


def _best_run(gains: list[float]) -> tuple[int, int]:
    """The slice with the largest sum."""
    best, total, begin = (0.0, 0, 0), 0.0, 0
    for end, gain in enumerate(gains, 1):
        total += gain
        best = max(best, (total, begin, end))
        if total < 0:
            total, begin = 0.0, end
    return best[1:]


def _stripe_score(seed: Seed, stripes: Stripes, links: float) -> float:
    """How many, how plain and how long the stripes are. More is asked where other markings repeat alike."""
    count = len(stripes.place)
    painted_m = sorted((stripes.end_m - stripes.start_m).tolist())[count // 2]
    contrast = sorted(stripes.contrast.tolist())
    score = _ramp(links, -0.5, 5.5) * _ramp(contrast[count // 2], 0.0, 0.5)
    # To one ring, a row of squares looks the same, and a few scattered returns can line up by chance.
    score *= min(_ramp(painted_m, -0.7, 1.3), _ramp(float(stripes.samples.sum()), 3, 30))
    if _askew(seed):  # Like hatching, unless it is long enough to span a road.
        score *= _ramp(links, 4, 8)
    if seed.period_m > HALF_LANE_M:  # Like lane lines with arrows between, unless all are broad.
        score *= _ramp(contrast[count // 4], 0.55, 0.75) * _ramp(painted_m, 0.8, 1.6)
    return score


def _edge_score(seed: Seed, edges: tuple[Edge, Edge]) -> float:
    """How well the stripes' ends line up."""
    aligned = [int(edge.agrees.sum()) / len(edge.agrees) for edge in edges if edge.sigma_m < math.inf]
    score = _ramp(sum(aligned) / len(aligned), 0.3, 0.75) if aligned else 0.6
    if _askew(seed):
        score *= _ramp(min(aligned, default=0), 0.45, 0.65)
    if seed.period_m > HALF_LANE_M:
        score *= _ramp(min(aligned, default=0), 0.7, 0.9)
    return score


def _askew(seed: Seed) -> bool:
    return abs(seed.along.imag) > math.sin(HATCHING_RAD)


def _ramp(value: float, none: float, full: float) -> float:
    return min(max((value - none) / (full - none), 0.0), 1.0)


def _edge(v_m: np.ndarray, bare_m: np.ndarray, paint_m: np.ndarray) -> Edge:
    """The mean and spread of all lines that pass between each stripe's paint and the bare road before it.

    Between two rings every such line is as likely, which is where the uncertainty comes from.
    """
    hidden = np.count_nonzero(paint_m - bare_m < MAX_BRACKET_M) < max(2, len(v_m) // 4)
    bare_m = paint_m - 0.3 if hidden else np.maximum(bare_m, paint_m - MAX_BRACKET_M)
    centre_m = float(np.sort(paint_m)[len(v_m) // 2])
    costs = np.empty((len(_SLOPES), len(_OFFSETS_M)), np.float32)
    _line_costs(v_m, bare_m - centre_m, paint_m - centre_m, _SLOPES, _OFFSETS_M, costs)
    likelihood = np.exp(np.maximum(costs.min() - costs, -30))
    offset_m, sigma_m = _mean_and_sigma(_OFFSETS_M, likelihood.sum(axis=0))
    slope, slope_sigma = _mean_and_sigma(_SLOPES, likelihood.sum(axis=1))
    line_m = centre_m + offset_m + slope * v_m
    agrees = (line_m < paint_m + ON_EDGE_M) & (hidden | (line_m > bare_m - ON_EDGE_M))
    if hidden:
        return Edge(centre_m + offset_m, slope, math.inf, 0.5, agrees)
    return Edge(centre_m + offset_m, slope, math.hypot(sigma_m, 0.06), max(slope_sigma, 0.005), agrees)


def _mean_and_sigma(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    total = float(weights.sum())
    mean = float(weights @ values) / total
    return mean, math.sqrt(weights @ (values - mean) ** 2 / total)


@kernel(fastmath=True)
def _line_costs(
    v_m: np.ndarray,
    bare_m: np.ndarray,
    paint_m: np.ndarray,
    slopes: np.ndarray,
    offsets_m: np.ndarray,
    costs: np.ndarray,
) -> None:
    """The negative log-likelihood of each line."""
    zero, scale, cap = np.float32(0), np.float32(0.5 / STRIPE_END_SIGMA_M**2), np.float32(OUTLIER_COST)
    for row in range(len(slopes)):
        prior = math.log(1 + (slopes[row] / 0.1) ** 2)  # Most crossings are square to their stripes.
        for column in range(len(offsets_m)):
            costs[row, column] = prior
        for stripe in range(len(v_m)):
            lean_m = slopes[row] * v_m[stripe]
            low_m, high_m = np.float32(bare_m[stripe] - lean_m), np.float32(paint_m[stripe] - lean_m)
            for column in range(len(offsets_m)):
                outside_m = max(max(low_m - offsets_m[column], offsets_m[column] - high_m), zero)
                costs[row, column] += min(outside_m * outside_m * scale, cap)
