import math

import numpy as np
import pytest

from perception_io.messages.readings import Motion


def motion_at(stamp_ns, position_m=None, yaw_rad=0.0, velocity_mps=0j, yaw_rate_radps=0.0):
    pose = None
    if position_m is not None:
        cos, sin = math.cos(yaw_rad), math.sin(yaw_rad)
        x_m, y_m = position_m.real + 500, position_m.imag - 80
        pose = np.array([[cos, -sin, 0, x_m], [sin, cos, 0, y_m], [0, 0, 1, 3], [0, 0, 0, 1]])
    linear = np.array([velocity_mps.real, velocity_mps.imag, 0])
    return Motion(stamp_ns, "odom", "base_link", linear, np.array([0, 0, yaw_rate_radps]), pose)


@pytest.fixture
def motion():
    return motion_at
