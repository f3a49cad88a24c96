"""Whether the odometry is to be believed, judged by how fast the sensors see a crossing approach."""

import math
from collections import deque
from typing import NamedTuple

from crosswalk_tracker.core.ego import EgoMotion
from crosswalk_tracker.core.observation import Observation

SPAN_NS, MIN_SIGHTINGS = 1_000_000_000, 6
PAUSE_NS = 250_000_000  # After a longer one, the next detection may be of another crossing.
TOP_SPEED_MPS = 25.0
MAX_TURN_RAD = 0.1
SLACK_M, SLACK_SHARE = 1.0, 0.35  # Far beyond tyre slip. Sought is a wrong unit or sign, or a stuck value.


class _Sighting(NamedTuple):
    stamp_ns: int
    range_m: float
    sigma_m: float


class OdometryWitness:
    def __init__(self, ego: EgoMotion) -> None:
        self.objects = False
        """Holds until a later approach agrees with the odometry."""
        self._ego = ego
        self._runs: dict[str, deque[_Sighting]] = {}

    def add(self, observation: Observation) -> None:
        ahead = [d for d in observation.detections if abs(d.y_m) < d.width_m / 2 and abs(d.heading_rad) < 0.5]
        found = min(ahead, key=lambda detection: detection.x_m, default=None)
        if found is None or found.near_sigma_m == math.inf:
            return
        new = _Sighting(
            observation.stamp_ns, found.x_m + found.y_m * math.tan(found.heading_rad), found.near_sigma_m
        )
        run = self._runs.setdefault(observation.sensor, deque(maxlen=256))
        if run and new.stamp_ns <= run[-1].stamp_ns:
            return
        if run and not _continues(run[-1], new):
            run.clear()
        run.append(new)
        while new.stamp_ns - run[0].stamp_ns > SPAN_NS:
            run.popleft()
        if len(run) >= MIN_SIGHTINGS:
            # Two at each end must concur, so that no single stray detection decides.
            verdicts = {self._verdict(run[0], run[-2]), self._verdict(run[1], run[-1])}
            self.objects = verdicts == {False} or (self.objects and verdicts != {True})

    def _verdict(self, old: _Sighting, new: _Sighting) -> bool | None:
        """Whether the odometry agrees with these two. None if they cannot tell."""
        step = self._ego.step(old.stamp_ns, new.stamp_ns)
        if step is None or abs(step.turn_rad) > MAX_TURN_RAD:
            return None
        seen_m, driven_m = old.range_m - new.range_m, step.shift_m.real
        doubt_m = SLACK_M + 3.5 * math.hypot(old.sigma_m, new.sigma_m)
        if abs(seen_m - driven_m) > doubt_m + SLACK_SHARE * abs(seen_m):
            return False
        return True if seen_m > doubt_m and abs(seen_m - driven_m) < SLACK_SHARE * seen_m else None


def _continues(old: _Sighting, new: _Sighting) -> bool:
    elapsed_ns, noise_m = new.stamp_ns - old.stamp_ns, 2 * math.hypot(old.sigma_m, new.sigma_m)
    return (
        elapsed_ns < PAUSE_NS
        and -noise_m < old.range_m - new.range_m < noise_m + TOP_SPEED_MPS * elapsed_ns / 1e9
    )
