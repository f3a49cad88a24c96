"""What a detector tells the tracker about one frame or scan.

Everything is in the base frame at the sensor's stamp: x forward, y left, z up.
"""

import math
from dataclasses import dataclass

CAMERA_STAGES = ("reduce", "find_segments", "pair_edges", "group_stripes", "check_groups", "locate")
"""The steps from a frame to its observation, in order. A schedule may split them among workers."""


@dataclass(frozen=True)
class Detection:
    """The visible part of one crossing, as a parallelogram on the road.

    The near edge is the line through the stripe ends closest to the sensor.
    """

    x_m: float
    y_m: float
    """With `x_m`, the middle of the visible part of the near edge."""
    heading_rad: float
    """Normal of the near edge, pointing into the crossing; 0 for a crossing square ahead."""
    stripe_rad: float
    """Direction of the stripes, which differs from `heading_rad` on a skewed crossing."""
    width_m: float
    """Along the near edge."""
    depth_m: float
    """From the near to the far edge, along `heading_rad`."""
    near_sigma_m: float
    """Of the near edge along `heading_rad`. Infinite if it is hidden or cut off, and so only a bound."""
    far_sigma_m: float
    """The same for the far edge."""
    heading_sigma_rad: float
    score: float
    """From 0 to 1: how sure the detector is that this is a crossing."""
    right_end_seen: bool = False
    left_end_seen: bool = False
    """Whether bare road was seen beyond that end. If not, the crossing may go on out of sight."""


@dataclass(frozen=True)
class View:
    """The sector of road in which the sensor would have found a crossing."""

    near_m: float
    far_m: float
    right_rad: float = -math.pi / 2
    left_rad: float = math.pi / 2
    max_turn_rad: float = math.pi / 2
    """The largest angle between the line of sight and the stripes at which it finds them."""


@dataclass(frozen=True)
class RoadPlane:
    """The road ahead: z = height_m + slope_x * x + slope_y * y."""

    stamp_ns: int
    height_m: float
    slope_x: float
    slope_y: float
    slope_sigma: float


@dataclass(frozen=True)
class Observation:
    """One processed frame. A sensor either has a view, or is blind and says why."""

    sensor: str
    stamp_ns: int
    view: View | None
    detections: tuple[Detection, ...] = ()
    blind_reason: str = ""
    road: RoadPlane | None = None
    """Measured by a LiDAR; cameras use it for pitch compensation."""
