"""Camera and LiDAR rows: claim a frame, run the task, and publish or hand on the result."""

import time
from abc import abstractmethod
from typing import Any

from crosswalk_tracker.core.observation import Observation
from crosswalk_tracker.nodes.surroundings import Surroundings
from crosswalk_tracker.pipeline.outputs import topics
from crosswalk_tracker.pipeline.outputs.detections import detections_message
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.pipeline.tasks import CameraTask, DetectorTask, LidarTask
from crosswalk_tracker.pipeline.topics import info_topic
from crosswalk_tracker.schedule.table import Row
from perception_io.clouds import cloud_records, decode_cloud
from perception_io.messages.conversion import header, image
from perception_io.messages.topics import CAMERA_INFO
from perception_io.ros import realtime
from perception_io.ros.diagnostics import OK, WARN
from perception_io.ros.exchange import FrameClaims, Mailbox
from perception_io.ros.feeds import Frames, published_topics
from perception_io.ros.node import Job, RowNode
from perception_io.ros.ports import Inlet, Outlet, Received, prepare

DELIVERY_NS = 800_000  # from a tick's start until its consumers have been woken
WAKE_NS = 300_000  # the middleware's wait may overshoot by this much
LIDAR_PAUSE_NS = 600_000  # a scan is a sweep old already, so its row gives way more often than a camera's
OVERLAY_PERIOD_NS = 100_000_000  # for all of a camera's rows together


class DetectorJob(Job):
    _task: DetectorTask
    _source: Frames | Mailbox
    lead_ns = 5_000_000

    def __init__(self, node: RowNode, settings: Settings, row: Row) -> None:
        self._node, self._settings, self._row = node, settings, row
        self._beat, self._courtesy = settings.tracker_row, realtime.Courtesy()
        self._sensors = settings.tracked_sensors()
        self._around = Surroundings(node, node.workspace, settings)
        self._detections = Outlet(node, *topics.DETECTIONS, depth=10)
        self._blind_reason = ""

    def warm_up(self) -> None:
        self._task.warm_up()

    def settle(self, cpu: int | None) -> dict[str, str]:
        # No real-time priority: a flood of frames must not starve the rest of the vehicle.
        self._courtesy.begin()
        return {"pinned": realtime.pin(cpu), "priority": "ordinary"}

    def connect(self) -> None:
        if isinstance(self._source, Frames):
            self._source.feed.connect()
            self._around.odometry.connect()

    def wait(self, timeout_s: float) -> None:
        self._source.wait(timeout_s)

    def get_ready(self, slot_ns: int) -> None:
        """Copying a frame takes a third as long as searching it, and can be done before the slot."""
        self._read_surroundings()
        while isinstance(self._source, Frames) and (left_ns := slot_ns - WAKE_NS - time.monotonic_ns()) > 0:
            self._source.wait(left_ns / 1e9)
            self._source.fetch()

    def step(self) -> bool:
        # A tick wakes the distance's consumers while every CPU is busy, so some queue behind this row.
        since_ns = time.monotonic_ns() - DELIVERY_NS
        every_ns = self._beat.period_ns if self._row.task == "camera" else LIDAR_PAUSE_NS
        with self._courtesy.pausing(min(self._beat.next_slot_ns(since_ns) - since_ns, every_ns), every_ns):
            given = self._source.take()
            self._read_surroundings()
            if given is not None:
                with self._around.refusals:
                    self._process(given.message() if isinstance(given, Received) else given)
        return given is not None

    def report(self) -> tuple[bytes, list[str], dict[str, object]]:
        silence = self._source.feed.problem if isinstance(self._source, Frames) else ""
        blind = self._blind_reason and f"{self._row.sensor} is blind: {self._blind_reason}"
        problems = list(filter(None, [silence or blind, self._around.refusals.problem]))
        figures: dict[str, object] = {f"{stage}_ms": ms for stage, ms in self._task.stage_ms.items()}
        figures |= {"dropped_frames": self._source.dropped, "refused": self._around.refusals.count}
        return WARN if problems else OK, problems, figures

    def _read_surroundings(self) -> None:
        self._around.update()

    @abstractmethod
    def _process(self, given: Any) -> None:
        """Run the task on a message or on an earlier stage's work."""

    def _publish(self, observation: Observation) -> None:
        self._detections.publish(detections_message(observation, self._sensors, self._settings.base_frame))
        self._blind_reason = observation.blind_reason


