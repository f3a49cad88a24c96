import numpy as np
import pytest

from crosswalk_tracker.core.observation import Observation, RoadPlane, View
from crosswalk_tracker.pipeline.outputs import topics
from crosswalk_tracker.pipeline.outputs.detections import detections_message
from crosswalk_tracker.pipeline.settings import load
from crosswalk_tracker.pipeline.state import VehicleState
from perception_io.clouds import cloud_fields
from perception_io.errors import InputError
from perception_io.messages.conversion import MadeRecord, header
from perception_io.messages.topics import CAMERA_INFO, TWIST

STAMP_NS = 1_800_000_000 * 10**9
ROAD = RoadPlane(STAMP_NS, 0.5, 0.25, 0.0, 0.125)


def twist(topic, speed_mps):
    fields = {"header": header(STAMP_NS, "base_link"), "twist": {"linear": {"x": speed_mps}}}
    return MadeRecord(topic, TWIST, STAMP_NS, fields)


def test_the_road_plane_arrives_in_the_detections_and_outlasts_frames_without_one():
    state = VehicleState(load())
    for seen in (
        Observation("lidar", STAMP_NS, None, road=ROAD),
        Observation("camera", STAMP_NS, View(3, 40)),
    ):
        fields = detections_message(seen, state.settings.tracked_sensors(), "base_link")
        state.add(MadeRecord(*topics.DETECTIONS, STAMP_NS, fields))
        assert state.road == ROAD


@pytest.mark.parametrize(("setting", "speed_mps"), [("''", 3), ("/wheels", 7)])
def test_only_the_named_odometry_counts_if_one_is_named(setting, speed_mps):
    state = VehicleState(load(overrides=[f"odometry_topic={setting}"]))
    state.add(twist("/gnss", 3.0))
    state.add(twist("/wheels", 7.0))
    assert state.ego.at(STAMP_NS).velocity_mps == speed_mps


def test_a_calibration_goes_to_the_camera_of_its_topic():
    state = VehicleState(load(overrides=["sensors.camera.info_topic=/front/info"]))
    info = {"width": 640, "height": 480, "k": [500, 0, 320, 0, 500, 240, 0, 0, 1]}
    state.add(MadeRecord("/rear/info", CAMERA_INFO, STAMP_NS, info))
    with pytest.raises(InputError, match="no CameraInfo"):
        state.rig.camera("camera", 640, 480)
    state.add(MadeRecord("/front/info", CAMERA_INFO, STAMP_NS, info))
    assert state.rig.camera("camera", 640, 480).matrix[0, 0] == 500


def test_labels_leave_the_road_points_on_the_corrected_clock():
    state = VehicleState(load(overrides=["sensors.lidar.time_offset_ms=-50"]))
    points = np.zeros(4, [("x", "f4"), ("y", "f4"), ("z", "f4"), ("label", "u4")])
    points["x"], points["label"] = [1, 2, 3, 4], [40, 10, 60, 48]
    fields = {"header": header(STAMP_NS, "lidar"), **cloud_fields(points)}
    state.add(MadeRecord(*topics.labelled_points("lidar"), STAMP_NS, fields))
    road = state.road_points["lidar"]
    assert (road.stamp_ns, road.xyz[:, 0].tolist()) == (STAMP_NS - 50_000_000, [1, 3])
