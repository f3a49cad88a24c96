import cv2
import numpy as np
import pytest

from perception_io.errors import InputError
from perception_io.messages.calibration import CameraModel, decode_camera_info
from perception_io.messages.conversion import build
from perception_io.messages.topics import CAMERA_INFO

K = np.array([[900.0, 0, 650], [0, 910, 350], [0, 0, 1]])
LENSES = {
    "": (),
    "plumb_bob": (-0.28, 0.09, 0.002, -0.001, -0.01),
    "rational_polynomial": (0.6, -0.1, 0.001, 0.002, 0.01, 0.9, 0.02, 0.01),
    "equidistant": (-0.03, 0.01, -0.004, 0.001),
}
POINTS = np.random.default_rng(0).uniform((-6, -3, 9), (6, 3, 30), (200, 3))


def info(**changes):
    return build(
        CAMERA_INFO, {"width": 1280, "height": 720, "k": K, "distortion_model": "plumb_bob"} | changes
    )


@pytest.mark.parametrize("model", LENSES)
def test_projection_agrees_with_opencv_and_rays_undo_it(model):
    camera = decode_camera_info(info(distortion_model=model, d=LENSES[model]))
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    expected = project(POINTS[None], np.zeros(3), np.zeros(3), K, np.array(LENSES[model] or [0.0] * 4))[
        0
    ].reshape(-1, 2)
    np.testing.assert_allclose(camera.project(POINTS), expected, atol=1e-6)
    np.testing.assert_allclose(
        camera.rays(expected), POINTS / np.linalg.norm(POINTS, axis=1)[:, None], atol=1e-6
    )


@pytest.mark.parametrize("model", LENSES)
def test_what_is_behind_is_not_imaged(model):
    assert np.isnan(CameraModel(1280, 720, K, model, LENSES[model]).project([[0.1, 0, -5]])).all()


def test_a_ray_past_the_fold_does_not_come_back_into_the_image():
    camera = CameraModel(1280, 720, K, "plumb_bob", (-0.3, 0, 0, 0))
    assert np.isnan(camera.project([[1.8, 0, 1]])).all()  # The polynomial puts it at the image's middle.
    assert np.isnan(camera.rays([[1900, 350]])).all()


def test_a_rectified_image_uses_p_and_no_distortion():
    projection = np.array([[800.0, 0, 640, -96], [0, 800, 360, 0], [0, 0, 1, 0]])
    for p, expected in ((projection, (720, 360)), (np.zeros(12), (740, 350))):
        camera = decode_camera_info(info(d=LENSES["plumb_bob"], p=p), rectified=True)
        np.testing.assert_allclose(camera.project([[1, 0, 10]]), [expected])


def test_binning_a_region_of_interest_and_a_resize():
    full = decode_camera_info(info(d=LENSES["plumb_bob"]))
    roi = {"x_offset": 100, "y_offset": 300, "width": 800, "height": 400}
    window = decode_camera_info(info(d=LENSES["plumb_bob"], roi=roi, binning_x=2, binning_y=4)).for_image(
        400, 100
    )
    pixels = full.project(POINTS)
    np.testing.assert_allclose(window.project(POINTS), (pixels + 0.5 - (100, 300)) / (2, 4) - 0.5)
    np.testing.assert_allclose(
        full.for_image(854, 480).project(POINTS), (pixels + 0.5) * (854 / 1280, 2 / 3) - 0.5
    )


def test_another_shape_is_ambiguous():
    with pytest.raises(InputError, match="for 1280 x 720 but the image is 640 x 480"):
        decode_camera_info(info()).for_image(640, 480)


def test_field_of_view():
    left, right = CameraModel.from_fov(1920, 1080, 100).rays([[-0.5, 539.5], [1919.5, 539.5]])
    assert np.degrees(np.arccos(left @ right)) == pytest.approx(100)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"k": np.zeros(9)}, "not calibrated"),
        ({"k": K * np.nan}, "not finite"),
        ({"width": 0}, "image of 0 x 720"),
        ({"distortion_model": "double_sphere", "d": [0.1, 0.2]}, "unknown distortion model"),
        ({"distortion_model": "equidistant", "d": [0.1] * 5}, "too many"),
    ],
)
def test_a_bad_calibration_is_refused(changes, reason):
    with pytest.raises(InputError, match=reason):
        decode_camera_info(info(**changes))
