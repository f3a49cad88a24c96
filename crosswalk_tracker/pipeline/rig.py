"""Where each sensor sits and how each camera sees: from messages, unless a parameter replaces them.

Nothing here is ever guessed. What is missing raises an error that names the parameter to set.
"""

import dataclasses
import re
from typing import Any

import numpy as np

from crosswalk_tracker.pipeline.sensor_settings import Sensor
from crosswalk_tracker.pipeline.settings import Settings
from perception_io.errors import InputError
from perception_io.messages.calibration import CameraModel, decode_camera_info
from perception_io.messages.headers import frame_name
from perception_io.messages.motion import decode_motion
from perception_io.messages.readings import Motion
from perception_io.messages.transforms import OPTICAL, StaticTransforms, pose_matrix
from perception_io.recordings.calibration_files import read_calibration

STEEPEST_AXIS = 0.7  # no road camera looks up by 45 degrees, but the z axis of its body frame does
WORLD_FRAMES = ("odom", "map", "world", "earth")
FRAME_WORDS = {"camera": "optical", "lidar": "lidar|velodyne|ouster|hesai|pandar|livox"}


class Rig:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._kinds = settings.sensor_kinds()
        self._base = frame_name(settings.base_frame)
        self._transforms = StaticTransforms()
        self._infos: dict[str, Any] = {}
        self._given = {name: _given_camera(settings.sensor(name)) for name in self._kinds}

    def add_transforms(self, message: Any) -> None:
        self._transforms.add(message)

    def add_camera_info(self, sensor: str, message: Any) -> None:
        self._infos[sensor] = message

    def base_from(self, sensor: str, frame_id: str) -> np.ndarray:
        """The sensor's mount; for a camera, that of its optical frame."""
        is_camera = self._kinds[sensor] == "camera"
        if mount := self.settings.sensor(sensor).mount:
            base_from_body = pose_matrix(mount.xyz_m, np.radians(mount.rpy_deg))
            return base_from_body @ OPTICAL if is_camera else base_from_body
        frame_id = frame_id or self._unnamed_frame(sensor)
        try:
            base_from_sensor = self._transforms.lookup(self._base, frame_id)
        except InputError as error:
            raise InputError(f"{error}; set base_frame or sensors.{sensor}.mount") from None
        if is_camera and base_from_sensor[2, 2] > STEEPEST_AXIS:
            raise InputError(
                f"the z axis of {frame_id!r} points up, but an image's frame has z forward, x right and "
                f"y down; name the optical frame in the header, or set sensors.{sensor}.mount"
            )
        return base_from_sensor

    def camera(self, sensor: str, width: int, height: int) -> CameraModel:
        """The lens model for an image of this size."""
        settings = self.settings.sensor(sensor)
        if settings.hfov_deg:
            return CameraModel.from_fov(width, height, settings.hfov_deg)
        if given := self._given[sensor]:
            return given.for_image(width, height)
        try:
            if sensor not in self._infos:
                raise InputError("no CameraInfo has arrived")
            return decode_camera_info(self._infos[sensor], settings.is_rectified).for_image(width, height)
        except InputError as error:
            raise InputError(f"{error}; set sensors.{sensor}.calibration_file") from None

    def base_motion(self, message: Any) -> Motion:
        """An Odometry or TwistStamped message as the motion of the base frame."""
        motion = decode_motion(message)
        if motion.child_frame_id in ("", self._base):
            return motion
        if motion.odom_from_child is None and motion.child_frame_id in WORLD_FRAMES:
            forward_mps = np.array([np.linalg.norm(motion.linear_mps), 0, 0])
            return dataclasses.replace(motion, child_frame_id=self._base, linear_mps=forward_mps)
        try:
            base_from_child = self._transforms.lookup(self._base, motion.child_frame_id)
        except InputError as error:
            raise InputError(f"odometry is not used: {error}; set base_frame") from None
        rotation, child_m = base_from_child[:3, :3], base_from_child[:3, 3]
        angular_radps = rotation @ motion.angular_radps
        pose = motion.odom_from_child
        return dataclasses.replace(
            motion,
            child_frame_id=self._base,
            linear_mps=rotation @ motion.linear_mps - np.cross(angular_radps, child_m),
            angular_radps=angular_radps,
            odom_from_child=None if pose is None else pose @ np.linalg.inv(base_from_child),
        )

    def _unnamed_frame(self, sensor: str) -> str:
        """The frame of a sensor whose headers name none, if its CameraInfo or the frames' names settle it."""
        if sensor in self._infos and (named := frame_name(self._infos[sensor].header.frame_id)):
            return named
        kind = self._kinds[sensor]
        fitting = [frame for frame in self._transforms.frames if re.search(FRAME_WORDS[kind], frame.lower())]
        if len(fitting) != 1 or list(self._kinds.values()).count(kind) > 1:
            raise InputError(f"its header names no frame; set sensors.{sensor}.mount")
        return fitting[0]


def _given_camera(sensor: Sensor) -> CameraModel | None:
    if sensor.calibration_file:
        return read_calibration(sensor.calibration_file, sensor.is_rectified)
    if given := sensor.calibration:
        matrix, distortion = np.reshape(given.k, (3, 3)), () if sensor.is_rectified else given.d
        return CameraModel(given.width, given.height, matrix, given.distortion_model, distortion)
    return None
