"""`distance.csv` and `detections.csv`."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from crosswalk_tracker.core.observation import Observation
from crosswalk_tracker.offline.clock import Execution
from crosswalk_tracker.tracking.estimate import Estimate, ahead_m

DISTANCE_COLUMNS = (
    "stamp_ns",
    "state",
    "distance_m",
    "path_distance_m",
    "sigma_m",
    "track_id",
    "age_ms",
    "max_range_m",
)
DETECTION_FIELDS = ("x_m", "y_m", "heading_rad", "width_m", "depth_m", "near_sigma_m", "score")


class Tables:
    def __init__(self, distances: TextIO, detections: TextIO, front_offset_m: float) -> None:
        self._distances = csv.writer(distances, lineterminator="\n")
        self._detections = csv.writer(detections, lineterminator="\n")
        self._front_offset_m = front_offset_m
        self._distances.writerow(DISTANCE_COLUMNS)
        self._detections.writerow(["stamp_ns", "sensor", "distance_m", *DETECTION_FIELDS])

    def add(self, event: object) -> None:
        if isinstance(event, Estimate):
            self._distances.writerow(_cell(getattr(event, name)) for name in DISTANCE_COLUMNS)
        elif isinstance(event, Execution) and event.observation:
            self._add_detections(event.observation)

    def _add_detections(self, observation: Observation) -> None:
        for detection in observation.detections:
            lead = observation.stamp_ns, observation.sensor, ahead_m(detection, self._front_offset_m)
            fields = (getattr(detection, name) for name in DETECTION_FIELDS)
            self._detections.writerow(map(_cell, (*lead, *fields)))


@contextmanager
def open_tables(folder: Path, front_offset_m: float) -> Iterator[Tables]:
    with (
        (folder / "distance.csv").open("w", newline="") as distances,
        (folder / "detections.csv").open("w", newline="") as detections,
    ):
        yield Tables(distances, detections, front_offset_m)


def _cell(value: object) -> object:
    return f"{value:.3f}" if isinstance(value, float) else value
