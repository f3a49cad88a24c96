"""The planned timeline of a table, as text."""

import math
from collections.abc import Iterator

from crosswalk_tracker.schedule.table import NS_PER_MS, Row, Table

COLUMNS = 60


def span_ns(table: Table) -> int:
    """Two of the longest periods, which shows the stagger repeat."""
    return 2 * max(row.period_ns for row in table.values())


def slots_ns(row: Row, until_ns: int) -> Iterator[tuple[int, int]]:
    """Start and end of each execution of a time row that always has work."""
    start_ns = row.next_slot_ns(0)
    while row.period_ns and start_ns < until_ns:
        yield start_ns, start_ns + row.execution_ns
        start_ns = row.next_slot_ns(start_ns + row.execution_ns)


def timeline(table: Table) -> Iterator[str]:
    """A line per row: `[` where an execution starts, and `=` while it runs."""
    until_ns, indent = span_ns(table), max(map(len, table))
    for name, row in table.items():
        cells = ["."] * COLUMNS
        for start_ns, end_ns in slots_ns(row, until_ns):
            first = start_ns * COLUMNS // until_ns
            last = min(math.ceil(end_ns * COLUMNS / until_ns), COLUMNS)
            cells[first:last] = "[".ljust(last - first, "=")
        bar = "".join(cells) if row.period_ns else f"on arrival, {row.execution_ns / NS_PER_MS:g} ms"
        yield f"{name:{indent}}  {'any CPU' if row.cpu is None else f'CPU {row.cpu}':8} {bar}"
    yield f"{'':{indent + 11}}0{f'{until_ns / NS_PER_MS:g} ms':>{COLUMNS - 1}}"
