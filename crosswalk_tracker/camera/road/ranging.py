"""From a crossing in pixels to a detection in metres, with what is not known in its sigmas.

Points on the road are complex numbers, x + iy, so that turning them is one multiplication.
"""

import cmath
import math

import numpy as np

from crosswalk_tracker.camera.road import edges
from crosswalk_tracker.camera.road.ground import Ground
from crosswalk_tracker.camera.road.pitch import Pitch, from_stripes
from crosswalk_tracker.camera.stripes.crossing import Crosswalk
from crosswalk_tracker.core import zebra
from crosswalk_tracker.core.observation import Detection

# The tolerances allow for blur and wear, and were tuned on the labelled images.
PERIOD_M = zebra.PERIOD_M.widened(0.1, 0.3)
STRIPE_M = zebra.STRIPE_M.widened(0.1, 0.25)
DEPTH_M = zebra.DEPTH_M.widened(0.4, 6.0)  # The far edge is the least certain of all.
MIN_CELL_M2 = zebra.PERIOD_M.least * zebra.MIN_DEPTH_M
"""Period times depth. The shadow of a barrier's boards passes each limit alone, but not both together."""
MAX_SKEW_RAD = math.radians(zebra.HATCHING_DEG - 8)  # Less the error of a measured skew.
SIDE_ON_RAD = math.radians(60)  # An outline turned further lies along the road, and may be half as skewed.
MAX_RANGE_ERROR = 0.5  # The largest share by which doubt about the pitch widens the limits above.
MAX_RANGE_M = 80.0
PARALLEL_RAD = 0.3  # Stripes whose directions differ less may be of one crossing.

HEIGHT_SIGMA_M = 0.02  # Load and suspension.
GRADE_RADIUS_M = 6000.0  # A road leaves its tangent plane by distance^2 / (2 * radius).
ROLL_SIGMA_RAD = 0.009  # Camber and body roll.


def locate_all(
    crosswalks: list[Crosswalk], ground: Ground, pitch: Pitch, hidden_m: float
) -> list[tuple[Crosswalk, Detection]]:
    """Those that are crossings on the road too. Given the largest first, fragments of one are left out."""
    located: list[tuple[Crosswalk, Detection]] = []
    for crosswalk in crosswalks:
        found = locate(crosswalk, ground, pitch, hidden_m)
        if found and not any(_is_part_of(found, other) for _, other in located):
            located.append((crosswalk, found))
    return located


