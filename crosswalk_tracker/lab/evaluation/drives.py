"""Recorded drives, played on the virtual clock and scored against the `distances.csv` beside them."""

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from crosswalk_tracker.lab.evaluation.distances import FALSE_M, Sample, read_truth, score
from crosswalk_tracker.lab.evaluation.snapshots import picture_of
from crosswalk_tracker.offline.clock import VirtualClock
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.pipeline.topics import assign_topics
from crosswalk_tracker.schedule.dispatcher import Execution
from crosswalk_tracker.tracking.estimate import Estimate, ahead_m
from perception_io.errors import InputError
from perception_io.html.chart import BLUE, GREY, RED, Chart
from perception_io.html.page import Page, jpeg
from perception_io.recordings.bags import Bag

TRUTH_FILE = "distances.csv"
UNLABELLED_PERIOD_NS = 100_000_000  # A drive without crossings has no stamps, and is scored at 10 Hz.
NEAR_TICK_NS = 50_000_000
NEAR_FRAME_NS = 60_000_000  # Half a scan, and a little for clocks that differ.
MAX_PICTURES = 200  # For one drive; about 10 MB.

Table = tuple[list[str], list[list[str]]]  # Column names and rows.


@dataclass
class ScoredDrive:
    """One drive with one choice of sensors."""

    drive: str
    sensors: str
    samples: list[Sample] = field(default_factory=list)
    frames: dict[str, list[tuple[int, float]]] = field(default_factory=lambda: defaultdict(list))
    """Each sensor's stamps and nearest detections."""
    pictures: list[tuple[bytes, str]] = field(default_factory=list)

    def frame_errors_m(self, sensor: str) -> list[float]:
        """Detection less truth, for the frames that have a crossing ahead. Infinite for a miss."""
        stamps_ns = np.array([sample.stamp_ns for sample in self.samples])
        errors_m = []
        for stamp_ns, detected_m in self.frames[sensor]:
            sample = self.samples[np.abs(stamps_ns - stamp_ns).argmin()]
            if abs(sample.stamp_ns - stamp_ns) <= NEAR_FRAME_NS and 0 < sample.true_m <= FALSE_M:
                errors_m.append(detected_m - sample.true_m)
        return errors_m


def evaluate_drives(
    drives: list[Path], settings: Settings, each_sensor: bool, out: Path
) -> list[ScoredDrive]:
    """Score each drive, and write `report.html` into the folder `out`."""
    truths = {drive: read_truth(drive / TRUTH_FILE) for drive in drives}
    settings = settings.model_copy(update={"front_offset_m": 0.0})  # The truth is from the base frame.
    runs = []
    for drive, truth in truths.items():
        with Bag(drive) as bag:
            assigned = assign_topics(settings, bag.types)
            sensors = list(assigned.sensor_kinds())
            alone = [[name] for name in sensors] if each_sensor and len(sensors) > 1 else []
            runs += [_play(drive, bag, truth, assigned, chosen) for chosen in (sensors, *alone)]
    _write_report(runs, out / "report.html")
    return runs


def _play(
    drive: Path, bag: Bag, truth: dict[int, list[float]], settings: Settings, sensors: list[str]
) -> ScoredDrive:
    run, clock = ScoredDrive(drive.resolve().name, " + ".join(sensors)), VirtualClock(settings)
    left_out = {settings.sensor(name).topic for name in settings.sensor_kinds() if name not in sensors}
    records = (record for record in clock.records_of(bag, run.drive) if record.topic not in left_out)

    stamps_ns = iter(sorted(truth)) if truth else itertools.count(bag.start_ns, UNLABELLED_PERIOD_NS)
    due_ns, half_tick_ns = next(stamps_ns), settings.tracker_row.period_ns // 2
    latest: dict[str, Execution] = {}
    for event in clock.play(records):
        if isinstance(event, Execution) and event.result.observation:
            seen = event.result.observation
            distances_m = [m for detection in seen.detections if (m := ahead_m(detection, 0.0)) is not None]
            run.frames[seen.sensor].append((seen.stamp_ns, min(distances_m, default=math.inf)))
            latest[seen.sensor] = event
        while isinstance(event, Estimate) and 0 <= due_ns <= event.stamp_ns + half_tick_ns:
            reported_m = event.distance_m if event.stamp_ns - due_ns <= NEAR_TICK_NS else math.nan
            run.samples.append(Sample(due_ns, reported_m, truth.get(due_ns, [])))
            _illustrate(run, event, latest, clock)
            due_ns = next(stamps_ns, -1)
    if not any(sample.stamp_ns > bag.start_ns - 10**9 for sample in run.samples):
        raise InputError(f"{drive / TRUTH_FILE}: none of its stamps lies within the recording")
    return run


