"""The tracker's worker. One thread reads, fuses and publishes, so nothing competes for the interpreter."""

import time
from collections.abc import Iterator

from crosswalk_tracker.core.observation import Observation
from crosswalk_tracker.nodes.inputs import StateInputs
from crosswalk_tracker.pipeline.outputs import topics
from crosswalk_tracker.pipeline.outputs.detections import decode_detections
from crosswalk_tracker.pipeline.outputs.estimates import estimate_messages
from crosswalk_tracker.pipeline.outputs.markers import markers_message
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.tracking.tracker import Tracker
from perception_io.ros import realtime
from perception_io.ros.clock import SimulatedClock
from perception_io.ros.diagnostics import ERROR, OK, WARN
from perception_io.ros.node import Job, WorkerNode
from perception_io.ros.ports import CLOCK, Inlet, Outlet, prepare

TICKS_KEPT = 10  # for a reliable subscriber that stalls; what is older is of no use to a controller


class TrackerJob(Job):
    def __init__(self, node: WorkerNode, settings: Settings) -> None:
        self._settings = settings
        self._sensors = settings.tracked_sensors()
        self._inputs = StateInputs(node, node.workspace, settings)
        self._tracker = Tracker(
            settings.tracker, self._inputs.state.ego, settings.front_offset_m, self._sensors
        )
        self._detections = Inlet(node, depth=32).open(*topics.DETECTIONS)
        self._clock, self._clock_ticks = SimulatedClock(), Inlet(node, depth=1)
        if settings.use_sim_time:
            self._clock_ticks.open(*CLOCK)
        outputs = (topics.DISTANCE, topics.PATH_DISTANCE, topics.TRACKS)
        self._outlets = {output: Outlet(node, *output, depth=TICKS_KEPT) for output in outputs}
        self._markers, self._marked_ns = Outlet(node, *topics.MARKERS), 0
        self._newest_ns = 0

    def warm_up(self) -> None:
        prepare([topics.DETECTIONS.type, CLOCK[1]])
        self._estimate = self._tracker.tick(self.now_ns(), time.monotonic_ns())

    def request_cpu(self, cpu: int | None) -> dict[str, str]:
        return {"pinned": realtime.pin(cpu), "priority": realtime.run_first(self._settings.realtime.priority)}

    def connect(self) -> None:
        self._inputs.odometry.connect()

    def step(self) -> bool:
        self._clock.follow(self._clock_ticks.take())
        now_ns, steady_ns = self.now_ns(), time.monotonic_ns()
        late = []
        for observation in self._observations():
            if observation.stamp_ns < self._newest_ns <= now_ns:
                late.append(observation)
            else:
                self._newest_ns = observation.stamp_ns
                self._tracker.add(observation, now_ns, steady_ns)
        self._estimate = self._tracker.tick(now_ns, steady_ns)
        base_frame = self._settings.base_frame
        for output, fields in estimate_messages(self._estimate, base_frame):
            self._outlets[output].publish(fields)

        # Slow work follows the answer: fusing a late observation means fusing the newer ones again.
        self._inputs.update()
        for observation in late:
            self._tracker.add(observation, now_ns, steady_ns)
        if steady_ns - self._marked_ns > topics.MARKER_PERIOD_NS and self._markers.subscribers:
            self._marked_ns = steady_ns
            self._markers.publish(markers_message(self._estimate, base_frame, self._settings.front_offset_m))
        return True

    def now_ns(self) -> int:
        if self._settings.use_sim_time:
            return self._clock.now_ns(time.monotonic_ns()) or 0
        return time.time_ns()

    def report(self) -> tuple[int, list[str], dict[str, object]]:
        refusals, estimate = self._inputs.refusals, self._estimate
        problems = [*estimate.notes, self._inputs.odometry.problem, refusals.problem]
        if self._settings.use_sim_time and not self._clock.is_running(time.monotonic_ns()):
            problems = ["use_sim_time is set, and /clock is not running"]
        problems = list(dict.fromkeys(filter(None, problems)))
        level = ERROR if estimate.state == "blind" else WARN if problems else OK
        return (
            level,
            problems,
            {"state": estimate.state, "tracks": len(estimate.tracks), "refused": refusals.count},
        )

    def _observations(self) -> Iterator[Observation]:
        for received in self._detections.drain():
            with self._inputs.refusals:
                yield decode_detections(received.message(), self._sensors)
