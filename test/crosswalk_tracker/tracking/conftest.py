import cmath
from functools import partial

import pytest

from crosswalk_tracker.core.ego import EgoMotion
from crosswalk_tracker.core.observation import Detection, Observation, View
from crosswalk_tracker.tracking.settings import TrackerSettings
from crosswalk_tracker.tracking.tracker import Tracker

START_NS = 1_700_000_000 * 10**9


class Street:
    """A vehicle, crossings and ideal sensors, which a test changes between calls to `drive`."""

    def __init__(self, motion, *crossings_m, speed_mps=10.0, front_offset_m=0.0, **settings):
        self._motion, self.ego = motion, EgoMotion()
        self.tracker = Tracker(TrackerSettings(**settings), self.ego, front_offset_m)
        self.crossings = [(complex(middle_m), 0.0) for middle_m in crossings_m]
        self.speed_mps, self.curvature, self.odometry = speed_mps, 0.0, True
        self.sensors = {"camera": self.see}
        self.now_ns, self.position_m, self.yaw_rad = START_NS, 0j, 0.0
        self.period_ms = 40

    def see(self, name, error_m=0.0, near_m=4.0, **changes):
        detections = []
        for middle_m, heading_rad in self.crossings:
            at = (middle_m - self.position_m) * cmath.rect(1, -self.yaw_rad)
            if near_m < at.real < 40:
                turn_rad = heading_rad - self.yaw_rad
                found = Detection(at.real + error_m, at.imag, turn_rad, turn_rad, 8, 4, 0.3, 0.5, 0.03, 0.9)
                detections.append(Detection(**vars(found) | changes))
        return Observation(name, self.now_ns, View(near_m, 40), tuple(detections))

    def drive(self, seconds):
        """The estimate at every 20 ms."""
        estimates = []
        for _ in range(round(seconds * 50)):
            turn_rad = self.curvature * self.speed_mps * 0.02
            self.position_m += cmath.rect(self.speed_mps * 0.02, self.yaw_rad + turn_rad / 2)
            self.yaw_rad += turn_rad
            self.now_ns += 20_000_000
            if self.odometry:
                twist = complex(self.speed_mps), turn_rad / 0.02
                self.ego.add(self._motion(self.now_ns, self.position_m, self.yaw_rad, *twist))
            if (self.now_ns - START_NS) % (self.period_ms * 10**6) == 0:
                for name, sense in self.sensors.items():
                    self.tracker.add(sense(name), self.now_ns)
            estimates.append(self.tracker.tick(self.now_ns))
        return estimates

    def after(self, seconds):
        return self.drive(seconds)[-1]


@pytest.fixture(name="Street")
def street_class(motion):
    return partial(Street, motion)
