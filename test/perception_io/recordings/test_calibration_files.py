import json

import cv2
import numpy as np
import pytest

from perception_io.errors import InputError
from perception_io.recordings.calibration_files import read_calibration

K = np.array([[900.0, 0, 650], [0, 910, 350], [0, 0, 1]])
D = (-0.28, 0.09, 1e-05, -0.001)
ROS = """\
image_width: 1280
image_height: 720
camera_name: vorne  # Straße
camera_matrix:
  rows: 3
  cols: 3
  data: [900.,   0., 650.,
           0., 910., 350.,
           0.,   0.,   1.]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.28, 0.09, 1e-05, -0.001, 0]
projection_matrix:
  rows: 3
  cols: 4
  data: [800, 0, 640, 0, 0, 800, 360, 0, 0, 0, 1, 0]
"""
ECHO = f"height: 720\nwidth: 1280\ndistortion_model: plumb_bob\nd: {list(D)}\nk: {K.ravel().tolist()}\n---\n"
KALIBR = f"""\
cam0:
  camera_model: pinhole
  distortion_model: radtan
  distortion_coeffs: {list(D)}
  intrinsics: [900, 910, 650, 350]
  resolution: [1280, 720]
"""
AS_SAVED = {
    "ros": ROS.encode(),
    "windows line ends": ROS.replace("\n", "\r\n").encode(),
    "byte-order mark": ROS.encode("utf-8-sig"),
    "utf-16": ROS.encode("utf-16"),
    "capitals": ROS.upper().encode(),
    "size as a float": ROS.replace("1280", "1280.0").encode(),
    "tabs": ROS.replace("\n  ", "\n\t").encode(),
    "opencv 2 header": ("%YAML:1.0\n" + ROS.replace("matrix:", "matrix: !!opencv-matrix")).encode(
        "utf-8-sig"
    ),
    "topic echo": (ECHO * 2).encode(),
    "kalibr": KALIBR.encode(),
    "json": json.dumps({"mtx": K.tolist(), "dist": [D], "width": 1280, "height": 720}, indent="\t").encode(),
}


def assert_right(path):
    camera = read_calibration(path)
    assert (camera.width, camera.height, camera.model) == (1280, 720, "plumb_bob")
    np.testing.assert_allclose(camera.matrix, K)
    np.testing.assert_allclose(camera.distortion[:4], D)


@pytest.mark.parametrize("form", AS_SAVED)
def test_as_people_save_it(form, tmp_path):
    (tmp_path / "camera.yaml").write_bytes(AS_SAVED[form])
    assert_right(tmp_path / "camera.yaml")


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
def test_as_opencv_saves_it(suffix, tmp_path):
    path = tmp_path / f"camera{suffix}"
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    entries = {"image_width": 1280, "image_height": 720, "cameraMatrix": K, "distCoeffs": np.array([D])}
    for name, value in entries.items():
        storage.write(name, value)
    storage.release()
    assert_right(path)


def test_rectified_and_fisheye(tmp_path):
    (tmp_path / "camera.yaml").write_text(ROS + "fisheye_model: 1\n", "utf-8")
    assert read_calibration(tmp_path / "camera.yaml").model == "equidistant"
    rectified = read_calibration(tmp_path / "camera.yaml", rectified=True)
    assert (rectified.matrix[0, 0], rectified.distortion) == (800, ())


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "no camera_matrix"),
        ("a: [", "not a YAML"),
        (ROS.replace("image_width", "wide"), "add image_width"),
        (ROS.replace("910.", "910,5"), "9 numbers, found 10"),
        (ROS.replace("910.", "fy"), "not a list of numbers"),
        (ECHO.replace(str(K.ravel().tolist()), str(K.T.tolist())), "transposed"),
        (KALIBR + KALIBR.replace("cam0", "cam1"), "several cameras"),
        (KALIBR.replace("pinhole", "omni"), "'omni' is not supported"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_names_itself_and_the_cause(text, reason, tmp_path):
    (tmp_path / "camera.yaml").write_text(text, "utf-8")
    with pytest.raises(InputError, match=f"camera.yaml: .*{reason}"):
        read_calibration(tmp_path / "camera.yaml")