def locate(crosswalk: Crosswalk, ground: Ground, pitch: Pitch, hidden_m: float) -> Detection | None:
    """None if the stripes cannot lie on the road, or have the wrong size there."""
    sight = ground.to_sight(crosswalk.ends_px)
    if not np.isfinite(sight).all():
        return None
    pitch = pitch.fused(from_stripes(sight, crosswalk.height, ground))
    left, down = sight[..., 0], sight[..., 1]
    lowered, lowest = down + pitch.rad, ground.height_m / MAX_RANGE_M
    if lowered[0].max() < lowest or lowered[1].min() < lowest:
        return None
    rays = 1 - pitch.rad * down + 1j * math.hypot(1, pitch.rad) * left  # In the pitched road's frame.
    points = ground.height_m / np.maximum(lowered, lowest) * rays

    lengthwise = cmath.rect(1, cmath.phase((points[0] - points[1]).sum()))
    turned = points / lengthwise
    leftmost_m, rightmost_m = (turned[0, [0, -1]] + turned[1, [0, -1]]).imag.tolist()
    middle_m, span_m = (leftmost_m + rightmost_m) / 4, (leftmost_m - rightmost_m) / 2
    near, far = _edges(crosswalk, points.real, turned - 1j * middle_m, ground, hidden_m)
    position, length_m = complex(near.middle_m, middle_m) * lengthwise, -far.middle_m - near.middle_m
    period_m = span_m / int(crosswalk.places[-1] - crosswalk.places[0])

    # Sizes across the road err as the range does, and sizes along it twice as much.
    slack = 1 + min(MAX_RANGE_ERROR, 2 * abs(position) * pitch.sigma_rad / ground.height_m)
    whole = math.isfinite(near.sigma_m + far.sigma_m)
    skew_rad = math.atan(near.skew)
    heading_rad = cmath.phase(lengthwise) - skew_rad
    heading_sigma_rad = math.hypot(near.skew_sigma, position.real * ROLL_SIGMA_RAD / ground.height_m)
    if not (
        PERIOD_M.least / slack < period_m < PERIOD_M.most * slack
        and STRIPE_M.least / slack < period_m * crosswalk.duty < STRIPE_M.most * slack
        and DEPTH_M.least / (slack if whole else 2) < length_m < DEPTH_M.most * slack**2
        and (period_m * length_m * slack**3 > MIN_CELL_M2 or not whole)
        and abs(skew_rad) - heading_sigma_rad < MAX_SKEW_RAD / (2 if abs(heading_rad) > SIDE_ON_RAD else 1)
    ):
        return None

    depth_m = length_m * math.cos(skew_rad)
    x_m, y_m, _, _ = (ground.base_from_ground @ (position.real, position.imag, 0, 1)).tolist()
    beyond = position + cmath.rect(depth_m, heading_rad)
    return Detection(
        x_m=x_m,
        y_m=y_m,
        heading_rad=math.remainder(heading_rad + ground.yaw_rad, math.tau),
        stripe_rad=math.remainder(cmath.phase(lengthwise) + ground.yaw_rad, math.tau),
        width_m=(span_m + period_m * crosswalk.duty) / math.cos(skew_rad),
        depth_m=depth_m,
        near_sigma_m=math.hypot(near.sigma_m, _plane_sigma_m(position, ground, pitch)),
        far_sigma_m=math.hypot(far.sigma_m, _plane_sigma_m(beyond, ground, pitch)),
        heading_sigma_rad=heading_sigma_rad,
        score=crosswalk.score,
    )


def _edges(
    crosswalk: Crosswalk, ranges_m: np.ndarray, ends: np.ndarray, ground: Ground, hidden_m: float
) -> tuple[edges.Edge, edges.Edge]:
    """The near edge, and the far edge mirrored. `ends` are measured along and across the stripes."""
    # Near the vehicle, only bare road shows that a stripe ends; further out a line across the road does too.
    true_ends = crosswalk.on_road | (crosswalk.on_line & (ranges_m > hidden_m))
    far_m, near_m = ranges_m[:, ranges_m.shape[1] // 2].tolist()
    per_scanline = 1 / (ground.height_m * ground.focal_px)
    far_ends, near_ends = (-ends[0].real, ends[0].imag), (ends[1].real, ends[1].imag)
    far = edges.fit(*far_ends, true_ends[0], far_m**2 * per_scanline)
    near = edges.fit(*near_ends, true_ends[1], near_m**2 * per_scanline)
    if near_m < hidden_m and far_m - near_m < DEPTH_M.least:
        near = None  # Too short for a crossing: a bonnet or roof as grey as the road may cover the rest.
    return near or edges.bound(*near_ends, far), far or edges.bound(*far_ends, near)


def _plane_sigma_m(point: complex, ground: Ground, pitch: Pitch) -> float:
    """A point's range error from the unknown height of the road there: pitch, grade, roll and suspension."""
    x_m, y_m = point.real, point.imag
    height_sigma_m = math.hypot(
        x_m * pitch.sigma_rad, x_m**2 / (2 * GRADE_RADIUS_M), y_m * ROLL_SIGMA_RAD, HEIGHT_SIGMA_M
    )
    return abs(point) * height_sigma_m / ground.height_m


def _is_part_of(part: Detection, whole: Detection) -> bool:
    """Whether the middle of `part` lies on `whole`, or on the strip that continues it to either side."""
    offset = complex(part.x_m - whole.x_m, part.y_m - whole.y_m)
    middle = (offset + cmath.rect(part.depth_m / 2, part.stripe_rad)) / cmath.rect(1, whole.heading_rad)
    alike = abs(math.remainder(part.stripe_rad - whole.stripe_rad, math.pi)) < PARALLEL_RAD
    return alike and 0 < middle.real < whole.depth_m and abs(middle.imag) < (whole.width_m + part.width_m) / 2
