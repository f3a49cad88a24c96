"""The schedule table in virtual time.

The rules are those of the live nodes: a frame goes to exactly one row, a waiting frame gives way to a
newer one, and an overrun skips slots. Rows that share a CPU run one at a time, except for the
tracker, which has priority and is never held up. The epoch is time zero.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from crosswalk_tracker.schedule.table import Table

END, START, TICK = range(3)  # the order of things at one instant

T = TypeVar("T")


@dataclass(frozen=True)
class Execution(Generic[T]):
    """One row's finished work on one frame."""

    row: str
    arrival_ns: int
    start_ns: int
    end_ns: int
    result: T


class _Waiting(NamedTuple):
    arrival_ns: int
    ready_ns: int
    item: Any


class Dispatcher(Generic[T]):
    """Decides which row takes which frame, and when. `execute(row, item)` returns None to refuse one."""

    def __init__(self, table: Table, execute: Callable[[str, Any], T | None]) -> None:
        self.now_ns = 0
        self.dropped: Counter[str] = Counter()
        """Frames that no row was free to take, by sensor."""
        self._rows = {name: row for name, row in table.items() if row.is_detector}
        self._tracker = next(row for row in table.values() if row.task == "tracker")
        self._execute = execute
        self._waiting: dict[tuple[str, int], _Waiting] = {}  # by sensor and stage
        self._running: dict[str, Execution[T]] = {}
        self._free_ns: dict[str | int, int] = {}  # by CPU, or by row where it is not pinned
        self.skip_to(0)

    def offer(self, sensor: str, item: Any) -> None:
        """A frame arrives now."""
        self._queue(sensor, 0, _Waiting(self.now_ns, self.now_ns, item))

    def advance(self, until_ns: int) -> Iterator[Execution[T] | int]:
        """The executions that end, and the times of the ticks, before `until_ns`."""
        while True:
            ends = [(execution.end_ns, END, name) for name, execution in self._running.items()]
            at_ns, kind, name = min([*ends, *self._possible_starts(), (self._tick_ns, TICK, "")])
            if at_ns >= until_ns:
                break
            self.now_ns = at_ns
            if kind == END:
                yield self._end(name)
            elif kind == START:
                self._start(name)
            else:
                self._tick_ns += self._tracker.period_ns
                yield at_ns
        self.now_ns = max(self.now_ns, until_ns)

    def finish(self) -> Iterator[Execution[T] | int]:
        """Complete the pending work, up to the tick that uses it."""
        yield from self.advance(self._tick_ns + 1)
        while self._waiting or self._running:
            yield from self.advance(self._tick_ns + 1)

    def skip_to(self, at_ns: int) -> None:
        """Leave out the ticks before `at_ns`."""
        self.now_ns = at_ns
        self._tick_ns: int = self._tracker.next_slot_ns(at_ns)

    def _core(self, name: str) -> str | int:
        cpu = self._rows[name].cpu
        return name if cpu is None else cpu

    def _possible_starts(self) -> Iterator[tuple[int, int, str]]:
        for name, row in self._rows.items() if self._waiting else ():
            if waiting := self._waiting.get((row.sensor, row.first_stage)):
                ready_ns = max(waiting.ready_ns, self._free_ns.get(self._core(name), waiting.ready_ns))
                yield row.next_slot_ns(ready_ns), START, name

    def _queue(self, sensor: str, stage: int, waiting: _Waiting) -> None:
        if (sensor, stage) in self._waiting:
            self.dropped[sensor] += 1
        self._waiting[sensor, stage] = waiting

    def _start(self, name: str) -> None:
        row = self._rows[name]
        waiting = self._waiting.pop((row.sensor, row.first_stage))
        result = self._execute(name, waiting.item)
        if result is not None:
            end_ns = self.now_ns + row.execution_ns
            self._running[name] = Execution(name, waiting.arrival_ns, self.now_ns, end_ns, result)
            self._free_ns[self._core(name)] = end_ns

    def _end(self, name: str) -> Execution[T]:
        row, execution = self._rows[name], self._running.pop(name)
        if row.next_stage:
            self._queue(
                row.sensor, row.next_stage, _Waiting(execution.arrival_ns, execution.end_ns, execution.result)
            )
        return execution
