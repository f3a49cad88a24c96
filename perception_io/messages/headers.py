"""Stamps as integer nanoseconds, and frame and topic names in one spelling."""

from typing import Any

NS_PER_S = 1_000_000_000


def stamp_ns(header: Any) -> int:
    return int(header.stamp.sec) * NS_PER_S + int(header.stamp.nanosec)


def frame_name(text: str) -> str:
    """The tf2 spelling of a frame: ROS 1 allowed a leading slash, and C drivers leave terminators in."""
    return text.strip(" \t\r\n\0").lstrip("/")


def topic_name(text: str) -> str:
    """The absolute spelling of a topic: ROS 1 bags keep whatever was typed after `rosbag record`."""
    return "/" + text.strip().strip("/")
