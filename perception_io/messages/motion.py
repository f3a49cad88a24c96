"""`nav_msgs/Odometry` and `geometry_msgs/TwistStamped` to ego motion."""

from typing import Any

import numpy as np

from perception_io.errors import InputError
from perception_io.messages.headers import frame_name, stamp_ns
from perception_io.messages.readings import Motion
from perception_io.messages.transforms import rigid_transform, vector


def decode_motion(msg: Any) -> Motion:
    """Also takes `TwistWithCovarianceStamped`, the form that Autoware gives vehicle speed in."""
    twist = getattr(msg.twist, "twist", msg.twist)
    linear_mps, angular_radps = vector(twist.linear), vector(twist.angular)
    if not np.isfinite([linear_mps, angular_radps]).all():
        raise InputError("the twist is not finite")
    stamp, frame = stamp_ns(msg.header), frame_name(msg.header.frame_id)
    if not hasattr(msg, "pose"):
        return Motion(stamp, "", frame, linear_mps, angular_radps)
    pose = msg.pose.pose
    # Wheel-speed drivers fill in only the twist, and leave the quaternion at zero.
    has_pose = vector(pose.orientation).any() or pose.orientation.w != 0
    odom_from_child = rigid_transform(pose.position, pose.orientation) if has_pose else None
    return Motion(stamp, frame, frame_name(msg.child_frame_id), linear_mps, angular_radps, odom_from_child)
