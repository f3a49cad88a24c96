import shutil

from typer.testing import CliRunner

from crosswalk_tracker.cli import app
from crosswalk_tracker.lab.simulation.drive import Drive
from crosswalk_tracker.lab.simulation.spec import DriveSpec


def test_a_fleet_with_a_bad_bag_a_rerun_and_new_settings(tmp_path):
    bags, out = tmp_path / "bags", tmp_path / "bags/results"
    Drive(0, DriveSpec(duration_s=0.5, camera_hz=0, beams=32, sector_deg=90)).write(bags / "monday/drive")
    shutil.copytree(bags / "monday", bags / "tuesday")
    (bags / "broken.mcap").write_text("no bag")

    def run(*more):
        result = CliRunner().invoke(app, ["run", str(bags), "--out", str(out), "--write-bag", *more])
        assert "1 of 3 recordings failed" in str(result.exception)
        return [(out / day / "drive/distance.csv").stat().st_mtime_ns for day in ("monday", "tuesday")]

    first = run("--workers", "2")
    assert 'href="tuesday/drive/report.html"' in (out / "index.html").read_text()
    assert run() == first
    assert not set(run("--workers", "1", "--set", "front_offset_m=2")) & set(first)
