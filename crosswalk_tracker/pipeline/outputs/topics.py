"""Names and types of the outputs. Names are relative, so they follow a node's namespace."""

from typing import NamedTuple

from perception_io.messages.topics import IMAGE, POINT_CLOUD


class Output(NamedTuple):
    topic: str
    type: str


DISTANCE = Output("crosswalk/distance", "sensor_msgs/msg/Range")
PATH_DISTANCE = Output("crosswalk/path_distance", "sensor_msgs/msg/Range")
TRACKS = Output("crosswalk/tracks", POINT_CLOUD)
DETECTIONS = Output("crosswalk/detections", POINT_CLOUD)
MARKERS = Output("crosswalk/markers", "visualization_msgs/msg/MarkerArray")

MARKER_PERIOD_NS = 50_000_000


def overlay(sensor: str) -> Output:
    return Output(f"crosswalk/{sensor}/overlay", IMAGE)


def labelled_points(sensor: str) -> Output:
    """The LiDAR of the default name has the short topic."""
    return Output("spvnas/points" if sensor == "lidar" else f"spvnas/{sensor}/points", POINT_CLOUD)
