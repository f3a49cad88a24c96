import pytest

from crosswalk_tracker.pipeline.settings import load
from crosswalk_tracker.pipeline.topics import assign_topics, input_topics
from perception_io.errors import InputError
from perception_io.messages.topics import CAMERA_INFO, IMAGE, ODOMETRY, POINT_CLOUD, TF_MESSAGE, TWIST

STEREO = {"/l/image": IMAGE, "/l/camera_info": CAMERA_INFO, "/r/image": IMAGE, "/r/camera_info": CAMERA_INFO}
SECOND_CAMERA = "schedule.other={task: camera, sensor: other, trigger: event}"


def test_rows_of_an_absent_sensor_go_and_only_inputs_are_read():
    types = {"/scan": POINT_CLOUD, "/odom": ODOMETRY, "/vel": TWIST, "/cmd_vel": "geometry_msgs/msg/Twist"}
    types |= {"/tf": TF_MESSAGE, "/tf_static": TF_MESSAGE, "/spvnas/points": POINT_CLOUD}
    settings = assign_topics(load(), types)
    assert list(settings.schedule) == ["tracker", "lidar", "segmentation"]
    assert input_topics(settings, types) == ["/scan", "/odom", "/tf_static"]


def test_an_ambiguous_choice_lists_the_candidates():
    with pytest.raises(InputError, match=r"sensors\.camera\.topic.*/l/image, /r/image"):
        assign_topics(load(), STEREO)


def test_no_usable_topic_lists_what_there_is():
    with pytest.raises(InputError, match=r"no camera or lidar topic.*/packets"):
        assign_topics(load(), {"/packets": "velodyne_msgs/msg/VelodyneScan"})


def test_each_camera_gets_its_own_images_and_calibration():
    sensors = assign_topics(load(overrides=[SECOND_CAMERA, "sensors.other.topic=/r/image"]), STEREO).sensors
    assert (sensors["camera"].topic, sensors["camera"].info_topic) == ("/l/image", "/l/camera_info")
    assert sensors["other"].info_topic == "/r/camera_info"


def test_another_cameras_calibration_is_never_borrowed():
    types = {topic: kind for topic, kind in STEREO.items() if topic != "/l/camera_info"}
    assert (
        assign_topics(load(overrides=["sensors.camera.topic=/l/image"]), types).sensors["camera"].info_topic
        == ""
    )


def test_two_sensors_cannot_share_a_topic():
    with pytest.raises(InputError, match="its own topic"):
        assign_topics(load(overrides=[SECOND_CAMERA]), {"/image": IMAGE})