class CameraJob(DetectorJob):
    _task: CameraTask

    def __init__(self, node: RowNode, settings: Settings, row: Row, frames: Frames) -> None:
        super().__init__(node, settings, row)
        self._task = CameraTask(settings, row, self._around.rig, self._around.ego)
        self._source = self._mailbox(row.first_stage) if row.first_stage else frames
        self._next = self._mailbox(row.next_stage) if row.next_stage else None
        self._road = Mailbox(node.workspace.path / "road")
        self._info, self._info_topic = Inlet(node, depth=1), settings.sensor(row.sensor).info_topic
        prepare([CAMERA_INFO])
        self._overlay = Outlet(node, *topics.overlay(row.sensor))
        self._overlay_turns = FrameClaims(node.workspace.path / f"{row.sensor}.overlay.claims")

    def connect(self) -> None:
        super().connect()
        if isinstance(self._source, Mailbox) or not self._source.feed.topic:
            return
        sensor, rig = self._row.sensor, self._around.rig
        if not self._info_topic:
            # The image topic's real name says where its CameraInfo is, and whether it is rectified.
            topic = self._node.resolve_topic_name(self._source.feed.topic)
            rig.settings = self._settings.with_sensor(sensor, topic=topic)
            with self._around.refusals:
                self._info_topic = info_topic(rig.settings, sensor, published_topics(self._node))
        if self._info_topic:
            self._info.follow(self._info_topic, [CAMERA_INFO])

    def _read_surroundings(self) -> None:
        super()._read_surroundings()
        if info := self._info.take():
            with self._around.refusals:
                self._around.rig.add_camera_info(self._row.sensor, info.message())

    def _process(self, given: Any) -> None:
        self._task.road = self._road.peek()
        result = self._task.run(given)
        if isinstance(result, Observation):
            self._publish(result)
        elif self._next:
            self._blind_reason = ""
            self._next.put(result)
        if self._overlay.wanted and not self._next:
            self._draw()

    def _draw(self) -> None:
        """Only a row that runs every stage has both the picture and what was found in it."""
        frame, turn = self._task.reading, time.monotonic_ns() // OVERLAY_PERIOD_NS
        if frame and self._overlay_turns.claim(turn) and (pixels := self._task.overlay()) is not None:
            self._overlay.publish({"header": header(frame.stamp_ns, frame.frame_id), **image(pixels)})

    def _mailbox(self, stage: int) -> Mailbox:
        return Mailbox(self._node.workspace.path / f"{self._row.sensor}.stage_{stage}")


class LidarJob(DetectorJob):
    _task: LidarTask

    def __init__(self, node: RowNode, settings: Settings, row: Row, frames: Frames) -> None:
        super().__init__(node, settings, row)
        self._task = LidarTask(settings, row, self._around.rig, self._around.ego)
        self._source = frames
        self._road = Mailbox(node.workspace.path / "road")
        self._labelled = Inlet(node, depth=1)
        if any(
            other.task == "segmentation" and other.sensor == row.sensor
            for other in settings.schedule.values()
        ):
            self._labelled.open(*topics.labelled_points(row.sensor))

    def _process(self, given: Any) -> None:
        observation = self._task.run(given)
        self._publish(observation)
        if observation.road:
            self._road.put(observation.road)
        # Labels serve the next scan, so they never delay this one.
        if labelled := self._labelled.take():
            cloud = labelled.message()
            self._task.use_labels(decode_cloud(cloud), cloud_records(cloud)["label"].ravel())
