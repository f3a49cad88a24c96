"""`distance.csv` and `detections.csv`."""

import csv
from contextlib import ExitStack
from pathlib import Path

from crosswalk_tracker.core.observation import Observation
from crosswalk_tracker.schedule.dispatcher import Execution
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
    def __init__(self, stack: ExitStack, folder: Path, front_offset_m: float) -> None:
        self._distances, self._detections = (
            csv.writer(stack.enter_context((folder / name).open("w", newline="")), lineterminator="\n")
            for name in ("distance.csv", "detections.csv")
        )
        self._front_offset_m = front_offset_m
        self._distances.writerow(DISTANCE_COLUMNS)
        self._detections.writerow(["stamp_ns", "sensor", "distance_m", *DETECTION_FIELDS])

    def add(self, event: object) -> None:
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
