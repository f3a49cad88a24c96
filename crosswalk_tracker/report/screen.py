"""What the report and the viewer are both fed with, from the virtual clock or from live nodes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from crosswalk_tracker.camera.detector import Work
from crosswalk_tracker.camera.overlay import draw
from crosswalk_tracker.core.observation import Observation
from crosswalk_tracker.tracking.estimate import Estimate, ahead_m
from perception_io.messages.readings import Frame


class Overlay(NamedTuple):
    sensor: str
    stamp_ns: int
    draw: Callable[[], np.ndarray]
    """Called only for the pictures that are shown."""


def measured_m(observation: Observation, front_offset_m: float) -> list[float]:
    """Distances to the detections ahead. One whose near edge is hidden is only a bound, and is left out."""
    whole = (found for found in observation.detections if math.isfinite(found.near_sigma_m))
    return [distance_m for found in whole if (distance_m := ahead_m(found, front_offset_m)) is not None]


class Screen(ABC):
    """It may keep references, so what it is given must not be changed afterwards."""

    @abstractmethod
    def add_estimate(self, estimate: Estimate) -> None: ...

    @abstractmethod
    def add_observation(self, observation: Observation) -> None: ...

    @abstractmethod
    def add_execution(self, row: str, start_ns: int, end_ns: int) -> None:
        """Times count from the schedule's epoch."""

    @abstractmethod
    def add_overlay(self, overlay: Overlay) -> None: ...

    @abstractmethod
    def add_points(self, stamp_ns: int, xyz: np.ndarray, rgb: np.ndarray) -> None:
        """Labelled points in the base frame, with their colours as 0xRRGGBB."""

    def add_frame(self, frame: Frame, work: Work) -> None:
        self.add_overlay(Overlay(work.sensor, frame.stamp_ns, partial(draw, frame.pixels, work)))
