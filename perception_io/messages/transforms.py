"""Rigid transforms as 4 x 4 arrays named `a_from_b`, and the tree of static ones."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from perception_io.errors import InputError
from perception_io.messages.headers import frame_name

OPTICAL = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
"""body_from_optical: from z forward, x right, y down to x forward, y left, z up."""
OPTICAL.flags.writeable = False


def vector(xyz: Any) -> np.ndarray:
    return np.array([xyz.x, xyz.y, xyz.z], np.float64)


def pose_matrix(xyz: ArrayLike, rpy_rad: ArrayLike) -> np.ndarray:
    """parent_from_child for a position and URDF's roll, pitch and yaw about the fixed axes."""
    return _matrix(np.asarray(xyz), Rotation.from_euler("xyz", rpy_rad))


def rigid_transform(translation: Any, rotation: Any) -> np.ndarray:
    """parent_from_child for a message's vector and quaternion."""
    xyz, xyzw = vector(translation), np.array([rotation.x, rotation.y, rotation.z, rotation.w], np.float64)
    if not (np.isfinite(xyz).all() and 1e-3 < np.abs(xyzw).max() < 1e3):
        raise InputError("the pose is not finite, or its quaternion is not a rotation")
    return _matrix(xyz, Rotation.from_quat(xyzw))


def _matrix(xyz: np.ndarray, rotation: Rotation) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation.as_matrix(), xyz
    return matrix


class StaticTransforms:
    """Every link seen so far. As in tf2, a frame has one parent, and a later link replaces an earlier."""

    def __init__(self) -> None:
        self._links: dict[str, tuple[str, np.ndarray]] = {}

    def add(self, tf_message: Any) -> None:
        """Take a `tf2_msgs/TFMessage`. A bad link is refused after the good ones have been kept."""
        refused = []
        for link in tf_message.transforms:
            parent, child = frame_name(link.header.frame_id), frame_name(link.child_frame_id)
            try:
                parent_from_child = rigid_transform(link.transform.translation, link.transform.rotation)
                self._links[child] = parent, parent_from_child
            except InputError as error:
                refused.append(f"transform from {parent!r} to {child!r}: {error}")
        if refused:
            raise InputError(refused[0])

    @property
    def frames(self) -> set[str]:
        return {*self._links, *(parent for parent, _ in self._links.values())}

    def lookup(self, target: str, source: str) -> np.ndarray:
        """target_from_source."""
        above_target = self._ancestors(frame_name(target))
        for frame, frame_from_source in self._ancestors(frame_name(source)).items():
            if frame in above_target:
                return np.linalg.inv(above_target[frame]) @ frame_from_source
        known = f"known frames: {', '.join(sorted(self.frames))}" if self._links else "none has been received"
        raise InputError(f"no static transform from {source!r} to {target!r} ({known})")

    def _ancestors(self, frame: str) -> dict[str, np.ndarray]:
        """ancestor_from_frame for the frame itself and everything above it, nearest first."""
        chain = {frame: np.eye(4)}
        while frame in self._links and self._links[frame][0] not in chain:
            parent, parent_from_child = self._links[frame]
            chain[parent] = parent_from_child @ chain[frame]
            frame = parent
        return chain
