"""Whether a band of stripes is a crossing, and which part of the road it covers."""

import cmath
import math
from statistics import median_high

import numpy as np

from crosswalk_tracker.core import zebra
from crosswalk_tracker.core.observation import Detection
from crosswalk_tracker.lidar.edges import Edge, fit_edge
from crosswalk_tracker.lidar.seeds import Seed
from crosswalk_tracker.lidar.stripes import Stripes

MIN_STRIPES, MIN_WIDTH_M = zebra.MIN_STRIPES + 1, 2.6  # Narrower groups are letters or arrows in one lane.
DEPTH_M = zebra.DEPTH_M.widened(0.3, 0.5)  # For worn ends, and for the spacing of returns.
ASKEW_RAD = math.radians(zebra.HATCHING_DEG - 19)  # From this turn or skew up, stripes may be hatching.
HALF_LANE_M = 1.45  # From this period up, lane lines with arrows or words between them repeat too.
SPACING_ERROR_M = 0.18  # Painters use a template; this allows for the spacing of returns.
FOOTPRINT = 0.007  # Of the range: how far a grazing beam smears an edge.
STRIPE_SIGMA_RAD = 0.015  # Of the stripes' direction, which the heading is measured from.
END_PLACES = 2  # After this many places of bare road, a crossing has ended. One may be a worn stripe.
STRAY_COST = 0.45  # Just under what a link across a worn stripe, on one edge only, gains.

# The rest was tuned on real and generated drives. Each pair is a ramp: where it leaves 0 and reaches 1.
MIN_SCORE, HIDDEN_EDGES_SCORE = 0.2, 0.6
MIN_LINKS = MIN_STRIPES - 1.5  # The fewest stripes, with one link across a worn one.
LINKS_PER_NEIGHBOUR, LINKS_PER_BARE_PLACE = 0.55, 0.8  # More links are needed where the pattern is broken.
LINKS, CONTRAST, PAINTED_M, SAMPLES, ALIGNED = (-0.5, 5.5), (0.0, 0.5), (-0.7, 1.3), (3, 30), (0.3, 0.75)
ASKEW_LINKS, ASKEW_ALIGNED = (4, 8), (0.45, 0.65)
WIDE_CONTRAST, WIDE_PAINTED_M, WIDE_ALIGNED = (0.55, 0.75), (0.8, 1.6), (0.7, 0.9)
FRESH_CONTRAST = (0.74, 0.9)


