"""Runs a graph and receives what it publishes, as any other node would."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

from rclpy.node import Node

from crosswalk_tracker.nodes.graph import Graph
from crosswalk_tracker.observation import Observation
from crosswalk_tracker.outputs import topics
from crosswalk_tracker.outputs.detections import decode_detections
from crosswalk_tracker.outputs.estimates import decode_estimate
from crosswalk_tracker.tracking.estimate import Estimate
from perception_io.headers import stamp_ns
from perception_io.ros import diagnostics
from perception_io.ros.environment import entered
from perception_io.ros.ports import Inlet
from perception_io.ros.process import ros_node
from perception_io.ros.supervisor import Supervisor

POLL_S = 0.05
TICKS_QUEUED = 2000  # ten seconds, for a caller that stops to draw


class LabelledCloud(NamedTuple):
    message: Any
    """A PointCloud2 with `label`, `confidence` and `rgb`."""


class Status(NamedTuple):
    row: str
    problems: str
    values: dict[str, str]


Event = Estimate | Observation | LabelledCloud | diagnostics.Run | Status


def watch(graph: Graph) -> Iterator[Event]:
    """Every output from when all processes are ready until the graph ends or the iterator is closed."""
    sensors = sorted(graph.settings.sensor_kinds())
    segmented = {row.sensor for row in graph.settings.schedule.values() if row.task == "segmentation"}
    with ExitStack() as stack:
        supervisor = stack.enter_context(Supervisor(graph.processes, graph.workspace))
        supervisor.poll()
        stack.enter_context(entered(graph.environment))
        node = stack.enter_context(ros_node(Node, "watcher"))
        graph.workspace.note_shared_memory()
        ticks = _Ticks(node)
        detections = Inlet(node, depth=500).open(*topics.DETECTIONS)
        clouds = [Inlet(node, depth=2).open(*topics.labelled_points(sensor)) for sensor in segmented]
        reports = Inlet(node, depth=100).open(diagnostics.TOPIC, diagnostics.TYPE)
        running = True
        while running:
            time.sleep(POLL_S)
            running = supervisor.poll()
            events: list[Event] = [decode_detections(got.message, sensors) for got in detections.drain()]
            events += ticks.drain()
            events += [LabelledCloud(got.message) for inlet in clouds for got in inlet.drain()]
            for status in (status for got in reports.drain() for status in got.message.status):
                events.append(
                    Status(diagnostics.row_of(status), status.message, diagnostics.values_of(status))
                )
                events += diagnostics.runs_of(status)
            if not graph.workspace.starting():
                yield from events


class _Ticks:
    """Joins the three messages of each tick by their stamp."""

    def __init__(self, node: Node) -> None:
        outputs = (topics.DISTANCE, topics.PATH_DISTANCE, topics.TRACKS)
        self._inlets = [Inlet(node, TICKS_QUEUED).open(*output) for output in outputs]
        self._parts: dict[int, dict[int, Any]] = {}

    def drain(self) -> Iterator[Estimate]:
        for index, inlet in enumerate(self._inlets):
            for received in inlet.drain():
                self._parts.setdefault(stamp_ns(received.message.header), {})[index] = received.message
        # The newest tick may still be arriving. An older one that lacks a part has lost it.
        pending, self._parts = self._parts, dict(list(self._parts.items())[-1:])
        for at_ns, parts in pending.items():
            if len(parts) == len(self._inlets):
                self._parts.pop(at_ns, None)
                yield decode_estimate(parts[0], parts[1], parts[2])
