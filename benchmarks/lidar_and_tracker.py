"""Time the LiDAR detector on a scan, and the tracker on a tick and on an observation, all on one core."""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np

from crosswalk_tracker.core.ego import EgoMotion
from crosswalk_tracker.core.observation import Detection, Observation, View
from crosswalk_tracker.lab.simulation.drive import START_NS, Drive
from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.lidar.detector import LidarDetector, warm_up
from crosswalk_tracker.lidar.settings import LidarSettings
from crosswalk_tracker.tracking.settings import TrackerSettings
from crosswalk_tracker.tracking.tracker import Tracker
from perception_io.console import print_table
from perception_io.messages.motion import decode_motion
from perception_io.messages.readings import Motion, Scan
from perception_io.messages.transforms import pose_matrix
from perception_io.scans.files import read_scan

MS = 1_000_000


def timed(times_ms, function, *arguments):
    start_ns = time.perf_counter_ns()
    result = function(*arguments)
    times_ms.append((time.perf_counter_ns() - start_ns) / MS)
    return result


def row(name, times_ms):
    return [name, *(f"{ms:.3f}" for ms in np.percentile(times_ms, (50, 95)))]


def generated_scans(beams):
    """An approach to two crossings, with scans accumulating."""
    drive = Drive(1000, DriveSpec(duration_s=5, crossings_m=(30, 52), beams=beams, point_times=True))
    detector, ego, times_ms = LidarDetector("lidar", LidarSettings()), EgoMotion(), []
    for record in drive.messages(["/odom"]):
        ego.add(motion := decode_motion(record.message()))
        if motion.stamp_ns in drive.scored_stamps_ns:
            points = drive.points(motion.stamp_ns)
            scan = Scan(motion.stamp_ns, "lidar", points[:, :3], points[:, 3], points[:, 4])
            timed(times_ms, detector.observe, scan, drive.lidar.base_from_sensor, ego)
    return row(f"generated scan, {beams} beams, {len(points):,} points", times_ms)


def recorded_scans(folder):
    """Each is given ten times to a standing vehicle, so that the accumulation is paid for too."""
    mount, times_ms, sizes = pose_matrix((0, 0, 1.73), (0, 0, 0)), [], []
    for path in sorted(folder.rglob("*.bin")):
        scan, detector, ego = read_scan(path), LidarDetector("lidar", LidarSettings()), EgoMotion()
        sizes.append(len(scan.xyz))
        for stamp_ns in range(0, 1000 * MS, 100 * MS):
            ego.add(Motion(stamp_ns, "", "", np.zeros(3), np.zeros(3)))
            timed(times_ms, detector.observe, Scan(stamp_ns, "", scan.xyz, scan.intensity), mount, ego)
    return row(f"{len(sizes)} recorded scans, {np.mean(sizes):,.0f} points", times_ms)


def tracker_rows(count):
    """Crossings 9 m apart, all detected in every frame, on a gentle bend."""
    ego, ticks_ms, adds_ms = EgoMotion(), [], []
    tracker = Tracker(TrackerSettings(), ego, 3.7)
    for ms in range(0, 3000, 5):
        now_ns = START_NS + ms * MS
        if ms % 20 == 0:
            ego.add(Motion(now_ns, "", "", np.array([1.0, 0, 0]), np.array([0, 0, 0.001])))
        if ms % 30 == 0:
            found = [
                Detection(10 + 9 * k - ms / 1000, 0, 0, 0, 12, 4, 0.3, 0.5, 0.03, 1) for k in range(count)
            ]
            timed(adds_ms, tracker.add, Observation("camera", now_ns, View(4, 50), tuple(found)), now_ns)
        estimate = timed(ticks_ms, tracker.tick, now_ns)
    assert len(estimate.tracks) == count
    return row(f"tick, {count} tracks", ticks_ms), row(f"observation, {count} detections", adds_ms)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=Path, help="a folder of KITTI .bin scans, to time as well")
    scans = parser.parse_args().scans
    cv2.setNumThreads(1)
    warm_up()
    rows = [generated_scans(beams) for beams in (16, 64, 128)]
    rows += [recorded_scans(scans)] if scans else []
    rows += [line for count in (2, 10, 32) for line in tracker_rows(count)]
    print_table(["", "median, ms", "p95, ms"], rows)


if __name__ == "__main__":
    main()
