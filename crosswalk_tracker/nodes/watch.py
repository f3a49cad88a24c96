"""Runs a graph and receives what it publishes, as any other node would."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from rclpy.node import Node

from crosswalk_tracker.nodes.graph import Graph
from crosswalk_tracker.nodes.inputs import StateInputs
from crosswalk_tracker.pipeline.outputs import topics
from crosswalk_tracker.pipeline.outputs.detections import decode_detections
from crosswalk_tracker.pipeline.outputs.estimates import decode_estimate
from crosswalk_tracker.report.events import Overlay, Points, Shown
from crosswalk_tracker.report.viewer import open_viewer
from crosswalk_tracker.tracking.estimate import Estimate
from perception_io.messages.headers import stamp_ns
from perception_io.messages.images import decode_image
from perception_io.messages.readings import Frame
from perception_io.outputs import replacing
from perception_io.ros import diagnostics
from perception_io.ros.launching.environment import entered
from perception_io.ros.launching.stop import Stop
from perception_io.ros.launching.supervisor import Supervisor
from perception_io.ros.ports import Inlet
from perception_io.ros.process import ros_node

POLL_S = 0.05
TICKS_QUEUED = 2000  # ten seconds, for a caller that stops to draw


class Status(NamedTuple):
    worker: str
    problems: str
    values: dict[str, str]


Event = Shown | Status


def watch(graph: Graph, overlays: bool = False, stop: Stop | None = None) -> Generator[Event, None, None]:
    """Every output from when all processes are ready until the graph ends, or the caller stops it."""
    with ExitStack() as stack:
        supervisor = stack.enter_context(Supervisor(graph.processes, graph.workspace))
        running = supervisor.poll()
        stack.enter_context(entered(graph.environment))
        node = stack.enter_context(ros_node(Node, "watcher", graph.ros_arguments))
        graph.workspace.note_shared_memory()
        outputs = _Outputs(node, graph, overlays)
        while running and not (stop and stop.requested):
            running = supervisor.poll()
            events = list(outputs.drain())
            if not graph.workspace.starting():
                yield from events
            time.sleep(POLL_S)


def view_graph(graph: Graph, stop: Stop, window: bool, path: Path | None) -> None:
    """Run the graph under the viewer, until it ends or is stopped."""
    with ExitStack() as stack:
        stack.callback(graph.workspace.close)
        recording = stack.enter_context(replacing(path)) if path else None
        viewer = stack.enter_context(open_viewer(graph.settings, window, recording))
        for event in stack.enter_context(closing(watch(graph, overlays=True, stop=stop))):
            viewer.add(event)


def _overlay(sensor: str, drawn: Frame) -> Overlay:
    return Overlay(sensor, drawn.stamp_ns, lambda: drawn.pixels)


class _Outputs:
    def __init__(self, node: Node, graph: Graph, overlays: bool) -> None:
        def inlets(task: str, output: Callable[[str], topics.Output]) -> dict[str, Inlet]:
            return {
                name: Inlet(node, depth=2).open(*output(name)) for name in graph.settings.sensors_of(task)
            }

        self._sensors = graph.settings.tracked_sensors()
        self._inputs = StateInputs(node, graph.workspace, graph.settings)
        self._ticks = _Ticks(node)
        self._detections = Inlet(node, depth=500).open(*topics.DETECTIONS)
        self._clouds = inlets("segmentation", topics.labelled_points)
        self._pictures = inlets("camera", topics.overlay) if overlays else {}
        self._reports = Inlet(node, depth=100).open(diagnostics.TOPIC, diagnostics.TYPE)

    def drain(self) -> Iterator[Event]:
        self._inputs.update()
        yield from (decode_detections(got.message(), self._sensors) for got in self._detections.drain())
        yield from self._ticks.drain()
        for sensor, inlet in self._clouds.items():
            yield from (Points.of(got.message(), sensor, self._inputs.state.rig) for got in inlet.drain())
        for sensor, inlet in self._pictures.items():
            yield from (_overlay(sensor, decode_image(got.message())) for got in inlet.drain())
        for status in (status for got in self._reports.drain() for status in got.message().status):
            if status.hardware_id == diagnostics.HARDWARE_ID:  # a vehicle's other nodes report here too
                yield Status(diagnostics.worker_of(status), status.message, diagnostics.values_of(status))
                yield from diagnostics.runs_of(status)


class _Ticks:
    """Joins the three messages of each tick by their stamp."""

    def __init__(self, node: Node) -> None:
        outputs = (topics.DISTANCE, topics.PATH_DISTANCE, topics.TRACKS)
        self._inlets = [Inlet(node, TICKS_QUEUED).open(*output) for output in outputs]
        self._parts: dict[int, dict[int, Any]] = {}

    def drain(self) -> Iterator[Estimate]:
        for index, inlet in enumerate(self._inlets):
            for received in inlet.drain():
                message = received.native()  # the layout of Range depends on the distribution
                self._parts.setdefault(stamp_ns(message.header), {})[index] = message
        # The newest tick may still be arriving. An older one that lacks a part has lost it.
        pending, self._parts = self._parts, dict(list(self._parts.items())[-1:])
        for at_ns, parts in pending.items():
            if len(parts) == len(self._inlets):
                self._parts.pop(at_ns, None)
                yield decode_estimate(parts[0], parts[1], parts[2])
