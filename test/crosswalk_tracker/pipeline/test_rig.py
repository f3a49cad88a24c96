import math

import numpy as np
import pytest

from crosswalk_tracker.pipeline.rig import Rig
from crosswalk_tracker.pipeline.settings import load
from perception_io.errors import InputError
from perception_io.messages.conversion import build, header, xyz
from perception_io.messages.topics import CAMERA_INFO, ODOMETRY, TF_MESSAGE

LEVEL, OPTICAL, QUARTER_LEFT = (0, 0, 0, 1), (-0.5, 0.5, -0.5, 0.5), (0, 0, math.sqrt(0.5), math.sqrt(0.5))


def rig_with(*overrides, **links):
    rig = Rig(load(overrides=overrides))
    transforms = [(header(0, "base_link"), name, (xyz(at), xyz(turn))) for name, (at, turn) in links.items()]
    rig.add_transforms(build(TF_MESSAGE, {"transforms": transforms}))
    return rig


def test_a_mount_parameter_means_the_same_as_the_transform():
    from_transform = rig_with(optical=((1, 0, 1.5), OPTICAL)).base_from("camera", "optical")
    from_parameter = rig_with("sensors.camera.mount.xyz_m=[1, 0, 1.5]").base_from("camera", "anything")
    np.testing.assert_allclose(from_parameter, from_transform, atol=1e-12)


def test_positive_pitch_looks_down():
    mount = rig_with("sensors.camera.mount={xyz_m: [0, 0, 1], rpy_deg: [0, 30, 0]}").base_from("camera", "")
    np.testing.assert_allclose(mount[:3, 2], (math.sqrt(0.75), 0, -0.5), atol=1e-12)


def test_nothing_missing_is_guessed():
    with pytest.raises(InputError, match=r"sensors\.lidar\.mount"):
        rig_with().base_from("lidar", "velodyne")
    with pytest.raises(InputError, match=r"no CameraInfo.*sensors\.camera\.calibration_file"):
        rig_with().camera("camera", 640, 480)


def test_a_cameras_body_frame_is_refused_with_the_axes():
    with pytest.raises(InputError, match="z forward, x right and y down"):
        rig_with(body=((0, 0, 1.5), LEVEL)).base_from("camera", "body")


def test_an_uncalibrated_camera_info_is_refused_but_names_the_frame():
    rig = rig_with(optical=((1, 0, 1.5), OPTICAL))
    rig.add_camera_info(
        "camera", build(CAMERA_INFO, {"header": header(0, "/optical"), "width": 8, "height": 6})
    )
    assert rig.base_from("camera", "")[2, 3] == 1.5
    with pytest.raises(InputError, match=r"not calibrated.*calibration_file"):
        rig.camera("camera", 8, 6)


def test_calibration_parameters_follow_a_resized_image():
    rig = rig_with("sensors.camera.calibration={width: 640, height: 480, k: [500,0,320, 0,500,240, 0,0,1]}")
    assert rig.camera("camera", 320, 240).matrix[0, 0] == 250


def test_odometry_of_another_frame_is_moved_to_the_base():
    # The base turns on the spot at 1 rad/s, so a unit 2 m ahead that faces left moves forward at 2 m/s.
    fields = {
        "header": header(1, "odom"),
        "child_frame_id": "imu",
        "pose": {"pose": (xyz((2, 0, 0)), xyz(QUARTER_LEFT))},
        "twist": {"twist": {"linear": xyz((2, 0, 0)), "angular": xyz((0, 0, 1))}},
    }
    motion = rig_with(imu=((2, 0, 0), QUARTER_LEFT)).base_motion(build(ODOMETRY, fields))
    np.testing.assert_allclose(motion.linear_mps, 0, atol=1e-12)
    np.testing.assert_allclose(motion.odom_from_child, np.eye(4), atol=1e-12)


def test_an_empty_frame_name_passes_only_where_one_frame_fits():
    lidar, imu = ((1, 0, 2), LEVEL), ((0, 0, 0.5), LEVEL)
    assert rig_with(lidar_top=lidar, imu=imu).base_from("lidar", "")[2, 3] == 2
    for links in ({"imu": imu}, {"lidar_left": lidar, "lidar_right": lidar}):
        with pytest.raises(InputError, match="names no frame"):
            rig_with(**links).base_from("lidar", "")