def crossing_of(seed: Seed, stripes: Stripes, blur_m: float) -> Detection | None:
    """`blur_m` is the error that motion adds to every return."""
    links = _links(stripes)
    if links is None:
        return None
    # Stray stripes at the ends are mostly kerbs and edge lines.
    first, last = np.flatnonzero(links)[[0, -1]].tolist()
    right_end_seen, left_end_seen = (stripes.bare_next[[0, -1]] >= END_PLACES).tolist()
    stripes = Stripes(*(values[first : last + 2] for values in stripes))
    score = _stripe_score(seed, stripes, float(links.sum()))
    if score < MIN_SCORE:
        return None

    middle_m = float(stripes.v_m[0] + stripes.v_m[-1]) / 2
    v_m = stripes.v_m - middle_m
    near = fit_edge(v_m, stripes.bare_before_m, stripes.start_m)
    far = fit_edge(v_m, -stripes.bare_after_m, -stripes.end_m)
    # The far edge helps to find the slope, but never counts for more than a near edge that is seen.
    weight = far.slope_sigma**2 / (near.slope_sigma**2 + far.slope_sigma**2)
    slope = near.slope + (-far.slope - near.slope) * min(1 - weight, 0.5 if near.sigma_m < math.inf else 1)
    depth_m = -far.offset_m - near.offset_m
    score *= _edge_score(seed, (near, far))
    if score < MIN_SCORE or depth_m > DEPTH_M.most or depth_m + near.sigma_m + far.sigma_m < DEPTH_M.least:
        return None
    # A beam that only partly covers fresh paint already looks painted, so such stripes seem too long.
    smear_m = FOOTPRINT * abs(seed.centre_m) * _ramp(median_high(stripes.contrast.tolist()), FRESH_CONTRAST)
    near, depth_m = near._replace(offset_m=near.offset_m + smear_m), depth_m - 2 * smear_m
    stripe_rad = cmath.phase(seed.along)
    if _askew(seed) and abs(math.atan(slope)) > ASKEW_RAD:
        return None  # Hatching: the stripes of a skewed crossing still run with the traffic.

    # Stray stripes that happen to be in step can lead far beyond the crossing, so keep the best run.
    on_edges = near.agrees * 1.0 + far.agrees
    gains = links[first : last + 1] * np.minimum(on_edges[:-1], on_edges[1:]) - STRAY_COST
    begin, end = _best_run(gains.tolist())
    right_m, left_m = float(v_m[begin]), float(v_m[end])
    if left_m - right_m < MIN_WIDTH_M:
        return None
    centre_m, stretch = (right_m + left_m) / 2, math.hypot(1, slope)
    point_m = seed.centre_m + seed.along * complex(near.offset_m + slope * centre_m, middle_m + centre_m)
    blur_m = math.hypot(blur_m, FOOTPRINT * abs(point_m) / 2)  # Half the smear is left after correcting it.
    return Detection(
        x_m=point_m.real,
        y_m=point_m.imag,
        heading_rad=math.remainder(stripe_rad - math.atan(slope), math.tau),
        stripe_rad=stripe_rad,
        width_m=(left_m - right_m + seed.period_m / 2) * stretch,
        depth_m=max(depth_m, 0.0) / stretch,
        near_sigma_m=math.hypot(near.sigma_m, blur_m),
        far_sigma_m=math.hypot(far.sigma_m, blur_m),
        heading_sigma_rad=math.hypot(min(near.slope_sigma, far.slope_sigma), STRIPE_SIGMA_RAD),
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
        return None  # With none at adjacent places, they are lane lines on every second or third crest.
    even = np.abs(spacing_m - places * adjacent_m[len(adjacent_m) // 2]) < SPACING_ERROR_M
    links = (even & (places <= 2)) / places
    bare_places = stripes.bare_next[1:-1].sum()
    needed = max(MIN_LINKS, LINKS_PER_NEIGHBOUR * len(adjacent_m), LINKS_PER_BARE_PLACE * bare_places)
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
    """How many, how plain and how long the stripes are. Stricter where other markings look alike."""
    painted_m = median_high((stripes.end_m - stripes.start_m).tolist())
    contrast = sorted(stripes.contrast.tolist())
    score = _ramp(links, LINKS) * _ramp(median_high(contrast), CONTRAST)
    # To one ring, a line of squares looks the same, and a few scattered returns can line up by chance.
    score *= min(_ramp(painted_m, PAINTED_M), _ramp(float(stripes.samples.sum()), SAMPLES))
    if _askew(seed):  # Like hatching, unless it is long enough to span a road.
        score *= _ramp(links, ASKEW_LINKS)
    if seed.period_m > HALF_LANE_M:  # Like lane lines with arrows between, unless all are broad.
        score *= _ramp(contrast[len(contrast) // 4], WIDE_CONTRAST) * _ramp(painted_m, WIDE_PAINTED_M)
    return score


def _edge_score(seed: Seed, edges: tuple[Edge, Edge]) -> float:
    """How well the stripes' ends line up."""
    aligned = [int(edge.agrees.sum()) / len(edge.agrees) for edge in edges if edge.sigma_m < math.inf]
    score = _ramp(sum(aligned) / len(aligned), ALIGNED) if aligned else HIDDEN_EDGES_SCORE
    if _askew(seed):
        score *= _ramp(min(aligned, default=0), ASKEW_ALIGNED)
    if seed.period_m > HALF_LANE_M:
        score *= _ramp(min(aligned, default=0), WIDE_ALIGNED)
    return score


def _askew(seed: Seed) -> bool:
    return abs(seed.along.imag) > math.sin(ASKEW_RAD)


def _ramp(value: float, limits: tuple[float, float]) -> float:
    return min(max((value - limits[0]) / (limits[1] - limits[0]), 0.0), 1.0)
