import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from crosswalk_tracker.camera import detector
from crosswalk_tracker.camera.settings import CameraSettings
from crosswalk_tracker.core.ego import EgoMotion
from crosswalk_tracker.core.observation import RoadPlane
from crosswalk_tracker.tracking.estimate import ahead_m
from perception_io.messages.calibration import decode_camera_info
from perception_io.messages.images import decode_image
from perception_io.messages.readings import Motion
from perception_io.messages.topics import CAMERA_INFO, IMAGE_TYPES, TF_MESSAGE
from perception_io.messages.transforms import StaticTransforms
from perception_io.recordings.bags import Bag


@pytest.mark.parametrize("near_m", [5.0, 9.37, 14.1, 20.0, 20.15, 26.0])
def test_near_edge_is_true_to_a_third_of_a_scanline(road, near_m):
    pixels = road.picture(road.zebra(near_m))
    exact = {"mount_sigma_deg": 1e-3, "pitch_sigma_deg": 1e-3}
    (found,) = road.observe(pixels, **exact).detections
    assert found.x_m == pytest.approx(near_m, abs=0.01 + near_m**2 / (800 * 1.5) / 3)


def test_shape_on_the_road(road):
    (found,) = road.observe(road.picture(road.zebra(12, turn_deg=15, skew_deg=20))).detections
    assert (found.stripe_rad, found.heading_rad) == pytest.approx(np.radians([15, -5]), abs=0.03)
    assert ahead_m(found, 0) == pytest.approx(12, abs=0.15)
    cos = math.cos(math.radians(20))
    assert (found.depth_m, found.width_m) == pytest.approx((4 * cos, 7.5 / cos), abs=0.2)


def test_distortion(road):
    road.distortion = (-0.25, 0, 0, 0)
    (found,) = road.observe(road.picture(road.zebra(6, count=6))).detections
    assert (found.x_m, found.width_m, found.depth_m) == pytest.approx((6, 5.5, 4), abs=0.12)


def test_camera_that_looks_left(road):
    seen = road.observe(road.picture(road.zebra(10)), mount=road.mount(yaw_deg=90))
    (found,) = seen.detections
    assert (found.x_m, found.y_m, found.heading_rad) == pytest.approx((0, 10, math.pi / 2), abs=0.1)
    assert seen.view.right_rad < math.pi / 2 < seen.view.left_rad


PITCH_RAD = math.radians(2)


def nose_dive(pitch_rad):
    """Odometry of a vehicle that is level for 2 s, until the frame."""
    ego = EgoMotion()
    for stamp_ns in range(-(10**9), 10**9 + 1, 10**7):
        pose = np.eye(4)
        pose[:3, :3] = Rotation.from_euler("y", pitch_rad * (stamp_ns == 10**9)).as_matrix()
        pose[0, 3] = 5 + stamp_ns / 1e9
        ego.add(Motion(stamp_ns, "odom", "base_link", np.zeros(3), np.zeros(3), pose))
    return ego


@pytest.mark.parametrize(
    "given",
    [{"ego": nose_dive(PITCH_RAD)}, {"plane": RoadPlane(10**9, 0, math.tan(PITCH_RAD), 0, 0.001)}],
    ids=["odometry", "LiDAR"],
)
def test_nose_dive_that_another_sensor_measures(road, given):
    """Uncorrected, it would read 37 m."""
    (found,) = road.observe(road.picture(road.zebra(20), pitch_deg=2), **given).detections
    assert found.x_m == pytest.approx(20, abs=0.3)


def test_stale_plane_is_not_used(road):
    pixels = road.picture(road.zebra(15))
    assert road.observe(pixels, plane=RoadPlane(0, 0, 0.05, 0, 0.001)) == road.observe(pixels)


@pytest.mark.parametrize(("pitch_deg", "mount_sigma_deg"), [(1, 0.15), (-1, 0.15), (8, 5), (-6, 5)])
def test_pitch_that_only_the_vanishing_point_shows(road, pitch_deg, mount_sigma_deg):
    lanes = road.picture(road.zebra(18), lambda x, y: road.lanes(x, y) & (x < 16), pitch_deg=pitch_deg)
    (found,) = road.observe(lanes, mount_sigma_deg=mount_sigma_deg).detections
    assert abs(found.x_m - 18) < min(0.7, 2 * found.near_sigma_m)


def test_sigma_grows_with_range_and_shrinks_with_a_plane(road):
    near, far = (road.picture(road.zebra(near_m)) for near_m in (10, 24))
    measured = road.observe(far, plane=RoadPlane(10**9, 0, 0, 0, 0.001))
    sigmas = [seen.detections[0].near_sigma_m for seen in (road.observe(near), measured, road.observe(far))]
    assert 0 < 2 * sigmas[0] < sigmas[1] < sigmas[2] / 1.5


def test_edge_below_the_picture_is_only_a_bound(road):
    (found,) = road.observe(road.picture(road.zebra(3, depth_m=5, count=6))).detections
    assert found.near_sigma_m == math.inf and found.far_sigma_m < 0.3
    assert found.x_m + found.depth_m == pytest.approx(8, abs=0.15)


@pytest.mark.parametrize("grey", [30, 150, 230])
def test_edge_under_a_bonnet_is_only_a_bound(road, grey):
    pixels = road.picture(road.zebra(5, depth_m=5, count=6))
    pixels[road.scanline(6.5) :] = grey
    (found,) = road.observe(pixels).detections
    assert found.near_sigma_m == math.inf and found.x_m > 5


def test_worn_ends_do_not_move_the_edge(road):
    zebra = road.zebra(12)
    pixels = road.picture(lambda x, y: zebra(x, y) & ((x > 13.2) | (np.abs(y) > 1) & (y < 3)))
    (found,) = road.observe(pixels).detections
    assert found.x_m == pytest.approx(12, abs=0.15)


def test_real_frame(data):
    transforms = StaticTransforms()
    with Bag(data / "drives/frame_zebra_15m") as bag:
        for record in bag.messages():
            if record.type == TF_MESSAGE:
                transforms.add(record.message())
            elif record.type == CAMERA_INFO:
                lens = decode_camera_info(record.message())
            elif record.type in IMAGE_TYPES:
                frame = decode_image(record.message())
    mount = transforms.lookup("base_link", frame.frame_id)
    seen = detector.finish(detector.start("camera", frame, CameraSettings(), lens, mount)).observation()
    assert ahead_m(seen.detections[0], 0) == pytest.approx(14.79, abs=0.8)
