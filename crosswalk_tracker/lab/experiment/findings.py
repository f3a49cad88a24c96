"""The trials of all drives, as a table and as plots."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from crosswalk_tracker.lab.evaluation.distances import score
from crosswalk_tracker.lab.experiment import design
from crosswalk_tracker.lab.experiment.design import ALLOCATIONS, KEPT_SHARES, ONE, STAGGERED, Scenario
from crosswalk_tracker.lab.experiment.trial import Condition, Trial
from perception_io.html.chart import Chart
from perception_io.html.page import Page

Drives = Sequence[dict[Condition, Trial]]
COLUMNS = ("kept", "table", "updates/s", "latency, ms", "availability", "gain", "fresh only", "gain")
PLOTTED_SHARE = KEPT_SHARES[-1]


def availabilities(drives: Drives, condition: Condition, fresh: bool) -> np.ndarray:
    """One for each drive."""
    trials = (drive[condition] for drive in drives)
    return np.array([score(trial.fresh_samples if fresh else trial.samples).availability for trial in trials])


def rows(drives: Drives, scenario: Scenario) -> Iterator[list[str]]:
    for share in KEPT_SHARES:
        for allocation in ALLOCATIONS:
            condition = Condition(scenario, share, allocation)
            updates_hz = np.mean([drive[condition].updates_hz for drive in drives])
            latency_ms = np.median(np.concatenate([drive[condition].latencies_ms for drive in drives]))
            cells = [f"{share:.0%}", allocation, f"{updates_hz:.1f}", f"{latency_ms:.1f}"]
            for fresh in (False, True):
                these = availabilities(drives, condition, fresh)
                alone = availabilities(drives, condition._replace(allocation=ONE), fresh)
                cells += [f"{these.mean():.3f}", "" if allocation == ONE else _gain(these, alone)]
            yield cells


def title(scenario: Scenario) -> str:
    return f"{scenario.name}: {scenario.camera_hz:g} frames a second, {scenario.task_ms:.1f} ms a frame"


def write_page(path: Path, drives: Drives, scenarios: Sequence[Scenario]) -> None:
    page = Page(
        "One detector against three",
        f"{len(drives)} generated approaches with a camera alone and a pitching event, on the virtual clock. "
        "Only the share of frames under 'kept' keeps its detections. Availability is the share of ticks "
        "within 30 m that are right within 1 m + 10%; 'fresh only' also wants a detection from the last "
        f"{design.FRESH_MS:g} ms. Gains are over one detector, with their standard error over the drives. "
        f"The paper reports up to {design.PAPER_GAIN:.0%} more usable track data.",
    )
    for scenario in scenarios:
        page.section(title(scenario))
        page.table(COLUMNS, rows(drives, scenario))
        page.chart(_availability_chart(drives, scenario))
        page.text(f"The first drive, with {PLOTTED_SHARE:.0%} kept. The nose dips at 2 s; a gap is no track.")
        page.chart(_track_chart(drives[0], scenario))
    page.write(path)


def _gain(these: np.ndarray, alone: np.ndarray) -> str:
    if not alone.any():
        return "from none"
    gains = (these - alone) / alone.mean()
    error = f" ± {gains.std(ddof=1) / np.sqrt(len(gains)):.0%}" if len(gains) > 1 else ""
    return f"{gains.mean():+.0%}{error}"


def _availability_chart(drives: Drives, scenario: Scenario) -> Chart:
    chart = Chart("frames that keep their detections, %", "availability", y_range=(0, 1.05))
    for fresh in (False, True):
        for allocation in (ONE, STAGGERED):
            conditions = (Condition(scenario, share, allocation) for share in KEPT_SHARES)
            means = [availabilities(drives, condition, fresh).mean() for condition in conditions]
            chart.line(100 * np.array(KEPT_SHARES), means, allocation + ", fresh only" * fresh)
    return chart


def _track_chart(drive: dict[Condition, Trial], scenario: Scenario) -> Chart:
    chart = Chart("seconds", "reported minus true distance, m", x_range=(0, 4))
    for allocation in (ONE, STAGGERED):
        samples = drive[Condition(scenario, PLOTTED_SHARE, allocation)].samples
        times_s = [(sample.stamp_ns - samples[0].stamp_ns) / 1e9 for sample in samples]
        chart.line(times_s, [sample.reported_m - sample.true_m for sample in samples], allocation)
    return chart
