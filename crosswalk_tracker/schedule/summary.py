"""What `crosswalk schedule` prints: the planned timeline, conflicts and predictions."""

import math
from collections.abc import Iterator

from crosswalk_tracker.schedule.analysis import Rates, amdahl, conflicts, predict
from crosswalk_tracker.schedule.table import NS_PER_MS, Row, Table
from perception_io.system import usable_cpus

COLUMNS = 60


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


def slots_ns(row: Row, until_ns: int) -> Iterator[tuple[int, int]]:
    """Start and end of each execution of a time row that always has work."""
    start_ns = row.next_slot_ns(0)
    while row.period_ns and start_ns < until_ns:
        yield start_ns, start_ns + row.execution_ns
        start_ns = row.next_slot_ns(start_ns + row.execution_ns)


def timeline(table: Table) -> Iterator[str]:
    """A line per row: `[` where an execution starts, and `=` while it runs."""
    until_ns = 2 * max(row.period_ns for row in table.values())  # long enough to show the stagger repeat
    indent = max(map(len, table))
    for name, row in table.items():
        cells = ["."] * COLUMNS
        for start_ns, end_ns in slots_ns(row, until_ns):
            first = start_ns * COLUMNS // until_ns
            last = min(math.ceil(end_ns * COLUMNS / until_ns), COLUMNS)
            cells[first:last] = "[".ljust(last - first, "=")
        bar = "".join(cells) if row.period_ns else f"on arrival, {row.execution_ns / NS_PER_MS:g} ms"
        yield f"{name:{indent}}  {'any CPU' if row.cpu is None else f'CPU {row.cpu}':8} {bar}"
    yield f"{'':{indent + 11}}0{f'{until_ns / NS_PER_MS:g} ms':>{COLUMNS - 1}}"
