"""A generated drive through the whole pipeline, with the distance counted down beside the truth."""

import csv
import logging
import math
import statistics
from contextlib import ExitStack, closing
from pathlib import Path

from crosswalk_tracker.core.ego import EgoMotion
from crosswalk_tracker.lab.simulation.drive import START_NS, Drive
from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.offline.check import check_recording
from crosswalk_tracker.offline.run import run_drive
from crosswalk_tracker.pipeline.settings import Settings
from crosswalk_tracker.report.collector import Collector
from crosswalk_tracker.report.document import write_report
from crosswalk_tracker.report.events import Points
from crosswalk_tracker.report.viewer import open_viewer
from crosswalk_tracker.tracking.estimate import Estimate
from perception_io.errors import InputError
from perception_io.messages.motion import decode_motion
from perception_io.outputs import replacing
from perception_io.ros.launching.environment import ros_available

SEED = 0
STREET = DriveSpec(duration_s=10.5, speed_kmh=30, crossings_m=(45, 80), camera_hz=20)
LINE_NS = 250_000_000
BAR_M = 1.25

log = logging.getLogger(__name__)


class Countdown:
    """Prints four lines a second, and keeps the errors for a last one."""

    def __init__(self, drive: Drive, front_offset_m: float) -> None:
        self._drive, self._front_offset_m = drive, front_offset_m
        self._due_ns = START_NS
        self._errors_m: list[float] = []

    def add(self, stamp_ns: int, state: str, distance_m: float) -> None:
        if stamp_ns < self._due_ns:
            return
        if self._due_ns == START_NS:
            print(f"{'time':>7}  {'distance':>11}  {'truth':>8}")
        self._due_ns = (stamp_ns // LINE_NS + 1) * LINE_NS
        true_m = max(self._drive.truth(stamp_ns) - self._front_offset_m, 0)
        answer, bar = state.replace("_", " "), ""
        if state == "crossing":
            answer, bar = f"{distance_m:.2f} m", "=" * math.ceil(distance_m / BAR_M)
            self._errors_m.append(abs(distance_m - true_m))
        truth = f"{true_m:.2f} m" if math.isfinite(true_m) else ""
        print(f"{(stamp_ns - START_NS) / 1e9:5.2f} s  {answer:>11}  {truth:>8}  {bar}".rstrip(), flush=True)

    def conclude(self) -> None:
        if not self._errors_m:
            raise InputError("the demo never reported a distance; the report and the log above say why")
        print(f"Median error against the truth: {statistics.median(self._errors_m):.2f} m")


def run_demo(out: Path, settings: Settings, view: bool) -> None:
    """Leaves the bag in `out/drive`, and `out/report.html`."""
    # The ROS wheels restart Python on their first import, so it must come before any work.
    play = _play_live if _load_ros() else _play_offline
    log.info("generating a drive; the first time also compiles the kernels")
    drive = Drive(SEED, STREET)
    drive.write(out / "drive")
    countdown = Countdown(drive, settings.front_offset_m)
    play(drive, out, settings, countdown, view)
    countdown.conclude()
    print(f"Report: {(out / 'report.html').resolve().as_uri()}")


def _load_ros() -> bool:
    if not ros_available():
        log.warning("there is no rclpy here, so the drive goes through `crosswalk run` and not live nodes")
        return False
    import crosswalk_tracker.nodes.watch  # noqa: F401

    return True


def _play_offline(drive: Drive, out: Path, settings: Settings, countdown: Countdown, view: bool) -> None:
    run_drive(out / "drive", out, settings, segment=True, view=view)
    with (out / "distance.csv").open() as file:
        for row in csv.DictReader(file):
            countdown.add(int(row["stamp_ns"]), row["state"], float(row["distance_m"]))


def _play_live(drive: Drive, out: Path, settings: Settings, countdown: Countdown, view: bool) -> None:
    from crosswalk_tracker.nodes.graph import Playback, replay_graph
    from crosswalk_tracker.nodes.watch import watch

    ego, odometry, heard_ns, clouds = EgoMotion(), drive.messages(["/odom"]), 0, 0
    with ExitStack() as stack:
        viewer = stack.enter_context(open_viewer(settings, True, None)) if view else None
        graph = replay_graph(settings, Playback(out / "drive"))
        collector = Collector(graph.settings, ego)
        log.info("starting %d ROS 2 nodes", len(graph.processes))
        for event in stack.enter_context(closing(watch(graph, overlays=True))):
            if isinstance(event, Estimate):
                while heard_ns < event.stamp_ns and (record := next(odometry, None)):
                    ego.add(decode_motion(record.message()))
                    heard_ns = record.arrival_ns
                countdown.add(event.stamp_ns, event.state, event.distance_m)
            clouds += isinstance(event, Points)
            collector.add(event)
            if viewer:
                viewer.add(event)
    frames, scans = collector.frames_seen["camera"], collector.frames_seen["lidar"]
    print(f"Received {collector.states.total()} distances from {frames} frames and {scans} scans,", end=" ")
    print(f"and {clouds} labelled clouds")
    findings = check_recording(out / "drive", settings)
    with replacing(out / "report.html") as report:
        write_report(report, collector, "Generated drive", findings, live=True)
