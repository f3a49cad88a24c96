"""Gathers what the report shows, in memory that does not grow with the drive."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from crosswalk_tracker.camera.detector import Work
from crosswalk_tracker.observation import Observation
from crosswalk_tracker.report.route import Route
from crosswalk_tracker.report.thinning import Thinned
from crosswalk_tracker.settings import Settings
from crosswalk_tracker.tracking.ego import EgoMotion
from crosswalk_tracker.tracking.estimate import Estimate, ahead_m
from perception_io.readings import Frame

SHOWCASE_M = 14.0
"""A crossing at this range fills a picture well."""
SETTLED_NS = 1_500_000_000
"""Executions are kept for this long from the first, so that the last of them show the steady state."""
MAX_EXECUTIONS, MAX_NOTES = 20_000, 30


class Execution(NamedTuple):
    row: str
    start_ns: int
    end_ns: int


class Points(NamedTuple):
    stamp_ns: int
    xyz: np.ndarray
    rgb: np.ndarray


class Collector:
    """It only keeps references, so what it is given must not be changed afterwards."""

    def __init__(self, settings: Settings, ego: EgoMotion) -> None:
        self.settings = settings
        self.route = Route(ego)
        self.estimates: Thinned[Estimate] = Thinned(2400)
        self.states: Counter[str] = Counter()
        self.notes: Counter[str] = Counter()
        self.first_ns = self.last_ns = 0
        self.frames_seen: Counter[str] = Counter()
        self.frames_blind: Counter[str] = Counter()
        self.frames_with_crossing: Counter[str] = Counter()
        self.detections: defaultdict[str, Thinned[tuple[int, float]]] = defaultdict(lambda: Thinned(1000))
        self.executions: list[Execution] = []
        self.frames: Thinned[tuple[Frame, Work]] = Thinned(6)
        self.points: Thinned[Points] = Thinned(2)
        self._distance_m = math.inf

    def add_estimate(self, estimate: Estimate) -> None:
        if not self.states:
            self.first_ns = estimate.stamp_ns
        self.last_ns, self._distance_m = estimate.stamp_ns, estimate.distance_m
        self.states[estimate.state] += 1
        for note in estimate.notes:
            if note in self.notes or len(self.notes) < MAX_NOTES:
                self.notes[note] += 1
        # Thinning must not hide a blind moment, nor a crossing behind a clear road.
        self.estimates.add(estimate, -1.0 if estimate.state == "blind" else estimate.distance_m)
        self.route.add(estimate)

    def add_observation(self, observation: Observation) -> None:
        sensor = observation.sensor
        self.frames_seen[sensor] += 1
        self.frames_blind[sensor] += observation.view is None
        self.frames_with_crossing[sensor] += bool(observation.detections)
        for detection in observation.detections:
            distance_m = ahead_m(detection, self.settings.front_offset_m)
            if distance_m is not None:
                self.detections[sensor].add((observation.stamp_ns, distance_m))

    def add_execution(self, row: str, start_ns: int, end_ns: int) -> None:
        """Times count from the schedule's epoch."""
        kept = self.executions
        if not kept or (start_ns < kept[0].start_ns + SETTLED_NS and len(kept) < MAX_EXECUTIONS):
            kept.append(Execution(row, start_ns, end_ns))

    def add_frame(self, frame: Frame, work: Work) -> None:
        self.frames.add(
            (frame, work), min((abs(d.x_m - SHOWCASE_M) for d in work.detections), default=math.inf)
        )

    def add_points(self, stamp_ns: int, xyz: np.ndarray, rgb: np.ndarray) -> None:
        """Labelled points in the base frame, with their colours as 0xRRGGBB."""
        away_m = abs(self._distance_m - SHOWCASE_M)
        self.points.add(Points(stamp_ns, xyz, rgb), away_m if math.isfinite(away_m) else math.inf)

    def seconds(self, stamps_ns: np.ndarray | list[int] | int) -> np.ndarray:
        """Since the first tick."""
        return (np.asarray(stamps_ns) - self.first_ns) / 1e9
