"""Where a path first meets a crossing. Points are complex numbers, x + iy, in the base frame."""

import cmath
import math
from typing import NamedTuple

from crosswalk_tracker.core.observation import Detection

Outline = tuple[complex, complex, complex, complex]
"""Anticlockwise: near left, near right, far right, far left. Edge k runs from corner k to the next."""

NEAR, RIGHT, FAR, LEFT = range(4)
MAX_SKEW = 2.0  # Tangent of the angle between stripes and edge normal; beyond it, markings are hatching.
MAX_TURN_RAD = math.pi / 2  # The present curvature says nothing about the road after a full corner.
STRAIGHT = 1e-6  # Curvature that bends a path by a millimetre in 45 m.


class Contact(NamedTuple):
    distance_m: float
    edge: int
    point_m: complex
    incidence: float
    """Cosine between the path and the edge's normal."""


def skew_of(angle_rad: float) -> float:
    """How far stripes at this angle to the edge's normal move left per metre of depth."""
    return max(-MAX_SKEW, min(MAX_SKEW, math.tan(angle_rad)))


def parallelogram(
    x_m: float, y_m: float, heading_rad: float, stripe_rad: float, width_m: float, depth_m: float
) -> Outline:
    """From a shape as `Detection` describes it."""
    normal = cmath.rect(1.0, heading_rad)
    middle, half = complex(x_m, y_m), 0.5j * width_m * normal
    across = depth_m * normal * complex(1, skew_of(stripe_rad - heading_rad))
    return middle + half, middle - half, middle - half + across, middle + half + across


def outline_of(d: Detection) -> Outline:
    return parallelogram(d.x_m, d.y_m, d.heading_rad, d.stripe_rad, d.width_m, d.depth_m)


def shape_of(outline: Outline) -> tuple[float, float, float, float, float, float]:
    """The arguments of `parallelogram` for an outline."""
    left, right, far_right, _ = outline
    middle, width_m, across = (left + right) / 2, abs(left - right), far_right - right
    normal = (left - right) / (1j * width_m)
    return middle.real, middle.imag, cmath.phase(normal), cmath.phase(across), width_m, (across / normal).real


def first_contact(outline: Outline, start_m: complex, curvature: float = 0.0) -> Contact | None:
    """How far the base drives until the point `start_m` of the vehicle is on the outline.

    Every point of the vehicle keeps k |p|^2 - 2 y constant, which is a circle, or a line for k = 0.
    Along an edge that is a quadratic, of whose roots one enters the outline and the other leaves it.
    """
    start_x, start_y = start_m.real, start_m.imag
    level = curvature * (start_x * start_x + start_y * start_y) - 2 * start_y
    best, inside = None, True
    for edge in range(4):
        corner = outline[edge]
        along = outline[edge - 3] - corner
        x, y, dx, dy = corner.real, corner.imag, along.real, along.imag
        inside = inside and dx * (start_y - y) >= dy * (start_x - x)
        a = curvature * (dx * dx + dy * dy)
        half_b = curvature * (x * dx + y * dy) - dy
        c = curvature * (x * x + y * y) - 2 * y - level
        discriminant = half_b * half_b - a * c
        if discriminant <= 0:
            continue
        root = math.sqrt(discriminant)
        share = -c / (half_b + root) if half_b > 0 else (root - half_b) / a if a else -1.0
        if not 0 <= share <= 1:
            continue
        point_m = corner + share * along
        if abs(curvature) < STRAIGHT:
            distance_m = point_m.real - start_x
        else:
            turn_rad = cmath.phase((1 + 1j * curvature * point_m) / (1 + 1j * curvature * start_m))
            distance_m = turn_rad / curvature if abs(turn_rad) <= MAX_TURN_RAD else -1.0
        if distance_m >= 0 and (best is None or distance_m < best.distance_m):
            best = Contact(distance_m, edge, point_m, min(1.0, root / abs(along)))
    return Contact(0.0, NEAR, start_m, 1.0) if inside else best


def corridor_contact(outline: Outline, front_m: float, width_m: float, curvature: float) -> Contact | None:
    """The first contact of a bumper. Its ends and middle suffice, since a crossing is wider than half."""
    best = None
    for side_m in (0.0, -width_m / 2, width_m / 2):
        contact = first_contact(outline, complex(front_m, side_m), curvature)
        if contact and (best is None or contact.distance_m < best.distance_m):
            best = contact
    return best
