import pytest

from perception_io.errors import InputError
from perception_io.messages.topics import (
    COMPRESSED_IMAGE,
    IMAGE,
    IMAGE_TYPES,
    ODOMETRY,
    POINT_CLOUD,
    choose_topic,
)

TOPICS = {
    "/camera/image": IMAGE,
    "/camera/image/compressed": COMPRESSED_IMAGE,
    "/front/points": POINT_CLOUD,
    "/rear/points": POINT_CLOUD,
    "/car/crosswalk/tracks": POINT_CLOUD,
    "/spvnas/points": POINT_CLOUD,
}


def test_a_compressed_copy_is_no_second_camera():
    assert choose_topic(TOPICS, IMAGE_TYPES, "", "topic") == "/camera/image"


def test_an_ambiguous_choice_lists_the_candidates_but_not_our_outputs():
    with pytest.raises(InputError, match=r"set lidar\.topic to one of: /front/points, /rear/points$"):
        choose_topic(TOPICS, [POINT_CLOUD], "", "lidar.topic")


def test_a_wanted_topic():
    assert choose_topic(TOPICS, [POINT_CLOUD], "rear/points", "topic") == "/rear/points"
    with pytest.raises(InputError, match=r"no PointCloud2 topic; found /camera/image \(sensor_msgs"):
        choose_topic(TOPICS, [POINT_CLOUD], "/camera/image", "topic")


def test_none_of_that_type():
    assert choose_topic(TOPICS, [ODOMETRY], "", "topic") is None
