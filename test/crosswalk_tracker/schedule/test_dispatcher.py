from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from crosswalk_tracker.schedule.dispatcher import Dispatcher, Execution
from crosswalk_tracker.schedule.table import Row

MS = 1_000_000


def dispatch(table, arrivals_ms, execute=lambda _, frame: frame):
    dispatcher, steps = Dispatcher(table, execute), []
    for index, arrival_ms in enumerate(arrivals_ms):
        steps += dispatcher.advance(arrival_ms * MS)
        dispatcher.offer("camera", index)
    steps += dispatcher.finish()
    return [step for step in steps if isinstance(step, Execution)], steps, dispatcher.dropped["camera"]


def test_staggered_rows_alternate(whole_tasks):
    executions, _, dropped = dispatch(whole_tasks, range(0, 30, 5))
    assert [(execution.row[-1], execution.start_ns / MS) for execution in executions] == list(
        zip("012012", range(0, 30, 5), strict=True)
    )
    assert dropped == 0


def test_an_overrun_skips_slots_and_takes_the_newest_frame(table):
    executions, _, _ = dispatch(table({"period_ms": 10, "execution_ms": 11}), range(41))
    assert [(execution.start_ns / MS, execution.result) for execution in executions] == [
        (0, 0),
        (20, 20),
        (40, 40),
    ]


def test_each_stage_works_on_the_one_before(staged):
    executions, _, _ = dispatch(staged, [0], lambda row, work: f"{work}>{row[-1]}")
    assert (executions[-1].result, executions[-1].arrival_ns, executions[-1].end_ns) == (
        "0>0>1>2",
        0,
        15 * MS,
    )


def test_a_refused_frame_leaves_the_row_free(table):
    executions, _, _ = dispatch(table({"trigger": "event"}), [0, 1], lambda _, frame: frame or None)
    assert [(execution.result, execution.start_ns) for execution in executions] == [(1, MS)]


ROWS = st.builds(
    Row,
    task=st.just("camera"),
    cpu=st.none() | st.integers(0, 1),
    offset_ms=st.integers(0, 4),
    period_ms=st.integers(5, 20),
    execution_ms=st.integers(1, 30),
)


@given(st.lists(ROWS, min_size=1, max_size=4), st.lists(st.integers(0, 200), min_size=1).map(sorted))
def test_any_table_keeps_the_rules(rows, arrivals_ms):
    table = {str(index): row for index, row in enumerate(rows)} | {"t": Row(task="tracker", period_ms=5)}
    executions, steps, dropped = dispatch(table, arrivals_ms)
    frames = [execution.result for execution in executions]
    assert len(set(frames)) == len(frames) == len(arrivals_ms) - dropped
    assert len(arrivals_ms) - 1 in frames
    for execution in executions:
        assert (
            execution.arrival_ns
            <= execution.start_ns
            == table[execution.row].next_slot_ns(execution.start_ns)
        )
    for cpu in (0, 1):
        assert all(
            a.end_ns <= b.start_ns for a, b in pairwise(t for t in executions if table[t.row].cpu == cpu)
        )
    ticks = [step for step in steps if isinstance(step, int)]
    assert ticks == list(range(0, steps[-1] + 1, 5 * MS))
