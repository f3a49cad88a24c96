import csv
import math
import shutil

import pytest
from pytest import approx
from typer.testing import CliRunner

from crosswalk_tracker.cli import app
from crosswalk_tracker.lab.evaluation.distances import Sample, read_truth, score
from crosswalk_tracker.lab.simulation.drive import Drive
from crosswalk_tracker.lab.simulation.spec import DriveSpec
from perception_io.errors import InputError


def evaluate(folder, out, *options):
    """The rows of scores.csv and frames.csv, by drive and sensors."""
    CliRunner().invoke(app, ["evaluate", str(folder), "--out", str(out), *options], catch_exceptions=False)
    tables = [list(csv.reader((out / name).open()))[1:] for name in ("scores.csv", "frames.csv")]
    return [{tuple(row[:2]): [float(cell or "nan") for cell in row[2:]] for row in rows} for rows in tables]


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drives") / "street"
    spec = DriveSpec(duration_s=1.5, crossings_m=(26,), camera_hz=10, width=640, height=360, sector_deg=90)
    Drive(3, spec).write(folder)
    return folder


def test_the_score_follows_its_definition():
    reports = [(math.nan, [25]), (20.2, [20, 50]), (22.9, [20]), (23.1, [20]), (math.inf, [10]), (0, [0])]
    reports += [(38, [20, 39]), (12, []), (0, []), (41, []), (math.inf, [31]), (math.inf, [])]
    scored = score([Sample(k * 500_000_000, *report) for k, report in enumerate(reports)])
    assert scored == approx((6, 3 / 6, 0.2, 1, 20))


def test_truth_as_a_spreadsheet_saves_it(tmp_path):
    path = tmp_path / "distances.csv"
    path.write_bytes(b"\xef\xbb\xbfstamp_ns, id, ahead_m\r\n7,a, 1.5\r\n7,b,\r\n9,a\r\n,,\r\n\r\n")
    assert read_truth(path) == {7: [1.5], 9: []}


@pytest.mark.parametrize(
    ("text", "cause"),
    [("stamp,ahead_m\n1,2\n", "no column 'stamp_ns'"), ("stamp_ns,ahead_m\n1.7E+18,2\n", "line 2")],
)
def test_bad_truth_is_named(tmp_path, text, cause):
    (tmp_path / "distances.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_truth(tmp_path / "distances.csv")


def test_a_generated_drive_is_right_with_each_sensor(drive, tmp_path):
    scores, frames = evaluate(drive.parent, tmp_path, "--each-sensor", "--set", "front_offset_m=3")
    assert [sensors for _, sensors in scores] == ["camera + lidar", "camera", "lidar"]
    for due, availability, _, false_reports, _ in scores.values():
        assert (due, availability, false_reports) == (10, 1, 0)
    assert frames["street", "lidar"][2] < 0.3
    assert "data:image/jpeg" not in (tmp_path / "report.html").read_text()


def test_each_false_report_is_shown_for_each_sensor(drive, tmp_path):
    copy = shutil.copytree(drive, tmp_path / "unlabelled")
    (copy / "distances.csv").write_text("stamp_ns,ahead_m\n")
    scores, _ = evaluate(copy, tmp_path / "out")
    false_reports = scores["unlabelled", "camera + lidar"][3]
    assert false_reports > 10
    assert (tmp_path / "out/report.html").read_text().count("data:image/jpeg") == 2 * false_reports


@pytest.mark.parametrize("stamp_ns", [5, 2 * 10**18])
def test_truth_on_another_clock_is_refused_and_leaves_no_results(drive, tmp_path, stamp_ns):
    copy = shutil.copytree(drive, tmp_path / "shifted")
    (copy / "distances.csv").write_text(f"stamp_ns,ahead_m\n{stamp_ns},10\n")
    with pytest.raises(InputError, match="none of its stamps"):
        evaluate(copy, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_folder_without_truth_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"no distances\.csv or labels\.json"):
        evaluate(tmp_path, tmp_path / "out")


@pytest.fixture(scope="module")
def real(data, tmp_path_factory):
    return evaluate(data / "drives", tmp_path_factory.mktemp("real"))


@pytest.mark.xfail(strict=True, reason="the camera first puts the second crossing 10 m too far")
def test_a_real_dashcam_drive_has_no_false_report(real):
    assert real[0]["dashcam_two_zebras", "camera"][3] == 0


def test_real_drives(real):
    scores, frames = real
    _, availability, error_m, _, right_from_m = scores["approach_two_zebras", "lidar"]
    assert availability >= 0.98 and error_m <= 0.25 and right_from_m > 35
    _, availability, error_m, _, _ = scores["turn_over_two_zebras", "camera + lidar"]
    assert availability >= 0.9 and error_m <= 0.4
    assert [row[3] for (name, _), row in scores.items() if name != "dashcam_two_zebras"] == [0] * 9
    for sensor in ("camera", "lidar"):
        assert frames["frame_zebra_15m", sensor][2] < 1.2
