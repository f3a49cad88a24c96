"""A table for the CPUs at hand, from measured task times."""

import math
from collections.abc import Mapping, Sequence

from crosswalk_tracker.schedule.table import Row, Table

MARGIN = 1.25  # on measured times, for what a vehicle's other processes do to the caches


def propose(table: Table, task_ms: Mapping[str, float], cpus: Sequence[int]) -> dict[str, Row]:
    """Rows for the same sensors and tick as `table`.

    Each camera gets as many staggered workers as give a result on every tick, if there are CPUs for them,
    and each slot is placed so that its result is ready just before a tick. The tracker has the last CPU.
    """
    tick_ms = next(row.period_ms for row in table.values() if row.task == "tracker") or 0
    budget_ms = {task: math.ceil(time_ms * MARGIN * 10) / 10 for task, time_ms in task_ms.items()}
    jobs = dict.fromkeys((row.task, row.sensor) for row in table.values() if row.sensor)
    cameras = [sensor for task, sensor in jobs if task == "camera"]
    *free, tracker_cpu = cpus
    cpus_each = len(free) // max(len(cameras), 1)
    rows = {
        "tracker": Row(task="tracker", cpu=tracker_cpu, period_ms=tick_ms, execution_ms=budget_ms["tracker"])
    }
    for sensor in cameras:
        ticks = math.ceil(budget_ms["camera"] / tick_ms)
        workers = max(1, min(ticks, cpus_each))
        stagger_ms = math.ceil(ticks / workers) * tick_ms
        for worker in range(workers):
            rows[f"{sensor}_{worker}"] = Row(
                task="camera",
                sensor=sensor,
                cpu=free.pop(0) if free else None,
                offset_ms=round(worker * stagger_ms + -budget_ms["camera"] % tick_ms, 1)
                % (workers * stagger_ms),
                period_ms=workers * stagger_ms,
                execution_ms=budget_ms["camera"],
            )
    for task, sensor in jobs:
        if task != "camera":
            name = task if sensor == "lidar" else f"{task}_{sensor}"
            cpu = free.pop(0) if free and task == "lidar" else None  # segmentation uses every idle CPU
            rows[name] = Row.on_arrival(task, sensor, cpu=cpu, execution_ms=budget_ms.get(task))
    return rows
