import json
import subprocess

import pytest

pytestmark = pytest.mark.live


def test_the_check_hears_a_driver_with_default_settings(domain):
    pytest.importorskip("tf2_msgs", reason="`make setup` generates tf2_msgs only where there is a compiler")
    spec = {"width": 480, "height": 270, "camera_hz": 10, "sector_deg": 30, "duration_s": 2}
    scans = domain.listen("/lidar/points", "sensor_msgs/msg/PointCloud2", keep=1)
    domain.start("benchmarks/live_peers.py", "driver", json.dumps(spec))
    domain.until(lambda: scans)
    main = "from crosswalk_tracker.cli import main; main()"
    wrong = ["--set", "sensors.lidar.time_offset_ms=37000"]
    check = domain.start(
        "-c", main, "check", "--live", "--seconds", 2, "--json", *wrong, stdout=subprocess.PIPE
    )
    findings = [json.loads(line) for line in check.communicate()[0].splitlines()]
    assert check.returncode == 1
    assert "ahead of the ROS clock" in next(
        found["text"] for found in findings if found["level"] == "error" and found["subject"] == "lidar"
    )
    fine = " ".join(found["text"] for found in findings if found["level"] == "ok")
    for expected in ("480 x 270 pixels", "mounted", "/odom: ", "/lidar/points with best effort"):
        assert expected in fine
