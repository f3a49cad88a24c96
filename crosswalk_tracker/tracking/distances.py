"""One track at one tick: where it is now, and how far ahead."""

import cmath
import math
from typing import NamedTuple

from crosswalk_tracker.core.ego import Step
from crosswalk_tracker.core.outline import NEAR, Contact, Outline, corridor_contact, first_contact
from crosswalk_tracker.tracking.track import Track
from crosswalk_tracker.tracking.update import Disagreement

END_MARGIN_M = 0.3  # A crossing reaches half a gap beyond its last stripe.
MIN_INCIDENCE = 0.1  # Caps the sigma of a path that grazes an edge.


class Bumper(NamedTuple):
    front_m: float
    width_m: float
    curvature: float


class Distance(NamedTuple):
    metres: float
    sigma_m: float


class Placement(NamedTuple):
    outline: Outline
    sigma_m: float
    """Of the middle of the near edge."""
    ahead: Distance
    on_path: Distance


NOT_IN_THE_WAY = Distance(math.inf, math.nan)


def place(
    track: Track, dt_s: float, step: Step | None, disagreement: Disagreement | None, bumper: Bumper
) -> Placement:
    """After `dt_s`. Where sensors disagree the nearer counts, and the sigma spans both."""
    shift_m, turn_rad = step or track.coast(dt_s)
    turn = cmath.rect(1.0, -turn_rad)
    near_shift_m = shift_m - track.axis * disagreement.offset_m if disagreement else shift_m
    left, right, far_right, far_left = track.outline(END_MARGIN_M)
    left, right = (left - near_shift_m) * turn, (right - near_shift_m) * turn
    # The far edge stays, so that both sensors' crossings are covered.
    outline = left, right, (far_right - shift_m) * turn, (far_left - shift_m) * turn

    def sigma_m(edge: int, point_m: complex) -> float:
        own_m = track.sigma_m(edge, point_m / turn + shift_m, dt_s, step)
        return math.hypot(own_m, disagreement.spread_m / 2) if disagreement else own_m

    def distance(contact: Contact | None) -> Distance:
        if contact is None:
            return NOT_IN_THE_WAY
        across_m = sigma_m(contact.edge, contact.point_m)
        return Distance(contact.distance_m, across_m / max(contact.incidence, MIN_INCIDENCE))

    return Placement(
        outline,
        sigma_m(NEAR, (left + right) / 2),
        distance(first_contact(outline, complex(bumper.front_m))),
        distance(corridor_contact(outline, *bumper)),
    )
