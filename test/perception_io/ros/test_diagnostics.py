from perception_io.messages.conversion import build
from perception_io.ros import diagnostics
from perception_io.ros.diagnostics import Run, Timing

MS = 1_000_000


def test_a_report_gives_the_measured_schedule_and_can_be_read_back():
    timing = Timing(0)
    for slot_ns in range(5 * MS, 1000 * MS, 100 * MS):
        timing.add_slot(MS // 4, skipped=1)
        timing.add_run(slot_ns + MS // 4, slot_ns + 3 * MS)
    values = timing.report(1000 * MS, period_ns=50 * MS)
    expected = {
        "rate_hz": 10,
        "offset_ms": 5.25,
        "run_p50_ms": 2.75,
        "lateness_p99_ms": 0.25,
        "skipped_slots": 10,
    }
    assert expected.items() <= values.items()

    status = build(
        "diagnostic_msgs/msg/DiagnosticStatus", diagnostics.status("/car/left", diagnostics.OK, [], values)
    )
    assert list(diagnostics.runs_of(status)) == [
        Run("left", 5_250_000, 8 * MS),
        Run("left", 105_250_000, 108 * MS),
    ]


def test_a_report_forgets_all_but_its_totals():
    timing = Timing(0)
    timing.add_run(0, MS)
    timing.report(1000 * MS, period_ns=0)
    assert timing.report(2000 * MS, period_ns=0) == {"rate_hz": 0, "runs": 1, "timeline_ns": ""}