def _illustrate(
    run: ScoredDrive, estimate: Estimate, latest: dict[str, Execution], clock: VirtualClock
) -> None:
    """If the newest sample is wrong, keep what each sensor last showed."""
    sample, start_ns = run.samples[-1], run.samples[0].stamp_ns
    if not (sample.false or (sample.due(start_ns) and not sample.right)):
        return
    caption = (
        f"{'False report' if sample.false else 'Miss'} at {(sample.stamp_ns - start_ns) / 1e9:.1f} s: "
        f"{sample.reported_m:.1f} m ({estimate.state}) for a true {sample.true_m:.1f} m"
    )
    for sensor, execution in latest.items():
        if len(run.pictures) < MAX_PICTURES:
            pixels = picture_of(execution.result, estimate, sample.true_m, clock.state.rig)
            if pixels is not None:
                run.pictures.append((jpeg(pixels), f"{caption}; {sensor}"))


def _write_report(runs: list[ScoredDrive], path: Path) -> None:
    page = Page(
        "Distances against truth",
        "Availability is the share of the stamps after 0.5 s with a crossing within 30 m that are reported "
        "within 1 m + 10%, and the error is their median. A false report is a distance up to 40 m with no "
        "crossing within 2 m + 10% of it.",
    )
    page.table(*score_table(runs))
    page.section("Single frames", "Each frame's nearest detection, with a crossing up to 40 m ahead.")
    page.table(*frame_table(runs))
    for run in runs:
        page.section(f"{run.drive}: {run.sensors}")
        stamps_ns, reported_m, _ = zip(*run.samples, strict=True)
        time_s = (np.array(stamps_ns) - stamps_ns[0]) / 1e9
        chart = Chart("seconds", "metres", y_range=(0, 60))
        chart.line(time_s, [sample.true_m for sample in run.samples], "true", GREY)
        false = np.array([sample.false for sample in run.samples])
        chart.dots(time_s[~false], np.array(reported_m)[~false], "reported", BLUE)
        chart.dots(time_s[false], np.array(reported_m)[false], "false report", RED)
        page.chart(chart)
        if run.pictures:
            key = "From above: detections are orange, confirmed tracks blue, and the true distance green."
            cut = f" Only the first {MAX_PICTURES} pictures are kept."
            page.text(key + cut if len(run.pictures) == MAX_PICTURES else key)
            page.pictures(run.pictures)
    page.write(path)


def score_table(runs: list[ScoredDrive]) -> Table:
    columns = ["drive", "sensors", "stamps due", "availability", "error, m", "false reports", "right from, m"]
    return columns, [
        [run.drive, run.sensors, *map(_cell, score(run.samples), ("d", ".3f", ".2f", "d", ".1f"))]
        for run in runs
    ]


def frame_table(runs: list[ScoredDrive]) -> Table:
    """Each sensor's detections, from the first run that had it, which is the one with all sensors."""
    rows: dict[tuple[str, str], list[str]] = {}
    for run in runs:
        for sensor in sorted(run.frames):
            if errors_m := run.frame_errors_m(sensor):
                found_m = [abs(error_m) for error_m in errors_m if math.isfinite(error_m)]
                error = _cell(float(np.median(found_m)) if found_m else math.nan, ".2f")
                row = [run.drive, sensor, str(len(errors_m)), str(len(found_m)), error]
                rows.setdefault((run.drive, sensor), row)
    return ["drive", "sensor", "frames", "with a detection", "median error, m"], list(rows.values())


def _cell(value: float, style: str) -> str:
    return "" if math.isnan(value) else format(value, style)
