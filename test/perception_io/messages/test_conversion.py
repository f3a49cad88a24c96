import pytest
from rosbags.typesys import Stores, get_typestore

from perception_io.messages.conversion import build, deserialize, header, serialize, typestore

RANGE = "sensor_msgs/msg/Range"
PUBLISHED = [
    "diagnostic_msgs/msg/DiagnosticArray",
    "rosgraph_msgs/msg/Clock",
    "sensor_msgs/msg/Image",
    "sensor_msgs/msg/PointCloud2",
    "visualization_msgs/msg/MarkerArray",
]


def layout(store, description):
    """A type's fields, with those of every nested type."""
    if isinstance(description, str) and description in store.fielddefs:
        return [(name, layout(store, field)) for name, field in store.fielddefs[description][1]]
    return [layout(store, part) for part in description] if isinstance(description, tuple) else description


@pytest.mark.parametrize(("name", "more"), [(Stores.ROS2_HUMBLE, []), (Stores.ROS2_KILTED, [RANGE])])
def test_published_bytes_mean_the_same_on_every_distribution(name, more):
    store = get_typestore(name)
    for type_name in PUBLISHED + more:
        assert layout(store, type_name) == layout(typestore(), type_name)


@pytest.mark.parametrize("frame", ["", "a", "ab", "abc"])
def test_humbles_range_is_ours_less_the_last_four_bytes(frame):
    humble = get_typestore(Stores.ROS2_HUMBLE)
    cdr = bytes(serialize(RANGE, {"header": header(5, frame), "range": 12.5, "variance": 0.25})[:-4])
    message = humble.deserialize_cdr(cdr, RANGE)
    assert message.range == 12.5
    assert bytes(humble.serialize_cdr(message, RANGE)) == cdr


def test_what_is_left_out_takes_its_default():
    type_name = "nav_msgs/msg/Odometry"
    message = deserialize(type_name, serialize(type_name, {"child_frame_id": "base"}))
    assert (message.child_frame_id, message.header.frame_id) == ("base", "")
    assert (message.pose.pose.orientation.w, message.pose.covariance.tolist()) == (1, [0] * 36)


def test_a_misspelt_attribute_is_named():
    with pytest.raises(TypeError, match="has no attribute rnage"):
        build(RANGE, {"rnage": 1.0})
