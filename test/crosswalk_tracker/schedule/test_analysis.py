import pytest
from hypothesis import given
from hypothesis import strategies as st

from crosswalk_tracker.pipeline.settings import load
from crosswalk_tracker.schedule.analysis import amdahl, conflicts, predict
from crosswalk_tracker.schedule.proposal import propose
from crosswalk_tracker.schedule.summary import timeline
from crosswalk_tracker.schedule.table import TYPICAL_MS, Row, check_table

RATES = {"camera": 30, "lidar": 10}
CPUS = {0, 1, 2, 3}


def kinds(table, cpus=CPUS):
    return [conflict.split()[0] for conflict in conflicts(table, RATES, cpus)]


def test_both_allocations_triple_the_rate_and_keep_the_latency(table, whole_tasks, staged):
    one = predict(table({"period_ms": 15, "execution_ms": 15}), "camera", RATES)
    assert one.capacity_hz == pytest.approx(1000 / 15)
    for three in (predict(whole_tasks, "camera", RATES), predict(staged, "camera", RATES)):
        assert three.capacity_hz == pytest.approx(200)
        assert three.rate_hz == pytest.approx(30, rel=0.01)
        assert 15 <= three.median_latency_ms <= three.worst_latency_ms <= 20


def test_conflicts_are_named(table, whole_tasks):
    assert kinds(whole_tasks) == []
    assert list(conflicts(whole_tasks, RATES, {0, 1})) == [
        "no CPU 2 on this machine: camera_2 will run unpinned"
    ]
    assert kinds(table({"period_ms": 10, "execution_ms": 11})) == ["overrun:"]
    assert kinds(table({"cpu": 0, "trigger": "event", "execution_ms": 40})) == ["overload:"]
    assert kinds(table(*[{"cpu": 0, "period_ms": 10, "execution_ms": 6}] * 2)) == ["overlap:", "overload:"]


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(5, 12), st.integers(1, 4)), min_size=2, max_size=2))
def test_overlaps_agree_with_laying_out_every_slot(timings):
    table = {
        str(index): Row(task="camera", cpu=0, offset_ms=offset, period_ms=period, execution_ms=took)
        for index, (offset, period, took) in enumerate(timings)
    }
    first, second = (
        {ms for ms in range(200) if (ms - offset) % period < took} for offset, period, took in timings
    )
    assert ("overlap:" in kinds(table)) == bool(first & second)


def test_amdahl():
    assert [amdahl(3, share) for share in (0, 0.9, 1)] == pytest.approx([1, 2.5, 3])


def test_the_timeline_shows_the_stagger(whole_tasks):
    first, second, third = (line.index("[") for line in list(timeline(whole_tasks))[:3])
    assert second - first == third - second > 0


def test_slow_detectors_on_four_cores_get_the_papers_table():
    table = propose(load().schedule, TYPICAL_MS | {"camera": 12}, range(4))
    rows = [(row.cpu, row.offset_ms, row.period_ms) for row in table.values() if row.task == "camera"]
    assert (rows, table["tracker"].cpu) == ([(0, 0, 15), (1, 5, 15), (2, 10, 15)], 3)


@given(st.floats(0.1, 100), st.integers(1, 12))
def test_a_proposal_is_valid_and_has_no_conflict(camera_ms, cores):
    table = propose(load().schedule, TYPICAL_MS | {"camera": camera_ms}, range(cores))
    check_table(table)
    assert kinds(table, set(range(cores))) == []
