import re
import subprocess
import sys

import pytest

from perception_io.ros.launching.environment import ros_available

# The real command, on a street short enough for a test.
PROGRAM = """
from crosswalk_tracker import cli
from crosswalk_tracker.lab import demo
demo.STREET = demo.DriveSpec(duration_s=3, speed_kmh=30, crossings_m=(30,), camera_hz=10, sector_deg=120)
{}
cli.main()
"""
# On a busy machine, frames come late and an idle-priority row starves.
PATIENT = ["--set", "realtime.idle_segmentation=false", "--set", "tracker.max_delay_ms=2000"]


def demo(folder, preparation=""):
    """The log, once the countdown and the report have been checked."""
    command = [sys.executable, "-c", PROGRAM.format(preparation), "demo", *PATIENT]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    lines = [(float(a), float(b)) for a, b in re.findall(r"s +([\d.]+) m +([\d.]+) m", done.stdout)]
    assert len(lines) >= 3
    assert lines == sorted(lines, reverse=True)
    assert all(reported_m == pytest.approx(true_m, abs=1.5) for reported_m, true_m in lines)
    report = folder / "out/demo/report.html"
    assert report.resolve().as_uri() in done.stdout
    for heading in ("Distance", "Camera overlays", "Segmented points", "Schedule", "Preflight"):
        assert f"<h2>{heading}</h2>" in report.read_text("utf-8")
    return done.stderr


@pytest.mark.live
@pytest.mark.skipif(not ros_available(), reason="needs rclpy")
def test_the_demo_counts_down_through_live_nodes(tmp_path):
    assert "on this host only" in demo(tmp_path)


def test_without_rclpy_the_demo_runs_offline_and_says_so(tmp_path):
    assert "no rclpy" in demo(tmp_path, "import sys; sys.modules['rclpy'] = None")
