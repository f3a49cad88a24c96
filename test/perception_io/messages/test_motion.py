import math

import pytest

from perception_io.errors import InputError
from perception_io.messages.conversion import build, header, xyz
from perception_io.messages.motion import decode_motion
from perception_io.messages.topics import ODOMETRY, TWIST, TWIST_WITH_COVARIANCE

MOVING = {"linear": {"x": 10.0}, "angular": {"z": 0.2}}


def odometry(position=(5, 6, 0), quaternion=(0, 0, 1, 0), twist=MOVING):
    pose = {"position": xyz(position), "orientation": xyz(quaternion)}
    fields = {"header": header(7, "/odom"), "child_frame_id": "/base_link", "pose": {"pose": pose}}
    return build(ODOMETRY, fields | {"twist": {"twist": twist}})


def test_odometry():
    motion = decode_motion(odometry())
    assert (motion.stamp_ns, motion.frame_id, motion.child_frame_id) == (7, "odom", "base_link")
    assert motion.odom_from_child @ (1, 0, 0, 1) == pytest.approx((4, 6, 0, 1))


@pytest.mark.parametrize(
    "message",
    [
        build(TWIST, {"header": header(7, "base_link"), "twist": MOVING}),
        build(TWIST_WITH_COVARIANCE, {"header": header(7, "base_link"), "twist": {"twist": MOVING}}),
        odometry(quaternion=(0, 0, 0, 0)),
    ],
)
def test_a_twist_without_a_pose(message):
    motion = decode_motion(message)
    assert (motion.child_frame_id, motion.odom_from_child) == ("base_link", None)
    assert (motion.linear_mps[0], motion.angular_radps[2]) == (10, 0.2)


@pytest.mark.parametrize("changes", [{"position": (math.inf, 0, 0)}, {"twist": {"linear": {"x": math.nan}}}])
def test_what_is_not_finite_is_refused(changes):
    with pytest.raises(InputError, match="not finite"):
        decode_motion(odometry(**changes))
