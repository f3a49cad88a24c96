"""Detectors and tracker on a virtual clock.

The detectors really run, but a result appears after the row's stated execution time, so a run does not
depend on the machine.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from crosswalk_tracker.pipeline.retiming import timed_records
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.pipeline.state import VehicleState
from crosswalk_tracker.pipeline.tasks import DetectorTask, Result, make_task
from crosswalk_tracker.pipeline.topics import input_topics, rig_topics
from crosswalk_tracker.schedule.dispatcher import Dispatcher, Execution
from crosswalk_tracker.schedule.table import Row
from crosswalk_tracker.tracking.estimate import Estimate
from crosswalk_tracker.tracking.tracker import Tracker
from perception_io.console import progress
from perception_io.errors import InputError
from perception_io.messages.topics import TF_MESSAGE
from perception_io.recordings.source import RecordLike, Source

LONGEST_SILENCE_NS = 10_000_000_000  # after this, ticks pause until the next message: a gap may last years
MAX_PROBLEMS = 20  # their texts may differ in every message

Event = Execution[Result] | Estimate

log = logging.getLogger(__name__)


class VirtualClock:
    """Takes records in order of arrival, and yields every execution and every tick."""

    def __init__(
        self, settings: Settings, new_task: Callable[[Row, VehicleState], DetectorTask] = make_task
    ) -> None:
        self.settings, self.state = settings, VehicleState(settings)
        sensors = settings.tracked_sensors()
        self.tasks = {
            name: new_task(row, self.state) for name, row in settings.schedule.items() if row.is_detector
        }
        self.tracker = Tracker(settings.tracker, self.state.ego, settings.front_offset_m, sensors)
        self.problems: Counter[str] = Counter()
        """Why messages were refused or sensors blind, and how often."""
        self.dispatcher: Dispatcher[Result] = Dispatcher(settings.schedule, self._execute)
        self._sensor_of = {settings.sensor(name).topic: name for name in sensors}

    def records_of(self, source: Source, title: str) -> Iterator[RecordLike]:
        """Everything in a recording that the table needs, under a progress bar.

        Transforms and calibration hold from the start, even if the recorder wrote them after some frames.
        """
        for topic in rig_topics(self.settings, source.types):
            for record in source.messages([topic]):
                self._update_state(record)
                if record.type != TF_MESSAGE:
                    break
        total = sum(source.topics[topic].count for topic in input_topics(self.settings, source.types))
        return progress(timed_records(source, self.settings, self.note), title, total)

    def play(self, records: Iterable[RecordLike]) -> Iterator[Event]:
        """Every event up to the tick that uses the last frame."""
        return map(self._track, self._dispatch(records))

    def note(self, problem: str) -> None:
        """Count a problem, and log it the first time."""
        if problem not in self.problems and len(self.problems) >= MAX_PROBLEMS:
            problem = "further problems are only counted"
        if problem not in self.problems:
            log.warning("%s", problem)
        self.problems[problem] += 1

    def _dispatch(self, records: Iterable[RecordLike]) -> Iterator[Execution[Result] | int]:
        """Run up to each record's arrival, then deliver it."""
        dispatcher, has_started = self.dispatcher, False
        for record in records:
            if not has_started:
                dispatcher.skip_to(record.arrival_ns)
                has_started = True
            elif (silence_ns := record.arrival_ns - dispatcher.now_ns) > LONGEST_SILENCE_NS:
                self.note(f"the recording is silent for {silence_ns / 1e9:.0f} s")
                yield from dispatcher.advance(dispatcher.now_ns + LONGEST_SILENCE_NS)
                dispatcher.skip_to(record.arrival_ns)
            yield from dispatcher.advance(record.arrival_ns)
            if record.topic in self._sensor_of:
                dispatcher.offer(self._sensor_of[record.topic], record)
            else:
                self._update_state(record)
        if has_started:
            yield from dispatcher.finish()

    def _update_state(self, record: RecordLike) -> None:
        try:
            self.state.add(record)
        except InputError as error:
            self.note(f"{record.topic}: {error}")

    def _execute(self, row: str, given: RecordLike | Result) -> Result | None:
        if isinstance(given, Result):  # The frame goes along to the last stage, for overlays.
            return replace(self.tasks[row].run(given.work), reading=given.reading)
        try:
            return self.tasks[row].run(given.message())
        except InputError as error:
            self.note(f"{given.topic}: {error}")
            return None

    def _track(self, step: Execution[Result] | int) -> Event:
        if isinstance(step, int):
            return self.tracker.tick(step)
        if observation := step.result.observation:
            self.tracker.add(observation, step.end_ns)
            self.state.add_observation(observation)
            if observation.blind_reason:
                self.note(f"{observation.sensor} is blind: {observation.blind_reason}")
        return step
