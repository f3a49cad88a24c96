"""What a detector row does with one message, the same in a live node and on the virtual clock."""

import dataclasses
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from crosswalk_tracker.camera import detector as camera
from crosswalk_tracker.camera.overlay import draw
from crosswalk_tracker.core.ego import CREEP_MPS, EgoMotion
from crosswalk_tracker.core.observation import Observation, RoadPlane
from crosswalk_tracker.lidar import detector as lidar
from crosswalk_tracker.pipeline.frozen import FreezeWatch
from crosswalk_tracker.pipeline.rig import Rig
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.schedule.table import NS_PER_MS, Row
from perception_io.clouds import decode_cloud
from perception_io.errors import InputError
from perception_io.messages.images import decode_image
from perception_io.messages.readings import Frame, Scan

ROAD_LABELS = (40, 60)  # road and lane marking


class DetectorTask(ABC):
    def __init__(self, settings: Settings, row: Row, rig: Rig, ego: EgoMotion) -> None:
        self.settings, self.row, self.rig, self.ego = settings, row, rig, ego
        self.road: RoadPlane | None = None
        """The newest plane from any LiDAR, which the caller keeps up to date."""
        self.stage_ms: dict[str, float] = {}
        """How long each stage of the last run took."""
        self.reading: Frame | Scan | None = None
        """The last message, decoded. A row that starts at a later stage has none."""
        self.work: camera.Work | None = None
        """What a camera's stages found in it."""
        self._frozen = FreezeWatch()
        self._offset_ns = round(settings.sensor(row.sensor).time_offset_ms * NS_PER_MS)

    @abstractmethod
    def warm_up(self) -> None:
        """Load or compile the kernels, so that the first message is as quick as any."""

    @abstractmethod
    def run(self, given: Any) -> Observation | camera.Work:
        """Process a message, or an earlier stage's work. A bad message raises `InputError`."""

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        start_ns = time.perf_counter_ns()
        yield
        self.stage_ms[stage] = (time.perf_counter_ns() - start_ns) / NS_PER_MS

    def _blind(self, stamp_ns: int, reason: object) -> Observation:
        return Observation(self.row.sensor, stamp_ns, view=None, blind_reason=str(reason))


class CameraTask(DetectorTask):
    def warm_up(self) -> None:
        camera.warm_up()

    def run(self, given: Any) -> Observation | camera.Work:
        self.reading = self.work = None
        work = given if self.row.first_stage else self._start(given)
        if isinstance(work, Observation):
            return work
        for stage in camera.STAGES[self.row.first_stage : self.row.next_stage]:
            with self._timed(stage.__name__):
                work = stage(work)
        self.work = work
        return work if self.row.next_stage else work.observation()

    def overlay(self) -> np.ndarray | None:
        """The last frame with what was found in it."""
        return draw(self.reading.pixels, self.work) if isinstance(self.reading, Frame) and self.work else None

    def _start(self, message: Any) -> Observation | camera.Work:
        with self._timed("decode"):
            frame = decode_image(message)
        self.reading = frame = dataclasses.replace(frame, stamp_ns=frame.stamp_ns + self._offset_ns)
        if self._frozen.check(frame.stamp_ns, frame.pixels):
            return self._blind(frame.stamp_ns, "the picture is frozen")
        sensor, (height, width) = self.row.sensor, frame.pixels.shape[:2]
        try:
            lens, mount = self.rig.camera(sensor, width, height), self.rig.base_from(sensor, frame.frame_id)
        except InputError as error:
            return self._blind(frame.stamp_ns, error)
        return camera.start(sensor, frame, self.settings.camera, lens, mount, self.road, self.ego)


class LidarTask(DetectorTask):
    def __init__(self, settings: Settings, row: Row, rig: Rig, ego: EgoMotion) -> None:
        super().__init__(settings, row, rig, ego)
        self.detector = lidar.LidarDetector(row.sensor, settings.lidar)

    def warm_up(self) -> None:
        lidar.warm_up()

    def run(self, given: Any) -> Observation:
        with self._timed("decode"):
            self.reading = scan = self._corrected(decode_cloud(given))
        # A simulated LiDAR that stands still repeats its scan, and is right to.
        state = self.ego.at(scan.stamp_ns)
        if self._frozen.check(scan.stamp_ns, scan.xyz) and state and abs(state.velocity_mps) > CREEP_MPS:
            return self._blind(scan.stamp_ns, "the scan is frozen while the vehicle moves")
        try:
            mount = self.rig.base_from(self.row.sensor, scan.frame_id)
        except InputError as error:
            return self._blind(scan.stamp_ns, error)
        with self._timed("detect"):
            return self.detector.observe(scan, mount, self.ego)

    def use_labels(self, scan: Scan, labels: np.ndarray) -> None:
        """Take the road surface from a scan that segmentation has labelled with SemanticKITTI ids."""
        road = np.isin(labels, ROAD_LABELS)
        self.detector.use_road_points(self._corrected(Scan(scan.stamp_ns, scan.frame_id, scan.xyz[road])))

    def _corrected(self, scan: Scan) -> Scan:
        return dataclasses.replace(scan, stamp_ns=scan.stamp_ns + self._offset_ns)


def make_task(settings: Settings, row: Row, rig: Rig, ego: EgoMotion) -> DetectorTask:
    return (CameraTask if row.task == "camera" else LidarTask)(settings, row, rig, ego)
