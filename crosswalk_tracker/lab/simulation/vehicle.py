"""How the vehicle moves: along its lane, on soft springs, and slower when it is told to brake."""

import math
from array import array

import numpy as np

from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.lab.simulation.street.road import Road

STEP_S = 0.005
BRAKE_LAG_S = 0.15  # Time constant with which a hydraulic brake builds up pressure.
DIVE_RAD_PER_MPS2 = math.radians(0.4)  # A softly sprung car: about 4 degrees at 1 g.
SPRING_RADPS, SPRING_DAMPING = 2 * math.pi * 1.3, 0.35


def pose(
    xyz: tuple, roll: np.ndarray | float, pitch: np.ndarray | float, yaw: np.ndarray | float
) -> np.ndarray:
    """(..., 4, 4) transforms that roll, then pitch (nose down), then yaw, then move by `xyz`."""
    cr, sr, cp, sp, cy, sy = (f(angle) for angle in (roll, pitch, yaw) for f in (np.cos, np.sin))
    rows = (
        (cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr, xyz[0]),
        (sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr, xyz[1]),
        (-sp, cp * sr, cp * cr, xyz[2]),
    )
    matrix = np.zeros((*np.shape(yaw), 4, 4))
    matrix[..., 3, 3] = 1
    for i, row in enumerate(rows):
        for j, value in enumerate(row):
            matrix[..., i, j] = value
    return matrix


def quaternion(transform: np.ndarray) -> tuple[float, float, float, float]:
    """x, y, z and w of a rotation by less than half a turn."""
    w = math.sqrt(transform.trace()) / 2
    x, y, z = (transform - transform.T)[(2, 0, 1), (1, 2, 0)] / (4 * w)
    return x, y, z, w


class Vehicle:
    """Its past is fixed, and its future is worked out only when asked for, so a controller can brake it."""

    def __init__(self, spec: DriveSpec, road: Road, rng: np.random.Generator) -> None:
        self.brake_mps2 = 0.0
        """The deceleration asked of the brakes, from the latest time that has been looked at."""
        self.speed_mps = spec.speed_kmh / 3.6
        """At that latest time."""
        self.offset_m = road.lane_offset(road.own_lane) + rng.uniform(-0.3, 0.3)
        self._spec, self._road = spec, road
        self._sway_radps = 2 * math.pi * rng.uniform((0.3, 0.9, 0.4), (0.6, 1.5, 0.9))
        self._sway_phase = rng.uniform(0, 2 * math.pi, 3)
        self._braking_mps2 = self._dive_radps = 0.0
        self._history = array("d", (0.0, self.speed_mps, 0.0))  # x, speed and dive at each step

    def _step(self) -> None:
        x, _, dive = self._history[-3:]
        self._braking_mps2 += (self.brake_mps2 - self._braking_mps2) * STEP_S / BRAKE_LAG_S
        before = self.speed_mps
        self.speed_mps = max(before - self._braking_mps2 * STEP_S, 0.0)
        pull = SPRING_RADPS**2 * (DIVE_RAD_PER_MPS2 * (before - self.speed_mps) / STEP_S - dive)
        self._dive_radps += (pull - 2 * SPRING_DAMPING * SPRING_RADPS * self._dive_radps) * STEP_S
        stretch = math.hypot(1, math.tan(self._road.heading(x)), self._road.slope(x))
        x += (before + self.speed_mps) / 2 * STEP_S / stretch
        self._history.extend((x, self.speed_mps, dive + self._dive_radps * STEP_S))

    def state(self, time_s: np.ndarray | float) -> tuple[tuple, np.ndarray, np.ndarray, np.ndarray]:
        """Position, roll, pitch and yaw of the base frame, which is on the road and tilts with the body."""
        steps = np.asarray(time_s) / STEP_S
        while len(self._history) < 3 * (int(steps.max()) + 2):
            self._step()
        history, whole = np.frombuffer(self._history).reshape(-1, 3), steps.astype(int)
        x, speed, dive = history[whole].T + (history[whole + 1] - history[whole]).T * (steps - whole)

        spec, road = self._spec, self._road
        slow, quick, sideways = np.sin(np.multiply.outer(time_s, self._sway_radps) + self._sway_phase).T
        sway = math.radians(spec.pitching_deg) * np.minimum(speed / 4, 1)  # It dies away at walking pace.
        bump = np.sin(math.pi * np.minimum(np.maximum((time_s - spec.bump_at_s) / spec.bump_s, 0), 1)) ** 2
        pitch = dive + sway * (0.65 * slow + 0.35 * quick) + math.radians(spec.bump_deg) * bump
        yaw, slope = road.heading(x), road.slope(x)
        position = (x, road.centre_y(x) + self.offset_m, road.height(x))
        roll = 0.2 * sway * sideways - np.arctan(slope * np.sin(yaw))
        return position, roll, pitch - np.arctan(slope * np.cos(yaw)), yaw

    def world_from_base(self, time_s: np.ndarray | float) -> np.ndarray:
        return pose(*self.state(time_s))
