"""How long each task takes on this machine."""

import time
from collections import defaultdict

import numpy as np

from crosswalk_tracker.offline.clock import VirtualClock
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.pipeline.topics import assign_topics
from crosswalk_tracker.schedule.dispatcher import Execution
from crosswalk_tracker.schedule.table import Row
from perception_io.recordings.source import Source

LONGEST_NS = 3_000_000_000  # of the recording: about 90 frames and 30 scans


def measure_task_ms(source: Source, settings: Settings) -> dict[str, float]:
    """The 95th percentile for `camera`, `lidar` and `tracker`, decoding included."""
    whole_tasks = {name: Row.on_arrival(kind, name) for name, kind in settings.sensor_kinds().items()}
    settings = settings.model_copy(update={"schedule": whole_tasks | {"_tracker": settings.tracker_row}})
    settings = assign_topics(settings, source.types)
    clock = VirtualClock(settings)
    for task in clock.tasks.values():
        task.warm_up()
    times_ms = defaultdict(list)
    first_ns = None
    for event in clock.play(clock.records_of(source, "timing")):
        if isinstance(event, Execution):
            times_ms[whole_tasks[event.row].task].append(sum(event.result.stage_ms.values()))
            continue
        start_s = time.perf_counter()
        clock.tracker.tick(event.stamp_ns)
        times_ms["tracker"].append((time.perf_counter() - start_s) * 1e3)
        first_ns = first_ns or event.stamp_ns
        if event.stamp_ns - first_ns > LONGEST_NS:
            break
    return {task: float(np.percentile(times, 95)) for task, times in times_ms.items()}
