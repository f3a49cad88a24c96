"""What a valid table will do: its conflicts, and each sensor's rate and latency."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations
from statistics import median
from typing import NamedTuple

from crosswalk_tracker.schedule.dispatcher import Dispatcher, Execution
from crosswalk_tracker.schedule.table import NS_PER_MS, Row, Table

Rates = Mapping[str, float]
"""Frames a second, for `camera` and for `lidar`."""

FRAMES = 600  # enough for the shares below to settle within a percent
GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples, modulo 1, spread evenly


class Prediction(NamedTuple):
    sensor: str
    capacity_hz: float
    """Results a second from a sensor that always has a frame ready."""
    rate_hz: float
    median_latency_ms: float
    """From a frame's arrival to the first tick that uses it."""
    worst_latency_ms: float


def conflicts(table: Table, rates: Rates, cpus: set[int]) -> Iterator[str]:
    """Overruns, overlaps, overloads and missing CPUs."""
    pinned: dict[int, dict[str, Row]] = defaultdict(dict)
    for name, row in table.items():
        if 0 < row.period_ns < row.execution_ns:
            took_ms = row.execution_ns / NS_PER_MS
            yield f"overrun: {name} takes {took_ms:g} ms of a {row.period_ms:g} ms period, and skips slots"
        if row.cpu is not None:
            pinned[row.cpu][name] = row
    for cpu, rows in sorted(pinned.items()):
        if cpu not in cpus:
            yield f"no CPU {cpu} on this machine: {', '.join(rows)} will run unpinned"
        for first, second in combinations(rows, 2):
            if _overlap(rows[first], rows[second]):
                yield f"overlap: {first} and {second} want CPU {cpu} at the same time"
        load = sum(_load(row, table, rates) for row in rows.values())
        if load > 1 + 1e-9:
            yield f"overload: {', '.join(rows)} can ask for {load:.0%} of CPU {cpu}"


def predict(table: Table, sensor: str, rates: Rates) -> Prediction:
    """Play empty frames through the table. Other sensors play too, since they may share a CPU."""
    kinds = {row.sensor: row.sensor_kind for row in table.values() if row.sensor}
    usual = {name: rates[kind] for name, kind in kinds.items()}
    rate_hz, latencies_ms = _play(table, sensor, usual)
    last_rows = [row for row in table.values() if _finishes(row, sensor)]
    flood_hz = 2 * sum(1e9 / max(row.period_ns, row.execution_ns) for row in last_rows)
    capacity_hz, _ = _play(table, sensor, usual | {sensor: flood_hz})
    return Prediction(sensor, capacity_hz, rate_hz, median(latencies_ms), max(latencies_ms))


def amdahl(cores: int, parallel_share: float) -> float:
    """The most that splitting one task over `cores` can speed it up."""
    return 1 / (1 - parallel_share + parallel_share / cores)


def simulate(table: Table, rates_hz: Mapping[str, float], duration_ns: int) -> Iterator[Execution | int]:
    """Executions and ticks at these sensor rates. Frames are up to 10% late, so that no phase is lucky."""
    arrivals = sorted(
        (round((index + index * GOLDEN % 1 / 10) * 1e9 / hz), sensor)
        for sensor, hz in rates_hz.items()
        for index in range(math.ceil(duration_ns * hz / 1e9))
    )
    dispatcher: Dispatcher[str] = Dispatcher(table, lambda _, frame: frame)
    for arrival_ns, sensor in arrivals:
        yield from dispatcher.advance(arrival_ns)
        dispatcher.offer(sensor, sensor)
    yield from dispatcher.finish()


def _play(table: Table, sensor: str, rates_hz: Mapping[str, float]) -> tuple[float, list[float]]:
    ends_ns, latencies_ms = [], []
    unused: list[Execution] = []
    for step in simulate(table, rates_hz, round(FRAMES * 1e9 / rates_hz[sensor])):
        if isinstance(step, int):
            latencies_ms += [(step - execution.arrival_ns) / NS_PER_MS for execution in unused]
            unused.clear()
        elif _finishes(table[step.row], sensor):
            unused.append(step)
            ends_ns.append(step.end_ns)
    return (len(ends_ns) - 1) * 1e9 / max(ends_ns[-1] - ends_ns[0], 1), latencies_ms


def _finishes(row: Row, sensor: str) -> bool:
    return row.sensor == sensor and row.task != "segmentation" and row.next_stage is None


def _overlap(first: Row, second: Row) -> bool:
    """Two rows' starts differ by their offsets plus every multiple of their periods' common divisor."""
    if not (first.period_ns and second.period_ns):
        return False
    step_ns = math.gcd(first.period_ns, second.period_ns)
    lead_ns = (second.next_slot_ns(0) - first.next_slot_ns(0)) % step_ns
    return not first.execution_ns <= lead_ns <= step_ns - second.execution_ns


def _load(row: Row, table: Table, rates: Rates) -> float:
    if row.period_ns:
        return row.execution_ns / row.period_ns
    job = row.task, row.sensor, row.first_stage
    peers = sum((other.task, other.sensor, other.first_stage) == job for other in table.values())
    return row.execution_ns / 1e9 * rates[row.sensor_kind] / peers
