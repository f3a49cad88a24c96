"""What a detector does with one message, the same in a live worker and on the virtual clock."""

import time
import zlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from crosswalk_tracker.camera import detector as camera
from crosswalk_tracker.camera.overlay import draw
from crosswalk_tracker.core.ego import CREEP_MPS
from crosswalk_tracker.core.observation import Observation
from crosswalk_tracker.lidar import detector as lidar
from crosswalk_tracker.pipeline.state import VehicleState
from crosswalk_tracker.schedule.table import NS_PER_MS, Row
from perception_io.clouds import decode_cloud
from perception_io.errors import InputError
from perception_io.messages.images import decode_image
from perception_io.messages.readings import Frame, Scan

FROZEN_NS = 500_000_000  # Drivers repeat a frame now and then, but not for this long.


@dataclass(frozen=True)
class Result:
    """All that one run of a task produces."""

    observation: Observation | None
    """None if `work` is for a later stage to finish."""
    reading: Frame | Scan | None = None
    """The decoded message. A task that starts at a later stage has none."""
    work: camera.Work | None = None
    """What a camera's stages found."""
    stage_ms: dict[str, float] = field(default_factory=dict)

    @property
    def frame(self) -> Frame | None:
        return self.reading if isinstance(self.reading, Frame) else None

    def overlay(self) -> np.ndarray:
        """The frame with what was found in it."""
        assert self.frame and self.work
        return draw(self.frame.pixels, self.work)


class DetectorTask(ABC):
    def __init__(self, row: Row, state: VehicleState) -> None:
        self._row, self._state = row, state
        self._offset_ns = state.settings.sensor(row.sensor).time_offset_ns
        self._freeze = _FreezeMonitor()

    @abstractmethod
    def warm_up(self) -> None:
        """Load or compile the kernels, so that the first message is as quick as any."""

    @abstractmethod
    def run(self, given: Any) -> Result:
        """Process a message, or an earlier stage's work. A bad message raises `InputError`."""


class CameraTask(DetectorTask):
    def warm_up(self) -> None:
        camera.warm_up()

    def run(self, given: Any) -> Result:
        row, stopwatch = self._row, _Stopwatch()
        frame, work = None, given
        if not row.first_stage:
            frame = decode_image(given)
            frame = replace(frame, stamp_ns=frame.stamp_ns + self._offset_ns)
            work = self._start(frame)
            stopwatch.lap("decode")
        for stage in camera.STAGES[row.first_stage : row.next_stage]:
            work = stage(work)
            stopwatch.lap(stage.__name__)
        return Result(None if row.next_stage else work.observation(), frame, work, stopwatch.laps_ms)

    def _start(self, frame: Frame) -> camera.Work:
        sensor, state, (height, width) = self._row.sensor, self._state, frame.pixels.shape[:2]
        try:
            if self._freeze.is_frozen(frame.stamp_ns, frame.pixels):
                raise InputError("the picture is frozen")
            lens = state.rig.camera(sensor, width, height)
            mount = state.rig.base_from(sensor, frame.frame_id)
        except InputError as error:
            return camera.Work(sensor, frame.stamp_ns, state.settings.camera, None, blind_reason=str(error))
        return camera.start(sensor, frame, state.settings.camera, lens, mount, state.road, state.ego)


class LidarTask(DetectorTask):
    def __init__(self, row: Row, state: VehicleState) -> None:
        super().__init__(row, state)
        self._detector = lidar.LidarDetector(row.sensor, state.settings.lidar)

    def warm_up(self) -> None:
        lidar.warm_up()

    def run(self, given: Any) -> Result:
        stopwatch, scan = _Stopwatch(), decode_cloud(given)
        scan = replace(scan, stamp_ns=scan.stamp_ns + self._offset_ns)
        stopwatch.lap("decode")
        observation = self._observe(scan)
        stopwatch.lap("detect")
        return Result(observation, scan, stage_ms=stopwatch.laps_ms)

    def _observe(self, scan: Scan) -> Observation:
        sensor, state = self._row.sensor, self._state
        motion = state.ego.at(scan.stamp_ns)
        is_moving = motion is not None and abs(motion.velocity_mps) > CREEP_MPS
        try:
            # A simulated LiDAR that stands still repeats its scan, and is right to.
            if self._freeze.is_frozen(scan.stamp_ns, scan.xyz) and is_moving:
                raise InputError("the scan is frozen while the vehicle moves")
            mount = state.rig.base_from(sensor, scan.frame_id)
        except InputError as error:
            return Observation(sensor, scan.stamp_ns, view=None, blind_reason=str(error))
        if sensor in state.road_points:
            self._detector.use_road_points(state.road_points[sensor])
        return self._detector.observe(scan, mount, state.ego)


def make_task(row: Row, state: VehicleState) -> DetectorTask:
    return (CameraTask if row.task == "camera" else LidarTask)(row, state)


class _FreezeMonitor:
    """Notices a driver that sends one reading again and again. A live sensor's noise never repeats."""

    def __init__(self) -> None:
        self._checksum, self._since_ns = -1, 0

    def is_frozen(self, stamp_ns: int, values: np.ndarray) -> bool:
        samples = 16 if values[:1].size > 16 else 1024  # Scanlines of a picture, or points of a scan.
        checksum = zlib.crc32(values[:: max(1, len(values) // samples)].tobytes())
        if checksum != self._checksum or stamp_ns < self._since_ns:
            self._checksum, self._since_ns = checksum, stamp_ns
        return stamp_ns - self._since_ns >= FROZEN_NS


class _Stopwatch:
    def __init__(self) -> None:
        self.laps_ms: dict[str, float] = {}
        self._last_ns = time.perf_counter_ns()

    def lap(self, name: str) -> None:
        start_ns, self._last_ns = self._last_ns, time.perf_counter_ns()
        self.laps_ms[name] = (self._last_ns - start_ns) / NS_PER_MS
