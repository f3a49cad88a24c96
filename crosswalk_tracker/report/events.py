"""What the report and the viewer are fed with. They keep references, so an event must never be changed."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from crosswalk_tracker.core.observation import Observation
from crosswalk_tracker.pipeline.rig import Rig
from crosswalk_tracker.tracking.estimate import Estimate, ahead_m
from perception_io.clouds import cloud_records, decode_cloud
from perception_io.errors import InputError
from perception_io.ros.diagnostics import Run


class Overlay(NamedTuple):
    sensor: str
    stamp_ns: int
    draw: Callable[[], np.ndarray]
    """Called only for the pictures that are shown."""


class Points(NamedTuple):
    """Labelled points in the base frame, with their colours as 0xRRGGBB."""

    stamp_ns: int
    xyz: np.ndarray
    rgb: np.ndarray

    @classmethod
    def of(cls, cloud: Any, sensor: str, rig: Rig) -> "Points":
        """From a labelled PointCloud2. There are none while the sensor's mount is unknown."""
        scan, rgb = decode_cloud(cloud), cloud_records(cloud)["rgb"].ravel().view(np.uint32)
        try:
            mount = rig.base_from(sensor, scan.frame_id).astype(np.float32)
        except InputError:
            return cls(scan.stamp_ns, scan.xyz[:0], rgb[:0])
        return cls(scan.stamp_ns, scan.xyz @ mount[:3, :3].T + mount[:3, 3], rgb)


Shown = Estimate | Observation | Run | Overlay | Points


def measured_m(observation: Observation, front_offset_m: float) -> list[float]:
    """Distances to the detections ahead. One whose near edge is hidden is only a bound, and is left out."""
    whole = (found for found in observation.detections if math.isfinite(found.near_sigma_m))
    return [distance_m for found in whole if (distance_m := ahead_m(found, front_offset_m)) is not None]
