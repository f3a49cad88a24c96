import os
import subprocess
import sys
import time

import pytest

from crosswalk_tracker.lab.simulation.drive import Drive
from crosswalk_tracker.lab.simulation.spec import DriveSpec
from crosswalk_tracker.pipeline.settings import load
from crosswalk_tracker.report.viewer import open_viewer
from perception_io.errors import InputError
from perception_io.ros.launching.environment import ros_available

CROSSWALK = [sys.executable, "-c", "from crosswalk_tracker.cli import main; main()"]


def entities(recording):
    return subprocess.check_output([sys.executable, "-m", "rerun_cli", "rrd", "print", recording], text=True)


@pytest.fixture(autouse=True)
def _no_usage_statistics(monkeypatch):
    monkeypatch.setenv("CI", "true")


def test_a_saved_view_holds_everything_and_leaves_no_usage_statistics(tmp_path):
    pytest.importorskip("rerun_cli", reason="needs the view extra")
    spec = DriveSpec(duration_s=1, crossings_m=(20,), camera_hz=10, width=640, height=360, sector_deg=60)
    Drive(0, spec).write(tmp_path / "drive")
    home = {name: str(tmp_path / "home") for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME")}
    environment = {name: value for name, value in os.environ.items() if name != "CI"} | home
    command = [*CROSSWALK, "run", "drive"]
    subprocess.run(
        [*command, "--out", "out", "--segment", "--save-view"], cwd=tmp_path, env=environment, check=True
    )
    assert not list(tmp_path.glob("home/rerun/analytics/*"))

    chunks = entities(tmp_path / "out/view.rrd")
    for entity in ("base/crossings", "base/two_sigma", "base/points", "overlay/camera", "metres/distance"):
        assert entity in chunks


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack a display")
def test_a_window_needs_a_display(monkeypatch):
    pytest.importorskip("rerun", reason="needs the view extra")
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(InputError, match="--save-view"), open_viewer(load(), True, None):
        pass


def test_a_missing_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "rerun", None)
    with (
        pytest.raises(InputError, match="pip install rerun-sdk"),
        open_viewer(load(), False, tmp_path / "view.rrd"),
    ):
        pass


@pytest.mark.live
@pytest.mark.skipif(not ros_available(), reason="needs rclpy")
def test_live_nodes_are_recorded_until_the_launcher_is_stopped(tmp_path):
    pytest.importorskip("rerun_cli", reason="needs the view extra")
    Drive(0, DriveSpec(duration_s=1, crossings_m=(20,), camera_hz=0, sector_deg=60)).write(tmp_path / "drive")
    words = ["launch", "--bag", "drive", "--loop", "--no-segmentation", "--save-view", "live.rrd"]
    with subprocess.Popen([*CROSSWALK, *words], cwd=tmp_path) as launcher:
        deadline_s = time.monotonic() + 90
        while time.monotonic() < deadline_s and launcher.poll() is None:
            if any(b"base/crossings" in path.read_bytes() for path in tmp_path.rglob("live.rrd")):
                break
            time.sleep(0.2)
        launcher.terminate()
    assert launcher.returncode == 0
    assert "base/crossings" in entities(tmp_path / "live.rrd")
