"""Where the events of a run go, besides the tables."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from crosswalk_tracker.camera.overlay import GREEN, write
from crosswalk_tracker.offline.clock import Event
from crosswalk_tracker.pipeline.outputs.detections import detections_message
from crosswalk_tracker.pipeline.outputs.estimates import estimate_messages
from crosswalk_tracker.pipeline.outputs.markers import in_words, markers_message
from crosswalk_tracker.pipeline.outputs.topics import (
    DETECTIONS,
    MARKER_PERIOD_NS,
    MARKERS,
    Output,
    labelled_points,
)
from crosswalk_tracker.pipeline.rig import Rig
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.report.screen import Overlay, Points, Screen
from crosswalk_tracker.schedule.dispatcher import Execution
from crosswalk_tracker.tracking.estimate import Estimate
from perception_io.messages.conversion import MadeRecord
from perception_io.recordings.bag_writer import BagWriter
from perception_io.recordings.video import VideoWriter
from perception_io.ros.diagnostics import Run


class Labelled(NamedTuple):
    """A segmented scan, as it would be published."""

    sensor: str
    record: MadeRecord


class Sink(Protocol):
    def add(self, event: Event | Labelled) -> None: ...


class Display:
    """Feeds the report or the viewer."""

    def __init__(self, screen: Screen, rig: Rig) -> None:
        self._screen, self._rig = screen, rig
        self._tracker = next(name for name, row in rig.settings.schedule.items() if row.task == "tracker")
        self._tick_ns = rig.settings.tracker_row.execution_ns

    def add(self, event: Event | Labelled) -> None:
        screen = self._screen
        if isinstance(event, Estimate):
            screen.add_estimate(event)
            screen.add_run(Run(self._tracker, event.stamp_ns, event.stamp_ns + self._tick_ns))
        elif isinstance(event, Labelled):
            screen.add_points(Points.of(event.record.message(), event.sensor, self._rig))
        else:
            screen.add_run(Run(event.row, event.start_ns, event.end_ns))
            if observation := event.result.observation:
                screen.add_observation(observation)
                if event.result.frame:
                    screen.add_overlay(
                        Overlay(observation.sensor, observation.stamp_ns, event.result.overlay)
                    )


class OutputBag:
    """The topics that the live nodes would publish."""

    def __init__(self, writer: BagWriter, settings: Settings) -> None:
        self._writer, self._settings = writer, settings
        self._markers_due_ns = 0

    def add(self, event: Event | Labelled) -> None:
        base_frame = self._settings.base_frame
        if isinstance(event, Estimate):
            for output, fields in estimate_messages(event, base_frame):
                self._write(output, event.stamp_ns, fields)
            if event.stamp_ns >= self._markers_due_ns:
                self._markers_due_ns = event.stamp_ns + MARKER_PERIOD_NS
                markers = markers_message(event, base_frame, self._settings.front_offset_m)
                self._write(MARKERS, event.stamp_ns, markers)
        elif isinstance(event, Labelled):
            self._write(labelled_points(event.sensor), event.record.arrival_ns, event.record.fields)
        elif observation := event.result.observation:
            sensors = self._settings.tracked_sensors()
            self._write(DETECTIONS, event.end_ns, detections_message(observation, sensors, base_frame))

    def _write(self, output: Output, at_ns: int, fields: dict[str, Any]) -> None:
        self._writer.write(f"/{output.topic}", output.type, at_ns, fields)


class AnnotatedVideos:
    """`<sensor>.mp4` for each camera: its detections, and the distance at the first tick that used them."""

    def __init__(self, stack: ExitStack, folder: Path, rates_hz: Mapping[str, float]) -> None:
        self._writers = {
            name: stack.enter_context(VideoWriter(folder / f"{name}.mp4", hz))
            for name, hz in rates_hz.items()
        }
        self._waiting: list[tuple[str, np.ndarray]] = []

    def add(self, event: Event | Labelled) -> None:
        if isinstance(event, Estimate):
            for sensor, pixels in self._waiting:
                write(pixels, in_words(event), (0, len(pixels)), GREEN)
                self._writers[sensor].write(pixels)
            self._waiting.clear()
        elif isinstance(event, Execution) and event.result.observation and event.result.frame:
            self._waiting.append((event.result.observation.sensor, event.result.overlay()))
