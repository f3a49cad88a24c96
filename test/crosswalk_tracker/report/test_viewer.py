import os
import subprocess
import sys

import pytest

from crosswalk_tracker.report.viewer import open_viewer
from crosswalk_tracker.settings import load
from crosswalk_tracker.simulation.drive import Drive
from crosswalk_tracker.simulation.spec import DriveSpec
from perception_io.errors import InputError


@pytest.fixture(autouse=True)
def _restore_the_variable_that_the_viewer_sets(monkeypatch):
    monkeypatch.setenv("CI", "true")


def test_a_saved_view_holds_everything_and_leaves_no_usage_statistics(tmp_path):
    pytest.importorskip("rerun_cli", reason="needs the view extra")
    spec = DriveSpec(duration_s=1, crossings_m=(20,), camera_hz=10, width=640, height=360, sector_deg=60)
    Drive(0, spec).write(tmp_path / "drive")
    home = {name: str(tmp_path / "home") for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME")}
    environment = {name: value for name, value in os.environ.items() if name != "CI"} | home
    command = [sys.executable, "-c", "from crosswalk_tracker.cli import main; main()", "run", "drive"]
    subprocess.run(
        [*command, "--out", "out", "--segment", "--save-view"], cwd=tmp_path, env=environment, check=True
    )
    assert not list(tmp_path.glob("home/rerun/analytics/*"))

    listing = [sys.executable, "-m", "rerun_cli", "rrd", "print", tmp_path / "out/view.rrd"]
    chunks = subprocess.check_output(listing, env=environment | {"CI": "true"}, text=True)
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
    with pytest.raises(InputError, match=r"\[view\]"), open_viewer(load(), False, tmp_path / "view.rrd"):
        pass
