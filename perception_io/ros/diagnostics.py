"""What a worker reports about itself on /diagnostics, and how to read that back."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from perception_io.messages.headers import NS_PER_S

TOPIC = "/diagnostics"
TYPE = "diagnostic_msgs/msg/DiagnosticArray"
HARDWARE_ID = "crosswalk_perception"
OK, WARN, ERROR = range(3)

TIMELINE_NS = 200_000_000  # every worker lists its runs in this first part of each second, so they line up


class Run(NamedTuple):
    """One step of a worker that did something. Times count from the schedule's epoch."""

    worker: str
    start_ns: int
    end_ns: int


class Timing:
    """A worker's runs since the last report."""

    def __init__(self, now_ns: int) -> None:
        self.skipped_slots = 0
        self.total_runs = 0
        self._since_ns = now_ns
        self._runs_ns: list[tuple[int, int]] = []
        self._lateness_ns: list[int] = []

    def add_slot(self, lateness_ns: int, skipped: int) -> None:
        self._lateness_ns.append(lateness_ns)
        self.skipped_slots += skipped

    def add_run(self, start_ns: int, end_ns: int) -> None:
        self._runs_ns.append((start_ns, end_ns))
        self.total_runs += 1

    def report(self, now_ns: int, period_ns: int) -> dict[str, object]:
        """Summarise and forget. Totals run on."""
        runs_ns, self._runs_ns = self._runs_ns, []
        lateness_ns, self._lateness_ns = self._lateness_ns, []
        values: dict[str, object] = {
            "rate_hz": len(runs_ns) * NS_PER_S / (now_ns - self._since_ns),
            "runs": self.total_runs,
            **_spread("run", [end_ns - start_ns for start_ns, end_ns in runs_ns]),
            **_spread("lateness", lateness_ns),
        }
        self._since_ns = now_ns
        if period_ns:
            values["skipped_slots"] = self.skipped_slots
            if runs_ns:
                values["offset_ms"] = statistics.median(start % period_ns for start, _ in runs_ns) / 1e6
        listed = (f"{start}-{end}" for start, end in runs_ns if start % NS_PER_S < TIMELINE_NS)
        return values | {"timeline_ns": " ".join(listed)}


def status(name: str, level: int, problems: Sequence[str], values: Mapping[str, object]) -> dict[str, Any]:
    """A `DiagnosticStatus`."""
    texts = {key: f"{value:.3f}" if isinstance(value, float) else str(value) for key, value in values.items()}
    return {
        "level": level,
        "name": name,
        "message": "; ".join(problems) or "ok",
        "hardware_id": HARDWARE_ID,
        "values": [{"key": key, "value": text} for key, text in texts.items()],
    }


def worker_of(status: Any) -> str:
    return str(status.name.rpartition("/")[2])


def values_of(status: Any) -> dict[str, str]:
    return {pair.key: pair.value for pair in status.values}


def runs_of(status: Any) -> Iterator[Run]:
    """The runs that a received status lists."""
    for span in values_of(status).get("timeline_ns", "").split():
        start_ns, end_ns = map(int, span.split("-"))
        yield Run(worker_of(status), start_ns, end_ns)


def _spread(name: str, durations_ns: list[int]) -> dict[str, float]:
    if not durations_ns:
        return {}
    ordered = sorted(durations_ns)
    ranks = {"p50": len(ordered) // 2, "p99": len(ordered) * 99 // 100, "max": -1}
    return {f"{name}_{rank}_ms": ordered[index] / 1e6 for rank, index in ranks.items()}
