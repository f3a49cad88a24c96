"""Camera and LiDAR workers: claim a frame, run the task, and publish or hand on the result."""

import time

from crosswalk_tracker.nodes.inputs import StateInputs
from crosswalk_tracker.pipeline.outputs import topics
from crosswalk_tracker.pipeline.outputs.detections import detections_message
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.pipeline.tasks import Result, make_task
from crosswalk_tracker.pipeline.topics import info_topic
from crosswalk_tracker.schedule.table import Row
from perception_io.messages.conversion import header, image
from perception_io.messages.topics import CAMERA_INFO
from perception_io.ros import realtime
from perception_io.ros.diagnostics import OK, WARN
from perception_io.ros.exchange import FrameClaims, Mailbox
from perception_io.ros.feeds import Frames, published_topics
from perception_io.ros.node import Job, WorkerNode
from perception_io.ros.ports import Inlet, Outlet, Received, prepare

DELIVERY_NS = 800_000  # from a tick's start until its consumers have been woken
WAKE_NS = 300_000  # the middleware's wait may overshoot by this much
LIDAR_PAUSE_NS = 600_000  # a scan is a sweep old already, so its worker pauses more often than a camera's
OVERLAY_PERIOD_NS = 100_000_000  # for all of a camera's workers together


class DetectorJob(Job):
    lead_ns = 5_000_000

    def __init__(self, node: WorkerNode, settings: Settings, row: Row, source: Frames | Mailbox) -> None:
        self._node, self._settings, self._row, self._source = node, settings, row, source
        self._tracker_row, self._pauses = settings.tracker_row, realtime.PreemptionPoints()
        self._sensors = settings.tracked_sensors()
        self._inputs = StateInputs(node, node.workspace, settings)
        self._task = make_task(row, self._inputs.state)
        self._detections = Outlet(node, *topics.DETECTIONS, depth=10)
        self._blind_reason = ""
        self._stage_ms: dict[str, float] = {}

    def warm_up(self) -> None:
        self._task.warm_up()

    def request_cpu(self, cpu: int | None) -> dict[str, str]:
        # No real-time priority: a flood of frames must not starve the rest of the vehicle.
        self._pauses.enable()
        return {"pinned": realtime.pin(cpu), "priority": "ordinary"}

    def connect(self) -> None:
        if isinstance(self._source, Frames):
            self._source.feed.connect()
            self._inputs.odometry.connect()

    def wait(self, timeout_s: float) -> None:
        self._source.wait(timeout_s)

    def get_ready(self, slot_ns: int) -> None:
        """Copying a frame takes a third as long as searching it, and can be done before the slot."""
        self._inputs.update()
        while isinstance(self._source, Frames) and (left_ns := slot_ns - WAKE_NS - time.monotonic_ns()) > 0:
            self._source.wait(left_ns / 1e9)
            self._source.fetch()

    def step(self) -> bool:
        # A tick wakes the distance's consumers while every CPU is busy, so some queue behind this worker.
        since_ns = time.monotonic_ns() - DELIVERY_NS
        every_ns = self._tracker_row.period_ns if self._row.task == "camera" else LIDAR_PAUSE_NS
        with self._pauses.at(min(self._tracker_row.next_slot_ns(since_ns) - since_ns, every_ns), every_ns):
            given = self._source.take()
            self._inputs.update()
            if given is not None:
                with self._inputs.refusals:
                    self._publish(self._task.run(given.message() if isinstance(given, Received) else given))
        return given is not None

    def report(self) -> tuple[int, list[str], dict[str, object]]:
        silence = self._source.feed.problem if isinstance(self._source, Frames) else ""
        blind = self._blind_reason and f"{self._row.sensor} is blind: {self._blind_reason}"
        problems = list(filter(None, [silence or blind, self._inputs.refusals.problem]))
        figures: dict[str, object] = {f"{stage}_ms": ms for stage, ms in self._stage_ms.items()}
        figures |= {"dropped_frames": self._source.dropped, "refused": self._inputs.refusals.count}
        return WARN if problems else OK, problems, figures

    def _publish(self, result: Result) -> None:
        self._stage_ms = result.stage_ms
        if seen := result.observation:
            self._detections.publish(detections_message(seen, self._sensors, self._settings.base_frame))
            self._blind_reason = seen.blind_reason


class CameraJob(DetectorJob):
    def __init__(self, node: WorkerNode, settings: Settings, row: Row, frames: Frames) -> None:
        def mailbox(stage: int) -> Mailbox:
            return Mailbox(node.workspace.path / f"{row.sensor}.stage_{stage}")

        super().__init__(node, settings, row, mailbox(row.first_stage) if row.first_stage else frames)
        self._next_stage = mailbox(row.next_stage) if row.next_stage else None
        self._info = Inlet(node, depth=1)
        self._inputs.inlets.append(self._info)
        if not row.first_stage and settings.sensors_of("lidar"):  # for the road plane
            self._inputs.inlets.append(Inlet(node, depth=10).open(*topics.DETECTIONS))
        prepare([CAMERA_INFO])
        self._overlay = Outlet(node, *topics.overlay(row.sensor))
        self._overlay_claims = FrameClaims(node.workspace.path / f"{row.sensor}.overlay.claims")

    def connect(self) -> None:
        super().connect()
        if isinstance(self._source, Mailbox) or not self._source.feed.topic:
            return
        sensor, rig = self._row.sensor, self._inputs.state.rig
        if not rig.settings.sensor(sensor).info_topic:
            # The image topic's real name says where its CameraInfo is, and whether it is rectified.
            topic = self._node.resolve_topic_name(self._source.feed.topic)
            rig.settings = self._settings.with_sensor(sensor, topic=topic)
            with self._inputs.refusals:
                found = info_topic(rig.settings, sensor, published_topics(self._node))
                rig.settings = rig.settings.with_sensor(sensor, info_topic=found)
        if topic := rig.settings.sensor(sensor).info_topic:
            self._info.follow(topic, [CAMERA_INFO])

    def _publish(self, result: Result) -> None:
        super()._publish(result)
        if self._next_stage:
            self._next_stage.put(result.work)
        elif (frame := result.frame) and self._claim_overlay():
            stamped = {"header": header(frame.stamp_ns, frame.frame_id)}
            self._overlay.publish(stamped | image(result.overlay()))

    def _claim_overlay(self) -> bool:
        period = time.monotonic_ns() // OVERLAY_PERIOD_NS
        return self._overlay.subscribers > 0 and self._overlay_claims.claim(period)


class LidarJob(DetectorJob):
    def __init__(self, node: WorkerNode, settings: Settings, row: Row, frames: Frames) -> None:
        super().__init__(node, settings, row, frames)
        self._labels = Inlet(node, depth=1)
        if row.sensor in settings.sensors_of("segmentation"):
            self._labels.open(*topics.labelled_points(row.sensor))

    def _publish(self, result: Result) -> None:
        super()._publish(result)
        if labelled := self._labels.take():  # They serve the next scan, so they never delay this one.
            self._inputs.state.add(labelled)
