"""Gathers what the report shows, in memory that does not grow with the drive."""

import math
from collections import Counter, defaultdict

import numpy as np

from crosswalk_tracker.core.ego import EgoMotion
from crosswalk_tracker.core.observation import Observation
from crosswalk_tracker.core.thinning import Thinned
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.report.events import Overlay, Points, measured_m
from crosswalk_tracker.report.route import Route
from crosswalk_tracker.tracking.estimate import Estimate
from perception_io.ros.diagnostics import Run

SHOWCASE_M = 14.0
"""A crossing at this range fills a picture well."""
START_UP_NS = 500_000_000
"""Until then, a silent sensor may simply not have sent its first frame."""
SETTLED_NS = 1_500_000_000
"""Executions are kept for this long from the first, which includes the steady state."""
MAX_EXECUTIONS, MAX_NOTES = 20_000, 30


class Collector:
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
        self.executions: list[Run] = []
        self.overlays: defaultdict[str, Thinned[Overlay]] = defaultdict(lambda: Thinned(6))
        self.points: Points | None = None
        self._rank = self._points_rank = math.inf

    def add(self, event: object) -> None:
        """Take any event of a run. Those that it does not show are passed over."""
        match event:
            case Estimate():
                self._add_estimate(event)
            case Observation():
                self._add_observation(event)
            case Run() if len(runs := self.executions) < MAX_EXECUTIONS:
                if not runs or event.start_ns < runs[0].start_ns + SETTLED_NS:
                    runs.append(event)
            case Overlay():
                self.overlays[event.sensor].add(event, self._rank)
            case Points() if len(event.xyz) and self._rank <= self._points_rank:
                self.points, self._points_rank = event, self._rank

    def _add_estimate(self, estimate: Estimate) -> None:
        if not self.states:
            self.first_ns = estimate.stamp_ns
        self.last_ns = estimate.stamp_ns
        self._rank = abs(estimate.distance_m - SHOWCASE_M) if estimate.state != "blind" else math.inf
        self.states[estimate.state] += 1
        for note in estimate.notes if self.last_ns - self.first_ns >= START_UP_NS else ():
            if note in self.notes or len(self.notes) < MAX_NOTES:
                self.notes[note] += 1
        # Thinning must not hide a blind moment, nor a crossing behind a clear road.
        self.estimates.add(estimate, -1.0 if estimate.state == "blind" else estimate.distance_m)
        self.route.add(estimate)

    def _add_observation(self, observation: Observation) -> None:
        sensor = observation.sensor
        self.frames_seen[sensor] += 1
        self.frames_blind[sensor] += observation.view is None
        self.frames_with_crossing[sensor] += bool(observation.detections)
        for distance_m in measured_m(observation, self.settings.front_offset_m):
            self.detections[sensor].add((observation.stamp_ns, distance_m))

    def seconds(self, stamps_ns: np.ndarray | list[int] | int) -> np.ndarray:
        """Since the first tick."""
        return (np.asarray(stamps_ns) - self.first_ns) / 1e9
