"""Where the events of a run go: tables, displays, a bag and videos."""

import csv
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from crosswalk_tracker.camera.overlay import GREEN, write
from crosswalk_tracker.core.observation import Observation
from crosswalk_tracker.offline.clock import Event
from crosswalk_tracker.pipeline.outputs import topics
from crosswalk_tracker.pipeline.outputs.detections import detections_message
from crosswalk_tracker.pipeline.outputs.estimates import estimate_messages
from crosswalk_tracker.pipeline.outputs.markers import in_words, markers_message
from crosswalk_tracker.pipeline.rig import Rig
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.report.events import Overlay, Points, Shown
from crosswalk_tracker.schedule.dispatcher import Execution
from crosswalk_tracker.tracking.estimate import Estimate, ahead_m
from perception_io.messages.conversion import MadeRecord
from perception_io.recordings.bag_writer import BagWriter
from perception_io.recordings.video import VideoWriter
from perception_io.ros.diagnostics import Run

DISTANCE_FIELDS = ("distance_m", "path_distance_m", "sigma_m", "track_id", "age_ms", "max_range_m")
DISTANCE_COLUMNS = ("stamp_ns", "state", *DISTANCE_FIELDS)
DETECTION_FIELDS = ("x_m", "y_m", "heading_rad", "width_m", "depth_m", "near_sigma_m", "score")


class Labelled(NamedTuple):
    """A segmented scan, as it would be published."""

    sensor: str
    record: MadeRecord


Sink = Callable[[Event | Labelled], None]


class Display:
    """Feeds the report or the viewer with what live nodes would show."""

    def __init__(self, show: Callable[[Shown], None], rig: Rig) -> None:
        self._show, self._rig = show, rig
        self._tracker = next(name for name, row in rig.settings.schedule.items() if row.task == "tracker")
        self._tick_ns = rig.settings.tracker_row.execution_ns

    def add(self, event: Event | Labelled) -> None:
        if isinstance(event, Estimate):
            self._show(event)
            self._show(Run(self._tracker, event.stamp_ns, event.stamp_ns + self._tick_ns))
        elif isinstance(event, Labelled):
            self._show(Points.of(event.record.message(), event.sensor, self._rig))
        else:
            self._show(Run(event.row, event.start_ns, event.end_ns))
            if seen := event.result.observation:
                self._show(seen)
                if event.result.frame:
                    self._show(Overlay(seen.sensor, seen.stamp_ns, event.result.overlay))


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
                self._markers_due_ns = event.stamp_ns + topics.MARKER_PERIOD_NS
                markers = markers_message(event, base_frame, self._settings.front_offset_m)
                self._write(topics.MARKERS, event.stamp_ns, markers)
        elif isinstance(event, Labelled):
            self._write(topics.labelled_points(event.sensor), event.record.arrival_ns, event.record.fields)
        elif observation := event.result.observation:
            sensors = self._settings.tracked_sensors()
            self._write(topics.DETECTIONS, event.end_ns, detections_message(observation, sensors, base_frame))

    def _write(self, output: topics.Output, at_ns: int, fields: dict[str, Any]) -> None:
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


class Tables:
    """`distance.csv` and `detections.csv`."""

    def __init__(self, stack: ExitStack, folder: Path, front_offset_m: float) -> None:
        self._distances, self._detections = (
            csv.writer(stack.enter_context((folder / name).open("w", newline="")), lineterminator="\n")
            for name in ("distance.csv", "detections.csv")
        )
        self._front_offset_m = front_offset_m
        self._distances.writerow(DISTANCE_COLUMNS)
        self._detections.writerow(["stamp_ns", "sensor", "distance_m", *DETECTION_FIELDS])

    def add(self, event: Event | Labelled) -> None:
        if isinstance(event, Estimate):
            self._distances.writerow(_cell(getattr(event, name)) for name in DISTANCE_COLUMNS)
        elif isinstance(event, Execution) and event.result.observation:
            self._add_detections(event.result.observation)

    def _add_detections(self, observation: Observation) -> None:
        for detection in observation.detections:
            lead = observation.stamp_ns, observation.sensor, ahead_m(detection, self._front_offset_m)
            fields = (getattr(detection, name) for name in DETECTION_FIELDS)
            self._detections.writerow(map(_cell, (*lead, *fields)))


def _cell(value: object) -> object:
    return f"{value:.3f}" if isinstance(value, float) else value
