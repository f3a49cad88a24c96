"""The gate: whether a detection can belong to a track, and how it differs from the track if so."""

import cmath
import math
from typing import NamedTuple

from crosswalk_tracker.core.observation import Detection
from crosswalk_tracker.core.outline import NEAR, outline_of, shape_of, skew_of
from crosswalk_tracker.tracking.track import HIDDEN_SIGMA_M, Track

GATE_SIGMAS = 4.0  # Wide, because an outlier that starts a second track becomes a false crossing.
GATE_DEPTH_M = 1.0  # Between two staggered bands of one crossing.
GATE_SIDE_M = 2.0  # A gap and a worn stripe; a traffic island is wider.
GATE_TURN_RAD = 0.5  # The arms of a junction differ by much more.
MAX_TURN_SIGMA_RAD = 0.2
MAX_SIGMA_SHARE = 0.1  # Of the range. Else a crossing near the horizon would pass every gate.
MIN_SCALED_M, MAX_RANGE_RATIO = 10.0, 1.3  # Limits to scaling a sigma with the range.
FULL_OVERLAP_M = 5.0  # More overlap than this makes a match no better.


class Edge(NamedTuple):
    offset_m: float
    """How far it lies beyond the track's."""
    v_m: float
    sigma_m: float


class End(NamedTuple):
    v_m: float
    seen: bool


class Match(NamedTuple):
    """A detection in a track's frame, with its edges swapped if it was seen from the other side."""

    near: Edge
    far: Edge
    right: End
    left: End
    slope_offset: float
    slope_sigma: float
    skew: float
    range_m: float
    sight_skew: float
    """How far the line of sight moves along v for each metre of u. Errors of range lie along it."""
    cost: float
    """Lowest for the detection that fits best."""


def match_of(track: Track, detection: Detection, slack: float = 1.0) -> Match | None:
    """None outside the gate, which passes what overlaps the track or, with `slack`, nearly does."""
    near_m, far_m, slope, _ = track.mean.tolist()
    normal = cmath.rect(1.0, detection.heading_rad) / track.axis
    turn_rad = math.remainder(cmath.phase(normal), math.pi)
    turn_sigma_rad = math.sqrt(detection.heading_sigma_rad**2 + track.covariance[2, 2])
    if abs(turn_rad + math.atan(slope)) > GATE_TURN_RAD + 2 * min(turn_sigma_rad, MAX_TURN_SIGMA_RAD):
        return None

    point_m = complex(detection.x_m, detection.y_m)
    front = (point_m - track.origin_m) / track.axis
    edges = [(front, detection.near_sigma_m), (front + normal * detection.depth_m, detection.far_sigma_m)]
    (near, near_sigma_m), (far, far_sigma_m) = edges if normal.real > 0 else edges[::-1]
    near_off_m, far_off_m = near.real - near_m - slope * near.imag, far.real - far_m - slope * far.imag
    # A camera's sigma grows with the range that it reads, which would favour readings that fall short.
    # So it is scaled to the track's range where that is farther, with the square of the ratio.
    range_m = abs(point_m)
    farther_m = max(range_m, abs(point_m - near_off_m * track.axis))
    inflation = min(max(farther_m / max(range_m, MIN_SCALED_M), 1.0), MAX_RANGE_RATIO) ** 2
    sensed_m = near_sigma_m * inflation if near_sigma_m < math.inf else HIDDEN_SIGMA_M
    sensed_m = min(sensed_m, max(MAX_SIGMA_SHARE * farther_m, HIDDEN_SIGMA_M))
    sigma_m = math.hypot(track.sigma_m(NEAR, point_m), sensed_m)
    depth_m = far_m - near_m
    if max(near_off_m, -far_off_m) - depth_m > slack * max(GATE_DEPTH_M, GATE_SIGMAS * sigma_m - depth_m):
        return None

    # A seen edge slides along the line of sight onto the track's. Then each end follows the stripes.
    sight_skew = skew_of(cmath.phase(point_m / track.axis))
    slide = near_off_m * complex(1, sight_skew) if near_sigma_m < math.inf else 0
    corners = ((corner - track.origin_m) / track.axis - slide for corner in outline_of(detection))
    right, left = sorted(
        End(corner.imag - track.skew * (corner.real - near_m - slope * corner.imag), bool(seen))
        for corner, seen in zip(corners, (detection.left_end_seen, detection.right_end_seen), strict=False)
    )
    overlap_m = min(left.v_m - track.right_m, track.left_m - right.v_m)
    if overlap_m < -slack * GATE_SIDE_M:
        return None
    return Match(
        Edge(near_off_m, near.imag, near_sigma_m * inflation),
        Edge(far_off_m, far.imag, far_sigma_m * inflation),
        right,
        left,
        slope_offset=-skew_of(turn_rad) - slope,
        slope_sigma=min(detection.heading_sigma_rad, 1.0),
        skew=skew_of(detection.stripe_rad - cmath.phase(track.axis)),
        range_m=range_m,
        sight_skew=sight_skew,
        cost=math.log1p((near_off_m / sigma_m) ** 2) - min(overlap_m, FULL_OVERLAP_M),
    )


def joined(chosen: Match, parts: list[Match]) -> Match:
    """A crossing comes in parts when something stands on it, or when it is painted in two bands."""
    bands = [p for p in parts if min(p.left.v_m, chosen.left.v_m) - max(p.right.v_m, chosen.right.v_m) > 1]
    return chosen._replace(
        near=min(part.near for part in (chosen, *bands)),
        far=max(part.far for part in (chosen, *bands)),
        right=min(part.right for part in (chosen, *parts)),
        left=max(part.left for part in (chosen, *parts)),
    )


def as_detection(track: Track) -> Detection:
    """For gating one track against another."""
    near_sigma_m, far_sigma_m, slope_sigma = map(math.sqrt, track.covariance.diagonal()[:3].tolist())
    return Detection(*shape_of(track.outline()), near_sigma_m, far_sigma_m, slope_sigma, score=1.0)
