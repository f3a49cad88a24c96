"""`crosswalk detect`, `evaluate` on images, and `train-camera`."""

import json

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from crosswalk_tracker.cli import app
from perception_io.errors import InputError
from perception_io.recordings.video import VideoWriter, open_footage

METRES = ("--fov", "61.93", "--camera-height", "1.5")


def crosswalk(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


def lines(result):
    return [json.loads(line, parse_constant=pytest.fail) for line in result.stdout.splitlines()]


@pytest.fixture
def folder(road, tmp_path):
    """A crossing, none, and a crossing whose label is in the wrong place."""
    folder = tmp_path / "pictures"
    folder.mkdir()
    zebra = road.picture(road.zebra(10))
    for name, pixels in (("a.png", zebra), ("b.jpg", road.picture(road.lanes)), ("c <i>.png", zebra)):
        cv2.imwrite(str(folder / name), pixels)
    labels = {
        "a.png": {"crosswalks": [[[265, 355], [694, 355], [780, 390], [180, 390]]], "place": "here"},
        "b.jpg": {"crosswalks": [], "place": "there"},
        "c <i>.png": {"crosswalks": [[[0, 500], [200, 500], [200, 530]]], "place": "there"},
    }
    (folder / "labels.json").write_text(json.dumps(labels), "utf-8-sig")
    return folder


def test_detect_in_pixels(folder):
    found = lines(crosswalk("detect", folder, "--json"))
    assert [(each["file"], len(each["crosswalks"])) for each in found] == [
        (str(folder / name), count) for name, count in (("a.png", 1), ("b.jpg", 0), ("c <i>.png", 1))
    ]
    assert set(found[0]["crosswalks"][0]) == {"polygon_px", "score", "stripes"}


def test_detect_in_metres(folder):
    (found,) = lines(crosswalk("detect", folder / "a.png", "--json", *METRES))
    assert found["crosswalks"][0]["distance_m"] == pytest.approx(10, abs=0.2)
    level = crosswalk("detect", folder / "a.png", *METRES, "--camera-pitch", 0)
    assert "crossing at 10.0 +/- " in level.stdout


def test_detect_with_a_calibration_file(folder, tmp_path):
    file = tmp_path / "lens.yaml"
    file.write_text(
        "image_width: 1920\nimage_height: 1080\n"
        "camera_matrix: {rows: 3, cols: 3, data: [1600, 0, 959.5, 0, 1600, 539.5, 0, 0, 1]}\n"
    )
    (found,) = lines(crosswalk("detect", folder / "a.png", "--json", "--calibration", file, *METRES[2:]))
    assert found["crosswalks"][0]["distance_m"] == pytest.approx(10, abs=0.2)


def test_half_a_calibration_is_refused(folder):
    with pytest.raises(InputError, match="--camera-height"):
        crosswalk("detect", folder, *METRES[:2])


def test_bad_files_are_named_and_the_rest_go_on(folder):
    (folder / "a0.jpg").write_bytes(b"not a picture")
    result = crosswalk("detect", folder / "gone.png", folder, "--json")
    assert result.exit_code == 1 and len(lines(result)) == 3
    assert "gone.png" in result.stderr and "a0.jpg" in result.stderr


def test_annotated_copies_never_replace_originals(folder):
    original = (folder / "b.jpg").read_bytes()
    for _ in range(2):
        assert len(lines(crosswalk("detect", folder, "--json", "--out", folder))) == 3
    assert (folder / "b.jpg").read_bytes() == original
    blue, green, _ = cv2.split(cv2.imread(str(folder / "a.crosswalks.jpg")).astype(np.int16))
    assert np.count_nonzero(green > blue + 60) > 500


def test_video(road, tmp_path):
    with VideoWriter(tmp_path / "drive.mp4", 10) as video:
        for pixels in (
            road.picture(road.zebra(9)),
            road.picture(road.zebra(3, 5)),
            np.zeros((540, 960), np.uint8),
        ):
            video.write(pixels)
    seen, cut, black = lines(
        crosswalk("detect", tmp_path / "drive.mp4", "--json", "--out", tmp_path, *METRES)
    )
    assert seen["crosswalks"][0]["distance_m"] == pytest.approx(9, abs=0.2)
    assert (cut["frame"], cut["time_s"], cut["crosswalks"][0]["near_sigma_m"]) == (1, 0.1, None)
    assert "black" in black["blind"]
    with open_footage(tmp_path / "drive.crosswalks.mp4") as annotated:
        assert len(list(annotated)) == 3


def test_evaluate_shows_each_mistake(folder, tmp_path):
    crosswalk("evaluate", folder, "--out", tmp_path / "out")
    scores = json.loads((tmp_path / "out/scores.json").read_text())
    assert [scores[name] for name in ("f1", "found", "labels", "right", "false")] == [0.5, 1, 2, 1, 1]
    page = (tmp_path / "out/report.html").read_text()
    assert page.count("data:image/jpeg") == 2 and "c &lt;i&gt;.png" in page


def test_trained_classifier_is_used(folder, tmp_path):
    weights = tmp_path / "weights.json"
    crosswalk("train-camera", folder, "--hold-out", "there", "--scenes", 90, "--out", weights)
    (bundled,), (trained,) = (
        lines(crosswalk("detect", folder / "a.png", "--json", *more))[0]["crosswalks"]
        for more in ((), ("--set", f"camera.check={weights}"))
    )
    assert trained["score"] != bundled["score"]


def test_other_file_is_no_classifier(folder):
    result = crosswalk("detect", folder / "a.png", "--set", f"camera.check={folder / 'labels.json'}")
    assert result.exit_code == 1 and "train-camera" in result.stderr


def test_real_images(data, tmp_path):
    """The bundled classifier was trained on these, so this guards against regressions and is no estimate."""
    crosswalk("evaluate", data / "camera", "--out", tmp_path)
    assert json.loads((tmp_path / "scores.json").read_text())["f1"] >= 0.94
