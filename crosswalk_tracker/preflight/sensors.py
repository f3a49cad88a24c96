"""One camera or LiDAR: its transform, its calibration, and whether the real detector can see with it."""

import dataclasses
import statistics
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from crosswalk_tracker.core.observation import Observation
from crosswalk_tracker.pipeline.state import VehicleState
from crosswalk_tracker.pipeline.tasks import make_task
from crosswalk_tracker.preflight.camera_clock import CameraClock
from crosswalk_tracker.preflight.finding import Finding
from crosswalk_tracker.preflight.timing import TopicTiming
from crosswalk_tracker.schedule.table import NS_PER_MS, Row
from perception_io.clouds import decode_cloud
from perception_io.errors import InputError
from perception_io.messages.headers import NS_PER_S, stamp_ns
from perception_io.messages.images import decode_image
from perception_io.messages.readings import Frame, Scan

FIRST_INTERVAL_NS = NS_PER_S // 2  # Samples get rarer as a drive goes on, to cost a run little.
LONGEST_INTERVAL_NS = 10 * NS_PER_S
SLOWEST_HZ = 5.0
MAX_REASONS = 5


class SensorAudit(ABC):
    """What cameras and LiDARs have in common."""

    blind_fix = ""

    def __init__(self, name: str, state: VehicleState) -> None:
        settings, sensor = state.settings, state.settings.sensor(name)
        self.name, self.rig = name, state.rig
        self.timing = TopicTiming(name, sensor.topic, sensor.time_offset_ms, f"sensors.{name}.time_offset_ms")
        self._offset_ns = sensor.time_offset_ns
        self._max_delay_ns = round(settings.tracker.max_delay_ms * NS_PER_MS)
        self.task = make_task(Row.on_arrival(settings.sensor_kinds()[name], name), state)
        self._postponed: Any = None
        """The latest sample, if its transform or calibration was missing."""
        self.is_decodable = False
        self._samples = 0
        self._blind: Counter[str] = Counter()
        self._first_ns = self._next_sample_ns = -1

    def add(self, message: Any, arrival_ns: int) -> None:
        """Raises `InputError` for a message that cannot be decoded."""
        if self.timing.count == 0:
            self._first_ns = arrival_ns
        self.timing.add(arrival_ns, stamp_ns(message.header))
        if arrival_ns >= self._next_sample_ns:
            wait_ns = min(max(FIRST_INTERVAL_NS, (arrival_ns - self._first_ns) // 4), LONGEST_INTERVAL_NS)
            self._next_sample_ns = arrival_ns + wait_ns
            self._sample(message)

    def findings(self, end_ns: int) -> Iterator[Finding]:
        if self._postponed is not None and not self._samples:  # What was missing may have come since.
            self._sample(self._postponed)
        yield from self.timing.findings(end_ns, SLOWEST_HZ, self._max_delay_ns)
        yield from self._setup()
        for reason, count in self._blind.most_common():
            text = f"blind in {count} of {self._samples} samples: {reason}"
            yield Finding.of(
                "error" if 2 * count > self._samples else "warning", self.name, text, self.blind_fix
            )

    def _sample(self, message: Any) -> None:
        self._decode(message)
        self.is_decodable = True
        self._postponed = message if any(finding.level == "error" for finding in self._setup()) else None
        if self._postponed is None and (observation := self.task.run(message).observation):
            self._count(observation)

    def _count(self, observation: Observation) -> None:
        self._samples += 1
        if (reason := observation.blind_reason) and (reason in self._blind or len(self._blind) < MAX_REASONS):
            self._blind[reason] += 1

    def _mount(self, frame_id: str) -> tuple[Finding, np.ndarray | None]:
        try:
            mount = self.rig.base_from(self.name, frame_id)
        except InputError as error:
            return Finding.of("error", self.name, error, f"set sensors.{self.name}.mount"), None
        x_m, y_m, z_m = mount[:3, 3] + 0.0
        return Finding(
            "ok", self.name, f"mounted {x_m:.2f} m forward, {y_m:.2f} m left and {z_m:.2f} m up"
        ), mount

    @abstractmethod
    def _decode(self, message: Any) -> None:
        """Decode the message and keep it as the latest sample."""

    @abstractmethod
    def _setup(self) -> Iterator[Finding]:
        """What the latest sample says about the set-up."""


class CameraAudit(SensorAudit):
    blind_fix = "check the lens, the exposure and the driver, and that the mount points it at the road"
    ON_ARRIVAL_NS = 3 * NS_PER_MS  # Reading out a sensor takes longer than this.
    HARMLESS_OFFSET_S = 0.015  # 0.2 m at town speed.

    def __init__(self, name: str, state: VehicleState) -> None:
        super().__init__(name, state)
        self.clock = CameraClock()
        self._frame: Frame | None = None

    def add(self, message: Any, arrival_ns: int) -> None:
        super().add(message, arrival_ns)
        corrected_ns = stamp_ns(message.header) + self._offset_ns
        if self._samples and self._postponed is None and self.clock.wants(corrected_ns):
            frame = dataclasses.replace(decode_image(message), stamp_ns=corrected_ns)
            lens = self.rig.camera(self.name, *frame.pixels.shape[1::-1])
            self.clock.add_frame(frame, lens, self.rig.base_from(self.name, frame.frame_id))

    def clock_findings(self) -> Iterator[Finding]:
        if found := self.clock.estimate():
            size = f"{abs(found.offset_s) * 1e3:.0f} ms (give or take {found.uncertainty_s * 1e3:.0f})"
            order = "later" if found.offset_s < 0 else "earlier"
            text = f"by the turning that both see, it stamps {size} {order} than the odometry"
            if abs(found.offset_s) > max(self.HARMLESS_OFFSET_S, found.uncertainty_s):
                yield Finding("warning", self.name, text, self.timing.offset_fix(found.offset_s * NS_PER_S))
            else:
                yield Finding("ok", self.name, text)
        elif self.timing.count > 1 and 0 < self.timing.delay_ns < self.ON_ARRIVAL_NS:
            yield Finding(
                "warning",
                self.name,
                "images seem to be stamped on arrival rather than at exposure",
                "set the time_offset_ms that crosswalk check measures on a drive with turns and odometry",
            )

    def _decode(self, message: Any) -> None:
        self._frame = decode_image(message)

    def _setup(self) -> Iterator[Finding]:
        if self._frame is None:
            return
        height, width = self._frame.pixels.shape[:2]
        calibration_fix = f"calibrate the camera, and set sensors.{self.name}.calibration_file"
        try:
            lens = self.rig.camera(self.name, width, height)
        except InputError as error:
            yield Finding.of("error", self.name, error, calibration_fix)
        else:
            focal_px, centre = lens.matrix[0, 0], lens.matrix[:2, 2]
            yield Finding("ok", self.name, f"{width} x {height} pixels, focal length {focal_px:.0f} pixels")
            if np.abs(centre / (width, height) - 0.5).max() > 0.2:
                text = (
                    f"the principal point ({centre[0]:.0f}, {centre[1]:.0f}) is far from the image's middle"
                )
                yield Finding("warning", self.name, text, f"unless the image is cropped, {calibration_fix}")
        finding, mount = self._mount(self._frame.frame_id)
        yield finding
        if mount is not None and mount[0, 2] < 0.5:
            text = "by its transform, it does not look ahead"
            yield Finding(
                "warning", self.name, text, f"choose the front camera with sensors.{self.name}.topic"
            )


class LidarAudit(SensorAudit):
    blind_fix = "check its mount, and that its driver publishes the road ahead with intensity or reflectivity"
    OFF_ROAD_M, TILT_DEG = 0.25, 2.0

    def __init__(self, name: str, state: VehicleState) -> None:
        super().__init__(name, state)
        self._scan: Scan | None = None
        self._roads: deque[tuple[float, float]] = deque(maxlen=256)

    def findings(self, end_ns: int) -> Iterator[Finding]:
        yield from super().findings(end_ns)
        if self._roads:
            height_m, slope = map(statistics.median, zip(*self._roads, strict=True))
            tilt_deg = np.degrees(np.arctan(slope))
            text = (
                f"it finds the road {height_m:.2f} m above the base frame, rising by {tilt_deg:.1f} degrees"
            )
            if abs(height_m) > self.OFF_ROAD_M or abs(tilt_deg) > self.TILT_DEG:
                fix = "correct its transform, or set base_frame to a level frame on the road"
                yield Finding("warning", self.name, text, fix)
        period_ns = self.timing.period_ns
        # A sweep takes a whole period, so a scan that is here this soon was not stamped at its start.
        if self._scan and self._scan.time_s is None and 0 < self.timing.delay_ns < min(period_ns / 4, 25e6):
            yield Finding(
                "warning",
                self.name,
                "scans seem to be stamped at the end of their sweep, and their points have no times",
                f"have the driver publish point times, or {self.timing.offset_fix(-period_ns / 2)}",
            )

    def _decode(self, message: Any) -> None:
        self._scan = decode_cloud(message)

    def _count(self, observation: Observation) -> None:
        super()._count(observation)
        if observation.road:
            self._roads.append((observation.road.height_m, observation.road.slope_x))

    def _setup(self) -> Iterator[Finding]:
        if scan := self._scan:
            scale = (
                "no intensity"
                if scan.intensity is None
                else f"intensity up to {np.fmax.reduce(scan.intensity):g}"
            )
            yield Finding("ok", self.name, f"{len(scan.xyz):,} points a scan, {scale}")
            yield self._mount(scan.frame_id)[0]
