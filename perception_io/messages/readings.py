"""What sensors deliver, once decoded: arrays and integer nanoseconds, with no ROS type left."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Scan:
    """A point cloud in its sensor's frame and input order. Arrays may be read-only, strided views."""

    stamp_ns: int
    frame_id: str
    xyz: np.ndarray
    """N x 3 float32, in metres. Misses keep their place, as NaN, Inf or the origin."""
    intensity: np.ndarray | None = None
    """N float32 on the driver's own scale."""
    time_s: np.ndarray | None = None
    """N float32: when each point was measured, relative to the stamp."""

    def points(self) -> np.ndarray:
        """A contiguous N x 4 copy with the intensity last, or N x 3 where there is none."""
        return np.stack([*self.xyz.T, *([] if self.intensity is None else [self.intensity])], axis=1)


@dataclass(frozen=True)
class Frame:
    """A camera image."""

    stamp_ns: int
    frame_id: str
    pixels: np.ndarray
    """uint8, height x width (grey) or height x width x 3 (BGR). May be a read-only view."""


@dataclass(frozen=True)
class Motion:
    """A sample of ego motion. Odometry has a pose; a bare twist has none."""

    stamp_ns: int
    frame_id: str
    """The fixed frame that the pose is given in."""
    child_frame_id: str
    """The moving frame, which the twist is given in. Empty if the message does not say."""
    linear_mps: np.ndarray
    angular_radps: np.ndarray
    odom_from_child: np.ndarray | None = None
    """4 x 4."""
