import cmath
import math

import numpy as np
import pytest

from crosswalk_tracker.observation import Detection, Observation, View
from crosswalk_tracker.tracking.ego import EgoMotion
from crosswalk_tracker.tracking.settings import TrackerSettings
from crosswalk_tracker.tracking.tracker import Tracker
from perception_io.readings import Motion

START_NS = 1_700_000_000 * 10**9


def motion_at(stamp_ns, position_m=None, yaw_rad=0.0, velocity_mps=0j, yaw_rate_radps=0.0):
    pose = None
    if position_m is not None:
        cos, sin = math.cos(yaw_rad), math.sin(yaw_rad)
        x_m, y_m = position_m.real + 500, position_m.imag - 80
        pose = np.array([[cos, -sin, 0, x_m], [sin, cos, 0, y_m], [0, 0, 1, 3], [0, 0, 0, 1]])
    linear = np.array([velocity_mps.real, velocity_mps.imag, 0])
    return Motion(stamp_ns, "odom", "base_link", linear, np.array([0, 0, yaw_rate_radps]), pose)


class Street:
    """A vehicle, crossings and ideal sensors, which a test changes between calls to `drive`."""

    def __init__(self, *crossings_m, speed_mps=10.0, front_offset_m=0.0, **settings):
        self.ego = EgoMotion()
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
                self.ego.add(motion_at(self.now_ns, self.position_m, self.yaw_rad, *twist))
            if (self.now_ns - START_NS) % (self.period_ms * 10**6) == 0:
                for name, sense in self.sensors.items():
                    self.tracker.add(sense(name), self.now_ns)
            estimates.append(self.tracker.tick(self.now_ns))
        return estimates

    def after(self, seconds):
        return self.drive(seconds)[-1]


@pytest.fixture(name="Street")
def street_class():
    return Street


@pytest.fixture
def motion():
    return motion_at
