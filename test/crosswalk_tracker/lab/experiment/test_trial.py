import pytest

from crosswalk_tracker.lab.experiment import design, findings
from crosswalk_tracker.lab.experiment.trial import Condition, run_trials
from crosswalk_tracker.pipeline.settings import load


def test_three_detectors_triple_the_rate_and_leave_fewer_gaps(monkeypatch, tmp_path):
    spec = design.drive_spec
    short = {"duration_s": 1.2, "crossings_m": (22,), "width": 640, "height": 360, "cars": 0}
    monkeypatch.setattr(design, "drive_spec", lambda *given: spec(*given).model_copy(update=short))
    paper = design.scenarios(1.0)[0]
    drives = [run_trials(load(), [paper], seed=3)]

    one, *threes = (Condition(paper, 0.1, allocation) for allocation in design.ALLOCATIONS)
    for three in threes:
        assert drives[0][three].updates_hz / drives[0][one].updates_hz == pytest.approx(3, rel=0.01)
        assert min(drives[0][three].latencies_ms) == min(drives[0][one].latencies_ms) == 15
        assert findings.availabilities(drives, three, True) > findings.availabilities(drives, one, True)
    findings.write_page(tmp_path / "report.html", drives, [paper])
    assert (tmp_path / "report.html").read_text().count("data-figure=") >= 2
