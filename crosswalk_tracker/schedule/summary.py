"""What `crosswalk schedule` prints."""

from collections.abc import Iterator

from crosswalk_tracker.schedule.analysis import Rates, amdahl, conflicts, predict
from crosswalk_tracker.schedule.table import Table
from crosswalk_tracker.schedule.timeline import timeline
from perception_io.system import usable_cpus


def summary(table: Table, rates: Rates, parallel_share: float) -> Iterator[str]:
    yield from timeline(table)
    yield ""
    yield from list(conflicts(table, rates, usable_cpus())) or ["no overlap and no overload"]
    detectors = [row for row in table.values() if row.is_detector]
    for sensor in dict.fromkeys(row.sensor for row in detectors):
        rows = [row for row in detectors if row.sensor == sensor]
        prediction = predict(table, sensor, rates)
        yield ""
        yield f"{sensor} at {rates[rows[0].task]:g} Hz"
        yield f"  results   {prediction.rate_hz:.0f} a second, of at most {prediction.capacity_hz:.0f}"
        yield (
            f"  latency   {prediction.median_latency_ms:.1f} ms from arrival to tick at the median, "
            f"{prediction.worst_latency_ms:.1f} ms at worst"
        )
        if len(rows) > 1:
            task_s = sum({row.first_stage: row.execution_ns for row in rows}.values()) / 1e9
            cores = len({id(row) if row.cpu is None else row.cpu for row in rows})
            bound = amdahl(cores, parallel_share)
            yield (
                f"  Amdahl    one task that is {parallel_share:.0%} parallel gains at most {bound:.2f}x "
                f"on {cores} cores: {bound / task_s:.0f} a second, against {1 / task_s:.0f} on one"
            )
