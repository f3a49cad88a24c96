"""Inverse perspective mapping: between frame pixels and the road plane that the camera is thought to see."""

import math
from dataclasses import dataclass

import numpy as np

from crosswalk_tracker.core.observation import RoadPlane
from perception_io.errors import InputError
from perception_io.messages.calibration import CameraModel

MIN_HEIGHT_M, MAX_HEIGHT_M = 0.2, 15.0  # From a small robot to a mast.
MAX_TILT_RAD, MAX_ROLL_RAD = math.radians(60), math.radians(25)  # Confused axes give 90 degrees.


@dataclass(frozen=True)
class Ground:
    """The ground frame lies on the road below the camera: x where the camera looks, y left, z up."""

    camera: CameraModel
    ground_from_camera: np.ndarray
    """3 x 3."""
    base_from_ground: np.ndarray
    """4 x 4."""
    height_m: float
    pitch_sigma_rad: float

    @classmethod
    def under(
        cls, camera: CameraModel, base_from_camera: np.ndarray, mount_sigma_rad: float, road: RoadPlane
    ) -> "Ground":
        up = np.array([-road.slope_x, -road.slope_y, 1.0])
        length = math.sqrt(up @ up)
        up /= length
        rotation, position = base_from_camera[:3, :3], base_from_camera[:3, 3]
        height_m = float(up @ position) - road.height_m / length
        _check_mount(up @ rotation, height_m)

        forward = rotation[:, 2] - up * (up @ rotation[:, 2])
        forward /= math.sqrt(forward @ forward)
        left = up[[1, 2, 0]] * forward[[2, 0, 1]] - up[[2, 0, 1]] * forward[[1, 2, 0]]  # np.cross is slower.
        base_from_ground = np.eye(4)
        base_from_ground[:3] = np.array([forward, left, up, position - height_m * up]).T
        sigma = math.hypot(road.slope_sigma, mount_sigma_rad)
        return cls(camera, base_from_ground[:3, :3].T @ rotation, base_from_ground, height_m, sigma)

    @property
    def focal_px(self) -> float:
        return float(self.camera.matrix[1, 1])

    @property
    def yaw_rad(self) -> float:
        """Of the ground frame in the base frame."""
        return math.atan2(self.base_from_ground[1, 0], self.base_from_ground[0, 0])

    def to_sight(self, uv: np.ndarray) -> np.ndarray:
        """For pixels (..., 2), how far their rays go left and down per metre forward.

        Straight lines on the road are straight here too, and a pitch error only shifts `down`.
        """
        rays = self.camera.rays(uv.reshape(-1, 2)) @ self.ground_from_camera.T
        return (rays[:, 1:] * (1, -1) / np.maximum(rays[:, :1], 1e-6)).reshape(uv.shape)

    def to_pixels(self, x_m: np.ndarray, y_m: np.ndarray, pitch_rad: float = 0.0) -> np.ndarray:
        """The pixels (..., 2) of points on a road that rises by `pitch_rad`; NaN where not imaged."""
        points = np.empty((*np.broadcast(x_m, y_m).shape, 3))
        points[..., 0], points[..., 1], points[..., 2] = x_m, y_m, pitch_rad * x_m - self.height_m
        pixels = self.camera.project(points.reshape(-1, 3) @ self.ground_from_camera)
        return pixels.reshape(*points.shape[:-1], 2)


def _check_mount(up: np.ndarray, height_m: float) -> None:
    """Refuse a mount from which no distance would be right. `up` is in the optical frame."""
    if abs(up[2]) > math.sin(MAX_TILT_RAD):
        raise InputError(
            "the camera's z axis is near vertical: give its optical frame (z forward, x right, y down), "
            "not its body frame (x forward, y left, z up)"
        )
    if abs(math.atan2(up[0], -up[1])) > MAX_ROLL_RAD:
        raise InputError(
            "the camera's image is not upright: its optical frame must have z forward, x right and y down"
        )
    if not MIN_HEIGHT_M <= height_m <= MAX_HEIGHT_M:
        raise InputError(f"the camera is {height_m:.2f} m above the road: check the height of its mount")
