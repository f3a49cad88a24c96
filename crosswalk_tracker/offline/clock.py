"""Detectors and tracker on a virtual clock.

The detectors really run, but a result appears after the row's stated execution time, so a run does not
depend on the machine.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from crosswalk_tracker.camera.detector import Work
from crosswalk_tracker.core.ego import EgoMotion
from crosswalk_tracker.core.observation import Observation
from crosswalk_tracker.pipeline.rig import Rig
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.pipeline.tasks import DetectorTask, make_task
from crosswalk_tracker.schedule.dispatcher import Dispatcher, Turn
from crosswalk_tracker.tracking.estimate import Estimate
from crosswalk_tracker.tracking.tracker import Tracker
from perception_io.errors import InputError
from perception_io.messages.readings import Frame, Scan
from perception_io.messages.topics import TF_MESSAGE
from perception_io.recordings.source import RecordLike

LONGEST_SILENCE_NS = 10_000_000_000  # after this, ticks pause until the next message: a gap may last years
MAX_PROBLEMS = 20  # their texts may differ in every message

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Execution:
    """One row's turn on one frame."""

    row: str
    arrival_ns: int
    start_ns: int
    end_ns: int
    observation: Observation | None
    """None if the row handed its work on to the next stage."""
    reading: Frame | Scan | None
    work: Work | None
    """What a camera's stages found, for overlays."""


Event = Execution | Estimate


class _Job(NamedTuple):
    record: RecordLike
    outcome: Observation | Work | None = None
    reading: Frame | Scan | None = None
    work: Work | None = None


class VirtualClock:
    """Takes records in order of arrival, and yields every execution and every tick."""

    def __init__(self, settings: Settings, new_task: Callable[..., DetectorTask] = make_task) -> None:
        self.settings = settings
        self.rig, self.ego = Rig(settings), EgoMotion()
        rows = {name: row for name, row in settings.schedule.items() if row.task in ("camera", "lidar")}
        sensors = settings.tracked_sensors()
        self.tasks = {name: new_task(settings, row, self.rig, self.ego) for name, row in rows.items()}
        self.tracker = Tracker(settings.tracker, self.ego, settings.front_offset_m, sensors=sensors)
        self.problems: Counter[str] = Counter()
        """Why messages were refused or sensors blind, and how often."""
        self._sensor_of = {settings.sensor(name).topic: name for name in sensors}
        self._dispatcher: Dispatcher | None = None

    @property
    def dropped(self) -> Counter[str]:
        """Frames that no row was free to take, by sensor."""
        return self._dispatcher.dropped if self._dispatcher else Counter()

    def feed(self, record: RecordLike) -> Iterator[Event]:
        """Run up to the record's arrival, then deliver it."""
        if self._dispatcher is None:
            self._dispatcher = Dispatcher(self.settings.schedule, self._execute, record.arrival_ns)
        dispatcher = self._dispatcher
        if record.arrival_ns > dispatcher.now_ns + LONGEST_SILENCE_NS:
            self.note(f"the recording is silent for {(record.arrival_ns - dispatcher.now_ns) / 1e9:.0f} s")
            yield from self.advance(dispatcher.now_ns + LONGEST_SILENCE_NS)
            dispatcher.skip_to(record.arrival_ns)
        yield from self.advance(record.arrival_ns)
        if record.topic in self._sensor_of:
            dispatcher.offer(self._sensor_of[record.topic], _Job(record))
        else:
            self.learn(record)

    def advance(self, until_ns: int) -> Iterator[Event]:
        """Everything that happens before `until_ns`."""
        return map(self._event, self._dispatcher.advance(until_ns) if self._dispatcher else ())

    def finish(self) -> Iterator[Event]:
        """Complete the pending work, up to the tick that uses it."""
        return map(self._event, self._dispatcher.finish() if self._dispatcher else ())

    def learn(self, record: RecordLike) -> None:
        """Take in odometry, static transforms or calibration."""
        try:
            if record.topic == self.settings.odometry_topic:
                self.ego.add(self.rig.base_motion(record.message()))
            elif record.type == TF_MESSAGE:
                self.rig.add_transforms(record.message())
            for name, sensor in self.settings.sensors.items():
                if record.topic == sensor.info_topic:
                    self.rig.add_camera_info(name, record.message())
        except InputError as error:
            self.note(f"{record.topic}: {error}")

    def note(self, problem: str) -> None:
        """Count a problem, and log it the first time."""
        if problem not in self.problems and len(self.problems) >= MAX_PROBLEMS:
            problem = "further problems are only counted"
        if problem not in self.problems:
            log.warning("%s", problem)
        self.problems[problem] += 1

    def _execute(self, row: str, job: _Job) -> _Job | None:
        task = self.tasks[row]
        try:
            outcome = task.run(job.record.message() if job.outcome is None else job.outcome)
        except InputError as error:
            self.note(f"{job.record.topic}: {error}")
            return None
        return _Job(job.record, outcome, job.reading or task.reading, task.work)

    def _event(self, step: Turn | int) -> Event:
        if isinstance(step, int):
            return self.tracker.tick(step)
        job: _Job = step.result
        observation: Any = None if self.settings.schedule[step.row].next_stage else job.outcome
        if observation:
            self._fuse(observation, step.end_ns)
        return Execution(*step[:4], observation, job.reading, job.work)

    def _fuse(self, observation: Observation, now_ns: int) -> None:
        self.tracker.add(observation, now_ns)
        if observation.blind_reason:
            self.note(f"{observation.sensor} is blind: {observation.blind_reason}")
        if observation.road:
            for task in self.tasks.values():
                task.road = observation.road


def play(records: Iterable[RecordLike], clock: VirtualClock) -> Iterator[Event]:
    """Every event of a whole recording."""
    for record in records:
        yield from clock.feed(record)
    yield from clock.finish()
