"""Where the vehicle went, and where it found crossings. Places are x + iy in the first base frame."""

import cmath
from dataclasses import dataclass

import numpy as np

from crosswalk_tracker.core.ego import EgoMotion
from crosswalk_tracker.core.thinning import Thinned
from crosswalk_tracker.tracking.estimate import CONFIRMED, Estimate, track_outline

MAX_CROSSINGS = 300
PERIOD_NS = 50_000_000


@dataclass
class Found:
    """A confirmed track."""

    first_ns: int
    first_range_m: float
    outline_m: np.ndarray
    track: np.void
    """As it was last seen from the front, like the outline."""


class Route:
    def __init__(self, ego: EgoMotion) -> None:
        self.path: Thinned[complex] = Thinned(1000)
        self.crossings: dict[int, Found] = {}
        """The first `MAX_CROSSINGS`, by track id."""
        self.driven_m = 0.0
        self.unknown_s = 0.0
        """How long odometry was missing, during which the vehicle counts as standing."""
        self.position_m, self.yaw_rad = 0j, 0.0
        self._ego = ego
        self._stamp_ns: int | None = None

    def add(self, estimate: Estimate) -> None:
        earlier_ns = self._stamp_ns
        if earlier_ns is not None and 0 <= estimate.stamp_ns - earlier_ns < PERIOD_NS:
            return
        self._stamp_ns = estimate.stamp_ns
        step = self._ego.step(earlier_ns, estimate.stamp_ns) if earlier_ns is not None else None
        if step:
            self.position_m += step.shift_m * cmath.rect(1, self.yaw_rad)
            self.yaw_rad += step.turn_rad
            self.driven_m += abs(step.shift_m)
        elif earlier_ns is not None:
            self.unknown_s += abs(estimate.stamp_ns - earlier_ns) / 1e9
        self.path.add(self.position_m)
        for track in estimate.tracks[estimate.tracks["state"] == CONFIRMED]:
            outline_m = self.position_m + np.array(track_outline(track)) * cmath.rect(1, self.yaw_rad)
            found = self.crossings.get(int(track["id"]))
            if found and step and track["x"] > 0:
                found.outline_m, found.track = outline_m, track
            elif not found and len(self.crossings) < MAX_CROSSINGS:
                range_m = abs(complex(track["x"], track["y"]))
                self.crossings[int(track["id"])] = Found(estimate.stamp_ns, range_m, outline_m, track)
