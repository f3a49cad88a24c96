"""Settings of one sensor: its topics, its clock, and what replaces /tf_static and CameraInfo."""

import re
from pathlib import Path
from typing import Literal

from pydantic import Field, model_validator

from perception_io.errors import InputError
from perception_io.settings.group import Group


class Mount(Group):
    """A sensor's pose in the base frame. A camera at rpy 0 looks along +x, upright."""

    xyz_m: tuple[float, float, float] = Field(description="Position: forward, left, up.")
    rpy_deg: tuple[float, float, float] = Field(
        (0.0, 0.0, 0.0), description="Roll, pitch (down is positive) and yaw (left is positive)."
    )


class Calibration(Group):
    """A camera's intrinsics, with the meaning that they have in CameraInfo."""

    width: int = Field(gt=0, description="Width of the calibrated image, in pixels.")
    height: int = Field(gt=0, description="Height of the calibrated image, in pixels.")
    k: tuple[float, ...] = Field(min_length=9, max_length=9, description="The camera matrix, row by row.")
    d: tuple[float, ...] = Field((), description="Distortion coefficients.")
    distortion_model: Literal["plumb_bob", "rational_polynomial", "equidistant"] = Field(
        "plumb_bob", description="What the coefficients mean."
    )


class Sensor(Group):
    topic: str = Field("", description="Image or cloud topic. In a bag it is found by type.")
    time_offset_ms: float = Field(
        0.0, description="Added to the sensor's stamps: -100 for a camera that stamps 100 ms late."
    )
    mount: Mount | None = Field(None, description="Replaces the static transform to the base frame.")
    info_topic: str = Field("", description="CameraInfo topic; by default the one beside the image topic.")
    rectified: bool | None = Field(
        None, description="Whether the images are undistorted already; by default, if the topic says `rect`."
    )
    calibration: Calibration | None = Field(None, description="Replaces CameraInfo.")
    calibration_file: Path | None = Field(None, description="ROS or OpenCV file that replaces CameraInfo.")
    hfov_deg: float | None = Field(
        None,
        ge=5,
        le=170,
        description="Horizontal field of view of an undistorted lens; replaces CameraInfo.",
    )

    @model_validator(mode="after")
    def _one_calibration(self) -> "Sensor":
        if sum(given is not None for given in (self.calibration, self.calibration_file, self.hfov_deg)) > 1:
            raise InputError("give only one of calibration, calibration_file and hfov_deg")
        return self

    @property
    def time_offset_ns(self) -> int:
        return round(self.time_offset_ms * 1_000_000)

    @property
    def has_lens(self) -> bool:
        """Whether a parameter replaces CameraInfo."""
        return bool(self.calibration or self.calibration_file or self.hfov_deg)

    @property
    def is_rectified(self) -> bool:
        return (
            bool(re.search(r"[/_]rect(ified)?([/_]|$)", self.topic))
            if self.rectified is None
            else self.rectified
        )
