"""A flat road drawn by casting rays, with no code of the detector's, so that truth is exact."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from crosswalk_tracker.camera import detector
from crosswalk_tracker.camera.settings import CameraSettings
from perception_io.messages.calibration import CameraModel
from perception_io.messages.readings import Frame

WIDTH, HEIGHT, FOCAL_PX, HEIGHT_M = 960, 540, 800.0, 1.5
MATRIX = np.array([[FOCAL_PX, 0, (WIDTH - 1) / 2], [0, FOCAL_PX, (HEIGHT - 1) / 2], [0, 0, 1]])
LEVEL = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])
FINE = 4
"""Rays a scanline: a stripe's end must be true to a fraction of a pixel."""


@dataclass
class Road:
    """The base frame's origin is on the road below the camera."""

    distortion: tuple = ()

    @staticmethod
    def zebra(near_m, depth_m=4.0, stripe_m=0.5, period_m=1.0, count=8, turn_deg=0.0, skew_deg=0.0):
        def painted(x, y):
            point = (x - near_m + 1j * y) * np.exp(-1j * math.radians(turn_deg))
            along, across = point.real - math.tan(math.radians(skew_deg)) * point.imag, point.imag
            across = across + ((count - 1) * period_m + stripe_m) / 2
            return (
                (along > 0)
                & (along < depth_m)
                & (across > 0)
                & (across < count * period_m)
                & (across % period_m < stripe_m)
            )

        return painted

    @staticmethod
    def lanes(x, y):
        return (np.abs(np.abs(y) - 1.75) < 0.08) & (x < 60)

    def picture(self, *paints, pitch_deg=0.0, paint=190, road=90):
        """Grey pixels. The camera really looks down by `pitch_deg`, whatever its mount says."""
        u, v = np.meshgrid(np.arange(WIDTH), (np.arange(HEIGHT * FINE) + 0.5) / FINE - 0.5)
        right, down = (u - MATRIX[0, 2]) / FOCAL_PX, (v - MATRIX[1, 2]) / FOCAL_PX
        seen = right, down
        for _ in range(8 * len(self.distortion)):
            scale = 1 + self.distortion[0] * (right**2 + down**2)
            right, down = seen[0] / scale, seen[1] / scale
        cos, sin = math.cos(math.radians(pitch_deg)), math.sin(math.radians(pitch_deg))
        on_road = sin + down * cos > 0.005
        reach = HEIGHT_M / (sin + down * cos)[on_road]
        x, y = reach * (cos - down[on_road] * sin), -reach * right[on_road]
        grey = np.full(u.shape, 215, np.float32)
        grey[on_road] = np.where(sum((painted(x, y) for painted in paints), np.zeros_like(x)), paint, road)
        grey = cv2.GaussianBlur(cv2.resize(grey, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA), (0, 0), 0.6)
        return np.clip(grey + np.random.default_rng(0).normal(0, 1.5, grey.shape), 0, 255).astype(np.uint8)

    @staticmethod
    def scanline(distance_m):
        return round(MATRIX[1, 2] + FOCAL_PX * HEIGHT_M / distance_m)

    @staticmethod
    def mount(yaw_deg=0.0):
        base_from_camera = np.eye(4)
        base_from_camera[:3, :3] = Rotation.from_euler("z", yaw_deg, degrees=True).as_matrix() @ LEVEL
        base_from_camera[2, 3] = HEIGHT_M
        return base_from_camera

    def start(self, pixels, mount=None, plane=None, ego=None, **settings):
        lens = CameraModel(WIDTH, HEIGHT, MATRIX, distortion=self.distortion).for_image(*pixels.shape[1::-1])
        mount = self.mount() if mount is None else mount
        return detector.start(
            "camera", Frame(10**9, "", pixels), CameraSettings(**settings), lens, mount, plane, ego
        )

    def observe(self, pixels, **given):
        return detector.finish(self.start(pixels, **given)).observation()

    @staticmethod
    def crosswalks(pixels):
        """With no calibration."""
        return detector.finish(detector.start("camera", Frame(0, "", pixels), CameraSettings())).crosswalks


@pytest.fixture
def road():
    return Road()
