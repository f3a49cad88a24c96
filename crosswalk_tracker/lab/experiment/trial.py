"""One generated drive under every table.

The camera detector keeps nothing between frames, so each frame is detected once and its result is then
played through each table. All tables therefore see exactly the same detections and the same misses.
"""

import dataclasses
import functools
import math
import random
from collections.abc import Callable
from typing import Any, NamedTuple

from crosswalk_tracker.core.observation import Observation
from crosswalk_tracker.lab.evaluation.distances import Sample
from crosswalk_tracker.lab.experiment import design
from crosswalk_tracker.lab.experiment.design import Scenario
from crosswalk_tracker.lab.simulation.drive import Drive
from crosswalk_tracker.offline.clock import VirtualClock
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.pipeline.tasks import DetectorTask, Result
from crosswalk_tracker.pipeline.topics import assign_topics
from crosswalk_tracker.schedule.dispatcher import Execution
from crosswalk_tracker.schedule.table import NS_PER_MS, Row
from perception_io.recordings.source import RecordLike

INSTANT = {
    "camera": Row(task="camera", trigger="event", execution_ms=0.1),
    "tracker": Row(task="tracker", period_ms=1000),
}


class Condition(NamedTuple):
    scenario: Scenario
    kept_share: float
    allocation: str


class Trial(NamedTuple):
    samples: list[Sample]
    """One for each tick."""
    fresh_samples: list[Sample]
    """The same, with no answer where the latest detection is stale."""
    updates_hz: float
    latencies_ms: list[float]
    """From each frame's arrival to its result."""


class _Detected(NamedTuple):
    """A record whose message is the detector's result already."""

    topic: str
    type: str
    arrival_ns: int
    observation: Observation

    def message(self) -> Observation:
        return self.observation


class _PassOn(DetectorTask):
    """Stands in for the detector, and hands on the result that a `_Detected` carries."""

    def warm_up(self) -> None:
        """There is nothing to load."""

    def run(self, given: Any) -> Result:
        return Result(None, work=given) if self._row.next_stage else Result(given)


def run_trials(settings: Settings, scenarios: list[Scenario], seed: int) -> dict[Condition, Trial]:
    trials = {}
    for camera_hz in {scenario.camera_hz for scenario in scenarios}:
        drive = Drive(seed, design.drive_spec(seed, camera_hz))
        assigned = assign_topics(settings.model_copy(update={"schedule": INSTANT}), drive.types)
        detected = _detect(drive, assigned)
        odometry = list(drive.messages([assigned.odometry_topic]))
        truth = functools.cache(drive.truth)  # Every table asks for the same ticks.
        for share in design.KEPT_SHARES:
            rng = random.Random(seed)
            frames = [frame if rng.random() < share else _missed(frame) for frame in detected]
            records: list[RecordLike] = sorted([*odometry, *frames], key=lambda record: record.arrival_ns)
            for scenario in (scenario for scenario in scenarios if scenario.camera_hz == camera_hz):
                for allocation in design.ALLOCATIONS:
                    table = design.table(allocation, scenario.task_ms)
                    scheduled = assigned.model_copy(update={"schedule": table})
                    trials[Condition(scenario, share, allocation)] = _replay(records, scheduled, truth)
    return trials


def _detect(drive: Drive, settings: Settings) -> list[_Detected]:
    topic = settings.sensor("camera").topic
    return [
        _Detected(topic, drive.types[topic], event.arrival_ns, event.result.observation)
        for event in VirtualClock(settings).play(drive.messages())
        if isinstance(event, Execution) and event.result.observation
    ]


def _missed(frame: _Detected) -> _Detected:
    return frame._replace(observation=dataclasses.replace(frame.observation, detections=()))


def _replay(records: list[RecordLike], settings: Settings, truth: Callable[[int], float]) -> Trial:
    samples, fresh, results = [], [], []
    for event in VirtualClock(settings, _PassOn).play(records):
        if not isinstance(event, Execution):
            samples.append(Sample(event.stamp_ns, event.distance_m, [truth(event.stamp_ns)]))
            is_fresh = event.age_ms <= design.FRESH_MS
            fresh.append(samples[-1] if is_fresh else samples[-1]._replace(reported_m=math.nan))
        elif event.result.observation:
            results.append(event)
    updates_hz = (len(results) - 1) * 1e9 / (results[-1].end_ns - results[0].end_ns)
    latencies_ms = [(result.end_ns - result.arrival_ns) / NS_PER_MS for result in results]
    return Trial(samples, fresh, updates_hz, latencies_ms)
