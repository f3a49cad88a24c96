"""Dead reckoning with the faults of wheel speeds and a gyro: a wrong scale, a drift and noise."""

import math

import numpy as np

from crosswalk_tracker.lab.simulation.vehicle import STEP_S, Vehicle, pose

SCALE_SIGMA = 0.007  # Tyre wear and pressure.
GYRO_BIAS_RADPS, GYRO_SIGMA_RADPS = math.radians(0.03), math.radians(0.15)
TILT_BIAS_RAD, TILT_SIGMA_RAD = math.radians(0.2), math.radians(0.03)
SPEED_SIGMA_MPS = 0.03


class Odometer:
    """Its frame is the world's at the start, and drifts from there. Read it in order of time."""

    def __init__(self, vehicle: Vehicle, planar: bool, rng: np.random.Generator) -> None:
        self._vehicle, self._rng = vehicle, rng
        self._upward = 0.0 if planar else 1.0
        self._scale = rng.normal(1, SCALE_SIGMA)
        self._drift_radps = rng.normal(0, GYRO_BIAS_RADPS)
        self._tilt_bias = rng.normal(0, TILT_BIAS_RAD, 2)
        self._true_position = np.array(vehicle.state(0.0)[0])
        self._position = self._true_position * (1, 1, self._upward)

    def read(self, time_s: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`odom_from_base`, and the linear and angular velocity in the base frame."""
        times_s = np.array([time_s, time_s + STEP_S])
        position, roll, pitch, yaw = self._vehicle.state(times_s)
        now, soon = pose(position, roll, pitch, yaw)
        change = now[:3, :3].T @ (soon - now)[:3] / STEP_S
        noise = self._rng.standard_normal(6)
        speed = math.hypot(*change[:, 3])
        linear = (change[:, 3] * (1, self._upward, self._upward)) * self._scale
        linear[0] += SPEED_SIGMA_MPS * noise[0] * (speed > 0)
        angular = change[(2, 0, 1), (1, 2, 0)] + GYRO_SIGMA_RADPS * noise[1:4] + (0, 0, self._drift_radps)

        drift = self._drift_radps * time_s
        dx, dy, dz = (now[:3, 3] - self._true_position) * self._scale
        cos, sin = math.cos(drift), math.sin(drift)
        self._position += (cos * dx - sin * dy, sin * dx + cos * dy, dz * self._upward)
        self._true_position = now[:3, 3]
        tilt = (self._tilt_bias + TILT_SIGMA_RAD * noise[4:] + (roll[0], pitch[0])) * self._upward
        odom_from_base = pose(tuple(self._position), tilt[0], tilt[1], yaw[0] + drift)
        return odom_from_base, linear, angular * (self._upward, self._upward, 1)
