"""The message types that are read, and finding a topic by its type."""

from collections.abc import Collection, Mapping

from perception_io.errors import InputError
from perception_io.messages.headers import topic_name

POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
ODOMETRY = "nav_msgs/msg/Odometry"
TWIST = "geometry_msgs/msg/TwistStamped"
TWIST_WITH_COVARIANCE = "geometry_msgs/msg/TwistWithCovarianceStamped"
TF_MESSAGE = "tf2_msgs/msg/TFMessage"

IMAGE_TYPES = (IMAGE, COMPRESSED_IMAGE)
MOTION_TYPES = (ODOMETRY, TWIST, TWIST_WITH_COVARIANCE)

TF_STATIC = "/tf_static"
OUR_NAMESPACES = ("/crosswalk/", "/spvnas/")


def choose_topic(
    topics: Mapping[str, str], types: Collection[str], wanted: str, parameter: str
) -> str | None:
    """`wanted` if it is set, else the only topic of these types, else None. `parameter` is how to set it."""
    fitting = sorted(name for name, type_name in topics.items() if type_name in types)
    if wanted:
        if topic_name(wanted) in fitting:
            return topic_name(wanted)
        kinds = " or ".join(name.rpartition("/")[2] for name in types)
        raise InputError(
            f"{parameter} is {wanted!r}, which is no {kinds} topic; found {describe_topics(topics)}"
        )
    # A recording of everything also holds our own outputs, and image_transport's copies of each image.
    sources = [name for name in fitting if not any(ours in name for ours in OUR_NAMESPACES)]
    candidates = [
        name for name in sources if topics[name] != COMPRESSED_IMAGE or name.rpartition("/")[0] not in sources
    ]
    if len(candidates) > 1:
        raise InputError(f"several topics fit; set {parameter} to one of: {', '.join(candidates)}")
    return candidates[0] if candidates else None


def describe_topics(topics: Mapping[str, str]) -> str:
    return ", ".join(f"{name} ({type_name})" for name, type_name in sorted(topics.items())) or "no messages"
